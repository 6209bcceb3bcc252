//! Adding versions, and choosing the active one.

use anyhow::Result;
use remit_journal::Digest;

use super::Version;
use crate::Transaction;

impl Transaction {
    /// Adds a version that is not yet active, with the `labels` that it is found by.
    pub async fn add_entry(&mut self, kind: &str, new: &Version, labels: &[(&str, String)]) -> Result<()> {
        let query =
            self.query("INSERT INTO entries VALUES ($2, $1, $3, $4, $5, $6, $7, $8, $9)").bind(&new.id).bind(kind);
        let query = query.bind(&new.key).bind(&new.version).bind(new.digest).bind(&new.about);
        query.bind(&new.publisher).bind(new.published_at).run().await?;
        self.grown += new.about.len() as i64;
        for (label, value) in labels {
            let query = self.query("INSERT INTO entry_labels VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING");
            query.bind(&new.id).bind(*label).bind(value).run().await?;
        }
        Ok(())
    }

    /// Keeps the component of a version, where its runs will look for it too.
    pub async fn add_component(&mut self, digest: Digest, bytes: &[u8]) -> Result<()> {
        let query = "INSERT INTO components (project, digest, bytes) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        let added = self.query(query).bind(digest).bind(bytes).run().await?;
        self.grown += added as i64 * bytes.len() as i64;
        Ok(())
    }

    /// Makes the version `id` the one that its key means.
    pub async fn activate_entry(&mut self, id: &str) -> Result<()> {
        let query = "INSERT INTO active_entries SELECT project, kind, key, id FROM entries WHERE project = $1 AND id = $2 \
            ON CONFLICT (project, kind, key) DO UPDATE SET entry = $2";
        self.query(query).bind(id).run().await.map(drop)
    }

    /// Leaves the key of the version `id` with no active version, if that was it.
    pub async fn archive_entry(&mut self, id: &str) -> Result<()> {
        self.query("DELETE FROM active_entries WHERE project = $1 AND entry = $2").bind(id).run().await.map(drop)
    }
}
