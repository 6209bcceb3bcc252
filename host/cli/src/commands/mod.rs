//! The commands, a file for each or for a few that belong together.

mod audit;
mod build;
mod check;
mod choices;
mod decide;
mod diff;
mod files;
mod inspect;
mod log;
mod mcp;
mod memory;
mod new;
pub mod operate;
mod proof;
mod prune;
mod run;
mod runs;
mod stop;
mod test;
mod tools;
mod trust;

use anyhow::Result;
use clap::CommandFactory;
use remit_journal::decision::Verdict;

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
    /// Run the cases beside definitions, with no key and no network, or record one
    Test(test::Test),
    /// List runs, newest first
    Runs(runs::Runs),
    /// Show a run's timeline, and check its hash chain
    Log(log::Log),
    /// Show what an agent can do, in plain words and as WIT
    Inspect(inspect::Inspect),
    /// Compare two versions of an agent, or a repository with a git ref; exit 1 where authority widens or the Soul changes
    Diff(diff::Diff),
    /// List the requests that wait for a person
    Decisions(decide::Decisions),
    /// Say yes to a request, and go on with its run
    Approve(decide::Answer),
    /// Say no to a request, and go on with its run
    Decline(decide::Answer),
    /// Go on with a run whose process died
    Resume(decide::Resume),
    /// End a run that is running, waiting or dead
    Cancel(stop::Cancel),
    /// Turn a kill switch on or off, or list those that are on
    Kill(stop::Kill),
    /// Check the signatures and chains of an export, a run or the whole store
    Verify(proof::Verify),
    /// Write one run, with its component and proof, to a file
    Export(proof::Export),
    /// Execute a run again against its journal, and confirm every call
    Replay(proof::Replay),
    /// Print this instance's public key
    Key,
    /// Print a signed checkpoint of the log, to keep elsewhere
    Checkpoint,
    /// Trace an effect to its agent, authority, policy decision and approver
    Why(audit::Why),
    /// Say whether a run's work was good
    Review(trust::Review),
    /// Show each actor's record, by domain
    Trust(trust::Trust),
    /// List the grants that no run has used
    Unused(audit::Unused),
    /// Erase the payloads of runs, and the memories, that are past their retention
    Prune(prune::Prune),
    /// List, search, import, commit, reject and forget memory
    Memory(memory::Memory),
    /// Manage a memory tier's reference documents, or your workspace in a project
    Files(files::Files),
    /// List the operations of tools, pin an MCP server's, or draft a tool from OpenAPI
    Tools(tools::Tools),
    /// Offer agents as tools to an MCP client, on standard input and output
    Mcp(mcp::Mcp),
    #[command(flatten)]
    Operate(operate::Command),
    /// Print the JSON Schema of definitions, for editors
    Schema,
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        match self {
            Self::New(command) => command.execute(session),
            Self::Check(command) => command.execute(session),
            Self::Build(command) => command.execute(session),
            Self::Run(command) => command.execute(session),
            Self::Test(command) => command.execute(session),
            Self::Runs(command) => command.execute(session),
            Self::Log(command) => command.execute(session),
            Self::Inspect(command) => command.execute(session),
            Self::Diff(command) => command.execute(session),
            Self::Decisions(command) => command.execute(session),
            Self::Resume(command) => command.execute(session),
            Self::Cancel(command) => session.with_client(async |api| command.execute(api).await),
            Self::Kill(command) => session.with_client(async |api| command.execute(api).await),
            Self::Verify(command) => command.execute(session),
            Self::Export(command) => command.execute(session),
            Self::Replay(command) => command.execute(session),
            Self::Why(command) => command.execute(session),
            Self::Unused(command) => command.execute(session),
            Self::Prune(command) => command.execute(session),
            Self::Approve(command) => command.execute(session, Verdict::Approved),
            Self::Decline(command) => command.execute(session, Verdict::Declined),
            Self::Memory(command) => session.with_client(async |api| command.execute(api).await).map(|()| Exit::Done),
            Self::Files(command) => session.with_client(async |api| command.execute(api).await).map(|()| Exit::Done),
            Self::Review(command) => session.with_client(async |api| command.execute(api).await).map(|()| Exit::Done),
            Self::Trust(command) => session.with_client(async |api| command.execute(api).await).map(|()| Exit::Done),
            Self::Tools(command) => command.execute(session),
            Self::Mcp(command) => command.execute(session),
            Self::Operate(command) => command.execute(session),
            Self::Key => proof::key(session),
            Self::Checkpoint => proof::checkpoint(session),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Arguments::command(), "remit", &mut script);
                out!("{}", String::from_utf8(script)?.trim_end());
                Ok(Exit::Done)
            }
            Self::Schema => {
                out!("{:#}", remit_definition::json_schema());
                Ok(Exit::Done)
            }
        }
    }
}
