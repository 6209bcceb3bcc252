//! Adding, archiving and activating versions, which is the same for prompts and agents.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use remit_build::Package;
use remit_journal::{Digest, Time};
use remit_store::Transaction;
use remit_store::registry::Version;
use serde_json::{Value, json};

use super::entry::folded;
use super::{About, Entry, Kind, Scope};
use crate::access::{Member, Refusal, new_id};
use crate::command::Command;

/// A version that has passed every check that needs no transaction.
pub(crate) struct Draft {
    pub kind: Kind,
    pub(super) key: String,
    /// With none, it gets the next number.
    pub(super) version: Option<String>,
    pub(super) digest: Digest,
    pub(super) about: About,
    pub(super) package: Option<Arc<Package>>,
}

impl Member {
    /// Archives the version with the id `name`, or the active one with that key.
    pub async fn archive(&self, kind: Kind, name: &str) -> Result<Entry> {
        self.change_entry(kind, Command::Archive(kind, name.into())).await
    }

    /// Makes the version `id` the active one of its key.
    pub async fn activate(&self, kind: Kind, id: &str) -> Result<Entry> {
        self.change_entry(kind, Command::Activate(kind, id.into())).await
    }

    pub(super) async fn change_entry(&self, kind: Kind, command: Command) -> Result<Entry> {
        let record = self.command(command).await?;
        self.entry(kind, record["id"].as_str().unwrap_or_default()).await
    }
}

pub(crate) async fn publish(transaction: &mut Transaction, by: &Member, draft: Draft) -> Result<Value> {
    let Draft { kind, key, version, digest, about, package } = draft;
    ensure!(!kind.read_name(&key).1, Refusal::invalid("bad_key", format!("`{key}` would be taken for an id")));
    let earlier = transaction.entry_versions(kind.name(), &key).await?;
    let version = version.unwrap_or_else(|| (earlier.len() + 1).to_string());
    // Versions that differ only in their build metadata are the same version.
    if let Some(used) = earlier.iter().find(|used| used.split('+').next() == version.split('+').next()) {
        bail!(Refusal::conflict("version_exists", format!("`{key}` has had a version {used}; raise its `version`")));
    }
    let (id, mut labels) = (new_id(kind.id_prefix()), Vec::new());
    let mut record = json!({ "id": id, "key": key, "version": version, "digest": digest });
    if let About::Agent(agent) = &about {
        for (label, values) in [("tag", &agent.tags), ("task", &agent.task_classes), ("import", &agent.imports)] {
            labels.extend(values.iter().map(|value| (label, folded(value))));
        }
        for pin in agent.pins.values().filter(|pin| Kind::Prompt.read_name(pin).1) {
            labels.push(("pin", pin.clone()));
        }
        let team = agent.team.values().flat_map(|members| members.values());
        labels.extend(team.filter_map(|pin| Some(("pin", pin.definition.clone()?))));
        record["pins"] = json!(agent.pins.values().collect::<Vec<_>>());
    }
    if let Some(package) = package {
        transaction.add_component(digest, package.bytes()).await?;
    }
    let (about, publisher) = (serde_json::to_string(&about)?, by.did.to_string());
    let new = Version { id, key, version, digest, about, publisher, published_at: Time::now() };
    transaction.add_entry(kind.name(), &new, &labels).await?;
    transaction.activate_entry(&new.id).await.map(|()| record)
}

pub(crate) async fn archive(transaction: &mut Transaction, by: &Member, kind: Kind, name: &str) -> Result<Value> {
    let Entry { id, key, version, .. } = own(transaction, by, kind, name).await?;
    let pinners = transaction.active_pinners(&id).await?;
    let agents: Vec<_> = pinners.iter().map(|(project, key)| format!("{project}/{key}")).collect();
    if !agents.is_empty() {
        let detail = format!("active agents pin it: {}; publish them without it, or archive them", agents.join(", "));
        let code =
            if kind == Kind::Prompt { "prompt_pinned_by_active_agents" } else { "agent_pinned_by_active_agents" };
        bail!(Refusal::conflict(code, detail));
    }
    transaction.archive_entry(&id).await?;
    Ok(json!({ "id": id, "key": key, "version": version }))
}

pub(crate) async fn activate(transaction: &mut Transaction, by: &Member, kind: Kind, name: &str) -> Result<Value> {
    let Entry { id, key, version, .. } = own(transaction, by, kind, name).await?;
    transaction.activate_entry(&id).await?;
    Ok(json!({ "id": id, "key": key, "version": version }))
}

/// The version that `name` means, which must be of the scope that `by` is in.
async fn own(transaction: &mut Transaction, by: &Member, kind: Kind, name: &str) -> Result<Entry> {
    let (kept, is_id) = kind.read_name(name);
    let entry =
        Entry::try_from(transaction.find_entry(kind.name(), &kept, is_id).await?.ok_or_else(|| kind.missing(name))?)?;
    let foreign = Refusal::forbidden("instance_scope", "this is the instance's, and is changed only in that scope");
    ensure!(entry.scope == Scope::Project || by.is_instance_scope(), foreign);
    Ok(entry)
}
