//! Projects, and what the instance's owner decides for each.

use anyhow::{Result, bail, ensure};
use remit_journal::Time;
use remit_store::access::Settings;
use remit_store::{Project, Transaction};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::principal::no_such_project;
use super::tokens::OWNER_NAME;
use super::{Access, INSTANCE, Member, Page, Paging, Permission, Refusal, checked_name};
use crate::command::{self, Command};
use crate::instance::LOCAL_PROJECT;
use crate::tiers::DEFAULT_TIER;

/// A project.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ProjectInfo {
    /// Its name.
    pub name: String,
    /// The tier of those members who have none of their own.
    pub tier: String,
    /// The tools and model routes that it may use.
    pub enabled: Vec<String>,
    /// Whether its members are shut out.
    pub suspended: bool,
    /// When it was created.
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    /// Roughly what its records, memories and published versions take, which a tier's `database_mb` bounds.
    pub stored_bytes: u64,
}

/// A project to create.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewProject {
    /// Its name, which is kept in lower case.
    #[schema(pattern = "^ *[A-Za-z0-9][A-Za-z0-9._@+-]{0,63} *$")]
    pub name: String,
    /// The tools and model routes that it may use.
    #[serde(default)]
    pub enable: Vec<String>,
    /// Its tier, if not `standard`.
    pub tier: Option<String>,
}

/// Changes to a project. What is omitted stays as it is.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectChange {
    /// Tools and model routes to let it use.
    pub enable: Vec<String>,
    /// Tools and model routes to take from it.
    pub disable: Vec<String>,
    /// Its tier.
    pub tier: Option<String>,
    /// Whether its members are shut out.
    pub suspended: Option<bool>,
}

impl From<Settings> for ProjectInfo {
    fn from(Settings { name, tier, enabled, suspended, created_at, stored_bytes }: Settings) -> Self {
        Self { name, tier, enabled, suspended, created_at, stored_bytes }
    }
}

/// The settings of a new project, which may use nothing.
pub(super) fn defaults(name: &str) -> Settings {
    Settings {
        name: name.into(),
        tier: DEFAULT_TIER.into(),
        enabled: Vec::new(),
        suspended: false,
        created_at: Time::now(),
        stored_bytes: 0,
    }
}

pub(super) async fn settings_of(project: &Project) -> Result<Settings> {
    Ok(project.settings().await?.ok_or_else(no_such_project)?)
}

impl ProjectChange {
    /// What becomes of `project`. A change may name only what the instance has.
    fn apply(self, mut project: Settings, owner: &Member) -> Result<Settings> {
        let offered = owner.instance().config().enableable();
        let among = |names: &[String], name: &str| -> Result<Vec<String>> {
            let found: Vec<_> = names.iter().filter(|known| known.eq_ignore_ascii_case(name.trim())).cloned().collect();
            let detail = format!(
                "`{name:.100}` is not a tool or model route of this instance, which has [{}]; add it to remit.toml under [tools] or [models]",
                offered.join(", ")
            );
            ensure!(!found.is_empty(), Refusal::invalid("unknown_tool_or_model", detail));
            Ok(found)
        };
        for name in &self.enable {
            project.enabled.extend(among(&offered, name)?);
        }
        project.enabled.sort();
        project.enabled.dedup();
        for name in &self.disable {
            // What has left the config can still be taken from a project.
            let withdrawn = among(&project.enabled, name).or_else(|_| among(&offered, name))?;
            project.enabled.retain(|name| !withdrawn.contains(name));
        }
        let tier = self.tier.map_or(Ok(project.tier), |tier| owner.checked_tier(&tier))?;
        Ok(Settings { tier, suspended: self.suspended.unwrap_or(project.suspended), ..project })
    }
}

impl Access {
    pub(super) async fn create_own_scope(&self) -> Result<()> {
        let owner = self.local_operator(OWNER_NAME).enter_instance()?;
        let exists = async || anyhow::Ok(owner.project.settings().await?.is_some());
        if !exists().await?
            && let Err(error) = owner.found(defaults(INSTANCE)).await
            // Another node may have got there first.
            && !exists().await?
        {
            bail!(error);
        }
        Ok(())
    }
}

