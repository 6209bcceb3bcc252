//! The signed log: entering records in it, and finding a run's entry.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use remit_journal::proof::{Checkpoint, Entry, Head, Key};
use remit_journal::{Digest, Record};

use crate::postgres;
use crate::project::Project;
use crate::query::{Begun, Dialect, Row};

pub(crate) const ADD_ENTRY: &str = "INSERT INTO log VALUES ($1, $2, $3, $4, $5, $6)";
pub(crate) const SET_CHECKPOINT: &str = "REPLACE INTO checkpoint VALUES (1, $1, $2, $3)";

/// A record that is to be entered in the log.
pub(crate) struct Mark {
    thread: Arc<str>,
    clock: u64,
    id: Digest,
}

impl Mark {
    pub fn of(record: &Record) -> Self {
        Self { thread: record.thread.clone(), clock: record.clock, id: record.id }
    }
}

/// Extends the log with the instance's key.
pub(crate) struct Signer {
    pub key: Key,
    /// Spares checking whose the latest checkpoint is, where it is this one.
    last_signed: Mutex<Option<Checkpoint>>,
}

impl std::fmt::Debug for Signer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Signer({})", self.key.public())
    }
}

impl Signer {
    pub fn new(key: Key) -> Self {
        Self { key, last_signed: Mutex::default() }
    }

    /// The entries for `marks` that follow `latest`, and the checkpoint after them.
    pub fn sign(&self, latest: Option<Checkpoint>, marks: &[Mark]) -> (Vec<Entry>, Checkpoint) {
        let mut last_signed = self.last_signed.lock().expect("signing does not panic");
        let foreign = latest.as_ref().filter(|_| latest != *last_signed);
        let mut entries = Vec::from_iter(foreign.and_then(|latest| self.key.take_over(latest)));
        let mut head = entries.last().map(Entry::head).or(latest.map(|latest| latest.head)).unwrap_or(Head::EMPTY);
        for mark in marks {
            head = entries.push_mut(self.key.enter(head, &mark.thread, mark.clock, mark.id)).head();
        }
        (entries, last_signed.insert(self.key.checkpoint(head)).clone())
    }
}

/// Enters `marks` in the log, which then stays locked until `begun` ends.
pub(crate) async fn enter(begun: &mut Begun, signer: &Signer, marks: &[Mark]) -> Result<()> {
    if marks.is_empty() {
        return Ok(());
    }
    if let Begun::Pooled(Dialect::Postgres(begun)) = begun {
        return postgres::enter(begun, signer, marks).await;
    }
    let latest = begun.query("SELECT * FROM checkpoint").map(checkpoint).await?.pop();
    let (entries, Checkpoint { head, signature }) = signer.sign(latest, marks);
    for Entry { after, run, clock, record, signature } in entries {
        let insert = begun.query(ADD_ENTRY).bind(after.size as i64);
        insert.bind(after.hash).bind(run).bind(clock as i64).bind(record).bind(signature.as_slice()).run().await?;
    }
    begun.query(SET_CHECKPOINT).bind(head.size as i64).bind(head.hash).bind(signature.as_slice()).run().await.map(drop)
}

pub(crate) fn entry(row: &Row) -> Result<Entry> {
    Ok(Entry {
        after: Head { size: row.get("position")?, hash: row.get("previous")? },
        run: row.get("run")?,
        clock: row.get("clock")?,
        record: row.get("record")?,
        signature: row.get("signature")?,
    })
}

pub(crate) fn checkpoint(row: &Row) -> Result<Checkpoint> {
    Ok(Checkpoint { head: Head { size: row.get("size")?, hash: row.get("hash")? }, signature: row.get("signature")? })
}

impl Project {
    /// The latest entry of the log for `run`.
    pub async fn entry(&self, run: &str) -> Result<Option<Entry>> {
        let query = "SELECT log.* FROM log JOIN runs ON id = run WHERE project = $1 AND run = $2 ORDER BY position";
        Ok(self.query(query).bind(run).map(entry).await?.pop())
    }
}
