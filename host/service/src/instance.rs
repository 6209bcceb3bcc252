//! An open instance: its config, its store and its engine.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, RwLock};

use anyhow::{Context, Result, ensure};
use remit_journal::Digest;
use remit_journal::proof::PublicKey;
use remit_runtime::{Directory, Engine, EngineOptions, Protection};
use remit_store::{Project, Store};

use crate::access::room::Rooms;
use crate::admit::Generation;
use crate::config::Config;
use crate::delegation::Definitions;
use crate::keys::public_keys;
use crate::locations::Locations;
use crate::node::Node;
use crate::quota::Growth;
use crate::retention::LastPruned;
use crate::seats::Seating;
use crate::switches::Switchboard;
use crate::telemetry::Telemetry;

/// The project of the runs that are started from the command line.
pub const LOCAL_PROJECT: &str = "local";
const DEFAULT_TENANT_QUOTA_MB: u64 = 1024;

/// A config, a data directory and an engine. Clones are the same instance.
#[derive(Clone)]
pub struct Instance(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    generation: RwLock<Arc<Generation>>,
    locations: Locations,
    data: PathBuf,
    store: Store,
    pub engine: Engine,
    pub switchboard: Arc<Switchboard>,
    pub rooms: Rooms,
    pub seating: Seating,
    pub growth: Growth,
    pub last_pruned: LastPruned,
    pub definitions: Definitions,
    pub node: Node,
    pub telemetry: Telemetry,
}

impl Instance {
    /// Opens the data directory, creating it for this user alone. At most `sandboxes` runs
    /// execute at once.
    pub async fn open(locations: Locations, config: Config, sandboxes: u32) -> Result<Self> {
        let options = EngineOptions { sandboxes, ..EngineOptions::default() };
        Self::open_with(locations, config, options).await
    }

    /// The same, on an engine with these `options`.
    pub async fn open_with(locations: Locations, config: Config, options: EngineOptions) -> Result<Self> {
        let data = locations.data_dir()?;
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&data);
        created.with_context(|| format!("cannot create the data directory {}", data.display()))?;
        let telemetry = Telemetry::new(&config.telemetry, options.is_shared)?;
        // A server's reload may add a guard.
        let has_guard = options.is_shared || config.policy.has_guard();
        let options = EngineOptions { state: Some(data.clone()), has_guard, ..options };
        let engine = tokio::task::spawn_blocking(move || Engine::new(&options));
        let store = locations.create_store().await?;
        Ok(Self(Arc::new(Parts {
            generation: Generation::new(config).into(),
            switchboard: Switchboard::new(store.clone()),
            engine: engine.await??,
            rooms: Rooms::default(),
            seating: Seating::default(),
            growth: Growth::default(),
            last_pruned: LastPruned::default(),
            definitions: Definitions::default(),
            node: Node::default(),
            locations,
            data,
            store,
            telemetry,
        })))
    }

    /// Sends what telemetry is left, and closes the store.
    pub async fn close(&self) {
        self.0.telemetry.close().await;
        if let Err(error) = self.0.growth.count(self.store(), 1).await {
            tracing::warn!("the latest records count against no quota: {error:#}");
        }
        self.store().close().await;
    }

    /// The store.
    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// Warns of what a server would otherwise be silent about until it mattered: a webhook with no secret, and
    /// credentials for a project that does not exist, whose misspelling would leave the real one with the shared ones.
    pub async fn warn_of_gaps(&self) -> Result<()> {
        for (name, hook) in &self.config().webhooks {
            if let Some(error) = hook.secrets().iter().find_map(|source| remit_connect::read_secret(source).err()) {
                tracing::warn!("[webhooks.{name}] can deliver nothing: {error:#}");
            }
        }
        for name in self.config().projects.keys().filter(|name| *name != LOCAL_PROJECT) {
            if self.store().project(name).settings().await?.is_none() {
                tracing::warn!("the config has [projects.{name}], and there is no such project");
            }
        }
        Ok(())
    }

    /// The keys that this instance signs with, the one in use first.
    pub fn public_keys(&self) -> Result<Vec<PublicKey>> {
        public_keys(&self.0.data)
    }

    /// The config as it now stands.
    pub fn config(&self) -> Arc<Config> {
        self.generation().config.clone()
    }

    pub(crate) fn generation(&self) -> Arc<Generation> {
        self.0.generation.read().expect("swapping does not panic").clone()
    }

    /// Reads the config, its policies and its credentials afresh, for the runs that begin from now.
    /// Where anything in it is wrong, the one before stays.
    pub async fn reload(&self) -> Result<()> {
        let locations = self.0.locations.clone();
        let read = move || Config::load(&locations).and_then(|config| config.check_files().map(|()| config));
        let config = tokio::task::spawn_blocking(read).await??;
        config.server.check_reload(&self.config().server)?;
        ensure!(config.telemetry == self.config().telemetry, "[telemetry] changes only with a restart");
        let generation = Generation::new(config);
        *self.0.generation.write().expect("swapping does not panic") = generation;
        self.warn_of_gaps().await
    }

    /// A directory of the host, less this instance's own files. `sources` become read-only.
    pub(crate) fn operator_workspace(&self, path: &Path, sources: &[PathBuf]) -> Result<Arc<Directory>> {
        let config = self.config();
        let root = path.canonicalize().unwrap_or_default();
        let code = config.tools.values().flat_map(|tool| tool.code_folders(&config.folder));
        let code = code.filter(|folder| folder.starts_with(&root));
        let fixed: Vec<PathBuf> =
            sources.iter().cloned().chain(config.files()).chain(code).chain(std::env::current_exe()).collect();
        let hidden: Vec<PathBuf> = self.0.locations.all().into_iter().chain(config.credential_files()).collect();
        let directory = Directory::open_ambient_workspace(path, Protection::new(&config.workspace, &hidden, &fixed)?);
        directory.map(Arc::new).with_context(|| format!("cannot use {} as the workspace", path.display()))
    }

    /// Where all of a project's files are. A digest is a safe name for a directory, whatever its owner is called.
    pub(crate) fn files_of(&self, project: &Project) -> PathBuf {
        self.0.data.join("files").join(Digest::of(project.name().as_bytes()).hex())
    }

    /// A project's storage for `owner`: a DID for their workspace, or a memory tier for its reference documents.
    /// For someone with a `tier`, its quota covers all of the project's files.
    pub(crate) fn storage(&self, project: &Project, owner: &str, tier: Option<&str>) -> Result<Arc<Directory>> {
        let (config, all) = (self.config(), self.files_of(project));
        let own = all.join(Digest::of(owner.as_bytes()).hex());
        let (counted, quota) = match tier {
            Some(tier) => (&all, ("storage_mb", config.tier(tier)?.storage_mb)),
            None => (&own, ("tenant_quota_mb", config.workspace.tenant_quota_mb.unwrap_or(DEFAULT_TENANT_QUOTA_MB))),
        };
        Ok(Arc::new(Directory::open_ambient_tenant_storage(&own, counted, quota)?))
    }
}
