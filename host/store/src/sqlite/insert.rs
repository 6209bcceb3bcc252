//! Turns commits into rows, many to a statement.

use std::sync::Arc;

use remit_journal::proof::{Checkpoint, Entry};
use remit_journal::{BudgetKind, Closing, Reason};
use sqlx::query_builder::Separated;
use sqlx::{QueryBuilder, Sqlite};

use crate::writer::Pending;

/// Bounds the number of distinct statements, so that all of them stay prepared.
const ROWS_PER_STATEMENT: usize = 64;

/// The queries that write `group`. Each crosses to the connection's thread and back, which costs
/// about as much as a small insert, so the beginning and the end travel with their neighbours.
/// The last query gives the projects that have a switch on.
pub(crate) fn transaction(
    group: &[Pending],
    owner: &Arc<str>,
    has_begun: bool,
    signed: Option<(Vec<Entry>, Checkpoint)>,
) -> Vec<QueryBuilder<Sqlite>> {
    let continuing = group.iter().filter(|pending| pending.commit.start.is_none());
    let claims: Vec<_> =
        continuing.map(|Pending { project, commit, .. }| (&*commit.run, &**project, commit.epoch)).collect();
    let mut begin = QueryBuilder::new(if has_begun { "" } else { "BEGIN IMMEDIATE; " });
    begin.push("INSERT INTO claims SELECT value ->> 0, value ->> 1, value ->> 2 FROM json_each(");
    begin.push_bind(serde_json::to_string(&claims).expect("names serialise")).push("); ");
    let mut statements = Statements { next: begin, done: Vec::new() };

    // Before the runs, so that one which ends at once is never entered as unended.
    let ends: Vec<_> = group.iter().filter_map(|pending| Some((&pending.commit.run, pending.end()?))).collect();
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

    let starts: Vec<_> = group.iter().filter_map(|pending| Some((pending, pending.commit.start.as_ref()?))).collect();
    let table = "runs (id, project, parent, agent, version, digest, caller, engine, started_at, epoch, owner)";
    insert(&mut statements, table, &starts, |mut row, (pending, start)| {
        row.push_bind(pending.commit.run.clone()).push_bind(pending.project.clone()).push_bind(start.parent.clone());
        row.push_bind(start.agent.clone()).push_bind(start.version.clone()).push_bind(start.digest.0.as_slice());
        row.push_bind(start.caller.clone()).push_bind(start.engine.clone());
        row.push_bind(start.started_at.0).push_bind(pending.commit.epoch).push_bind(owner.clone());
    });

    let records: Vec<_> = group.iter().flat_map(|pending| &pending.commit.records).collect();
    let table = "records (thread, clock, id, parent, actor, kind, at, body, parts)";
    insert(&mut statements, table, &records, |mut row, record| {
        row.push_bind(record.thread.clone()).push_bind(record.clock as i64).push_bind(record.id.0.as_slice());
        row.push_bind(record.parent.as_ref().map(|parent| parent.0.as_slice())).push_bind(record.actor.clone());
        row.push_bind(&*record.kind).push_bind(record.at.0).push_bind(&record.body).push_bind(&record.parts);
    });

    if let Some((entries, Checkpoint { head, signature })) = signed {
        insert(&mut statements, "log", &entries, |mut row, entry| {
            row.push_bind(entry.after.size as i64).push_bind(entry.after.hash.0.as_slice()).push_bind(&entry.run);
            row.push_bind(entry.clock as i64)
                .push_bind(entry.record.0.as_slice())
                .push_bind(entry.signature.as_slice());
        });
        let parked = group.iter().filter(|pending| matches!(pending.commit.closing, Some(Closing::Park)));
        let parked = serde_json::to_string(&parked.map(|pending| &*pending.commit.run).collect::<Vec<_>>())
            .expect("names serialise");
        let last = statements.done.last_mut().expect("there is an entry");
        last.push("; REPLACE INTO checkpoint VALUES (1, ")
            .push_bind(head.size as i64)
            .push(", ")
            .push_bind(head.hash.0.as_slice());
        last.push(", ")
            .push_bind(signature.as_slice())
            .push("); UPDATE runs SET owner = NULL WHERE id IN (SELECT value FROM json_each(");
        last.push_bind(parked).push("))");
    }
    statements.done.last_mut().expect("a commit has a record").push("; SELECT DISTINCT project FROM switches; COMMIT");
    statements.done
}

struct Statements {
    next: QueryBuilder<Sqlite>,
    done: Vec<QueryBuilder<Sqlite>>,
}

fn insert<T>(
    statements: &mut Statements,
    table: &'static str,
    rows: &[T],
    bind: impl Fn(Separated<'_, Sqlite, &'static str>, &T),
) {
    for chunk in rows.chunks(ROWS_PER_STATEMENT) {
        statements.next.push("INSERT INTO ").push(table).push(" ").push_values(chunk, &bind);
        statements.done.push(std::mem::replace(&mut statements.next, QueryBuilder::new("")));
    }
}
