//! Finding versions.

use anyhow::Result;
use remit_journal::Digest;

use super::{Listed, Version};
use crate::query::Row;
use crate::{Project, Transaction};

const BY_ID: &str = "SELECT entries.*, entry FROM entries LEFT JOIN active_entries ON entry = id \
    WHERE entries.project IN ($1, '') AND entries.kind = $2 AND id = $3";
const BY_KEY: &str = "SELECT entries.*, entry FROM active_entries AS active JOIN entries ON id = entry \
    WHERE active.project IN ($1, '') AND active.kind = $2 AND active.key = $3 ORDER BY active.project DESC LIMIT 1";

/// The labels that a version must have. An empty one asks for nothing.
#[derive(Debug, Clone, Copy)]
pub struct Labels<'a> {
    /// A tag.
    pub tag: &'a str,
    /// A class of task.
    pub task: &'a str,
    /// The start of an import.
    pub import: &'a str,
}

fn listed(row: &Row) -> Result<Listed> {
    let version = Version {
        id: row.get("id")?,
        key: row.get("key")?,
        version: row.get("version")?,
        digest: row.get("digest")?,
        about: row.get("about")?,
        publisher: row.get("publisher")?,
        published_at: row.get("published_at")?,
    };
    let (project, active): (String, Option<String>) = (row.get("project")?, row.get("entry")?);
    Ok(Listed { version, is_shared: project.is_empty(), is_active: active.is_some() })
}

impl Project {
    /// Who has published the component with `digest`, here or in the instance's own scope.
    pub async fn publishers(&self, digest: Digest) -> Result<Vec<String>> {
        let query = self.query("SELECT publisher FROM entries WHERE project IN ($1, '') AND digest = $2");
        query.bind(digest).map(|row| row.get("publisher")).await
    }

    /// The version with the id `name`, or the active one with that key: the project's, or else the instance's.
    pub async fn find_entry(&self, kind: &str, name: &str, is_id: bool) -> Result<Option<Listed>> {
        Ok(self.query(if is_id { BY_ID } else { BY_KEY }).bind(kind).bind(name).map(listed).await?.pop())
    }

    /// At most `limit` active versions that are not shadowed, by key, from the one after `after`.
    pub async fn active_entries(&self, kind: &str, labels: Labels<'_>, after: &str, limit: u32) -> Result<Vec<Listed>> {
        let query = "SELECT entries.*, entry FROM active_entries AS active JOIN entries ON id = entry \
            WHERE active.project IN ($1, '') AND active.kind = $2 AND active.key > $3 \
            AND (active.project = $1 OR NOT EXISTS \
                (SELECT 1 FROM active_entries WHERE project = $1 AND kind = $2 AND key = active.key)) \
            AND ($5 = '' OR EXISTS (SELECT 1 FROM entry_labels WHERE entry = id AND label = 'tag' AND value = $5)) \
            AND ($6 = '' OR EXISTS (SELECT 1 FROM entry_labels WHERE entry = id AND label = 'task' AND value = $6)) \
            AND ($7 = '' OR EXISTS (SELECT 1 FROM entry_labels \
                WHERE entry = id AND label = 'import' AND substr(value, 1, length($7)) = $7)) \
            ORDER BY active.key LIMIT $4";
        let query = self.query(query).bind(kind).bind(after).bind(limit);
        query.bind(labels.tag).bind(labels.task).bind(labels.import).map(listed).await
    }

    /// At most `limit` versions of `key`, newest first, from the one after the id `after`.
    pub async fn entry_history(&self, kind: &str, key: &str, after: &str, limit: u32) -> Result<Vec<Listed>> {
        let query = "SELECT entries.*, entry FROM entries LEFT JOIN active_entries ON entry = id \
            WHERE entries.project IN ($1, '') AND entries.kind = $2 AND entries.key = $3 AND ($4 = '' OR id < $4) \
            ORDER BY id DESC LIMIT $5";
        self.query(query).bind(kind).bind(key).bind(after).bind(limit).map(listed).await
    }
}

impl Transaction {
    /// As [`Project::find_entry`].
    pub async fn find_entry(&mut self, kind: &str, name: &str, is_id: bool) -> Result<Option<Listed>> {
        Ok(self.query(if is_id { BY_ID } else { BY_KEY }).bind(kind).bind(name).map(listed).await?.pop())
    }

    /// Every version that `key` has had in this project.
    pub async fn entry_versions(&mut self, kind: &str, key: &str) -> Result<Vec<String>> {
        let query = self.query("SELECT version FROM entries WHERE project = $1 AND kind = $2 AND key = $3");
        query.bind(kind).bind(key).map(|row| row.get("version")).await
    }

    /// The projects and keys of up to ten active agents that pin `id`. Any project's may pin the instance's.
    pub async fn active_pinners(&mut self, id: &str) -> Result<Vec<(String, String)>> {
        let query = "SELECT active.project, key FROM entry_labels JOIN active_entries AS active USING (entry) \
            WHERE label = 'pin' AND value = $2 AND $1 IN (active.project, '') ORDER BY 1, 2 LIMIT 10";
        self.query(query).bind(id).map(|row| Ok((row.get("project")?, row.get("key")?))).await
    }
}
