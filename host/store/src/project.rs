//! One project's components and records.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use remit_journal::{Commit, Digest, Record};

use crate::open::Store;
use crate::query::Row;

const RECORDS_PER_PAGE: u32 = 1000;

/// The only way to a project's data. What belongs to another project does not exist through it.
#[derive(Debug, Clone)]
pub struct Project {
    pub(crate) name: Arc<str>,
    pub(crate) store: Arc<Store>,
    pub(crate) is_for_host: bool,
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

    /// The first record of `run` whose body names the part with `digest`, which is the one that holds it.
    pub async fn holder(&self, run: &str, digest: Digest) -> Result<Option<Record>> {
        let query = "SELECT * FROM records WHERE thread = $2 AND instr(body, $3) > 0 \
            AND EXISTS (SELECT 1 FROM all_threads WHERE project = $1 AND id = $2) ORDER BY clock LIMIT 1";
        Ok(self.query(query).bind(run).bind(digest.to_string()).map(record).await?.pop())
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
