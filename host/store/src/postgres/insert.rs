//! Turns commits into rows, with an array for each column, so that any number take one statement.

use anyhow::Result;
use remit_journal::proof::Checkpoint;
use remit_journal::{BudgetKind, Reason};
use sqlx::PgConnection;

use crate::log::{Mark, Signer, checkpoint};
use crate::value::escape;
use crate::writer::{Pending, Switched};

/// The claim is in the main query, which runs before the inserts.
const APPEND: &str = "WITH \
    started AS (INSERT INTO runs SELECT * FROM unnest($6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)), \
    begun AS (INSERT INTO unended SELECT id, owner IS NULL FROM unnest($6, $16) AS new (id, owner) WHERE id != ALL ($5)), \
    recorded AS (INSERT INTO records SELECT * FROM unnest($17, $18, $19, $20, $21, $22, $23, $24, $25)), \
    ended AS (INSERT INTO outcomes SELECT * FROM unnest($5, $26, $27, $28, $29, $30, $31, $32, $33, $34, $35, $36)) \
    SELECT unnest($37) = ANY (ARRAY(SELECT project FROM switches)) FROM claim($1, $2, $3, $4, $5)";

/// Binds an array for each `$column` of `$rows`.
macro_rules! columns {
    ($query:expr, $rows:expr, |$row:pat_param| $($column:expr),+) => {
        $query$(.bind($rows.iter().map(|$row| $column).collect::<Vec<_>>()))+
    };
}

/// Writes the rows of `group`, unless it has lost a run, and says which of its projects have a switch on.
pub(super) async fn append(connection: &mut PgConnection, group: &[Pending], owner: &str) -> Result<Switched> {
    let mut claims: Vec<_> = group.iter().filter(|pending| pending.commit.start.is_none()).collect();
    // Nodes that lock in one order cannot deadlock.
    claims.sort_unstable_by_key(|pending| &pending.commit.run);
    let closing: Vec<_> = claims.iter().filter(|pending| pending.commit.closing.is_some()).collect();
    let ends: Vec<_> = group.iter().filter_map(|pending| Some((&pending.commit.run, pending.end()?))).collect();
    let starts: Vec<_> = group.iter().filter_map(|pending| Some((pending, pending.commit.start.as_ref()?))).collect();
    let records: Vec<_> = group.iter().flat_map(|pending| &pending.commit.records).collect();
    let mut projects: Vec<_> = group.iter().map(|pending| &pending.project).collect();
    projects.sort_unstable();
    projects.dedup();

    let query = sqlx::query_scalar(APPEND);
    let query = columns!(query, claims, |it| escape(&it.commit.run), escape(&it.project), it.commit.epoch);
    let query = columns!(query, closing, |it| escape(&it.commit.run));
    let query = columns!(query, ends, |(run, _)| escape(run));
    let query = columns!(query, starts, |(it, _)| escape(&it.commit.run), escape(&it.project));
    let query =
        columns!(query, starts, |(_, it)| it.parent.as_deref().map(escape), escape(&it.agent), escape(&it.version));
    let query = columns!(query, starts, |(_, it)| it.digest.0, escape(&it.caller), escape(&it.engine), it.started_at.0);
    let query = columns!(query, starts, |(it, _)| it.commit.epoch, it.commit.closing.is_none().then_some(owner));
    let query = columns!(query, records, |it| escape(&it.thread), it.clock as i64, it.id.0, it.parent.map(|id| id.0));
    let query = columns!(query, records, |it| escape(&it.actor), &*it.kind, it.at.0, escape(&it.body), &*it.parts);
    let query = columns!(query, ends, |(_, it)| it.ending.outcome.as_str(), it.ending.reason.map(Reason::as_str));
    let query = columns!(query, ends, |(_, it)| it.ending.budget_kind.map(BudgetKind::as_str));
    let query = columns!(query, ends, |(_, it)| it.ending.limit.as_deref().map(escape), it.usage.tokens as i64);
    let query = columns!(query, ends, |(_, it)| it.usage.usd, it.usage.fuel as i64, it.usage.wall_ms as i64);
    let query = columns!(query, ends, |(_, it)| it.usage.calls as i64, it.head.0, it.ended_at.0);
    let query = columns!(query, projects, |it| escape(it));
    // The rows arrive before the commit, so the answer is read to its end.
    let are_on: Vec<bool> = query.fetch_all(connection).await?;
    Ok(projects.into_iter().zip(are_on).filter(|(_, is_on)| *is_on).map(|(project, _)| project.clone()).collect())
}

/// Enters `marks` in the log, which then stays locked until the transaction ends.
pub(crate) async fn enter(connection: &mut PgConnection, signer: &Signer, marks: &[Mark]) -> Result<()> {
    let lock = sqlx::query("SELECT * FROM lock_log($1)").bind(signer.key.public().to_string());
    let latest = lock.fetch_optional(&mut *connection).await?.map(|row| checkpoint(&row.into())).transpose()?;
    let (entries, Checkpoint { head, signature }) = signer.sign(latest, marks);
    let query = sqlx::query(
        "WITH entered AS (INSERT INTO log SELECT * FROM unnest($1, $2, $3, $4, $5, $6)) \
        INSERT INTO checkpoint VALUES (1, $7, $8, $9) ON CONFLICT (one) DO UPDATE SET size = $7, hash = $8, signature = $9",
    );
    let query = columns!(query, entries, |it| it.after.size as i64, it.after.hash.0, escape(&it.run), it.clock as i64);
    let query = columns!(query, entries, |it| it.record.0, it.signature);
    Ok(query.bind(head.size as i64).bind(head.hash.0).bind(signature).execute(connection).await.map(drop)?)
}

/// Whether an earlier attempt wrote `pending`. A run that is to go on must also still be this process's.
pub(super) async fn is_written(connection: &mut PgConnection, pending: &Pending) -> Result<bool> {
    let Pending { project, commit, .. } = pending;
    let Some(last) = commit.records.last() else { return Ok(false) };
    let query = "SELECT FROM records JOIN runs ON runs.id = thread \
        WHERE project = $1 AND thread = $2 AND clock = $3 AND records.id = $4 AND (epoch = $5 OR $6)";
    let query = sqlx::query(query).bind(escape(project)).bind(escape(&commit.run)).bind(last.clock as i64);
    let query = query.bind(last.id.0).bind(commit.epoch).bind(commit.closing.is_some());
    Ok(query.fetch_optional(connection).await?.is_some())
}
