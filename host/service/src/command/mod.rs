//! The one path for every change that is not a run: check the permission, apply, and record.
//!
//! To add a command, give it a variant, a row in [`Command::rule`] and an arm in
//! [`Command::apply`], which calls the module that does the work.

mod history;

use anyhow::{Context, Result};
use remit_journal::Payload;
use remit_store::Transaction;
use remit_store::access::Settings;
use remit_store::trust::Review;
use serde_json::{Value, json};

pub use history::ShownRecord;

use crate::access::tokens::{self, Minted};
use crate::access::{Member, Permission, ProjectChange, Role, members, projects};
use crate::memory::MemoryCommand;
use crate::registry::{self, Draft, Kind};
use crate::runs::StopCommand;

/// The kind of a command's record. Its body has the `command`, and what that touched.
const RECORD: &str = "core.command.v1";
const THREAD_KIND: &str = "commands";

pub(crate) enum Command {
    CreateProject(Settings),
    ChangeProject(ProjectChange),
    SetRole {
        member: String,
        role: Role,
    },
    SetTier {
        member: String,
        tier: Option<String>,
    },
    IssueToken(Minted),
    IssueOwnerToken {
        token: Minted,
        replaces: bool,
    },
    RevokeToken(String),
    Publish(Draft),
    Archive(Kind, String),
    Activate(Kind, String),
    Memory(MemoryCommand),
    Stop(StopCommand),
    Review(Review),
    /// A change outside the database, which is made once this record of it is durable.
    Announce {
        name: &'static str,
        permission: Permission,
        body: Value,
    },
    /// The same for a file. Its path and digest are content, so they go in a payload.
    ChangeFile {
        name: &'static str,
        permission: Permission,
        mount: &'static str,
        file: String,
    },
}

impl Command {
    /// Its name in records, and the permission that it needs.
    fn rule(&self) -> (&'static str, Permission) {
        match self {
            Self::CreateProject(_) => ("create_project", Permission::Instance),
            Self::ChangeProject(_) => ("change_project", Permission::Instance),
            Self::SetRole { .. } => ("set_member_role", Permission::Tokens),
            Self::SetTier { .. } => ("set_member_tier", Permission::Instance),
            Self::IssueToken(_) => ("issue_token", Permission::Tokens),
            Self::IssueOwnerToken { .. } => ("issue_owner_token", Permission::Instance),
            Self::RevokeToken(_) => ("revoke_token", Permission::Tokens),
            Self::Publish(Draft { kind: Kind::Prompt, .. }) => ("publish_prompt_version", Permission::ManagePrompts),
            Self::Archive(Kind::Prompt, _) => ("archive_prompt_version", Permission::ManagePrompts),
            Self::Activate(Kind::Prompt, _) => ("set_prompt_version_active", Permission::ManagePrompts),
            Self::Publish(Draft { kind: Kind::Agent, .. }) => ("publish_agent_definition", Permission::ManageAgents),
            Self::Archive(Kind::Agent, _) => ("archive_agent_definition", Permission::ManageAgents),
            Self::Activate(Kind::Agent, _) => ("set_agent_definition_active", Permission::ManageAgents),
            Self::Memory(command) => command.rule(),
            Self::Stop(command) => command.rule(),
            Self::Review(_) => ("review_run", Permission::Approve),
            Self::Announce { name, permission, .. } | Self::ChangeFile { name, permission, .. } => (name, *permission),
        }
    }

    /// Does the work, and gives a JSON object for the record. That is never erased, so it holds
    /// ids and no content.
    async fn apply(self, transaction: &mut Transaction, by: &Member) -> Result<Value> {
        match self {
            Self::CreateProject(project) => projects::create(transaction, project).await,
            Self::ChangeProject(change) => projects::change(transaction, by, change).await,
            Self::SetRole { member, role } => members::set_role(transaction, by, &member, role).await,
            Self::SetTier { member, tier } => members::set_tier(transaction, by, &member, tier).await,
            Self::IssueToken(token) => tokens::issue(transaction, by, token).await,
            Self::IssueOwnerToken { token, replaces } => tokens::issue_to_owner(transaction, by, token, replaces).await,
            Self::RevokeToken(id) => tokens::revoke(transaction, by, &id).await,
            Self::Publish(draft) => registry::publish(transaction, by, draft).await,
            Self::Archive(kind, name) => registry::archive(transaction, by, kind, &name).await,
            Self::Activate(kind, name) => registry::activate(transaction, by, kind, &name).await,
            Self::Memory(command) => command.apply(transaction, by).await,
            Self::Stop(command) => command.apply(transaction).await,
            Self::Review(review) => transaction.add_review(&review, &by.did).await.map(|()| {
                json!({ "run": review.run, "of": review.actor, "domain": review.domain, "approved": review.is_approved })
            }),
            Self::Announce { body, .. } => Ok(body),
            Self::ChangeFile { mount, .. } => Ok(json!({ "mount": mount })),
        }
    }
}

impl Member {
    /// Carries out `command`, and gives the body of its record.
    pub(crate) async fn command(&self, command: Command) -> Result<Value> {
        execute(vec![(self, command)]).await
    }

    fn command_thread(&self) -> String {
        format!("commands:{}", self.project.name())
    }
}

/// Carries out all of `commands` or none, each as its member of one project. Gives the body of the last record.
pub(crate) async fn execute(commands: Vec<(&Member, Command)>) -> Result<Value> {
    for (by, command) in &commands {
        by.require(command.rule().1)?;
        match command {
            Command::Publish(_) | Command::Memory(MemoryCommand::Import(..)) => by.require_room()?,
            Command::Stop(StopCommand::Cancel { .. } | StopCommand::On(_))
            | Command::RevokeToken(_)
            | Command::SetRole { .. }
            | Command::Archive(..)
            | Command::Memory(MemoryCommand::Forget(_) | MemoryCommand::ForgetSubject(_)) => {
                by.wait_past_margin().await
            }
            _ => by.require_margin()?,
        }
    }
    let first = commands.first().context("there is no command")?.0;
    let mut transaction = first.project.begin().await?;
    let mut body = Value::Null;
    for (by, command) in commands {
        body = json!({ "command": command.rule().0 });
        let file = if let Command::ChangeFile { file, .. } = &command { Some(file.clone()) } else { None };
        let Value::Object(touched) = command.apply(&mut transaction, by).await? else {
            anyhow::bail!("a command gave no object")
        };
        touched.into_iter().for_each(|(key, value)| body[key] = value);
        let file = file.as_ref().map(|file| Payload::whole("file", file));
        transaction.append(&by.command_thread(), THREAD_KIND, &by.did, RECORD, &body, file.as_slice()).await?;
    }
    let committed = transaction.commit().await;
    first.access().forget();
    committed?;
    first.instance().0.switchboard.refresh(std::time::Duration::ZERO).await.map(|()| body)
}
