//! Finds runs.

use anyhow::{Context, Result};
use remit_journal::{BudgetKind, Ending, Outcome, Reason, RunEnd, RunStart, Time, Usage};
use serde::Serialize;

use crate::project::Project;
use crate::query::Row;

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
    /// Whether its owner was alive when it was read. Only PostgreSQL says.
    #[serde(skip)]
    pub(crate) is_held: bool,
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
    /// Only those that this run started.
    pub parent: Option<&'a str>,
    /// Only those older than the run with this id: the last of the page before.
    pub before: Option<&'a str>,
    /// At most this many.
    pub limit: u32,
}

/// The query for a [`RunFilter`]. `$among` may narrow it by an index, which no condition on a value that may be null can.
/// The cast keeps SQLite on the primary key, which is in order of time.
macro_rules! matching {
    ($among:literal) => {
        concat!(
            "SELECT * FROM run_states AS found WHERE ",
            $among,
            " CAST(project AS TEXT) = $1 AND id >= $2 AND id < $3 AND ($4 IS NULL OR agent = $4) AND ($5 IS NULL OR version = $5) \
            AND ($6 IS NULL OR EXISTS (SELECT 1 FROM records WHERE thread = found.id \
                AND $6 IN (actor, replace(replace(replace(replace(actor, 'did:remit:user:', ''), 'did:remit:operator:', ''), 'did:remit:tenant:', ''), 'did:remit:agent:', '')))) \
            AND ($7 IS NULL OR EXISTS (SELECT 1 FROM records WHERE thread = found.id AND instr((body ->> 'import') || '/', $7) = 1)) \
            AND ($8 IS NULL OR $8 = coalesce(outcome, CASE WHEN owner IS NULL THEN 'waiting' ELSE 'unfinished' END) \
                OR $8 = 'unended' AND outcome IS NULL) \
            AND ($9 IS NULL OR started_at >= $9) AND ($10 IS NULL OR started_at < $10) \
            AND (NOT $11 OR EXISTS (SELECT 1 FROM records WHERE thread = found.id AND clock = 0 AND length(parts) > 0)) \
            AND (NOT $12 OR parent IS NULL) ORDER BY id DESC LIMIT $14"
        )
    };
}

impl Project {
    /// The run with exactly this id.
    pub async fn run(&self, id: &str) -> Result<Option<Run>> {
        Ok(self.query("SELECT * FROM run_states WHERE id = $2 AND project || '' = $1").bind(id).map(run).await?.pop())
    }

    /// The runs that match, newest first.
    pub async fn runs(&self, filter: RunFilter<'_>) -> Result<Vec<Run>> {
        let query = self.query(match (filter.parent, filter.outcome) {
            (Some(_), _) => matching!("id IN (SELECT id FROM runs WHERE parent = $13) AND"),
            (_, Some("waiting" | "unfinished" | "unended")) => matching!("id IN (SELECT run FROM unended) AND"),
            _ => matching!(""),
        });
        let past_prefix = format!("{}~", filter.prefix);
        let end = filter.before.map_or(&*past_prefix, |before| before.min(&past_prefix));
        let query = query.bind(filter.prefix).bind(end).bind(filter.agent).bind(filter.version).bind(filter.actor);
        let query = query.bind(filter.import).bind(filter.outcome).bind(filter.since).bind(filter.until);
        query.bind(filter.has_payloads).bind(filter.is_top_level).bind(filter.parent).bind(filter.limit).map(run).await
    }
}

/// Reads a row of `run_states`.
pub(crate) fn run(row: &Row) -> Result<Run> {
    let start = RunStart {
        parent: row.get("parent")?,
        agent: row.get("agent")?,
        version: row.get("version")?,
        digest: row.get("digest")?,
        caller: row.get("caller")?,
        engine: row.get("engine")?,
        started_at: row.get("started_at")?,
    };
    let end = row.get::<Option<String>>("outcome")?.map(|outcome| end(row, &outcome)).transpose()?;
    Ok(Run {
        run: row.get("id")?,
        start,
        end,
        epoch: row.get("epoch")?,
        owner: row.get("owner")?,
        is_held: row.get("is_held")?,
    })
}

fn end(row: &Row, outcome: &str) -> Result<RunEnd> {
    Ok(RunEnd {
        ending: Ending {
            outcome: Outcome::parse(outcome)
                .with_context(|| format!("the store holds the unknown outcome `{outcome}`"))?,
            reason: row.get::<Option<String>>("reason")?.as_deref().and_then(Reason::parse),
            budget_kind: row.get::<Option<String>>("budget_kind")?.as_deref().and_then(BudgetKind::parse),
            limit: row.get("budget_key")?,
        },
        usage: Usage {
            tokens: row.get("tokens")?,
            usd: row.get("usd")?,
            fuel: row.get("fuel")?,
            wall_ms: row.get("wall_ms")?,
            calls: row.get("calls")?,
        },
        head: row.get("head")?,
        ended_at: row.get("ended_at")?,
    })
}
