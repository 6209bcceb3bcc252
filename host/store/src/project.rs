//! One project's components and records.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use remit_journal::{Commit, Digest, Record, Time, kind};
use sqlx::sqlite::SqliteRow;
use sqlx::{Row, SqlitePool};

use crate::writer::Writer;

const RECORDS_PER_PAGE: i64 = 1000;

/// The only way to a project's data. What belongs to another project does not exist through it.
#[derive(Debug, Clone)]
pub struct Project {
    pub(crate) name: Arc<str>,
    pub(crate) pool: SqlitePool,
    pub(crate) writer: Writer,
}

impl Project {
    /// The project's name.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// Queues `commit` at once, and hands it back when it is on disk and synced.
    pub fn commit(&self, commit: Commit) -> impl Future<Output = Result<Commit>> + use<> {
        self.writer.submit(self.name.clone(), commit)
    }

    /// Keeps a component that is about to run, unless it is kept already.
    pub async fn keep_component(&self, digest: Digest, bytes: &[u8]) -> Result<()> {
        let kept = sqlx::query("SELECT 1 FROM components WHERE project = $1 AND digest = $2");
        if kept.bind(&*self.name).bind(digest.0.as_slice()).fetch_optional(&self.pool).await?.is_none() {
            let keep = sqlx::query("INSERT INTO components VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
            keep.bind(&*self.name).bind(digest.0.as_slice()).bind(bytes).execute(&self.pool).await?;
        }
        Ok(())
    }

    /// A component that has run in this project.
    pub async fn component(&self, digest: Digest) -> Result<Vec<u8>> {
        let query = sqlx::query_scalar("SELECT bytes FROM components WHERE project = $1 AND digest = $2");
        let bytes = query.bind(&*self.name).bind(digest.0.as_slice()).fetch_optional(&self.pool).await?;
        bytes
            .filter(|bytes: &Vec<u8>| Digest::of(bytes) == digest)
            .ok_or_else(|| anyhow!("the store does not hold the component {digest}"))
    }

    /// The next page of a run's records, from the clock `from`. An empty page is the end.
    pub async fn records(&self, run: &str, from: u64) -> Result<Vec<Record>> {
        let query = "SELECT records.* FROM records JOIN runs ON runs.id = thread \
                     WHERE project = $1 AND thread = $2 AND clock >= $3 ORDER BY clock LIMIT $4";
        let rows = sqlx::query(query).bind(&*self.name).bind(run).bind(from as i64).bind(RECORDS_PER_PAGE);
        rows.fetch_all(&self.pool).await?.iter().map(record).collect()
    }

    /// When `agent` was let through to any of `imports` since `since`, oldest first.
    pub async fn call_times(&self, agent: &str, imports: &[String], since: Time) -> Result<Vec<Time>> {
        let query = "SELECT at FROM runs LEFT JOIN outcomes ON run = runs.id JOIN records ON thread = runs.id \
                     WHERE project = $1 AND agent = $2 AND coalesce(ended_at, $3) >= $3 AND at >= $3 \
                     AND (kind = $4 OR kind = $5 AND body ->> 'status' IN ('ok', 'error')) \
                     AND body ->> 'import' IN (SELECT value FROM json_each($6)) ORDER BY at";
        let times = sqlx::query_scalar(query).bind(&*self.name).bind(agent).bind(since.0);
        let times = times.bind(kind::INTENT).bind(kind::CALL).bind(serde_json::to_string(imports)?);
        Ok(times.fetch_all(&self.pool).await?.into_iter().map(Time).collect())
    }
}

pub(crate) fn digest(bytes: &[u8]) -> Result<Digest> {
    bytes.try_into().map(Digest).map_err(|_| anyhow!("the store holds a digest of {} bytes", bytes.len()))
}

fn record(row: &SqliteRow) -> Result<Record> {
    Ok(Record {
        id: digest(row.try_get("id")?)?,
        thread: row.try_get("thread")?,
        clock: row.try_get("clock")?,
        parent: row.try_get::<Option<&[u8]>, _>("parent")?.map(digest).transpose()?,
        actor: row.try_get("actor")?,
        kind: row.try_get::<String, _>("kind")?.into(),
        at: Time(row.try_get("at")?),
        body: row.try_get("body")?,
        parts: row.try_get("parts")?,
    })
}
