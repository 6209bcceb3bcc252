//! The signed log, and reading the whole store as it stood at one moment.

use anyhow::{Context, Result};
use remit_journal::proof::{Checkpoint, Entry, Head};
use remit_journal::{Digest, Record};
use sqlx::sqlite::SqliteRow;
use sqlx::{Row, Sqlite, SqliteExecutor, Transaction};

use crate::open::Store;
use crate::project::{Project, digest, record};
use crate::runs::{Run, run};

const PAGE: i64 = 2000;

fn signature(row: &SqliteRow) -> Result<[u8; 64]> {
    row.try_get::<&[u8], _>("signature")?.try_into().context("the store holds a signature of the wrong length")
}

fn entry(row: &SqliteRow) -> Result<Entry> {
    Ok(Entry {
        after: Head { size: row.try_get("position")?, hash: digest(row.try_get("previous")?)? },
        run: row.try_get("run")?,
        clock: row.try_get("clock")?,
        record: digest(row.try_get("record")?)?,
        signature: signature(row)?,
    })
}

/// The latest checkpoint, after running `query`, which selects it.
pub(crate) async fn checkpoint(executor: impl SqliteExecutor<'_>, query: &'static str) -> Result<Option<Checkpoint>> {
    let rows = sqlx::query(query).fetch_all(executor).await?;
    let read = |row: &SqliteRow| {
        Ok(Checkpoint {
            head: Head { size: row.try_get("size")?, hash: digest(row.try_get("hash")?)? },
            signature: signature(row)?,
        })
    };
    rows.first().map(read).transpose()
}

impl Project {
    /// The latest entry of the log for `run`.
    pub async fn entry(&self, run: &str) -> Result<Option<Entry>> {
        let query = "SELECT log.* FROM log JOIN runs ON id = run WHERE project = $1 AND run = $2 ORDER BY position DESC LIMIT 1";
        sqlx::query(query).bind(&*self.name).bind(run).fetch_optional(&self.pool).await?.as_ref().map(entry).transpose()
    }
}

/// All projects at one moment, in pages. An empty page is the end.
pub struct Snapshot(Transaction<'static, Sqlite>);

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
    /// Whether its component is there.
    pub has_component: bool,
}

impl Store {
    /// Begins reading. Writers are not held up.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        Ok(Snapshot(self.pool.begin().await?))
    }
}

impl Snapshot {
    /// The latest checkpoint.
    pub async fn checkpoint(&mut self) -> Result<Option<Checkpoint>> {
        checkpoint(&mut *self.0, "SELECT * FROM checkpoint").await
    }

    /// The log from `position`, each entry with the id of the record that it names, if that is there.
    pub async fn entries(&mut self, position: u64) -> Result<Vec<(Entry, Option<Digest>)>> {
        let query = "SELECT log.*, id FROM log LEFT JOIN records ON thread = run AND records.clock = log.clock \
                     WHERE position >= $1 ORDER BY position LIMIT $2";
        let rows = sqlx::query(query).bind(position as i64).bind(PAGE).fetch_all(&mut *self.0).await?;
        rows.iter()
            .map(|row| Ok((entry(row)?, row.try_get::<Option<&[u8]>, _>("id")?.map(digest).transpose()?)))
            .collect()
    }

    /// The runs after the id `after`.
    pub async fn runs(&mut self, after: &str) -> Result<Vec<Audited>> {
        let query = "SELECT *, (SELECT max(clock) FROM log WHERE log.run = id) AS signed_clock, \
                     EXISTS (SELECT 1 FROM components AS kept WHERE kept.project = runs.project AND kept.digest = runs.digest) AS has_component \
                     FROM runs LEFT JOIN outcomes ON outcomes.run = id WHERE id > $1 ORDER BY id LIMIT $2";
        let rows = sqlx::query(query).bind(after).bind(PAGE).fetch_all(&mut *self.0).await?;
        let audited = |row: &SqliteRow| {
            let run = run(row)?;
            Ok(Audited {
                is_parked: run.is_waiting(),
                run,
                project: row.try_get("project")?,
                signed_clock: row.try_get("signed_clock")?,
                has_component: row.try_get("has_component")?,
            })
        };
        rows.iter().map(audited).collect()
    }

    /// The records after `after`, a thread and a clock, in that order.
    pub async fn records(&mut self, after: (&str, i64)) -> Result<Vec<Record>> {
        let query = "SELECT * FROM records WHERE (thread, clock) > ($1, $2) ORDER BY thread, clock LIMIT $3";
        sqlx::query(query)
            .bind(after.0)
            .bind(after.1)
            .bind(PAGE)
            .fetch_all(&mut *self.0)
            .await?
            .iter()
            .map(record)
            .collect()
    }

    /// The first component after the row `after`: its row, the digest that it is kept under, and its bytes.
    pub async fn component(&mut self, after: i64) -> Result<Option<(i64, Digest, Vec<u8>)>> {
        let query =
            sqlx::query_as("SELECT rowid, digest, bytes FROM components WHERE rowid > $1 ORDER BY rowid LIMIT 1");
        let found: Option<(i64, Vec<u8>, Vec<u8>)> = query.bind(after).fetch_optional(&mut *self.0).await?;
        found.map(|(row, kept_under, bytes)| Ok((row, digest(&kept_under)?, bytes))).transpose()
    }
}
