//! Rate limits that hold across processes.

use std::time::Duration;

use anyhow::Result;
use remit_journal::{Digest, Time};

use crate::project::Project;

/// Calls are numbered, so a window is full for as long as the call that many places back is in it.
const TAKE: &str = "INSERT INTO rate_calls SELECT $1, $2, upcoming, $5 \
    FROM (SELECT coalesce(max(number), 0) + 1 AS upcoming FROM rate_calls WHERE project = $1 AND lane = $2) AS latest \
    WHERE NOT EXISTS (SELECT 1 FROM rate_calls WHERE project = $1 AND lane = $2 AND number = upcoming - $3 AND expires_at > $4)";

impl Project {
    /// Counts a call in `lane`, unless that has had `calls` within `period`.
    pub async fn take_rate(&self, lane: &str, calls: u32, period: Duration) -> Result<bool> {
        let mut transaction = self.begin().await?;
        let (now, take) = (Time::now(), transaction.query(TAKE).bind(Digest::of(lane.as_bytes())).bind(calls));
        let has_room = take.bind(now).bind(now.0 + period.as_micros() as i64).run().await? > 0;
        // The oldest two, so that no backlog builds up and no call pays for one.
        let forget = "DELETE FROM rate_calls WHERE (project, lane, number) IN (SELECT project, lane, number \
            FROM rate_calls WHERE project = $1 AND expires_at <= $2 ORDER BY expires_at LIMIT 2)";
        transaction.query(forget).bind(now).run().await?;
        transaction.commit().await.map(|()| has_room)
    }
}
