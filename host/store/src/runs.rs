//! Finds runs.

use anyhow::{Context, Result};
use remit_journal::{BudgetKind, Ending, Outcome, Reason, RunEnd, RunStart, Time, Usage};
use serde::Serialize;
use sqlx::Row;
use sqlx::sqlite::SqliteRow;

use crate::project::{Project, digest};

/// A run's start row, and its outcome row once it has one.
#[derive(Debug, Clone, Serialize)]
pub struct Run {
    /// Its id.
    pub run: String,
    /// How it began.
    #[serde(flatten)]
    pub start: RunStart,
    /// How it ended. A run without this is under way, or its process died.
    #[serde(flatten)]
    pub end: Option<RunEnd>,
}

/// Which runs to find.
#[derive(Debug, Clone, Copy, Default)]
pub struct RunFilter<'a> {
    /// Only those whose id starts with this.
    pub prefix: &'a str,
    /// Only this agent's.
    pub agent: Option<&'a str>,
    /// At most this many.
    pub limit: u32,
}

impl Project {
    /// The runs that match, newest first.
    pub async fn runs(&self, filter: RunFilter<'_>) -> Result<Vec<Run>> {
        // The unary plus keeps the planner on the primary key, which is in order of time.
        let query = "SELECT * FROM runs LEFT JOIN outcomes ON run = id \
                     WHERE +project = $1 AND id >= $2 AND id < $2 || '~' AND ($3 IS NULL OR agent = $3) \
                     ORDER BY id DESC LIMIT $4";
        let rows = sqlx::query(query).bind(&*self.name).bind(filter.prefix).bind(filter.agent).bind(filter.limit);
        rows.fetch_all(&self.pool).await?.iter().map(run).collect()
    }
}

fn run(row: &SqliteRow) -> Result<Run> {
    let start = RunStart {
        parent: row.try_get("parent")?,
        agent: row.try_get("agent")?,
        version: row.try_get("version")?,
        digest: digest(row.try_get("digest")?)?,
        caller: row.try_get("caller")?,
        engine: row.try_get("engine")?,
        started_at: Time(row.try_get("started_at")?),
    };
    let end = row.try_get::<Option<&str>, _>("outcome")?.map(|outcome| end(row, outcome)).transpose()?;
    Ok(Run { run: row.try_get("id")?, start, end })
}

fn end(row: &SqliteRow, outcome: &str) -> Result<RunEnd> {
    Ok(RunEnd {
        ending: Ending {
            outcome: Outcome::parse(outcome)
                .with_context(|| format!("the store holds the unknown outcome `{outcome}`"))?,
            reason: row.try_get::<Option<&str>, _>("reason")?.and_then(Reason::parse),
            budget_kind: row.try_get::<Option<&str>, _>("budget_kind")?.and_then(BudgetKind::parse),
            limit: row.try_get("budget_key")?,
        },
        usage: Usage {
            tokens: row.try_get("tokens")?,
            usd: row.try_get("usd")?,
            fuel: row.try_get("fuel")?,
            wall_ms: row.try_get("wall_ms")?,
            calls: row.try_get("calls")?,
        },
        head: digest(row.try_get("head")?)?,
        ended_at: Time(row.try_get("ended_at")?),
    })
}
