//! Finds the latest of something through an index, however rare it is.

use anyhow::Result;

use crate::load::{Amount, amount};
use crate::project::Project;
use crate::runs::{Run, run};
use crate::threads::{Thread, thread};

/// Which runs to find. Those that have ended are found by their outcome only once they are tallied.
#[derive(Debug, Clone, Copy)]
pub struct RunRange<'a> {
    /// The least id.
    pub from: &'a str,
    /// The id that all are below.
    pub before: &'a str,
    /// Only this agent's.
    pub agent: Option<&'a str>,
    /// Only those with this outcome, which may be `waiting` or `running`.
    pub outcome: Option<&'a str>,
    /// At most this many.
    pub limit: u32,
}

/// The last few values of `$id` that are in the range.
macro_rules! latest {
    ($id:literal from $rows:literal) => {
        concat!("SELECT ", $id, " FROM ", $rows, " AND ", $id, " >= $2 AND ", $id, " < $3 ORDER BY 1 DESC LIMIT $4")
    };
}

macro_rules! states {
    ($($ids:expr),+) => {
        concat!("SELECT * FROM run_states WHERE id IN (", $($ids),+, ") ORDER BY id DESC")
    };
}

/// SQLite has no index of a project's runs, which each commit would pay for. This steps from agent to agent in the
/// index that it has, and merges the latest of each.
const ACROSS_AGENTS: &str = states!(
    "WITH RECURSIVE named (name) AS (SELECT min(agent) FROM runs WHERE project = $1 UNION ALL \
     SELECT (SELECT min(agent) FROM runs WHERE project = $1 AND agent > name) FROM named WHERE name IS NOT NULL) \
     SELECT found.id FROM named CROSS JOIN runs AS found ON found.id IN (",
    latest!("id" from "runs WHERE project = $1 AND agent = name"),
    ") ORDER BY 1 DESC LIMIT $4"
);

impl Project {
    /// The runs in `range`, newest first.
    pub async fn latest_runs(
        &self,
        RunRange { from, before, agent, outcome, limit }: RunRange<'_>,
    ) -> Result<Vec<Run>> {
        let query = match (agent, outcome) {
            (_, Some("waiting" | "running")) => states!(latest!("run" from "unended WHERE waits = ($6 = 'waiting') \
                AND (SELECT project = $1 AND agent = coalesce($5, agent) FROM runs WHERE id = run)")),
            (Some(_), Some(_)) => {
                states!(latest!("run" from "endings WHERE project = $1 AND agent = $5 AND outcome = $6"))
            }
            (None, Some(_)) => states!(latest!("run" from "endings WHERE project = $1 AND outcome = $6")),
            (Some(_), None) => states!(latest!("id" from "runs WHERE project = $1 AND agent = $5")),
            (None, None) => self.pick(ACROSS_AGENTS, states!(latest!("id" from "runs WHERE project = $1"))),
        };
        self.query(query).bind(from).bind(before).bind(limit).bind(agent).bind(outcome).map(run).await
    }

    /// How many of its runs wait, and not just for a child, up to `most`.
    pub async fn count_waiting(&self, most: u32) -> Result<u64> {
        let query = "SELECT count(*) AS count FROM (SELECT 1 FROM unended AS found WHERE waits = true \
                     AND (SELECT project FROM runs WHERE id = found.run) = $1 AND (SELECT id FROM runs WHERE parent = found.run \
                     AND EXISTS (SELECT 1 FROM unended WHERE waits = true AND run = id) LIMIT 1) IS NULL LIMIT $2) AS counted";
        Ok(self.query(query).bind(most).map(|row| row.get("count")).await?.pop().unwrap_or_default())
    }

    /// What the run `id` has itself spent on models so far. Its `runs` are the turns that it has taken.
    pub async fn ledger_of(&self, id: &str) -> Result<Amount> {
        let query = "SELECT count(*) FILTER (WHERE routing_mode <> 'embedding' AND error IS NULL) AS runs, \
                     CAST(coalesce(sum(input_tokens + output_tokens), 0) AS BIGINT) AS tokens, coalesce(sum(usd), 0) AS usd \
                     FROM ledger WHERE project || '' = $1 AND run = $2";
        Ok(self.query(query).bind(id).map(amount).await?.pop().unwrap_or_default())
    }

    /// At most `limit` threads of `kind` whose ids are below `before`, newest first.
    pub async fn latest_threads(&self, kind: &str, before: &str, limit: u32) -> Result<Vec<Thread>> {
        let query = "SELECT * FROM threads WHERE project = $1 AND kind = $2 AND id < $3 ORDER BY id DESC LIMIT $4";
        self.query(query).bind(kind).bind(before).bind(limit).map(thread).await
    }

    /// The first 200 of its own keys of `kind` that have no active version.
    pub async fn archived_keys(&self, kind: &str) -> Result<Vec<String>> {
        let query = "SELECT DISTINCT key FROM entries WHERE project = $1 AND kind = $2 \
                     AND key NOT IN (SELECT key FROM active_entries WHERE project = $1 AND kind = $2) ORDER BY key LIMIT 200";
        self.query(query).bind(kind).map(|row| row.get("key")).await
    }
}
