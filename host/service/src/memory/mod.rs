//! An instance's memory: what runs reach of it, its curator, and forgetting.

mod broker;
mod command;
mod curate;
mod erase;
mod import;
mod lineage;
mod people;
mod shown;
mod vectors;

use serde::Deserialize;

use crate::governance::Pinned;
pub(crate) use broker::Broker;
pub(crate) use command::MemoryCommand;
pub use import::{Import, Imported};
pub use lineage::Lineage;
pub(crate) use people::tier_named;
pub use people::{Forgotten, Listing, Removed, Search, Whose};
pub use shown::{Shown, Terms};
pub use vectors::Backfilled;

/// The operator's `[memory]` settings.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct MemoryConfig {
    /// The route that makes vectors.
    pub embedding_model: Option<String>,
    pub committed_by: Committer,
    /// In place of the one that Remit ships.
    pub curator: Option<Pinned>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Committer {
    #[default]
    Curator,
    People,
}
