//! Limits on how many runs are under way, which hold across processes.

use anyhow::Result;

use crate::project::Project;
use crate::runs::run;

impl Project {
    /// Seats `id`, a stored run of this process, in all of `lanes` or in none. Each is a name and a limit.
    pub async fn take_seats(&self, id: &str, lanes: &[(String, u64)]) -> Result<bool> {
        let (mut transaction, mut has_room) = (self.begin().await?, true);
        for (lane, limit) in lanes {
            let seated = "SELECT run_states.* FROM seats JOIN run_states ON id = seats.run WHERE seats.project = $1 AND lane = $2";
            let (running, gone): (Vec<_>, _) =
                transaction.query(seated).bind(lane).map(run).await?.into_iter().partition(|run| self.is_running(run));
            // One whose process died keeps its row. It may only have fallen silent, and counts again when it is back.
            for gone in gone.iter().filter(|run| run.end.is_some() || run.is_waiting()) {
                let delete = transaction.query("DELETE FROM seats WHERE project = $1 AND lane = $2 AND run = $3");
                delete.bind(lane).bind(&gone.run).run().await?;
            }
            has_room &= (running.len() as u64) < *limit;
        }
        for (lane, _) in lanes.iter().filter(|_| has_room) {
            transaction
                .query("INSERT INTO seats VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
                .bind(lane)
                .bind(id)
                .run()
                .await?;
        }
        transaction.commit().await.map(|()| has_room)
    }

    /// Frees the seats that a run had before it was taken up.
    pub async fn leave_seats(&self, id: &str) -> Result<()> {
        self.query("DELETE FROM seats WHERE project = $1 AND run = $2").bind(id).run().await.map(drop)
    }
}
