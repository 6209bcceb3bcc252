//! Reads the whole store as it stood at one moment.

use anyhow::Result;
use remit_journal::proof::{Checkpoint, Entry};
use remit_journal::{Digest, Record};

use crate::log::{checkpoint, entry};
use crate::open::Store;
use crate::project::record;
use crate::query::{Begun, Row};
use crate::runs::{Run, run};

const PAGE: i64 = 2000;

/// All projects at one moment, in pages. An empty page is the end.
pub struct Snapshot(Begun);

/// A run, with what the rest of the store says of it.
pub struct Audited {
    /// Its rows.
    pub run: Run,
    /// Its project.
    pub project: String,
    /// The clock of the last record that the log has for it.
    pub signed_clock: Option<u64>,
    /// Whether it says that it waits for a person.
    pub is_parked: bool,
    /// Whether its component is there, or went when its project was erased.
    pub has_component: bool,
}

impl Store {
    /// Begins reading. Writers are not held up.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        // Its reader may think for long between pages, and it holds no lock that a writer needs.
        let postgres =
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = '10min'";
        Ok(Snapshot(self.pool.begin(self.pick("BEGIN", postgres)).await?))
    }
}

impl Snapshot {
    /// The latest checkpoint.
    pub async fn checkpoint(&mut self) -> Result<Option<Checkpoint>> {
        Ok(self.0.query("SELECT * FROM checkpoint").map(checkpoint).await?.pop())
    }

    /// The log from `position`, each entry with the id of the record that it names, if that is there.
    pub async fn entries(&mut self, position: u64) -> Result<Vec<(Entry, Option<Digest>)>> {
        let query = "SELECT *, (SELECT id FROM records WHERE thread = run AND records.clock = log.clock) AS id \
            FROM log WHERE position >= $1 ORDER BY position LIMIT $2";
        self.0.query(query).bind(position as i64).bind(PAGE).map(|row| Ok((entry(row)?, row.get("id")?))).await
    }

    /// The runs after the id `after`.
    pub async fn runs(&mut self, after: &str) -> Result<Vec<Audited>> {
        let query = "SELECT *, (SELECT max(clock) FROM log WHERE log.run = id) AS signed_clock, \
            EXISTS (SELECT 1 FROM components AS kept WHERE kept.project = run_states.project AND kept.digest = run_states.digest) \
            OR EXISTS (SELECT 1 FROM records WHERE thread = 'erasure:' || run_states.project) AS has_component \
            FROM run_states WHERE id > $1 ORDER BY id LIMIT $2";
        let audited = |row: &Row| {
            let run = run(row)?;
            Ok(Audited {
                is_parked: run.is_waiting(),
                run,
                project: row.get("project")?,
                signed_clock: row.get("signed_clock")?,
                has_component: row.get("has_component")?,
            })
        };
        self.0.query(query).bind(after).bind(PAGE).map(audited).await
    }

    /// If `id` is a thread that is not a run, the clock of the last record that the log has for it, if any.
    pub async fn thread(&mut self, id: &str) -> Result<Option<Option<u64>>> {
        let query = "SELECT (SELECT max(clock) FROM log WHERE run = id) AS signed_clock FROM threads \
            WHERE id = $1 AND substr(id, 1, 4) != 'run_'";
        Ok(self.0.query(query).bind(id).map(|row| row.get("signed_clock")).await?.pop())
    }

    /// The records after `after`, a thread and a clock, in that order.
    pub async fn records(&mut self, after: (&str, i64)) -> Result<Vec<Record>> {
        let query = "SELECT * FROM records WHERE (thread, clock) > ($1, $2) ORDER BY thread, clock LIMIT $3";
        self.0.query(query).bind(after.0).bind(after.1).bind(PAGE).map(record).await
    }

    /// The first component after the row `after`: its row, the digest that it is kept under, and its bytes.
    pub async fn component(&mut self, after: i64) -> Result<Option<(i64, Digest, Vec<u8>)>> {
        let query = self.0.query("SELECT rowid, digest, bytes FROM components WHERE rowid > $1 ORDER BY rowid LIMIT 1");
        Ok(query.bind(after).map(|row| Ok((row.get("rowid")?, row.get("digest")?, row.get("bytes")?))).await?.pop())
    }
}
