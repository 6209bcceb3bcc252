//! A project as a whole: listing all that it holds, and erasing that.

use std::sync::Arc;

use anyhow::Result;
use remit_journal::Digest;
use serde_json::json;

use crate::{Project, Transaction};

const PAGE: u32 = 500;
const ERASURE_KIND: &str = "erasure";
const ERASURE_RECORD: &str = "core.project.erasure.v1";

/// What erasing removes outright, each table before those that it is found through.
const REMOVALS: [&str; 25] = [
    "DELETE FROM memory_index WHERE record IN (SELECT seq FROM memories WHERE project = $1)",
    "DELETE FROM memory_vectors WHERE record IN (SELECT seq FROM memories WHERE project = $1)",
    "DELETE FROM memory_uses WHERE record IN (SELECT seq FROM memories WHERE project = $1)",
    "DELETE FROM memory_terms WHERE rowid IN (SELECT seq * 4 + depth FROM memories, \
     (SELECT 0 AS depth UNION SELECT 1 UNION SELECT 2 UNION SELECT 3) AS depths WHERE project = $1)",
    "DELETE FROM memory_runs WHERE project = $1",
    "DELETE FROM memories WHERE project = $1",
    "DELETE FROM entry_labels WHERE project = $1",
    "DELETE FROM active_entries WHERE project = $1",
    "DELETE FROM entries WHERE project = $1",
    "DELETE FROM components WHERE project = $1",
    "DELETE FROM tokens WHERE project = $1",
    "DELETE FROM members WHERE project = $1",
    "DELETE FROM daily_use WHERE project = $1",
    "DELETE FROM reservations WHERE project = $1",
    "DELETE FROM reviews WHERE project = $1",
    "DELETE FROM sessions WHERE project = $1",
    "DELETE FROM tallied WHERE project = $1",
    "DELETE FROM totals WHERE project = $1",
    "DELETE FROM endings WHERE project = $1",
    "DELETE FROM ended_tasks WHERE project = $1",
    "DELETE FROM import_uses WHERE project = $1",
    "DELETE FROM rate_calls WHERE project = $1",
    "DELETE FROM seats WHERE project = $1",
    "DELETE FROM idempotency_keys WHERE project = $1",
    "DELETE FROM switches WHERE project = $1 AND kind <> 'project'",
];

impl Project {
    /// The next page of the ids of its runs and other threads, after the id `after`.
    pub async fn thread_ids(&self, after: &str) -> Result<Vec<String>> {
        let query = self.query("SELECT id FROM all_threads WHERE project = $1 AND id > $2 ORDER BY id LIMIT $3");
        query.bind(after).bind(PAGE).map(|row| row.get("id")).await
    }

    /// The ids of all its own versions of `kind`.
    pub async fn entry_ids(&self, kind: &str) -> Result<Vec<String>> {
        let query = self.query("SELECT id FROM entries WHERE project = $1 AND kind = $2 ORDER BY id");
        query.bind(kind).map(|row| row.get("id")).await
    }

    /// The digests of the components that it keeps.
    pub async fn component_digests(&self) -> Result<Vec<Digest>> {
        self.query("SELECT digest FROM components WHERE project = $1").map(|row| row.get("digest")).await
    }

    /// The tenants that it has memories of.
    pub async fn memory_tenants(&self) -> Result<Vec<String>> {
        self.query("SELECT DISTINCT tenant FROM memories WHERE project = $1").map(|row| row.get("tenant")).await
    }

    /// Removes all but its settings and its records, and empties those records of their payloads. Then drops
    /// the copies that the database has left. Its runs must all have ended.
    pub async fn erase_content(&self) -> Result<()> {
        let empty = "UPDATE records SET parts = $4 WHERE length(parts) > 0 \
                     AND thread IN (SELECT id FROM all_threads WHERE project = $1 AND id > $2 AND id <= $3)";
        let mut after = String::new();
        // A page at a time, so that other projects can write in between.
        while let Some(last) = self.thread_ids(&after).await?.pop() {
            let mut transaction = self.begin().await?;
            transaction.query(empty).bind(after).bind(&last).bind(Vec::new()).run().await?;
            transaction.commit().await?;
            after = last;
        }
        let mut transaction = self.begin().await?;
        for removal in REMOVALS {
            transaction.query(removal).run().await?;
        }
        transaction.commit().await?;
        // Analysing replaces the samples of values that PostgreSQL keeps.
        let vacuum = "VACUUM (ANALYZE) components, entries, entry_labels, members, tokens, memories";
        if let Some(vacuum) = self.pick(None, Some(vacuum)) {
            self.store.query(vacuum).run().await?;
        }
        self.scrub().await
    }
}

impl Transaction {
    /// Whether the project has been erased, or is being.
    pub async fn is_erased(&mut self) -> Result<bool> {
        let query = self.query("SELECT 1 FROM threads WHERE project = $1 AND kind = $2");
        Ok(query.bind(ERASURE_KIND).one().await?.is_some())
    }

    /// Signs that the project is erased. Verifying takes this as the reason that its components are gone.
    pub async fn mark_erased(&mut self, by: &Arc<str>) -> Result<()> {
        let (thread, body) =
            (format!("{ERASURE_KIND}:{}", self.project_name()), json!({ "project": self.project_name() }));
        self.append(&thread, ERASURE_KIND, by, ERASURE_RECORD, &body, &[]).await.map(drop)
    }

    /// Removes the project's settings, after which it does not exist.
    pub async fn remove_settings(&mut self) -> Result<()> {
        self.query("DELETE FROM projects WHERE project = $1").run().await.map(drop)
    }
}
