//! The commands that manage a shared instance. Each is a call to the API, here or at `--url`.

pub mod client;
mod instance;
mod member;
pub mod print;
mod project;
mod publish;
mod registry;
mod serve;
mod thread;
mod token;

use anyhow::Result;

use crate::Exit;
use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Serve the HTTP API
    Serve(serve::Serve),
    /// Create, show and change projects
    #[command(subcommand)]
    Project(project::Project),
    /// Issue, list and revoke tokens
    #[command(subcommand)]
    Token(token::Token),
    /// List a project's members, or set a role or tier
    Members(member::Members),
    /// Publish an agent, building it first if need be
    Publish(publish::Publish),
    /// Find published agents, and manage their versions
    Agents(registry::Agents),
    /// Publish prompts, and manage their versions
    Prompts(registry::Prompts),
    /// List, show and add to a project's conversations
    #[command(subcommand)]
    Thread(thread::Thread),
    /// Report spend by project, agent and month
    Usage(instance::Usage),
    /// Have a server read its config and policies again
    Reload,
    /// Copy the SQLite store while it is in use
    Backup(instance::Backup),
    /// Say that the store was restored by other means, so that unfinished runs wait for a person
    Restored,
    /// Compile a component within limits, for the process that asks
    #[command(hide = true)]
    Compile { seconds: u64, memory_mb: u64 },
}

impl Command {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        match self {
            Self::Serve(command) => command.execute(session),
            Self::Project(command) => session.with_client(async |api| command.execute(api).await),
            Self::Token(command) => session.with_client(async |api| command.execute(api).await),
            Self::Members(command) => session.with_client(async |api| command.execute(api).await),
            Self::Thread(command) => return session.with_client(async |api| command.execute(api).await),
            Self::Usage(command) => session.with_client(async |api| command.execute(api).await),
            Self::Reload => session.with_client(instance::reload),
            Self::Backup(command) => command.execute(session),
            Self::Restored => instance::restored(session),
            Self::Compile { seconds, memory_mb } => remit_runtime::Compiler::serve(seconds, memory_mb),
            Self::Publish(command) => command.execute(session),
            Self::Agents(command) => session.with_client(async |api| command.execute(api).await),
            Self::Prompts(command) => session.with_client(async |api| command.execute(api).await),
        }
        .map(|()| Exit::Done)
    }
}

/// Whether a command is about the instance's own scope, and not a project's.
#[derive(clap::Args)]
pub struct Scope {
    /// Use the instance's own scope, which every project sees
    #[arg(long, global = true)]
    instance: bool,
}

impl Scope {
    async fn path(&self, api: &client::Client<'_>) -> Result<String> {
        anyhow::ensure!(self.instance || api.session.is_shared(), "say which --project");
        if self.instance { Ok("/v1/instance".into()) } else { api.project().await }
    }
}
