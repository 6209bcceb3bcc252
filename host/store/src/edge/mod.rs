//! Finds the runs that are A2A tasks, by what their start records say.

use anyhow::Result;
use remit_journal::body::Origin;
use remit_journal::{Time, kind};

use crate::project::Project;
use crate::query::{Query, Row};
use crate::runs::{Run, run};

/// A run that an A2A peer asked for.
#[derive(Debug, Clone)]
pub struct TaskRow {
    /// The run.
    pub run: Run,
    /// How it came in.
    pub origin: Origin,
    /// When it ended, or else when its last record was made.
    pub updated_at: Time,
}

/// The tasks that one caller gave one endpoint of one agent.
#[derive(Debug, Clone, Copy)]
pub struct Tasks<'a> {
    /// The project.
    pub project: &'a Project,
    /// The caller's DID.
    pub caller: &'a str,
    /// The agent's id.
    pub agent: &'a str,
    /// The endpoint's.
    pub endpoint: &'a str,
}

/// Which tasks to list.
#[derive(Debug, Default)]
pub struct TaskFilter {
    /// Only those of this context.
    pub context: Option<String>,
    /// Only those with one of these outcomes, `waiting` and `running` among them. A run that is blocked by an
    /// internal error counts as `failed`.
    pub outcomes: Option<Vec<&'static str>>,
    /// Of those that wait, only those whose last request is, or is not, a question that anyone may answer.
    pub is_asking: Option<bool>,
    /// Only those that changed at or after this.
    pub since: Option<Time>,
    /// Only those that come after the one with this time and id.
    pub after: Option<(Time, String)>,
    /// At most this many.
    pub limit: u32,
}

macro_rules! tasks {
    ($among:literal) => {
        concat!(
            "SELECT found.*, body ->> 'a2a' AS origin, \
               coalesce(ended_at, (SELECT at FROM records WHERE thread = found.id ORDER BY clock DESC LIMIT 1)) AS updated_at \
             FROM run_states AS found JOIN records ON thread = found.id AND clock = 0 \
             WHERE caller = $2 AND agent = $3 AND found.parent IS NULL AND (body ->> 'a2a') ->> 'endpoint' = $4 AND ",
            $among
        )
    };
}

/// What [`TaskFilter::outcomes`] calls the state of a row of `run_states`.
macro_rules! state {
    () => {
        "CASE WHEN reason = 'internal_error' THEN 'failed' WHEN outcome IS NOT NULL THEN outcome \
         WHEN owner IS NULL THEN 'waiting' ELSE 'running' END"
    };
}

/// Adds the tasks among the runs that are `$ended` to those that are listed without reading them.
macro_rules! tally_tasks {
    ($ended:expr) => {
        concat!(
            "INSERT INTO ended_tasks SELECT project, caller, agent, (body ->> 'a2a') ->> 'endpoint', ended_at, runs.id, \
             (body ->> 'a2a') ->> 'context', ",
            $crate::edge::state!(),
            " FROM runs JOIN outcomes ON run = runs.id JOIN records ON thread = runs.id AND clock = 0 \
             WHERE runs.parent IS NULL AND body ->> 'a2a' IS NOT NULL AND ",
            $ended
        )
    };
}
pub(crate) use {state, tally_tasks};

/// `$rest` can read `matching`: the tasks that have been tallied, and those that are unended or have ended since.
macro_rules! listed {
    ($($rest:tt)+) => {
        concat!(
            "WITH matching AS (SELECT id, updated_at FROM ( \
               SELECT run AS id, ended_at AS updated_at, context, state FROM ended_tasks \
               WHERE project = $1 AND caller = $2 AND agent = $3 AND endpoint = $4 \
               UNION ALL SELECT id, updated_at, origin ->> 'context', ", state!(), " FROM (",
            tasks!("project || '' = $1 AND found.id IN (SELECT run FROM unended UNION SELECT run FROM log \
               WHERE position >= coalesce((SELECT position FROM tallied WHERE project = $1), 0) \
               AND record = (SELECT head FROM outcomes WHERE outcomes.run = log.run))"),
            ") AS untallied) AS tasks \
             WHERE ($5 IS NULL OR context = $5) AND ($6 IS NULL OR updated_at >= $6) AND ($7 IS NULL OR instr($7, state) > 0) \
             AND ($8 IS NULL OR state = 'waiting' AND $8 = coalesce((SELECT body ->> 'subject' = 'question' \
               AND body ->> 'approvers' = '[]' AND body ->> 'addressed_to' = '[\"caller\"]' \
               FROM records WHERE thread = tasks.id AND kind = $9 ORDER BY clock DESC LIMIT 1), false))) ",
            $($rest)+
        )
    };
}

fn task(row: &Row) -> Result<TaskRow> {
    let origin = serde_json::from_str(&row.get::<String>("origin")?)?;
    Ok(TaskRow { run: run(row)?, origin, updated_at: row.get("updated_at")? })
}

impl Tasks<'_> {
    fn query(&self, sql: &'static str) -> Query<'_> {
        self.project.query(sql).bind(self.caller).bind(self.agent).bind(self.endpoint)
    }

    /// The one with exactly this id.
    pub async fn find(&self, id: &str) -> Result<Option<TaskRow>> {
        Ok(self.query(tasks!("found.id = $5 AND project || '' = $1")).bind(id).map(task).await?.pop())
    }

    /// A page of those that match, the last to change first, and how many match in all.
    pub async fn list(&self, filter: &TaskFilter) -> Result<(Vec<TaskRow>, u64)> {
        let outcomes = filter.outcomes.as_ref().map(|outcomes| outcomes.join(" "));
        let matching = |sql| {
            let query = self.query(sql).bind(filter.context.as_deref()).bind(filter.since);
            query.bind(outcomes.as_deref()).bind(filter.is_asking).bind(kind::REQUEST)
        };
        let count =
            matching(listed!("SELECT count(*) AS count FROM matching")).map(|row| row.get("count")).await?.pop();
        let (time, id) = filter.after.as_ref().map(|(time, id)| (*time, id.as_str())).unzip();
        let page = listed!(tasks!(
            "project || '' = $1 AND found.id IN (SELECT id FROM matching WHERE $10 IS NULL OR (updated_at, id) < ($10, $11) \
             ORDER BY updated_at DESC, id DESC LIMIT $12) ORDER BY updated_at DESC, found.id DESC"
        ));
        Ok((matching(page).bind(time).bind(id).bind(filter.limit).map(task).await?, count.unwrap_or_default()))
    }
}
