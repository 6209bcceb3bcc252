//! One project's components and records.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use remit_journal::{Commit, Digest, Record};

use crate::open::Store;
use crate::query::Row;
use crate::transaction::Transaction;

const RECORDS_PER_PAGE: u32 = 1000;

/// The condition on `records` for a call that the gate let through.
macro_rules! let_through {
    () => {
        "(kind = 'core.call.intent.v1' OR kind = 'core.call.v1' AND body ->> 'status' IN ('ok', 'error'))"
    };
}
pub(crate) use let_through;

/// The only way to a project's data. What belongs to another project does not exist through it.
#[derive(Debug, Clone)]
pub struct Project {
    pub(crate) name: Arc<str>,
    pub(crate) store: Arc<Store>,
}

impl Project {
    /// The project's name.
    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    /// Queues `commit` at once, and hands it back when it is on disk and synced, with whether
    /// any switch was on at that moment.
    pub fn commit(&self, commit: Commit) -> impl Future<Output = Result<(Commit, bool)>> + use<> {
        self.commit_with(commit, Vec::new())
    }

    /// Keeps a component that is about to run, unless it is kept already.
    pub async fn keep_component(&self, digest: Digest, bytes: &[u8]) -> Result<()> {
        let kept = self.query("SELECT 1 FROM components WHERE project = $1 AND digest = $2");
        if kept.bind(digest).one().await?.is_none() {
            let mut transaction = self.begin().await?;
            transaction.add_component(digest, bytes).await?;
            transaction.commit().await?;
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
        let query = self.query("SELECT bytes FROM components WHERE project = $1 AND digest = $2");
        Ok(query.bind(digest).map(|row| row.get("bytes")).await?.pop())
    }

    /// Replaces the parts of some records of a finished run or a thread, each given by its clock.
    pub async fn erase(&self, run: &str, remaining: Vec<(u64, Vec<u8>)>) -> Result<()> {
        let mut transaction = self.begin().await?;
        for (clock, parts) in remaining {
            transaction.shrink(run, [clock as i64; 2], parts).await?;
        }
        transaction.commit().await
    }

    /// Erases all the payloads of a finished run or a thread.
    pub async fn erase_all(&self, run: &str) -> Result<()> {
        let mut transaction = self.begin().await?;
        transaction.shrink(run, [0, i64::MAX], Vec::new()).await?;
        transaction.commit().await
    }

    /// Drops the copies in which erased bytes would linger: SQLite's write-ahead log, or PostgreSQL's dead rows.
    pub async fn purge(&self) -> Result<()> {
        self.store
            .query(self.pick(
                "PRAGMA wal_checkpoint(TRUNCATE)",
                "VACUUM (SKIP_LOCKED, INDEX_CLEANUP off, TRUNCATE false) records",
            ))
            .run()
            .await
            .map(drop)
    }

    /// The correlation ids of the effects that have `mark` as theirs, or in a payload. The latest 20.
    pub async fn effects(&self, mark: &str) -> Result<Vec<String>> {
        let query = match mark.rsplit_once('-').filter(|(run, _)| run.starts_with("run_")) {
            Some((run, _)) => {
                let query = "SELECT DISTINCT body ->> 'correlation' AS found FROM records JOIN runs ON runs.id = thread \
                    WHERE project = $1 AND body ->> 'correlation' = $2 AND thread = $3";
                self.query(query).bind(mark).bind(run)
            }
            None => {
                let query = "SELECT body ->> 'correlation' AS found FROM records JOIN runs ON runs.id = thread \
                    WHERE project = $1 AND instr(parts, $2) > 0 AND body ->> 'correlation' IS NOT NULL \
                    GROUP BY found ORDER BY max(at) DESC LIMIT 20";
                self.query(query).bind(mark.as_bytes())
            }
        };
        query.map(|row| row.get("found")).await
    }

    /// Each agent that has run, and how often.
    pub async fn agents(&self) -> Result<Vec<(String, u64)>> {
        let query =
            self.query("SELECT agent, count(*) AS count FROM runs WHERE project = $1 GROUP BY agent ORDER BY agent");
        query.map(|row| Ok((row.get("agent")?, row.get("count")?))).await
    }

    /// The first record of `run` whose body names the part with `digest`, which is the one that holds it.
    pub async fn holder(&self, run: &str, digest: Digest) -> Result<Option<Record>> {
        let query = "SELECT * FROM records WHERE thread = $2 AND instr(body, $3) > 0 \
            AND EXISTS (SELECT 1 FROM all_threads WHERE project = $1 AND id = $2) ORDER BY clock LIMIT 1";
        Ok(self.query(query).bind(run).bind(digest.to_string()).map(record).await?.pop())
    }

    /// The imports that any run of `agent` has been let through to.
    pub async fn used_imports(&self, agent: &str) -> Result<Vec<String>> {
        let query = concat!(
            "SELECT DISTINCT body ->> 'import' AS used FROM runs JOIN records ON thread = runs.id \
            WHERE project = $1 AND agent = $2 AND ",
            let_through!()
        );
        self.query(query).bind(agent).map(|row| row.get("used")).await
    }

    /// The next page of the records of a run or a thread, from the clock `from`. An empty page is the end.
    pub async fn records(&self, run: &str, from: u64) -> Result<Vec<Record>> {
        self.some_records(run, from, RECORDS_PER_PAGE).await
    }

    /// The same, with at most `limit` in the page.
    pub async fn some_records(&self, run: &str, from: u64, limit: u32) -> Result<Vec<Record>> {
        let query = "SELECT * FROM records WHERE thread = $2 AND clock >= $3 \
            AND EXISTS (SELECT 1 FROM all_threads WHERE project = $1 AND id = $2) ORDER BY clock LIMIT $4";
        self.query(query).bind(run).bind(i64::try_from(from).unwrap_or(i64::MAX)).bind(limit).map(record).await
    }
}

impl Transaction {
    /// Puts `parts` in place of any longer ones of the records of `run`, from the clock `first` to `last`.
    async fn shrink(&mut self, run: &str, [first, last]: [i64; 2], parts: Vec<u8>) -> Result<()> {
        macro_rules! of_longer {
            ($statement:literal) => {
                concat!(
                    $statement,
                    " WHERE thread = $2 AND clock BETWEEN $3 AND $4 AND length(parts) > length($5) \
                    AND EXISTS (SELECT 1 FROM all_threads WHERE project = $1 AND id = $2)"
                )
            };
        }
        let freed = self.query(of_longer!("SELECT coalesce(sum(length(parts) - length($5)), 0) AS freed FROM records"));
        let freed =
            freed.bind(run).bind(first).bind(last).bind(parts.as_slice()).map(|row| row.get::<i64>("freed")).await?;
        self.grown -= freed.into_iter().sum::<i64>();
        let update = self.query(of_longer!("UPDATE records SET parts = $5"));
        update.bind(run).bind(first).bind(last).bind(parts).run().await.map(drop)
    }
}

pub(crate) fn record(row: &Row) -> Result<Record> {
    Ok(Record {
        id: row.get("id")?,
        thread: row.get("thread")?,
        clock: row.get("clock")?,
        parent: row.get("parent")?,
        actor: row.get("actor")?,
        kind: row.get::<String>("kind")?.into(),
        at: row.get("at")?,
        body: row.get("body")?,
        parts: row.get("parts")?,
    })
}
