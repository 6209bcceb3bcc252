//! What every command shares: the instance's locations, and the ways to open it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use remit_service::{Config, Instance, LOCAL_PROJECT, Locations};
use remit_store::{Project, Store};

use crate::terminal::{self, print_json, warn};

/// Room for a tree of runs. Only address space is taken until they need more.
pub const TREE_SANDBOXES: u32 = 1024;

pub struct Session {
    pub json: bool,
    pub locations: Locations,
    /// The server that commands go to, if not this machine's own instance.
    pub url: Option<String>,
    pub project: Option<String>,
    /// Replaces the config's `default_tools`.
    pub tools: Option<Vec<String>>,
}

impl Session {
    pub fn report(&self, error: &anyhow::Error) {
        terminal::error(error);
        if self.json {
            drop(print_json(&serde_json::json!({ "error": format!("{error:#}") })));
        }
    }

    /// Whether the command is about a project of the shared instance, and not the command line's own.
    pub fn is_shared(&self) -> bool {
        self.url.is_some() || self.project.as_ref().is_some_and(|name| !name.trim().eq_ignore_ascii_case(LOCAL_PROJECT))
    }

    /// The options with which another command reaches the same project.
    pub fn whereabouts(&self) -> String {
        let given = [("url", &self.url), ("project", &self.project)];
        given
            .iter()
            .filter_map(|(option, value)| Some(format!(" --{option} {}", terminal::line(value.as_ref()?))))
            .collect()
    }

    /// The project, for a command that reads or changes this machine's own instance.
    pub fn project_here(&self) -> Result<String> {
        ensure!(
            self.url.is_none(),
            "this command works only on the instance's own machine; leave out --url and REMIT_URL"
        );
        Ok(self.project.as_deref().map_or(LOCAL_PROJECT.into(), |name| name.trim().to_lowercase()))
    }

    pub fn config(&self) -> Result<Config> {
        let nearby = Path::new("remit.toml").canonicalize().ok();
        if nearby.is_some() && nearby != self.locations.config_file().ok().and_then(|path| path.canonicalize().ok()) {
            warn("the remit.toml in this directory is not used; if you trust it, pass --config remit.toml");
        }
        let mut config = Config::load(&self.locations)?;
        config.default_tools = self.tools.clone().unwrap_or(config.default_tools);
        Ok(config)
    }

    /// This machine's own instance, with room for `sandboxes` runs at once.
    pub async fn open(&self, config: Config, sandboxes: u32) -> Result<Instance> {
        let engine = config.server.own_engine(sandboxes)?;
        Instance::open_with(self.locations.clone(), config, engine).await
    }

    /// Runs `work` on this instance and the project.
    pub fn with_instance<T>(&self, work: impl AsyncFnOnce(&Instance, &Project) -> Result<T>) -> Result<T> {
        self.with_config(self.config()?, 1, work)
    }

    pub fn with_config<T>(
        &self,
        config: Config,
        sandboxes: u32,
        work: impl AsyncFnOnce(&Instance, &Project) -> Result<T>,
    ) -> Result<T> {
        block_on(async {
            let name = self.project_here()?;
            let instance = self.open(config, sandboxes).await?;
            let answer = async { work(&instance, &existing(instance.store(), &name).await?).await }.await;
            instance.close().await;
            answer
        })
    }

    /// Runs `work` on the whole store, which must exist.
    pub fn with_store<T>(&self, work: impl AsyncFnOnce(&Store) -> Result<T>) -> Result<T> {
        self.project_here()?;
        block_on(async {
            let store = self.locations.open_store().await?.context("there is no store in the data directory")?;
            let answer = work(&store).await;
            store.close().await;
            answer
        })
    }

    /// Runs `work` on the project, or on `None` where nothing has ever run.
    pub fn read_store<T>(&self, work: impl AsyncFnOnce(Option<Project>) -> Result<T>) -> Result<T> {
        block_on(async {
            let name = self.project_here()?;
            let Some(store) = self.locations.open_store().await? else { return work(None).await };
            let answer = async { work(Some(existing(&store, &name).await?)).await }.await;
            store.close().await;
            answer
        })
    }
}

async fn existing(store: &Store, name: &str) -> Result<Project> {
    let project = store.project(name);
    ensure!(
        name == LOCAL_PROJECT || project.settings().await?.is_some(),
        "there is no project `{name}`; `remit project list` lists them"
    );
    Ok(project)
}

/// The name that the operator's runs and answers are recorded under.
pub fn operator_name() -> String {
    std::env::var("USER").ok().filter(|name| !name.is_empty()).unwrap_or("local".into())
}

/// Runs `work` to its end, without waiting for whatever it has abandoned.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let answer = runtime.block_on(work);
    runtime.shutdown_background();
    answer
}
