//! A published agent, with every other that it can reach.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use remit_definition::Agent;
use remit_journal::Time;

use super::authority::never_used;
use crate::access::{Member, Page, Paging, Permission};
use crate::registry::{About, Discovery, Entry, Kind};

/// A version of an agent.
#[derive(Debug)]
pub struct Profile {
    /// Its place in the registry.
    pub entry: Entry,
    /// Its definition and its grants.
    pub agent: Arc<Agent>,
    /// The versions that it can delegate to, directly or through others.
    pub team: Vec<Agent>,
    /// Their ids in the registry, by name and version.
    ids: BTreeMap<[String; 2], String>,
}

impl Profile {
    /// The registry's name for this very version of `member`.
    pub fn pinned<'a>(&'a self, member: &'a Agent) -> &'a str {
        self.ids.get(&named(member)).map_or(member.id(), String::as_str)
    }
}

fn named(agent: &Agent) -> [String; 2] {
    [agent.id(), agent.definition().version()].map(String::from)
}

/// What an agent's runs have made of its grants.
#[derive(Debug)]
pub struct Uses {
    /// When each import was last called, by any version.
    pub last: BTreeMap<String, Time>,
    /// Those of this version that never were.
    pub never: Vec<String>,
}

impl Member {
    /// The version with the id `name`, or the active one with that key, or else its latest.
    pub async fn latest_entry(&self, kind: Kind, name: &str) -> Result<Entry> {
        match self.entry(kind, name).await {
            Err(error) if error.is::<crate::access::Refusal>() => {
                self.history(kind, name, &Paging { limit: Some(1), after: None }).await?.items.pop().ok_or(error)
            }
            entry => entry,
        }
    }

    /// The agent of [`Self::latest_entry`].
    pub async fn profile(&self, name: &str) -> Result<Profile> {
        self.profile_of(self.latest_entry(Kind::Agent, name).await?).await
    }

    /// The active agents, by key.
    pub async fn profiles(&self, paging: &Paging) -> Result<Page<Profile>> {
        let (Page { items: entries, next }, mut items) =
            (self.entries(Kind::Agent, &Discovery::default(), paging).await?, Vec::new());
        for entry in entries {
            items.push(self.profile_of(entry).await?);
        }
        Ok(Page { items, next })
    }

    async fn profile_of(&self, entry: Entry) -> Result<Profile> {
        let About::Agent(facts) = &entry.about else { bail!("{} is not an agent", entry.id) };
        let (pins, mut team, mut ids) = (facts.team.values().flat_map(BTreeMap::values), Vec::new(), BTreeMap::new());
        for (digest, id) in BTreeMap::from_iter(pins.map(|pin| (pin.digest, pin.definition.clone()))) {
            let member = team.push_mut(Agent::clone(&*self.instance().definition(&self.project, digest).await?));
            ids.extend(id.map(|id| (named(member), id)));
        }
        team.sort_by(|left, right| left.id().cmp(right.id()));
        Ok(Profile { agent: self.instance().definition(&self.project, entry.digest).await?, entry, team, ids })
    }

    /// As far as the runs of `agent` are [tallied](Self::tally).
    pub async fn uses(&self, agent: &Agent) -> Result<Uses> {
        self.require(Permission::Read)?;
        let last = BTreeMap::from_iter(self.project.import_uses(agent.id()).await?);
        let never = never_used(agent, &Vec::from_iter(last.keys().cloned())).map(String::from).collect();
        Ok(Uses { last, never })
    }

    /// The keys of `kind` whose every version is archived.
    pub async fn archived_keys(&self, kind: Kind) -> Result<Vec<String>> {
        self.require(Permission::Read)?;
        self.project.archived_keys(kind.name()).await
    }
}
