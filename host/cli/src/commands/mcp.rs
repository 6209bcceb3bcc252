//! `remit mcp`: agents on this machine, as tools for the MCP client that starts this process.

mod local;

use std::fs::File;
use std::io::{stderr, stdin, stdout};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use remit_service::Instance;
use rustix::stdio::{dup2_stdin, dup2_stdout};

use crate::Exit;
use crate::conduct::interruption;
use crate::session::{Session, TREE_SANDBOXES};
use local::{Local, Offer};

/// How long the runs under way have to record that they were cancelled.
const GRACE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Mcp {
    /// Built components, definitions, or folders of definitions
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The model: PROVIDER/NAME, such as anthropic/NAME or ollama/NAME, or a route in the config
    #[arg(long, env = "REMIT_MODEL", value_name = "MODEL")]
    model: Option<String>,
    /// Let an agent that is granted the shell run commands, confined to the workspace
    #[arg(long, conflicts_with = "tenant")]
    allow_shell: bool,
    /// The directory to mount as the agents' workspace
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Run as this tenant, whose workspace is storage of its own and never a host path
    #[arg(long, value_name = "NAME", conflicts_with = "workspace")]
    tenant: Option<String>,
    /// Who or what the runs are about, such as a customer: whose memory they use
    #[arg(long, value_name = "NAME")]
    subject: Option<String>,
    /// The session that the runs are part of, for memory [default: each run alone]
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// End a run as `blocked` where it would wait for a person
    #[arg(long)]
    no_wait: bool,
}

/// Takes standard input and output for the protocol alone. Whatever else uses them, a compiler included, then reads
/// nothing and writes to standard error.
fn take_stdio() -> Result<[File; 2]> {
    let taken = [stdin().as_fd().try_clone_to_owned()?, stdout().as_fd().try_clone_to_owned()?];
    dup2_stdin(File::open("/dev/null")?)?;
    dup2_stdout(stderr())?;
    Ok(taken.map(File::from))
}

impl Mcp {
    pub fn execute(mut self, session: &Session) -> Result<Exit> {
        let [input, output] = take_stdio()?.map(tokio::fs::File::from_std);
        ensure!(
            !session.is_shared(),
            "`remit mcp` offers files on this machine; a project's agents are at its server's /mcp"
        );
        self.workspace = self.workspace.map(std::path::absolute).transpose()?;
        if let Some(workspace) = &self.workspace {
            ensure!(workspace.is_dir(), "the workspace {} is not a directory", workspace.display());
        }
        let config = session.config()?;
        let offers = Offer::all(&self.paths, &config)?;
        let runtime = tokio::runtime::Runtime::new()?;
        let served = runtime.block_on(async {
            let (instance, stop) =
                (Instance::open(session.locations.clone(), config, TREE_SANDBOXES).await?, interruption()?);
            let local = Local::new(instance.clone(), offers, self, stop.clone());
            tokio::spawn(local.clone().warm());
            let served = stop.run_until_cancelled(remit_server::serve_mcp(local.clone(), input, output)).await;
            stop.cancel();
            drop(tokio::time::timeout(GRACE, async { (local.idle().await, instance.close().await) }).await);
            served.transpose()
        });
        runtime.shutdown_background();
        served.map(|_| Exit::Done)
    }
}
