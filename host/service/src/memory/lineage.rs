//! Where a record of memory came from, and where it has gone.

use anyhow::Result;
use remit_store::memory::Memory;

use super::command::found;
use super::shown::Shown;
use crate::access::{Member, Permission};

/// The most versions, and the most runs, that are given.
const MOST: u32 = 20;

/// A record or a proposal, with its history.
#[derive(Debug)]
pub struct Lineage {
    /// The record.
    pub memory: Shown,
    /// The latest records that have had its key.
    pub versions: Vec<Shown>,
    /// The latest runs that were shown it.
    pub readers: Vec<String>,
}

impl Member {
    /// The record `id`. Someone who may not name a subject finds only their own.
    pub async fn lineage(&self, id: &str) -> Result<Lineage> {
        self.require(Permission::Read)?;
        let own = self.subject(None)?;
        let is_theirs = |memory: &Memory| own.as_ref().is_none_or(|own| *own == memory.place.subject);
        let memory = found(self.project.memory(id.trim()).await?.filter(is_theirs))?;
        let versions = self.project.memory_versions(&memory.id, MOST).await?;
        let versions = versions.into_iter().filter(is_theirs).map(Shown::to_person).collect();
        let readers = self.project.memory_readers(&memory.id, MOST).await?;
        Ok(Lineage { memory: Shown::to_person(memory), versions, readers })
    }
}
