//! An open instance, which admits agents and gives callers their workspaces.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, RwLock};

use anyhow::{Context, Result, bail};
use remit_build::Package;
use remit_definition::RateScope;
use remit_journal::proof::PublicKey;
use remit_journal::{Digest, Record, Time};
use remit_runtime::{Admitted, Directory, Engine, EngineOptions, Policy, Protection, Purpose, Terms};
use remit_store::{Project, Store};

use crate::config::Config;
use crate::keys::public_keys;
use crate::launch::Options;
use crate::locations::Locations;
use crate::supervise::{covers, explain};

/// The project of the runs that are started from the command line.
pub const LOCAL_PROJECT: &str = "local";
const DEFAULT_TENANT_QUOTA_MB: u64 = 1024;

/// A config, a data directory and an engine.
pub struct Instance {
    config: RwLock<Arc<Config>>,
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
        let options = EngineOptions { sandboxes, has_guard: config.policy.has_guard(), state: Some(data.clone()) };
        let engine = tokio::task::spawn_blocking(move || Engine::new(&options));
        let store = locations.create_store().await?;
        Ok(Self { config: Arc::new(config).into(), locations, data, store, engine: engine.await?? })
    }

    /// The store.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The keys that this instance signs with, the one in use first.
    pub fn public_keys(&self) -> Result<Vec<PublicKey>> {
        public_keys(&self.data)
    }

    /// The config as it now stands.
    pub fn config(&self) -> Arc<Config> {
        self.config.read().expect("swapping does not panic").clone()
    }

    /// Compiles and links `package` on the operator's terms, and keeps it beside its runs.
    pub async fn admit(&self, project: &Project, package: Package, options: &Options) -> Result<Arc<Admitted>> {
        self.admit_for(Purpose::Run, project, package, options, None).await
    }

    /// `recorded` is the start record of a run that is to be resumed.
    pub(crate) async fn admit_for(
        &self,
        purpose: Purpose,
        project: &Project,
        package: Package,
        options: &Options,
        recorded: Option<Record>,
    ) -> Result<Arc<Admitted>> {
        let mut policy = self.config().policy()?;
        if let Some((guard, context)) = self.config().guard()? {
            let guard =
                self.link(project, guard, Options::default(), Purpose::Guard, self.config().policy()?, None).await;
            policy.guard = Some((guard.context("the guard")?, context));
        }
        self.link(project, package, options.clone(), purpose, policy, recorded).await
    }

    async fn link(
        &self,
        project: &Project,
        package: Package,
        options: Options,
        purpose: Purpose,
        policy: Policy,
        recorded: Option<Record>,
    ) -> Result<Arc<Admitted>> {
        if let Some(switch) = project.switches().await?.iter().find(|switch| covers(switch, package.agent(), None)) {
            bail!("{}; `remit kill --{} {} --lift` turns it off", explain(switch), switch.kind, switch.name);
        }
        let (config, engine) = (self.config(), self.engine.clone());
        let admit = move || {
            let terms =
                Terms { purpose, recorded: recorded.as_ref(), ..config.terms(package.agent(), &options, policy)? };
            anyhow::Ok((engine.admit(&package, &terms)?, package))
        };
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
            sources.iter().cloned().chain(self.config().files()).chain(std::env::current_exe()).collect();
        let protection = Protection::new(&self.config().workspace, &self.locations.all(), &fixed)?;
        let directory = Directory::open_ambient_workspace(path, protection);
        directory.map(Arc::new).with_context(|| format!("cannot use {} as the workspace", path.display()))
    }

    /// A project's storage for `owner`: a tenant's DID for their workspace, or a tier for its reference documents.
    pub(crate) fn storage(&self, project: &Project, owner: &str) -> Result<Arc<Directory>> {
        // A digest is a safe name for a directory, whatever its owner is called.
        let [project, owner] = [project.name(), owner].map(|name| Digest::of(name.as_bytes()).hex());
        let quota_mb = self.config().workspace.tenant_quota_mb.unwrap_or(DEFAULT_TENANT_QUOTA_MB);
        Ok(Arc::new(Directory::open_ambient_tenant_storage(
            &self.data.join("files").join(project).join(owner),
            quota_mb,
        )?))
    }
}
