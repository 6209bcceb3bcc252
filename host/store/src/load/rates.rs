//! Rate limits that hold across processes.

use anyhow::Result;
use remit_definition::RateLimit;
use remit_journal::{Digest, Time};

use crate::transaction::Transaction;

/// The number of the next call, unless the window is full, as it is for as long as the call that many places back is in it.
/// For `NOT EXISTS`, PostgreSQL would read the whole window.
const NEXT: &str = "SELECT upcoming \
    FROM (SELECT coalesce(max(number), 0) + 1 AS upcoming FROM rate_calls WHERE project = $1 AND lane = $2) AS latest \
    WHERE coalesce((SELECT expires_at FROM rate_calls WHERE project = $1 AND lane = $2 AND number = upcoming - $3), 0) <= $4";

/// The oldest two for each call, so that no backlog builds up and no call pays for one.
const FORGET: &str = "DELETE FROM rate_calls WHERE (project, lane, number) IN \
    (SELECT project, lane, number FROM rate_calls WHERE project = $1 AND expires_at <= $2 ORDER BY expires_at LIMIT 2)";

impl Transaction {
    /// Counts a call in all of `lanes`, each a name and a limit. Or else counts it in none, and says which is full.
    pub async fn take_rates(&mut self, lanes: &[(String, RateLimit)]) -> Result<Option<usize>> {
        let (now, mut calls) = (Time::now(), Vec::new());
        for (at, (lane, limit)) in lanes.iter().enumerate().filter(|(at, lane)| !lanes[..*at].contains(lane)) {
            let lane = Digest::of(lane.as_bytes());
            let Some(next) = self.query(NEXT).bind(lane).bind(limit.calls).bind(now).one().await? else {
                return Ok(Some(at));
            };
            calls.push((lane, next.get::<i64>("upcoming")?, now.0 + limit.period.as_micros() as i64));
        }
        for (lane, number, expires_at) in calls {
            let insert = self.query("INSERT INTO rate_calls VALUES ($1, $2, $3, $4)");
            insert.bind(lane).bind(number).bind(expires_at).run().await?;
            self.query(FORGET).bind(now).run().await?;
        }
        Ok(None)
    }
}