impl Member {
    /// The instance's projects, by name.
    pub async fn projects(&self, paging: &Paging) -> Result<Page<ProjectInfo>> {
        self.require(Permission::Instance)?;
        let projects = self.instance().store().project_settings(paging.after(), paging.fetch()?).await?;
        paging.page(projects, |project: &ProjectInfo| project.name.clone())
    }

    /// Has this node read its config and policies again.
    pub async fn reload(&self) -> Result<()> {
        self.command(Command::Announce { name: "reload_config", permission: Permission::Instance, body: json!({}) })
            .await?;
        Ok(self.instance().reload().await.map_err(|error| Refusal::invalid("bad_config", format!("{error:#}")))?)
    }

    /// This project.
    pub async fn project_info(&self) -> Result<ProjectInfo> {
        self.require(Permission::Read)?;
        settings_of(&self.project).await.map(Into::into)
    }

    /// Creates a project, with its first agents.
    pub async fn create_project(&self, NewProject { name, enable, tier }: NewProject) -> Result<ProjectInfo> {
        self.require(Permission::Instance)?;
        let name = checked_name(&name)?;
        let reserved = format!("`{LOCAL_PROJECT}` holds the runs of this machine's command line; choose another name");
        ensure!(name != LOCAL_PROJECT, Refusal::conflict("reserved_name", reserved));
        let project = ProjectChange { enable, tier, ..Default::default() }.apply(defaults(&name), self)?;
        self.found(project.clone()).await.map(|()| project.into())
    }

    /// Creates `project` and publishes its first agents, in one transaction.
    async fn found(&self, project: Settings) -> Result<()> {
        let owner = self.access.owner(&project, &self.name);
        let system = owner.system();
        let mut commands = vec![(&owner, Command::CreateProject(project))];
        for seed in system.seeds().await? {
            commands.push((&system, Command::Publish(seed)));
        }
        command::execute(commands).await.map(drop)
    }

    /// Changes this project.
    pub async fn change_project(&self, change: ProjectChange) -> Result<ProjectInfo> {
        self.command(Command::ChangeProject(change)).await?;
        settings_of(&self.project).await.map(Into::into)
    }

    pub(super) fn checked_tier(&self, tier: &str) -> Result<String> {
        let detail =
            format!("`{tier:.100}` is not a tier that can be given; they are `{DEFAULT_TIER}` and those under [tiers]");
        ensure!(self.instance().config().has_tier(tier.trim()), Refusal::invalid("unknown_tier", detail));
        Ok(tier.trim().into())
    }
}

pub(crate) async fn create(transaction: &mut Transaction, project: Settings) -> Result<Value> {
    let taken = Refusal::conflict("project_exists", format!("there is a project `{}` already", project.name));
    ensure!(transaction.settings().await?.is_none(), taken);
    refuse_erased(transaction).await?;
    save(transaction, project).await
}

pub(crate) async fn change(transaction: &mut Transaction, by: &Member, change: ProjectChange) -> Result<Value> {
    let project = transaction.settings().await?.ok_or_else(no_such_project)?;
    refuse_erased(transaction).await?;
    save(transaction, change.apply(project, by)?).await
}

/// The records of an erased project stay under its name, and must never become another's.
async fn refuse_erased(transaction: &mut Transaction) -> Result<()> {
    let detail = format!("`{}` was erased, and its name cannot be used again", transaction.project_name());
    ensure!(!transaction.is_erased().await?, Refusal::conflict("project_erased", detail));
    Ok(())
}

async fn save(transaction: &mut Transaction, project: Settings) -> Result<Value> {
    transaction.put_settings(&project).await?;
    Ok(
        json!({ "project": project.name, "tier": project.tier, "enabled": project.enabled, "suspended": project.suspended }),
    )
}
