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
    /// How it ended. A run without this waits, is under way, or its process died.
    #[serde(flatten)]
    pub end: Option<RunEnd>,
    #[serde(skip)]
    pub(crate) epoch: i64,
    #[serde(skip)]
    pub(crate) owner: Option<String>,
}

impl Run {
    /// Whether it waits for a person.
    pub fn is_waiting(&self) -> bool {
        self.end.is_none() && self.owner.is_none()
    }
}

/// Which runs to find.
#[derive(Debug, Clone, Copy, Default)]
pub struct RunFilter<'a> {
    /// Only those whose id starts with this.
    pub prefix: &'a str,
    /// Only this agent's.
    pub agent: Option<&'a str>,
    /// Only those of this version.
    pub version: Option<&'a str>,
    /// Only those that this DID, or a person of this name, started or answered.
    pub actor: Option<&'a str>,
    /// Only those that called an import whose name starts with this.
    pub import: Option<&'a str>,
    /// Only those with this outcome; or `waiting`, `unfinished`, or `unended` for both.
    pub outcome: Option<&'a str>,
    /// Only those that started at or after this.
    pub since: Option<Time>,
    /// Only those that started before this.
    pub until: Option<Time>,
    /// Only those whose input has not been erased.
    pub has_payloads: bool,
    /// Only runs that no other run started.
    pub is_top_level: bool,
    /// At most this many.
    pub limit: u32,
}

impl Project {
    /// The runs that match, newest first.
    pub async fn runs(&self, filter: RunFilter<'_>) -> Result<Vec<Run>> {
        // The unary plus keeps the planner on the primary key, which is in order of time.
        let query = "SELECT * FROM runs LEFT JOIN outcomes ON run = id \
            WHERE +project = $1 AND id >= $2 AND id < $2 || '~' AND ($3 IS NULL OR agent = $3) AND ($4 IS NULL OR version = $4) \
            AND ($5 IS NULL OR EXISTS (SELECT 1 FROM records WHERE thread = runs.id \
                AND $5 IN (actor, replace(replace(replace(actor, 'did:remit:operator:', ''), 'did:remit:tenant:', ''), 'did:remit:agent:', '')))) \
            AND ($6 IS NULL OR EXISTS (SELECT 1 FROM records WHERE thread = runs.id AND instr(body ->> 'import' || '/', $6) = 1)) \
            AND ($7 IS NULL OR $7 = coalesce(outcome, iif(owner IS NULL, 'waiting', 'unfinished')) OR $7 = 'unended' AND outcome IS NULL) \
            AND ($8 IS NULL OR started_at >= $8) AND ($9 IS NULL OR started_at < $9) \
            AND (NOT $10 OR EXISTS (SELECT 1 FROM records WHERE thread = runs.id AND clock = 0 AND parts != x'')) \
            AND (NOT $12 OR parent IS NULL) ORDER BY id DESC LIMIT $11";
        let RunFilter {
            prefix,
            agent,
            version,
            actor,
            import,
            outcome,
            since,
            until,
            has_payloads,
            is_top_level,
            limit,
        } = filter;
        let rows = sqlx::query(query)
            .bind(&*self.name)
            .bind(prefix)
            .bind(agent)
            .bind(version)
            .bind(actor)
            .bind(import)
            .bind(outcome);
        let rows = rows
            .bind(since.map(|time| time.0))
            .bind(until.map(|time| time.0))
            .bind(has_payloads)
            .bind(limit)
            .bind(is_top_level);
        rows.fetch_all(&self.pool).await?.iter().map(run).collect()
    }
}

pub(crate) fn run(row: &SqliteRow) -> Result<Run> {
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
    Ok(Run { run: row.try_get("id")?, start, end, epoch: row.try_get("epoch")?, owner: row.try_get("owner")? })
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
