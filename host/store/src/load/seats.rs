//! Limits on how many runs are under way, which hold across processes.

use anyhow::Result;

use crate::project::Project;
use crate::runs::run;
use crate::transaction::Transaction;

impl Transaction {
    /// Seats `id`, a stored run of this process, in all of `lanes` or in none. Each is a name and a limit.
    /// Where it is seated, says how many more there is room for.
    pub async fn take_seats(&mut self, id: &str, lanes: &[(String, u64)]) -> Result<Option<u64>> {
        let mut room = u64::MAX;
        for (lane, limit) in lanes {
            room = room.min(limit.saturating_sub(self.seated(lane).await?));
        }
        for (lane, _) in lanes.iter().filter(|_| room > 0) {
            let insert = self.query("INSERT INTO seats VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
            let added = insert.bind(lane).bind(id).run().await?;
            self.counted.seats.entry(lane.clone()).and_modify(|seated| *seated += added);
        }
        Ok(room.checked_sub(1))
    }

    async fn seated(&mut self, lane: &str) -> Result<u64> {
        if let Some(seated) = self.counted.seats.get(lane) {
            return Ok(*seated);
        }
        // One whose process died keeps its row. It may only have fallen silent, and counts again when it is back.
        let gone = "DELETE FROM seats WHERE project = $1 AND lane = $2 \
            AND (SELECT outcome IS NOT NULL OR owner IS NULL FROM run_states WHERE id = seats.run)";
        self.query(gone).bind(lane).run().await?;
        let left =
            "SELECT run_states.* FROM seats JOIN run_states ON id = seats.run WHERE seats.project = $1 AND lane = $2";
        let left = self.query(left).bind(lane).map(run).await?;
        let seated = left.iter().filter(|run| self.project.is_running(run)).count() as u64;
        Ok(*self.counted.seats.entry(lane.into()).or_insert(seated))
    }
}

impl Project {
    /// Frees the seats that a run had before it was taken up.
    pub async fn leave_seats(&self, id: &str) -> Result<()> {
        self.query("DELETE FROM seats WHERE project = $1 AND run = $2").bind(id).run().await.map(drop)
    }
}
