//! Rate limits that hold across processes.

use anyhow::Result;
use remit_definition::RateLimit;
use remit_journal::{Digest, Time};

use crate::transaction::Transaction;

/// Numbers a call, unless the window is full, as it is for as long as the call that many places back is in it.
/// For `NOT EXISTS`, PostgreSQL would read the whole window.
const COUNT: &str = "INSERT INTO rate_calls SELECT $1, $2, upcoming, $5 \
    FROM (SELECT coalesce(max(number), 0) + 1 AS upcoming FROM rate_calls WHERE project = $1 AND lane = $2) AS latest \
    WHERE coalesce((SELECT expires_at FROM rate_calls WHERE project = $1 AND lane = $2 AND number = upcoming - $3), 0) <= $4 \
    RETURNING number";
const UNCOUNT: &str = "DELETE FROM rate_calls WHERE project = $1 AND lane = $2 AND number = $3";
const FORGET: &str = "DELETE FROM rate_calls WHERE (project, lane, number) IN \
    (SELECT project, lane, number FROM rate_calls WHERE project = $1 AND expires_at <= $2 ORDER BY expires_at LIMIT $3)";
/// The first of so many calls forgets twice as many, so that no backlog builds up and no call pays for one.
const FORGET_EVERY: i64 = 16;

impl Transaction {
    /// Counts a call in all of `lanes`, each a name and a limit. Or else counts it in none, and says which is full.
    pub async fn take_rates(&mut self, lanes: &[(String, RateLimit)]) -> Result<Option<usize>> {
        let (now, mut counted) = (Time::now(), Vec::<(Digest, i64)>::new());
        for (at, (lane, limit)) in lanes.iter().enumerate().filter(|(at, lane)| !lanes[..*at].contains(lane)) {
            let (lane, expires_at) = (Digest::of(lane.as_bytes()), now.0 + limit.period.as_micros() as i64);
            let Some(call) = self.query(COUNT).bind(lane).bind(limit.calls).bind(now).bind(expires_at).one().await?
            else {
                for (lane, number) in counted {
                    self.query(UNCOUNT).bind(lane).bind(number).run().await?;
                }
                return Ok(Some(at));
            };
            counted.push((lane, call.get("number")?));
        }
        for _ in counted.iter().filter(|(_, number)| number % FORGET_EVERY == 1) {
            self.query(FORGET).bind(now).bind(2 * FORGET_EVERY).run().await?;
        }
        Ok(None)
    }
}
