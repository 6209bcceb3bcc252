//! Answers an auditor's questions from the records themselves.

use anyhow::Result;

use crate::project::Project;

/// The condition on `records` for a call that the gate let through.
macro_rules! let_through {
    () => {
        "(kind = 'core.call.intent.v1' OR kind = 'core.call.v1' AND body ->> 'status' IN ('ok', 'error'))"
    };
}
pub(super) use let_through;

impl Project {
    /// The correlation ids of the effects that have `mark` as theirs, or in a payload. The latest 20.
    pub async fn effects(&self, mark: &str) -> Result<Vec<String>> {
        let query = match mark.rsplit_once('-').filter(|(run, _)| run.starts_with("run_")) {
            Some((run, _)) => {
                let query = "SELECT DISTINCT body ->> 'correlation' AS found FROM records JOIN runs ON runs.id = thread \
                    WHERE project = $1 AND body ->> 'correlation' = $2 AND thread = $3";
                self.query(query).bind(mark).bind(run)
            }
            None => {
                let query = "SELECT body ->> 'correlation' AS found FROM records JOIN runs ON runs.id = thread \
                    WHERE project = $1 AND instr(parts, $2) > 0 AND body ->> 'correlation' IS NOT NULL \
                    GROUP BY found ORDER BY max(at) DESC LIMIT 20";
                self.query(query).bind(mark.as_bytes())
            }
        };
        query.map(|row| row.get("found")).await
    }

    /// Each agent that has run, and how often.
    pub async fn agents(&self) -> Result<Vec<(String, u64)>> {
        let query =
            self.query("SELECT agent, count(*) AS count FROM runs WHERE project = $1 GROUP BY agent ORDER BY agent");
        query.map(|row| Ok((row.get("agent")?, row.get("count")?))).await
    }

    /// The imports that any run of `agent` has been let through to.
    pub async fn used_imports(&self, agent: &str) -> Result<Vec<String>> {
        let query = concat!(
            "SELECT DISTINCT body ->> 'import' AS used FROM runs JOIN records ON thread = runs.id \
            WHERE project = $1 AND agent = $2 AND ",
            let_through!()
        );
        self.query(query).bind(agent).map(|row| row.get("used")).await
    }
}
