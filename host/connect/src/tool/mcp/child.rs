//! A server's process. It gets only the environment that the config names, and does not outlive its connection.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use crate::credential::{Scrubber, read_secret};
use crate::tool::config::ToolConfig;

/// How long a server has to finish after it is asked to.
const GRACE: Duration = Duration::from_secs(2);
const KEPT_BYTES: usize = 16 << 10;
const SHOWN_BYTES: usize = 600;

/// Every server that has yet to be waited for, by its id. Until then that id cannot pass to another process.
static RUNNING: Mutex<BTreeMap<u32, std::process::Child>> = Mutex::new(BTreeMap::new());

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
    id: u32,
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
        let child = Child { id: process.id(), complaints: Arc::default(), is_hung: false };
        running().insert(child.id, process);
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
        let id = self.id;
        running().get(&id).inspect(|process| signal(process, if self.is_hung { Signal::KILL } else { Signal::TERM }));
        std::thread::spawn(move || wait_for(|each| each == id));
    }
}

/// Stops every MCP server that this process has started. Call it last, since no thread outlives the process.
pub fn stop_servers() {
    running().values().for_each(|process| signal(process, Signal::TERM));
    wait_for(|_| true);
}

fn running() -> MutexGuard<'static, BTreeMap<u32, std::process::Child>> {
    RUNNING.lock().expect("nothing panics under this lock")
}

fn signal(process: &std::process::Child, signal: Signal) {
    kill_process_group(Pid::from_child(process), signal).ok();
}

/// Gives the `chosen` servers their grace, and then kills what is left of them.
fn wait_for(chosen: impl Fn(u32) -> bool) {
    let (began, peek) = (Instant::now(), WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT);
    let is_alive =
        |process: &std::process::Child| matches!(waitid(WaitId::Pid(Pid::from_child(process)), peek), Ok(None));
    while began.elapsed() < GRACE && running().iter().any(|(id, process)| chosen(*id) && is_alive(process)) {
        std::thread::sleep(Duration::from_millis(2));
    }
    let mut running = running();
    for (_, mut process) in running.extract_if(.., |id, _| chosen(*id)) {
        signal(&process, Signal::KILL);
        process.wait().ok();
    }
}
