//! What every command shares: the instance's locations, and the way from a path to an agent.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use remit_build::{Built, MAX_COMPONENT_BYTES, Package};
use remit_definition::{Agent, Loaded, Purpose, Severity, definitions_in, is_definition, read_limited};
use remit_journal::Digest;
use remit_service::{Config, Instance, LOCAL_PROJECT, Locations};
use remit_store::{Project, Store};

use crate::team::Team;
use crate::terminal::{self, print_json, warn};
use crate::{diagnostics, toolchain};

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

/// A component, and the files that it came from.
pub struct Sourced {
    pub package: Package,
    pub sources: Vec<PathBuf>,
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

pub fn load(path: &Path, config: &Config, purpose: Purpose) -> Result<Loaded> {
    remit_definition::load(path, &config.catalog(), purpose).with_context(|| path.display().to_string())
}

/// The agent of `loaded`, after showing its warnings and errors.
pub fn agent_of(loaded: &Loaded) -> Result<&Agent> {
    diagnostics::show(loaded, Severity::Warning);
    loaded.agent.as_ref().with_context(|| {
        let first = &loaded.diagnostics[0];
        let place = first.at.map(|at| format!(":{}", at.line)).unwrap_or_default();
        format!("{}{place}: {first}", loaded.path.display())
    })
}

/// What a definition or a built component holds.
pub struct Examined {
    pub agent: Agent,
    /// A component's digest.
    pub digest: Option<Digest>,
    /// What a definition asks for by short name, and this instance lacks.
    pub left_out: Vec<String>,
    /// The agents that it can reach by delegating.
    pub team: Vec<Agent>,
}

impl AsRef<Agent> for Examined {
    fn as_ref(&self) -> &Agent {
        &self.agent
    }
}

impl AsRef<Agent> for Sourced {
    fn as_ref(&self) -> &Agent {
        self.package.agent()
    }
}

pub fn examine(path: &Path, config: &Config) -> Result<Examined> {
    with_team(path, examine_alone(path, config)?, config)
}

/// `first`, which is what `path` holds, with the agents that it can reach.
pub fn with_team(path: &Path, first: Examined, config: &Config) -> Result<Examined> {
    let mut members = Team::gather(path, first, |path| examine_alone(path, config))?.members;
    let team = members.drain(1..).map(|member| member.agent).collect();
    Ok(Examined { team, ..members.remove(0) })
}

fn examine_alone(path: &Path, config: &Config) -> Result<Examined> {
    if is_definition(path) {
        let loaded = load(path, config, Purpose::Check)?;
        return Ok(Examined {
            agent: agent_of(&loaded)?.clone(),
            digest: None,
            left_out: loaded.left_out,
            team: Vec::new(),
        });
    }
    let package = read_package(path)?;
    package.validate().with_context(|| path.display().to_string())?;
    Ok(Examined {
        agent: package.agent().clone(),
        digest: Some(package.digest()),
        left_out: Vec::new(),
        team: Vec::new(),
    })
}

/// The component that `path` is, or that it builds.
pub fn package(path: &Path, config: &Config) -> Result<Sourced> {
    match is_definition(path) {
        true => build(&load(path, config, Purpose::Build)?, config),
        false => Ok(Sourced { package: read_package(path)?, sources: sources_beside(path, config) }),
    }
}

pub fn build(loaded: &Loaded, config: &Config) -> Result<Sourced> {
    let agent = agent_of(loaded)?;
    let (Built { package, unused }, read) = match agent.has_project() {
        true => toolchain::Project::new(loaded.folder(), agent, config)?.build()?,
        false => (remit_build::join(agent)?, Vec::new()),
    };
    for import in unused.iter().filter(|_| agent.has_project()) {
        warn(format_args!("{import} is granted but never called; remove the grant if it is not needed"));
    }
    Ok(Sourced { package, sources: [sources(loaded), read].concat() })
}

/// Where `remit build` puts the component unless it is told otherwise.
pub fn default_output(loaded: &Loaded, agent: &Agent) -> PathBuf {
    loaded.folder().join(format!("{}.wasm", agent.id()))
}

/// Every file that decides what this agent is when it next runs.
fn sources(loaded: &Loaded) -> Vec<PathBuf> {
    let is_code = loaded.agent.as_ref().is_none_or(Agent::has_project);
    let language = loaded.agent.as_ref().and_then(|agent| agent.definition().code);
    let project = is_code.then(|| toolchain::inputs(loaded.folder(), language)).into_iter().flatten();
    let output = loaded.agent.as_ref().map(|agent| default_output(loaded, agent));
    loaded.sources.iter().cloned().chain(project).chain(output).chain(toolchain::home()).collect()
}

/// A component, and the sources of the definitions beside it, one of which it is likely built from.
fn sources_beside(component: &Path, config: &Config) -> Vec<PathBuf> {
    let folder = std::path::absolute(component).ok().and_then(|path| Some(path.parent()?.to_owned()));
    let definitions = folder.and_then(|folder| definitions_in(&folder).ok()).unwrap_or_default();
    let loaded = definitions.iter().filter_map(|path| load(path, config, Purpose::Check).ok());
    loaded.flat_map(|loaded| sources(&loaded)).chain([component.to_owned()]).collect()
}

fn read_package(path: &Path) -> Result<Package> {
    let read = || anyhow::Ok(Package::read(read_limited(File::open(path)?, MAX_COMPONENT_BYTES)?)?);
    read().with_context(|| path.display().to_string())
}
