//! The echo example, which every row runs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use remit_build::Package;
use remit_journal::Outcome;
use remit_runtime::{Admitted, Sink};
use remit_service::{Caller, Config, Instance, LOCAL_PROJECT, Launch, Locations, Options};
use remit_store::Project;
use tempfile::TempDir;
use tokio::task::JoinSet;

pub const SANDBOXES: u32 = 64;

pub struct Workload {
    /// Beside the build, because the system's temporary directory may not be on a real disk.
    dir: TempDir,
    pub component: PathBuf,
    pub config: PathBuf,
}

/// An instance of its own, with the echo agent admitted.
pub struct Echo {
    pub instance: Instance,
    pub data: PathBuf,
    project: Project,
    agent: Arc<Admitted>,
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// Runs `command`, which must succeed, and gives its output.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

impl Workload {
    pub fn build() -> Result<Self> {
        let dir = TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?;
        let mut workload =
            Self { component: PathBuf::new(), config: repository("example-agents/echo/remit.toml"), dir };
        workload.component = workload.rust_agent("example-agents/echo")?;
        Ok(workload)
    }

    /// Builds the one at this path of the repository.
    pub fn rust_agent(&self, path: &str) -> Result<PathBuf> {
        let (mut build, component) = (self.remit(), self.fresh_dir()?.join("agent.wasm"));
        build.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("guests"));
        output(build.arg("build").arg(repository(path)).arg("-o").arg(&component)).map(|_| component)
    }

    pub fn remit(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_remit"));
        command.env("REMIT_CONFIG", &self.config).env("REMIT_DATA", self.dir.path().join("data"));
        command
    }

    pub fn fresh_dir(&self) -> Result<PathBuf> {
        Ok(TempDir::new_in(&self.dir)?.keep())
    }

    pub fn package(&self) -> Result<Package> {
        Ok(Package::read(std::fs::read(&self.component)?)?)
    }

    pub async fn admit(&self, agent: Package) -> Result<Echo> {
        self.admit_under(self.config.clone(), agent).await
    }

    pub async fn admit_under(&self, config: PathBuf, agent: Package) -> Result<Echo> {
        let data = self.fresh_dir()?;
        let locations = Locations { config: Some(config), data: Some(data.clone()), database: None };
        let instance = Instance::open(locations.clone(), Config::load(&locations)?, SANDBOXES).await?;
        let project = instance.store().project(LOCAL_PROJECT);
        let agent = instance.admit(&project, agent, &Options::default()).await?;
        Ok(Echo { instance, data, project, agent })
    }
}

impl Echo {
    /// Runs of 10 effects: `runs_each` from each of as many clients as there are sandboxes.
    pub async fn load(self: &Arc<Self>, runs_each: u32) -> Result<()> {
        let clients = (0..SANDBOXES).map(|_| self.clone()).map(|echo| async move {
            for _ in 0..runs_each {
                echo.run(r#"{"effects":10}"#, None).await?;
            }
            Ok(())
        });
        JoinSet::from_iter(clients).join_all().await.into_iter().collect()
    }

    /// One run, which must complete. Its records go to `sink`, or else to the store.
    pub async fn run(&self, input: &str, sink: Option<Arc<dyn Sink>>) -> Result<()> {
        let caller = Caller::Tenant("bench".into());
        let launch = Launch {
            caller,
            options: Options::default(),
            input: input.into(),
            context: "{}".into(),
            cancel: Default::default(),
            continues: None,
            observer: None,
        };
        let mut task = self.instance.task(&self.project, &self.agent, launch)?;
        task.sink = sink.unwrap_or(task.sink);
        let envelope = self.instance.run(&self.project, &self.agent, task).await?;
        ensure!(envelope.ending.outcome == Outcome::Completed, "{envelope:?}");
        Ok(())
    }
}
