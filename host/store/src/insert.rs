//! Turns commits into rows, many to a statement.

use remit_journal::{BudgetKind, Reason};
use sqlx::query_builder::Separated;
use sqlx::{QueryBuilder, Sqlite};

use crate::writer::Pending;

/// Bounds the number of distinct statements, so that all of them stay prepared.
const ROWS_PER_STATEMENT: usize = 64;

pub(crate) fn statements(group: &[Pending]) -> Vec<QueryBuilder<Sqlite>> {
    let mut statements = Vec::new();
    let starts: Vec<_> = group.iter().filter_map(|pending| Some((pending, pending.commit.start.as_ref()?))).collect();
    let table = "runs (id, project, parent, agent, version, digest, caller, engine, started_at, epoch)";
    insert(&mut statements, table, &starts, |mut row, (pending, start)| {
        row.push_bind(pending.commit.run.clone()).push_bind(pending.project.clone()).push_bind(start.parent.clone());
        row.push_bind(start.agent.clone()).push_bind(start.version.clone()).push_bind(start.digest.0.as_slice());
        row.push_bind(start.caller.clone()).push_bind(start.engine.clone());
        row.push_bind(start.started_at.0).push_bind(pending.commit.epoch);
    });

    let records: Vec<_> = group.iter().flat_map(|pending| &pending.commit.records).collect();
    let table = "records (thread, clock, id, parent, actor, kind, at, body, parts)";
    insert(&mut statements, table, &records, |mut row, record| {
        row.push_bind(record.thread.clone()).push_bind(record.clock as i64).push_bind(record.id.0.as_slice());
        row.push_bind(record.parent.as_ref().map(|parent| parent.0.as_slice())).push_bind(record.actor.clone());
        row.push_bind(&*record.kind).push_bind(record.at.0).push_bind(&record.body).push_bind(&record.parts);
    });

    let ends: Vec<_> =
        group.iter().filter_map(|pending| Some((&pending.commit.run, pending.commit.end.as_ref()?))).collect();
    let table =
        "outcomes (run, outcome, reason, budget_kind, budget_key, tokens, usd, fuel, wall_ms, calls, head, ended_at)";
    insert(&mut statements, table, &ends, |mut row, (run, end)| {
        let (ending, usage) = (&end.ending, end.usage);
        row.push_bind((*run).clone()).push_bind(ending.outcome.as_str()).push_bind(ending.reason.map(Reason::as_str));
        row.push_bind(ending.budget_kind.map(BudgetKind::as_str)).push_bind(&ending.limit);
        row.push_bind(usage.tokens as i64).push_bind(usage.usd).push_bind(usage.fuel as i64);
        row.push_bind(usage.wall_ms as i64).push_bind(usage.calls as i64);
        row.push_bind(end.head.0.as_slice()).push_bind(end.ended_at.0);
    });
    statements
}

fn insert<T>(
    statements: &mut Vec<QueryBuilder<Sqlite>>,
    table: &'static str,
    rows: &[T],
    bind: impl Fn(Separated<'_, Sqlite, &'static str>, &T),
) {
    for chunk in rows.chunks(ROWS_PER_STATEMENT) {
        statements.push_mut(QueryBuilder::new(format!("INSERT INTO {table} "))).push_values(chunk, &bind);
    }
}
