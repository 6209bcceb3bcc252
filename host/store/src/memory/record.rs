//! A record of memory, from its proposal to its erasure.

use anyhow::{Context, Result};
use remit_definition::spec::{RecallScope, RetentionClass, Tier};
use remit_journal::Time;
use serde::{Deserialize, Serialize};

use super::place::Place;
use crate::query::Row;

/// How far a record has come. Only a committed one is recalled.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// The curator has yet to see it.
    Proposed,
    /// It waits for a person.
    Held,
    /// It can be recalled.
    Committed,
    /// A later record has its key.
    Replaced,
    /// It repeated a committed record.
    Merged,
    /// It was turned down.
    Rejected,
    /// Its content is gone, and the runs that held it are still to be erased.
    Forgetting,
    /// Only its lineage is left.
    Forgotten,
}

impl State {
    /// Every state, as it is written.
    pub const WORDS: [&str; 8] =
        ["proposed", "held", "committed", "replaced", "merged", "rejected", "forgetting", "forgotten"];

    /// The word for it.
    pub fn as_str(self) -> &'static str {
        Self::WORDS[self as usize]
    }

    /// Whether it is still to be committed or rejected.
    pub fn is_undecided(self) -> bool {
        matches!(self, Self::Proposed | Self::Held)
    }
}

/// A record of a tier, or a proposal.
#[derive(Debug, Clone)]
pub struct Memory {
    /// Its number in the store, which rises with each proposal.
    pub seq: i64,
    /// Its id.
    pub id: String,
    /// `None` in a request to forget the record that `key` names.
    pub tier: Option<Tier>,
    /// How far it has come.
    pub state: State,
    /// Where its key replaces an earlier record's.
    pub scope: RecallScope,
    /// Whose it is.
    pub place: Place,
    /// Its key, its series, or the source of its edge.
    pub key: Option<String>,
    /// The relation and the target of its edge.
    pub edge: Option<(String, String)>,
    /// What is searched.
    pub text: String,
    /// JSON.
    pub value: Option<String>,
    /// Counts the records that have had its key. In a proposal, the version that it must become, if any.
    pub version: Option<u64>,
    /// The time that it speaks of.
    pub at: Time,
    /// The run that proposed it.
    pub run: Option<String>,
    /// The DID of who proposed it.
    pub proposer: String,
    /// The DID of who decided on it.
    pub committer: Option<String>,
    /// Why it was rejected.
    pub reason: Option<String>,
    /// Its retention class, if it was given one.
    pub retention: Option<RetentionClass>,
    /// When it was proposed.
    pub proposed_at: Time,
    /// From when it is no longer recalled.
    pub expires_at: Time,
}

/// A retention class as it is stored. None has the empty name.
pub fn class_name(class: Option<RetentionClass>) -> &'static str {
    class.map_or("", RetentionClass::as_str)
}

impl Memory {
    pub(super) fn read(row: &Row) -> Result<Self> {
        let word = |column| row.get::<String>(column);
        let unknown = "the store holds a memory of an unknown kind";
        let class = Some(word("retention")?).filter(|class| !class.is_empty());
        Ok(Self {
            seq: row.get("seq")?,
            id: row.get("id")?,
            tier: row.get::<Option<String>>("tier")?.map(|tier| Tier::parse(&tier).context(unknown)).transpose()?,
            state: serde_json::from_value(word("state")?.into()).context(unknown)?,
            scope: RecallScope::parse(&word("scope")?).context(unknown)?,
            place: Place {
                tenant: word("tenant")?,
                subject: word("subject")?,
                agent: word("agent")?,
                session: word("session")?,
            },
            key: row.get("key")?,
            edge: row.get::<Option<String>>("relation")?.zip(row.get("target")?),
            text: row.get("text")?,
            value: row.get("value")?,
            version: row.get("version")?,
            at: row.get("at")?,
            run: row.get("run")?,
            proposer: row.get("proposer")?,
            committer: row.get("committer")?,
            reason: row.get("reason")?,
            retention: class.map(|class| RetentionClass::parse(&class).context(unknown)).transpose()?,
            proposed_at: row.get("proposed_at")?,
            expires_at: row.get("expires_at")?,
        })
    }

    pub(super) fn slot(&self, project: &str) -> Option<Vec<u8>> {
        let (tier, key) = (self.tier.filter(|tier| tier.is_keyed())?, self.key.as_ref()?);
        Some(self.place.scope(project, self.scope).lookup(&[tier.as_str(), "slot", key]))
    }

    /// The same in any tier, so that forgetting finds every copy.
    pub(super) fn fingerprint(&self, project: &str) -> Vec<u8> {
        let (relation, target) = self.edge.clone().unwrap_or_default();
        let at = if self.tier == Some(Tier::Temporal) { self.at.0.to_string() } else { String::new() };
        let [key, value] = [&self.key, &self.value].map(|text| text.as_deref().unwrap_or_default());
        self.place.scope(project, RecallScope::Subject).lookup(&[
            "content",
            key,
            &relation,
            &target,
            self.text.trim(),
            value,
            &at,
        ])
    }

    /// Every lookup that finds it once it is committed, end to end.
    pub(super) fn lookups(&self, project: &str) -> Vec<u8> {
        let (tier, key) = (self.tier.map_or_default(Tier::as_str), self.key.as_deref());
        let mut names = vec![vec![tier]];
        match (key, &self.edge) {
            (Some(source), Some((relation, target))) => {
                for (way, node) in [("from", source), ("to", target)] {
                    names.extend([vec![tier, way, node], vec![tier, way, node, relation]]);
                }
            }
            (Some(key), None) if self.tier != Some(Tier::Canonical) => names.push(vec![tier, "key", key]),
            _ => {}
        }
        self.place.scopes(project).flat_map(|scope| names.iter().flat_map(move |names| scope.lookup(names))).collect()
    }
}
