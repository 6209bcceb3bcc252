//! `remit mcp`: agents on this machine, as tools for the MCP client that starts this process.

mod local;

use std::fs::File;
use std::io::{stderr, stdin, stdout};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use rustix::stdio::{dup2_stdin, dup2_stdout};

use super::choices::Choices;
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
    #[command(flatten)]
    choices: Choices,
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
        self.choices.workspace = self.choices.workspace.map(std::path::absolute).transpose()?;
        if let Some(workspace) = &self.choices.workspace {
            ensure!(workspace.is_dir(), "the workspace {} is not a directory", workspace.display());
        }
        let config = session.config()?;
        let offers = Offer::all(&self.paths, &config)?;
        let runtime = tokio::runtime::Runtime::new()?;
        let served = runtime.block_on(async {
            let (instance, stop) = (session.open(config, TREE_SANDBOXES).await?, interruption()?);
            let local = Local::new(instance.clone(), offers, self.choices, stop.clone());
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
