//! Where an instance keeps its config and its state.

use std::path::PathBuf;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use remit_store::Store;

use crate::keys::{shared_key, signing_key};

const DATABASE: &str = "remit.db";

/// Where an instance keeps its config and its state. Neither defaults to the working directory,
/// where a cloned repository or an agent could have put them.
#[derive(Clone, Default)]
pub struct Locations {
    /// The config file, if not the user's own.
    pub config: Option<PathBuf>,
    /// The data directory, if not the user's own.
    pub data: Option<PathBuf>,
    /// The URL of a PostgreSQL database, to use in place of a file in the data directory.
    pub database: Option<String>,
}

impl Locations {
    /// The user's own config file and data directory.
    fn defaults() -> Result<(PathBuf, PathBuf)> {
        let base = etcetera::choose_base_strategy().context("there is no home directory; give --config and --data")?;
        Ok((base.config_dir().join("remit/remit.toml"), base.data_dir().join("remit")))
    }

    /// The config file.
    pub fn config_file(&self) -> Result<PathBuf> {
        self.config.clone().map_or_else(|| Ok(Self::defaults()?.0), Ok)
    }

    /// The data directory.
    pub fn data_dir(&self) -> Result<PathBuf> {
        self.data.clone().map_or_else(|| Ok(Self::defaults()?.1), Ok)
    }

    /// Those in use and the user's own, which the next command may use.
    pub(crate) fn all(&self) -> Vec<PathBuf> {
        let defaults = Self::defaults().into_iter().flat_map(|(config, data)| [config, data]);
        defaults.chain(self.config.clone()).chain(self.data.clone()).collect()
    }

    /// An empty variable counts as unset.
    fn database_url(&self) -> Option<&str> {
        self.database.as_deref().filter(|url| !url.trim().is_empty())
    }

    /// Opens the store, creating it if need be.
    pub(crate) async fn create_store(&self) -> Result<Store> {
        if let Some(url) = self.database_url() {
            let (key, replaces) = shared_key()?;
            return Store::connect(url, key, replaces).await;
        }
        let data = self.data_dir()?;
        Store::open(&data.join(DATABASE), signing_key(&data)?).await
    }

    /// Opens the store alone, for reading. `None` where nothing has run yet.
    pub async fn open_store(&self) -> Result<Option<Store>> {
        let exists = self.database_url().is_some() || self.data_dir()?.join(DATABASE).exists();
        Ok(if exists { Some(self.create_store().await?) } else { None })
    }
}
