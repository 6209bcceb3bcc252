//! Rate limits that hold across processes.

use anyhow::Result;
use remit_definition::RateLimit;
use remit_journal::{Digest, Time};

use crate::project::Project;

/// Calls are numbered, so a window is full for as long as the call that many places back is in it.
const TAKE: &str = "INSERT INTO rate_calls SELECT $1, $2, upcoming, $5 \
    FROM (SELECT coalesce(max(number), 0) + 1 AS upcoming FROM rate_calls WHERE project = $1 AND lane = $2) AS latest \
    WHERE NOT EXISTS (SELECT 1 FROM rate_calls WHERE project = $1 AND lane = $2 AND number = upcoming - $3 AND expires_at > $4)";

/// The oldest two for each call, so that no backlog builds up and no call pays for one.
const FORGET: &str = "DELETE FROM rate_calls WHERE (project, lane, number) IN \
    (SELECT project, lane, number FROM rate_calls WHERE project = $1 AND expires_at <= $2 ORDER BY expires_at LIMIT 2)";

impl Project {
    /// Counts a call in all of `lanes`, each a name and a limit. Or else counts it in none, and says which is full.
    pub async fn take_rates(&self, lanes: &[(String, RateLimit)]) -> Result<Option<usize>> {
        let (mut transaction, now) = (self.begin().await?, Time::now());
        for (at, (lane, limit)) in lanes.iter().enumerate().filter(|(at, lane)| !lanes[..*at].contains(lane)) {
            let take = transaction.query(TAKE).bind(Digest::of(lane.as_bytes())).bind(limit.calls).bind(now);
            if take.bind(now.0 + limit.period.as_micros() as i64).run().await? == 0 {
                return Ok(Some(at));
            }
            transaction.query(FORGET).bind(now).run().await?;
        }
        transaction.commit().await.map(|()| None)
    }
}
