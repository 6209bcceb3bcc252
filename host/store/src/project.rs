//! One project's components and records.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use remit_journal::{Commit, Digest, Record, Time, kind};
use sqlx::sqlite::SqliteRow;
use sqlx::{Row, SqlitePool};

use crate::ownership::Owner;
use crate::writer::Writer;

const RECORDS_PER_PAGE: i64 = 1000;

/// The only way to a project's data. What belongs to another project does not exist through it.
#[derive(Debug, Clone)]
pub struct Project {
    pub(crate) name: Arc<str>,
    pub(crate) pool: SqlitePool,
    pub(crate) writer: Writer,
    pub(crate) owner: Arc<Owner>,
}

impl Project {
    /// The project's name.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// Queues `commit` at once, and hands it back when it is on disk and synced, with whether
    /// any switch was on at that moment.
    pub fn commit(&self, commit: Commit) -> impl Future<Output = Result<(Commit, bool)>> + use<> {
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
        let bytes = self.component_unchecked(digest).await?.filter(|bytes| Digest::of(bytes) == digest);
        bytes.ok_or_else(|| anyhow!("the store does not hold the component {digest}"))
    }

    /// Whatever is kept under `digest`, for verifying.
    pub async fn component_unchecked(&self, digest: Digest) -> Result<Option<Vec<u8>>> {
        let query = sqlx::query_scalar("SELECT bytes FROM components WHERE project = $1 AND digest = $2");
        Ok(query.bind(&*self.name).bind(digest.0.as_slice()).fetch_optional(&self.pool).await?)
    }

    /// Replaces the parts of some of a finished run's records, each given by its clock.
    pub async fn erase(&self, run: &str, remaining: Vec<(u64, Vec<u8>)>) -> Result<()> {
        let query = "UPDATE records SET parts = $1 WHERE thread = $2 AND clock = $3 AND thread IN (SELECT id FROM runs WHERE id = $2 AND project = $4)";
        let mut transaction = self.pool.begin_with("BEGIN IMMEDIATE").await?;
        for (clock, parts) in remaining {
            sqlx::query(query)
                .bind(parts)
                .bind(run)
                .bind(clock as i64)
                .bind(&*self.name)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Erases all of a finished run's payloads.
    pub async fn erase_all(&self, run: &str) -> Result<()> {
        let query =
            "UPDATE records SET parts = x'' WHERE thread IN (SELECT id FROM runs WHERE id = $1 AND project = $2)";
        Ok(sqlx::query(query).bind(run).bind(&*self.name).execute(&self.pool).await.map(drop)?)
    }

    /// Empties the write-ahead log, where erased bytes would otherwise linger.
    pub async fn purge(&self) -> Result<()> {
        Ok(sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(&self.pool).await.map(drop)?)
    }

    /// The correlation ids of the effects that have `mark` as theirs, or in a payload. The latest 20.
    pub async fn effects(&self, mark: &str) -> Result<Vec<String>> {
        let run = mark.rsplit_once('-').map(|(run, _)| run).filter(|run| run.starts_with("run_"));
        let query = match run {
            Some(_) => {
                "SELECT DISTINCT body ->> 'correlation' FROM records JOIN runs ON runs.id = thread \
                        WHERE project = $1 AND body ->> 'correlation' = $2 AND thread = $3"
            }
            None => {
                "SELECT body ->> 'correlation' AS found FROM records JOIN runs ON runs.id = thread \
                     WHERE project = $1 AND instr(parts, CAST($2 AS BLOB)) AND found IS NOT $3 GROUP BY found ORDER BY max(at) DESC LIMIT 20"
            }
        };
        Ok(sqlx::query_scalar(query).bind(&*self.name).bind(mark).bind(run).fetch_all(&self.pool).await?)
    }

    /// Each agent that has run, and how often.
    pub async fn agents(&self) -> Result<Vec<(String, u64)>> {
        let query = sqlx::query_as("SELECT agent, count(*) FROM runs WHERE project = $1 GROUP BY agent");
        Ok(query.bind(&*self.name).fetch_all(&self.pool).await?)
    }

    /// The imports that any run of `agent` has called.
    pub async fn used_imports(&self, agent: &str) -> Result<Vec<String>> {
        let query = "SELECT DISTINCT body ->> 'import' AS import FROM runs JOIN records ON thread = runs.id \
                     WHERE project = $1 AND agent = $2 AND import IS NOT NULL";
        Ok(sqlx::query_scalar(query).bind(&*self.name).bind(agent).fetch_all(&self.pool).await?)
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

pub(crate) fn record(row: &SqliteRow) -> Result<Record> {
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
