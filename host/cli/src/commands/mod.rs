//! The commands, one to a file.

mod build;
mod check;
mod diff;
mod inspect;
mod log;
mod new;
mod run;
mod runs;

use anyhow::Result;

use crate::Exit;
use crate::session::Session;
use crate::terminal::out;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create an agent in a new folder
    New(new::New),
    /// Check definitions, without running or building anything
    Check(check::Check),
    /// Build an agent into one component file
    Build(build::Build),
    /// Run an agent, building it first if need be
    Run(run::Run),
    /// List runs, newest first
    Runs(runs::Runs),
    /// Show a run's timeline, and check its hash chain
    Log(log::Log),
    /// Show what an agent can do, in plain words and as WIT
    Inspect(inspect::Inspect),
    /// Compare two versions of an agent; exit 1 where authority widens or the Soul changes
    Diff(diff::Diff),
    /// Print the JSON Schema of definitions, for editors
    Schema,
}

impl Command {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        match self {
            Self::New(command) => command.execute(session),
            Self::Check(command) => command.execute(session),
            Self::Build(command) => command.execute(session),
            Self::Run(command) => command.execute(session),
            Self::Runs(command) => command.execute(session),
            Self::Log(command) => command.execute(session),
            Self::Inspect(command) => command.execute(session),
            Self::Diff(command) => command.execute(session),
            Self::Schema => {
                out!("{:#}", remit_definition::json_schema());
                Ok(Exit::Done)
            }
        }
    }
}
