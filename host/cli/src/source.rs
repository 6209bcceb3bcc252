//! The way from a path to an agent.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use remit_build::{Built, MAX_COMPONENT_BYTES, Package};
use remit_definition::{Agent, Loaded, Purpose, Severity, definitions_in, is_definition, read_limited};
use remit_journal::Digest;
use remit_service::Config;

use crate::team::Team;
use crate::terminal::warn;
use crate::{diagnostics, toolchain};

/// A component, and the files that it came from.
pub struct Sourced {
    pub package: Package,
    pub sources: Vec<PathBuf>,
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
