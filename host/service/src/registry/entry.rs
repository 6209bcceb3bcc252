//! A version of a prompt or of an agent, and the ways to find one.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use remit_journal::{Digest, Time};
use remit_store::registry::{Labels, Listed, Version};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::access::{Member, Page, Paging, Permission, Refusal};
use crate::delegation::Pins;

/// What an entry is a version of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A prompt.
    Prompt,
    /// An agent.
    Agent,
}

/// Whose an entry is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// The project's own.
    Project,
    /// The instance's, which every project sees.
    Instance,
}

/// Whether a version is the one that its key means.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It is.
    Active,
    /// It was replaced or withdrawn.
    Archived,
}

/// A version of a prompt or of an agent.
#[derive(Debug, Serialize, ToSchema)]
pub struct Entry {
    /// `pver_` or `agdef_`, and a ULID.
    pub id: String,
    /// What its versions have in common, in lower case.
    pub key: String,
    /// An agent's semantic version, or a prompt's number.
    pub version: String,
    /// The digest of the component, or of the prompt's text.
    #[schema(value_type = String)]
    pub digest: Digest,
    /// Whose it is.
    pub scope: Scope,
    /// Whether it is the version that its key means.
    pub status: Status,
    /// The DID of who published it.
    pub publisher: String,
    /// When they did.
    #[schema(value_type = String, format = DateTime)]
    pub published_at: Time,
    /// What only an agent has, or only a prompt.
    #[serde(flatten)]
    pub about: About,
}

/// What only an agent has, or only a prompt.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum About {
    /// An agent's.
    Agent(AgentFacts),
    /// A prompt's.
    Prompt(PromptFacts),
}

/// What a published agent is and does.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct AgentFacts {
    /// Its id, as its definition spells it and its runs record it.
    pub agent_id: String,
    /// Who it is in records.
    pub did: String,
    /// The start of its mission.
    pub description: String,
    /// Its capability tags.
    pub tags: Vec<String>,
    /// The classes of task that it handles.
    pub task_classes: Vec<String>,
    /// Its imports, which are all that it can do.
    pub imports: Vec<String>,
    /// The version that each of its references to the registry was pinned to.
    pub pins: BTreeMap<String, String>,
    /// For its component and that of each agent below it that delegates, the version of each agent that it names.
    #[serde(default, skip_serializing_if = "Pins::is_empty")]
    #[schema(value_type = Object, required = false)]
    pub team: Pins,
    /// What was found when it was built.
    pub warnings: Vec<String>,
    /// The suites of its `eval_suite_ids`, each of which it passed here before it was published.
    pub evaluations: Vec<crate::evaluation::Passed>,
}

/// A published prompt.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PromptFacts {
    /// Its text.
    pub content: String,
    /// The names that a run's context fills in.
    pub placeholders: Vec<String>,
}

/// Which agents are wanted. Each part that is given must match, in any letter case.
#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Discovery {
    /// A capability tag.
    pub tag: Option<String>,
    /// A class of task.
    pub task: Option<String>,
    /// An import, or the start of one, such as `tool:payments`.
    pub import: Option<String>,
}

impl Kind {
    /// `prompt` or `agent`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Prompt => "prompt",
            Self::Agent => "agent",
        }
    }

    pub(super) fn id_prefix(self) -> &'static str {
        match self {
            Self::Prompt => "pver_",
            Self::Agent => "agdef_",
        }
    }

    /// `name` as it is kept, and whether it is an id.
    pub(super) fn read_name(self, name: &str) -> (String, bool) {
        let key = folded(name);
        match key.strip_prefix(self.id_prefix()) {
            Some(ulid) => (format!("{}{}", self.id_prefix(), ulid.to_uppercase()), true),
            None => (key, false),
        }
    }

    pub(super) fn missing(self, name: &str) -> Refusal {
        let code = if self == Self::Agent { "agent_not_found" } else { "prompt_not_found" };
        Refusal::not_found(code, format!("no {} is published as `{name:.200}`", self.name()))
    }
}

/// The one spelling of a key or a label.
pub(super) fn folded(text: &str) -> String {
    text.trim().to_lowercase()
}

impl TryFrom<Listed> for Entry {
    type Error = anyhow::Error;

    fn try_from(Listed { version, is_shared, is_active }: Listed) -> Result<Self> {
        let Version { id, key, version, digest, about, publisher, published_at } = version;
        let scope = if is_shared { Scope::Instance } else { Scope::Project };
        let status = if is_active { Status::Active } else { Status::Archived };
        Ok(Self {
            id,
            key,
            version,
            digest,
            scope,
            status,
            publisher,
            published_at,
            about: serde_json::from_str(&about)?,
        })
    }
}

impl Member {
    /// The version with the id `name`, or the active one with that key.
    pub async fn entry(&self, kind: Kind, name: &str) -> Result<Entry> {
        self.require(Permission::Read)?;
        Ok(self.find(kind, name).await?.ok_or_else(|| kind.missing(name))?)
    }

    pub(super) async fn find(&self, kind: Kind, name: &str) -> Result<Option<Entry>> {
        let (name, is_id) = kind.read_name(name);
        self.project.find_entry(kind.name(), &name, is_id).await?.map(Entry::try_from).transpose()
    }

    /// The active versions that are `wanted`, by key.
    pub async fn entries(&self, kind: Kind, wanted: &Discovery, paging: &Paging) -> Result<Page<Entry>> {
        self.require(Permission::Read)?;
        let [tag, task, import] =
            [&wanted.tag, &wanted.task, &wanted.import].map(|part| folded(part.as_deref().unwrap_or_default()));
        let labels = Labels { tag: &tag, task: &task, import: &import };
        let listed = self.project.active_entries(kind.name(), labels, paging.after(), paging.fetch()?).await?;
        paging.page(listed, |entry: &Entry| entry.key.clone())
    }

    /// Every version of the key that `name` is or has, newest first.
    pub async fn history(&self, kind: Kind, name: &str, paging: &Paging) -> Result<Page<Entry>> {
        self.require(Permission::Read)?;
        let key = match kind.read_name(name) {
            (_, true) => self.entry(kind, name).await?.key,
            (key, false) => key,
        };
        let listed = self.project.entry_history(kind.name(), &key, paging.after(), paging.fetch()?).await?;
        ensure!(!listed.is_empty() || !paging.after().is_empty(), kind.missing(name));
        paging.page(listed, |entry: &Entry| entry.id.clone())
    }
}
