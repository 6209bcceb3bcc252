//! Builds an agent's project with its language's own tools.

mod cache;
mod cargo;
mod javascript;
mod python;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use remit_build::{Built, GENERATED_DIR, WORLD_FILE};
use remit_definition::Agent;
use remit_definition::spec::Language;
use remit_service::Config;
use tempfile::TempDir;

use crate::terminal::block;

/// The folder of a project that holds its code.
const SOURCES: &str = "src";

/// An agent with `code`, and the folder that the code is in.
pub struct Project<'a> {
    folder: PathBuf,
    agent: &'a Agent,
    config: &'a Config,
}

impl<'a> Project<'a> {
    pub fn new(folder: &Path, agent: &'a Agent, config: &'a Config) -> Result<Self> {
        Ok(Self { folder: folder.canonicalize()?, agent, config })
    }

    /// Writes the SDK, the world and the grants, and gives them. An unchanged file is left, so that cargo stays fresh.
    pub fn generate(&self) -> Result<Vec<(String, String)>> {
        let signatures = self.config.signatures(self.agent)?;
        let files = match self.agent.definition().code {
            Some(Language::Python) => remit_build::python_project_files(self.agent, &signatures),
            Some(Language::JavaScript) => remit_build::javascript_project_files(self.agent, &signatures),
            _ => remit_build::rust_project_files(self.agent, &signatures),
        };
        for (name, text) in &files {
            let path = self.folder.join(name);
            if std::fs::read(&path).ok().as_deref() != Some(text.as_bytes()) {
                write_file(&path, text)?;
            }
        }
        Ok(files)
    }

    /// A copy of what is generated, for a tool that writes beside what it reads.
    fn stage(&self) -> Result<TempDir> {
        let stage = tempfile::tempdir()?;
        self.generate()?.iter().try_for_each(|(name, text)| write_file(&stage.path().join(name), text))?;
        Ok(stage)
    }

    /// The component, and the files beyond [`inputs`] that went into it.
    pub fn build(&self) -> Result<(Built, Vec<PathBuf>)> {
        let (component, read) = match self.agent.definition().code {
            Some(Language::Python) => python::build(self)?,
            Some(Language::JavaScript) => javascript::build(self)?,
            _ => return Ok((cargo::build(self)?, Vec::new())),
        };
        Ok((remit_build::adopt(component, self.agent)?, read))
    }

    /// `program`, in the project's folder and with no credential.
    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.folder).stdin(Stdio::null()).stderr(Stdio::inherit());
        for variable in self.config.credential_variables() {
            command.env_remove(variable);
        }
        command
    }
}

/// Everything in and around a project that decides what its next build does.
pub fn inputs(project: &Path, language: Option<Language>) -> Vec<PathBuf> {
    let (own, inherited) = match language {
        Some(Language::Python) => (python::MANIFESTS, &[][..]),
        Some(Language::JavaScript) => (javascript::MANIFESTS, javascript::INHERITED),
        _ => (cargo::MANIFESTS, cargo::INHERITED),
    };
    let project = project.canonicalize().unwrap_or_else(|_| project.to_owned());
    let above = project.ancestors().flat_map(|folder| inherited.iter().map(|name| folder.join(name)));
    let own = own.iter().chain(&[SOURCES, GENERATED_DIR, WORLD_FILE]).map(|name| project.join(name));
    above.chain(own).collect()
}

/// Where the tools that Remit installs are, and what they have built. No agent may change it.
pub fn home() -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let caches = || variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let home = variable("REMIT_TOOLCHAINS").or_else(|| Some(caches()?.join("remit")));
    Ok(std::path::absolute(home.context("there is no home directory; set REMIT_TOOLCHAINS")?)?)
}

/// Writes a file, creating the directories above it.
pub fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let written = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, contents));
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn output(command: &mut Command) -> Result<String> {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Runs the tool that makes a component of an interpreter, and shows what `pick` takes from its complaints.
fn snapshot(tool: &mut Command, pick: fn(&str) -> String) -> Result<()> {
    tool.env_remove("RUST_BACKTRACE").env("NO_COLOR", "1").stderr(Stdio::piped());
    let ended = tool.output().with_context(|| format!("cannot run {}", tool.get_program().display()))?;
    let said = pick(&anstream::adapter::strip_str(&String::from_utf8_lossy(&ended.stderr)).to_string());
    block(&said).trim_end().lines().for_each(|line| anstream::eprintln!("{line}"));
    ensure!(ended.status.success(), "the agent did not build");
    Ok(())
}

fn progress(message: impl std::fmt::Display) {
    tracing::info!(target: remit_runtime::Engine::PROGRESS, "{message}");
}
