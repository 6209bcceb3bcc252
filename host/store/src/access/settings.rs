//! What the instance's owner has decided for each project.

use anyhow::Result;
use remit_journal::Time;

use crate::query::Row;
use crate::{Project, Store, Transaction};

const SETTINGS: &str = "SELECT * FROM projects WHERE project = $1";

/// A project's settings. A project exists once it has them.
#[derive(Debug, Clone)]
pub struct Settings {
    /// The project's name.
    pub name: String,
    /// The tier of those members who have none of their own.
    pub tier: String,
    /// The tools and model routes that it may use.
    pub enabled: Vec<String>,
    /// Whether its members are shut out.
    pub suspended: bool,
    /// When it was created.
    pub created_at: Time,
    /// Roughly what its records, memories and published versions take. The store keeps this itself.
    pub stored_bytes: u64,
}

pub(super) fn settings(row: &Row) -> Result<Settings> {
    Ok(Settings {
        name: row.get("project")?,
        tier: row.get("tier")?,
        enabled: serde_json::from_str(&row.get::<String>("enabled")?)?,
        suspended: row.get("suspended")?,
        created_at: row.get("created_at")?,
        stored_bytes: row.get("stored_bytes")?,
    })
}

impl Store {
    /// The settings of at most `limit` projects, by name, from the one after `after`.
    pub async fn project_settings(&self, after: &str, limit: u32) -> Result<Vec<Settings>> {
        let query = self.query("SELECT * FROM projects WHERE project > $1 ORDER BY project LIMIT $2");
        query.bind(after).bind(limit).map(settings).await
    }
}

impl Project {
    /// Its settings.
    pub async fn settings(&self) -> Result<Option<Settings>> {
        Ok(self.query(SETTINGS).map(settings).await?.pop())
    }
}

impl Transaction {
    /// The project's settings.
    pub async fn settings(&mut self) -> Result<Option<Settings>> {
        Ok(self.query(SETTINGS).map(settings).await?.pop())
    }

    /// Creates the project, or changes its settings.
    pub async fn put_settings(&mut self, settings: &Settings) -> Result<()> {
        let query = "INSERT INTO projects VALUES ($1, $2, $3, $4, $5, 0) \
            ON CONFLICT (project) DO UPDATE SET tier = $2, enabled = $3, suspended = $4";
        let query = self.query(query).bind(&settings.tier).bind(serde_json::to_string(&settings.enabled)?);
        query.bind(settings.suspended).bind(settings.created_at).run().await.map(drop)
    }
}
