//! Threads that are not runs, such as a project's commands or a conversation.

use std::sync::Arc;

use anyhow::{Result, ensure};
use remit_journal::body::Body;
use remit_journal::{Chain, Payload, Record, Time};
use serde::Serialize;

use crate::log::Mark;
use crate::project::Project;
use crate::query::Row;
use crate::transaction::Transaction;

/// A thread that is not a run.
#[derive(Debug, Clone, Serialize)]
pub struct Thread {
    /// Its id, which no other project's thread has.
    pub id: String,
    /// What it is for.
    pub kind: String,
    /// When its first record was made.
    pub created_at: Time,
}

pub(crate) fn thread(row: &Row) -> Result<Thread> {
    Ok(Thread { id: row.get("id")?, kind: row.get("kind")?, created_at: row.get("created_at")? })
}

impl Transaction {
    /// Adds a record to `thread`, which is created if need be, and to the signed log.
    pub async fn append(
        &mut self,
        thread: &str,
        thread_kind: &str,
        actor: &Arc<str>,
        kind: &'static str,
        body: &impl Body,
        payloads: &[Payload<'_>],
    ) -> Result<Record> {
        let record = Chain::new(thread.into()).append(actor, kind, Time::now(), body, payloads.iter().copied());
        self.link(record, thread_kind).await
    }

    /// Moves `record` to the end of its thread, and writes it there.
    async fn link(&mut self, mut record: Record, thread_kind: &str) -> Result<Record> {
        let thread = record.thread.clone();
        ensure!(!thread.is_empty() && !thread.starts_with("run_"), "`{thread}` cannot be the id of a thread");
        let create =
            "INSERT INTO threads (project, id, kind, created_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        self.query(create).bind(&thread).bind(thread_kind).bind(record.at).run().await?;
        let ours = self.query("SELECT 1 FROM threads WHERE project = $1 AND id = $2 AND kind = $3");
        ensure!(ours.bind(&thread).bind(thread_kind).one().await?.is_some(), "the id `{thread}` is another thread's");

        let head = self.query("SELECT clock, id FROM records WHERE thread = $2 ORDER BY clock DESC LIMIT 1");
        if let Some(head) = head.bind(&thread).one().await? {
            (record.clock, record.parent) = (head.get::<u64>("clock")? + 1, Some(head.get("id")?));
            record.id = record.compute_id();
        }
        let insert = self.query("INSERT INTO records VALUES ($2, $3, $4, $5, $6, $7, $8, $9, $10)");
        let insert = insert.bind(&thread).bind(record.clock as i64).bind(record.id).bind(record.parent);
        let insert = insert.bind(&record.actor).bind(&*record.kind).bind(record.at);
        insert.bind(&record.body).bind(record.parts.as_slice()).run().await?;
        self.grown += record.size() as i64;
        self.unsigned.push(Mark::of(&record));
        Ok(record)
    }
}

impl Project {
    /// At most `limit` threads of `kind`, in the order of their ids, from the one after `after`.
    pub async fn threads(&self, kind: &str, after: Option<&str>, limit: u32) -> Result<Vec<Thread>> {
        let query =
            self.query("SELECT * FROM threads WHERE project = $1 AND kind = $2 AND id > $3 ORDER BY id LIMIT $4");
        query.bind(kind).bind(after.unwrap_or_default()).bind(limit).map(thread).await
    }

    /// How many records the thread `id` has.
    pub async fn length(&self, id: &str) -> Result<u64> {
        let query = "SELECT coalesce(max(clock) + 1, 0) AS length FROM records WHERE thread = $2 \
            AND EXISTS (SELECT 1 FROM all_threads WHERE project = $1 AND id = $2)";
        Ok(self.query(query).bind(id).map(|row| row.get("length")).await?.pop().unwrap_or_default())
    }

    /// The thread called `id`.
    pub async fn thread(&self, id: &str) -> Result<Option<Thread>> {
        Ok(self.query("SELECT * FROM threads WHERE project = $1 AND id = $2").bind(id).map(thread).await?.pop())
    }
}
