//! An open instance, which admits agents and gives callers their workspaces.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use remit_build::Package;
use remit_definition::RateScope;
use remit_journal::{Digest, Time};
use remit_runtime::{Admitted, Directory, Engine, EngineOptions, Protection};
use remit_store::{Project, Store};

use crate::config::{Config, Locations};

/// The project of the runs that are started from the command line.
pub const LOCAL_PROJECT: &str = "local";
const DATABASE: &str = "remit.db";
const DEFAULT_TENANT_QUOTA_MB: u64 = 1024;

/// A config, a data directory and an engine.
pub struct Instance {
    pub(crate) config: Arc<Config>,
    locations: Locations,
    data: PathBuf,
    store: Store,
    engine: Engine,
}

impl Instance {
    /// Opens the data directory, creating it for this user alone. At most `sandboxes` runs
    /// execute at once.
    pub async fn open(locations: Locations, config: Config, sandboxes: u32) -> Result<Self> {
        let data = locations.data_dir()?;
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&data);
        created.with_context(|| format!("cannot create the data directory {}", data.display()))?;
        let options = EngineOptions { sandboxes, state: data.clone() };
        let engine = tokio::task::spawn_blocking(move || Engine::new(&options));
        let store = Store::open(&data.join(DATABASE)).await?;
        Ok(Self { config: Arc::new(config), locations, data, store, engine: engine.await?? })
    }

    /// Opens the store alone, for reading. `None` where nothing has run yet.
    pub async fn open_store(locations: &Locations) -> Result<Option<Store>> {
        let database = locations.data_dir()?.join(DATABASE);
        Ok(if database.exists() { Some(Store::open(&database).await?) } else { None })
    }

    /// The store.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Compiles and links `package` on the operator's terms, and keeps it beside its runs.
    pub async fn admit(&self, project: &Project, package: Package) -> Result<Arc<Admitted>> {
        let (config, engine) = (self.config.clone(), self.engine.clone());
        let admit = move || anyhow::Ok((engine.admit(&package, &config.terms(package.agent())?)?, package));
        let (admitted, package) = tokio::task::spawn_blocking(admit).await??;
        project.keep_component(package.digest(), package.bytes()).await?;
        for rate in admitted.rates().filter(|rate| rate.limit.scope == RateScope::Agent) {
            rate.refill(project.call_times(admitted.agent().id(), &rate.imports, rate.since(Time::now())).await?);
        }
        Ok(Arc::new(admitted))
    }

    /// A directory of the host, less this instance's own files. `sources` become read-only.
    pub(crate) fn operator_workspace(&self, path: &Path, sources: &[PathBuf]) -> Result<Arc<Directory>> {
        let fixed: Vec<PathBuf> =
            sources.iter().cloned().chain(self.config.files()).chain(std::env::current_exe()).collect();
        let protection = Protection::new(&self.config.workspace, &self.locations.all(), &fixed)?;
        let directory = Directory::open_ambient_workspace(path, protection);
        directory.map(Arc::new).with_context(|| format!("cannot use {} as the workspace", path.display()))
    }

    /// The storage of the tenant `did` in `project`.
    pub(crate) fn tenant_workspace(&self, project: &Project, did: &str) -> Result<Arc<Directory>> {
        // A digest is a safe name for a directory, whatever the tenant is called.
        let name = Digest::of(format!("{did} {}", project.name()).as_bytes()).hex();
        let quota_mb = self.config.workspace.tenant_quota_mb.unwrap_or(DEFAULT_TENANT_QUOTA_MB);
        Ok(Arc::new(Directory::open_ambient_tenant_storage(&self.data.join("workspaces").join(name), quota_mb)?))
    }
}
