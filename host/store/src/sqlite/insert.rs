//! Turns commits into rows.

use anyhow::Result;
use remit_journal::proof::{Checkpoint, Entry};
use remit_journal::{BudgetKind, Closing, Reason};
use rusqlite::{Connection, params};

use crate::writer::Pending;
use crate::{log, queue};

/// Where a statement has triggers, `OR ROLLBACK` spares SQLite copying pages so as to undo that statement alone.
pub(super) fn commit(connection: &Connection, pending: &Pending, owner: &str) -> Result<()> {
    let Pending { project, commit, jobs, .. } = pending;
    let (project, run) = (&**project, &*commit.run);
    if commit.start.is_none() {
        connection.prepare_cached("INSERT INTO claims VALUES ($1, $2, $3)")?.execute((run, project, commit.epoch))?;
    }
    // Before the run, so that one which ends at once is never entered as unended.
    if let Some(end) = pending.end() {
        let (ending, usage) = (&end.ending, end.usage);
        let [tokens, fuel, wall_ms, calls] =
            [usage.tokens, usage.fuel, usage.wall_ms, usage.calls].map(|count| count as i64);
        let (outcome, reason) = (ending.outcome.as_str(), ending.reason.map(Reason::as_str));
        let (kind, limit) = (ending.budget_kind.map(BudgetKind::as_str), &ending.limit);
        connection
            .prepare_cached(
                "INSERT OR ROLLBACK INTO outcomes VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
            )?
            .execute((
                run,
                outcome,
                reason,
                kind,
                limit,
                tokens,
                usage.usd,
                fuel,
                wall_ms,
                calls,
                &end.head.0,
                end.ended_at.0,
            ))?;
    }
    if let Some(start) = &commit.start {
        let mut insert = connection
            .prepare_cached("INSERT OR ROLLBACK INTO runs VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)")?;
        let [agent, version, caller, engine] = [&start.agent, &start.version, &start.caller, &start.engine];
        let (parent, digest, at) = (&start.parent, &start.digest.0, start.started_at.0);
        insert.execute((run, project, parent, agent, version, digest, caller, engine, at, commit.epoch, owner))?;
    }
    let mut insert = connection.prepare_cached("INSERT INTO records VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)")?;
    for record in &commit.records {
        let (clock, id, parent) = (record.clock as i64, &record.id.0, record.parent.map(|parent| parent.0));
        let (actor, kind) = (&record.actor, &*record.kind);
        insert.execute((&record.thread, clock, id, parent, actor, kind, record.at.0, &record.body, &record.parts))?;
    }
    if matches!(commit.closing, Some(Closing::Park)) {
        connection.prepare_cached("UPDATE runs SET owner = NULL WHERE id = $1")?.execute([run])?;
    }
    for job in jobs {
        connection.prepare_cached(queue::sqlite::ADD)?.execute((
            project,
            &job.key,
            job.payload.to_string(),
            job.run_at.0,
        ))?;
    }
    Ok(())
}

pub(super) fn signed(
    connection: &Connection,
    entries: &[Entry],
    Checkpoint { head, signature }: &Checkpoint,
) -> Result<()> {
    let mut insert = connection.prepare_cached(log::ADD_ENTRY)?;
    for Entry { after, run, clock, record, signature } in entries {
        insert.execute(params![after.size as i64, after.hash.0, run, *clock as i64, record.0, signature])?;
    }
    Ok(connection
        .prepare_cached(log::SET_CHECKPOINT)?
        .execute((head.size as i64, &head.hash.0, signature))
        .map(drop)?)
}
