//! A server's process. It gets only the environment that the config names, and does not outlive its connection.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use crate::credential::{Scrubber, read_secret};
use crate::tool::config::ToolConfig;

/// How long a server has to finish after it is asked to.
const GRACE: Duration = Duration::from_secs(2);
const KEPT_BYTES: usize = 16 << 10;
const SHOWN_BYTES: usize = 600;

pub(in crate::tool) fn check_command(config: &ToolConfig) -> Result<()> {
    ensure!(!config.command.is_empty(), "it has neither a `command` nor a `url`");
    let mut names: Vec<_> = config.env.keys().chain(&config.inherit_env).chain(config.secret_env.keys()).collect();
    names.sort();
    for (at, name) in names.iter().enumerate() {
        ensure!(!name.is_empty() && !name.contains(['=', '\0']), "`{name}` cannot be the name of a variable");
        ensure!(names.get(at + 1) != Some(name), "the variable `{name}` is given twice");
    }
    Ok(())
}

/// How to start a server.
pub(super) struct Program {
    command: Vec<String>,
    folder: PathBuf,
    env: Vec<(String, OsString)>,
    pub secrets: Scrubber,
}

/// A running server, which is stopped with all that it has started when this is dropped.
pub(super) struct Child {
    process: Option<std::process::Child>,
    /// The end of its standard error.
    complaints: Arc<Mutex<Vec<u8>>>,
    pub is_hung: bool,
}

impl Program {
    /// Reads the credentials. Starts nothing.
    pub fn new(config: &ToolConfig, folder: &Path) -> Result<Self> {
        let inherited = config.inherit_env.iter().filter_map(|name| Some((name.clone(), std::env::var_os(name)?)));
        let fixed = config.env.iter().map(|(name, value)| (name.clone(), value.into()));
        let (mut env, mut secrets) = (Vec::from_iter(inherited.chain(fixed)), Scrubber::default());
        for (name, source) in &config.secret_env {
            let secret = read_secret(source)?;
            secrets.add(&secret);
            env.push((name.clone(), secret.into()));
        }
        Ok(Self { command: config.command.clone(), folder: std::path::absolute(folder.join("."))?, env, secrets })
    }

    /// The program's file. It is looked for on this process's `PATH`, since the server may have none.
    fn file(&self) -> Result<PathBuf> {
        let (name, path) = (&self.command[0], std::env::var_os("PATH").unwrap_or_default());
        if name.contains('/') {
            return Ok(self.folder.join(name));
        }
        // A relative entry could lead into a workspace.
        let mut files = std::env::split_paths(&path).filter(|entry| entry.is_absolute()).map(|entry| entry.join(name));
        files.find(|file| file.is_file()).with_context(|| format!("there is no `{name}` on the PATH"))
    }

    pub fn start(&self) -> Result<(Child, ChildStdout, ChildStdin)> {
        let mut command = Command::new(self.file()?);
        command.args(&self.command[1..]).current_dir(&self.folder).env_clear().envs(self.env.iter().cloned());
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().with_context(|| format!("cannot run `{}`", self.command[0]))?;
        let pipes = process.stdout.take().zip(process.stdin.take()).zip(process.stderr.take());
        let child = Child { process: Some(process), complaints: Arc::default(), is_hung: false };
        let ((stdout, stdin), stderr) = pipes.context("the pipes were asked for")?;
        tokio::spawn(keep_end(ChildStderr::from_std(stderr)?, child.complaints.clone()));
        Ok((child, ChildStdout::from_std(stdout)?, ChildStdin::from_std(stdin)?))
    }

    /// What a server that cannot find its interpreter most likely lacks.
    pub fn hint(&self) -> &'static str {
        match self.env.iter().any(|(name, _)| name == "PATH") {
            true => "",
            false => " (it has no PATH; `inherit_env = [\"PATH\", \"HOME\"]` passes yours on)",
        }
    }
}

async fn keep_end(mut stderr: ChildStderr, kept: Arc<Mutex<Vec<u8>>>) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(read @ 1..) = stderr.read(&mut buffer).await {
        {
            let mut kept = kept.lock().expect("nothing panics under this lock");
            kept.extend_from_slice(&buffer[..read]);
            let surplus = kept.len().saturating_sub(KEPT_BYTES);
            kept.drain(..surplus);
        }
        // A server that writes without end then waits for the pipe, and does not take a core of the host's.
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

impl Child {
    /// The last that it wrote to standard error, without its secrets.
    pub fn complaint(&self, secrets: &Scrubber) -> String {
        let kept =
            String::from_utf8_lossy(&self.complaints.lock().expect("nothing panics under this lock")).into_owned();
        let kept = secrets.scrub(kept);
        kept[kept.ceil_char_boundary(kept.len().saturating_sub(SHOWN_BYTES))..].trim().to_owned()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        // Until it is waited for, its id cannot pass to another process.
        let group = Pid::from_child(&process);
        kill_process_group(group, if self.is_hung { Signal::KILL } else { Signal::TERM }).ok();
        std::thread::spawn(move || {
            std::thread::sleep(GRACE);
            kill_process_group(group, Signal::KILL).ok();
            process.wait()
        });
    }
}
