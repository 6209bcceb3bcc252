//! A call to memory that has been checked, with its scope settled.

use remit_definition::MemoryAction;
use remit_definition::spec::{RecallScope, Tier};
use remit_journal::Time;
use serde::{Deserialize, Serialize};

use super::arguments::Arguments;

const DEFAULT_LIMIT: u32 = 10;
const MAX_LIMIT: u32 = 1000;
const MAX_HOPS: u32 = 6;
const MAX_NAME_BYTES: usize = 512;
const MAX_QUERY_BYTES: usize = 4096;
const MAX_CONTENT_BYTES: usize = 64 << 10;

/// What a run asks of memory. Each scope is within the agent's `recall_scope`.
#[allow(missing_docs, reason = "the fields are explained by their types")]
pub enum MemoryCall {
    /// At most `limit` records.
    Recall { tier: Tier, scope: RecallScope, limit: u32, what: Recall },
    /// A write. `scope` is where its key replaces an earlier record's.
    Propose { tier: Tier, scope: RecallScope, content: Content },
    /// An erasure of a record within `scope`.
    Forget { id: String, scope: RecallScope },
    /// The curator's work.
    Curate(Curation),
}

/// Which records to find.
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub enum Recall {
    /// The latest with a key, or one version of it.
    Key { key: String, version: Option<u64> },
    /// The latest.
    Recent,
    /// The best matches for plain text.
    Search(String),
    /// The edges of a node.
    Neighbours { node: String, relation: Option<String>, direction: Direction },
    /// A shortest path.
    Path { source: String, target: String, relation: Option<String>, direction: Direction, max_hops: u32 },
    /// The values from `since` and before `until`.
    Range { series: String, since: Time, until: Time },
    /// The last value at or before a time.
    AsOf { series: String, at: Time },
    /// The journal's latest records.
    Journal,
}

/// Which edges of a node to follow.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// Those that it is the source of.
    Outgoing,
    /// Those that it is the target of.
    Incoming,
    /// All.
    #[default]
    Both,
}

/// What a record says.
#[derive(Default)]
pub struct Content {
    /// Its key, its series, or the source of its edge.
    pub key: Option<String>,
    /// The relation and the target of its edge.
    pub edge: Option<(String, String)>,
    /// What is searched.
    pub text: String,
    /// JSON.
    pub value: Option<String>,
    /// The time that it speaks of, if not now.
    pub at: Option<Time>,
    /// The version that must be the latest for it to be committed.
    pub replaces: Option<u64>,
}

/// What the curator does.
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub enum Curation {
    /// Looks at the next proposal.
    Next { after: Option<String> },
    /// Commits one, perhaps more narrowly.
    Commit { id: String, scope: Option<RecallScope>, days: Option<u32> },
    /// Drops a duplicate, and renews the record that it repeats.
    Merge { id: String },
    /// Drops one.
    Reject { id: String, reason: String },
}

impl MemoryCall {
    /// Reads the JSON form. No scope exceeds `ceiling`.
    pub fn parse(action: MemoryAction, json: &str, ceiling: RecallScope) -> Result<Self, String> {
        let given = Arguments::parse(action, json)?.checked()?;
        let scope = match (action, given.scope) {
            (_, Some(RecallScope::None)) => return Err("a scope is session, agent, subject or tenant".into()),
            (MemoryAction::Read(Tier::Working) | MemoryAction::Propose(Tier::Working), _) => RecallScope::Session,
            (_, Some(asked)) => asked.min(ceiling),
            // A key that is written for one subject must not replace another's, unless the agent says so.
            (MemoryAction::Read(Tier::Canonical) | MemoryAction::Propose(_), None) => ceiling.min(RecallScope::Subject),
            (_, None) => ceiling,
        };
        Ok(match action {
            MemoryAction::Read(tier) => {
                Self::Recall { tier, scope, limit: given.limit.unwrap_or(DEFAULT_LIMIT), what: given.recall()? }
            }
            MemoryAction::Propose(tier) => Self::Propose { tier, scope, content: given.content() },
            MemoryAction::Forget => Self::Forget { id: given.id.unwrap_or_default(), scope },
            MemoryAction::Commit => Self::Curate(given.curation()),
        })
    }

    /// The text that a vector is wanted for.
    pub fn searched_text(&self) -> Option<&str> {
        match self {
            Self::Recall { what: Recall::Search(query), .. } => Some(query.as_str()),
            Self::Propose { tier, content, .. } if tier.is_searched() => Some(content.text.as_str()),
            _ => None,
        }
        .filter(|text| !text.trim().is_empty())
    }
}

impl Arguments {
    /// Trims the names, and refuses what is past a limit.
    fn checked(mut self) -> Result<Self, String> {
        let Self { id, key, series, node, source, relation, target, reason, .. } = &mut self;
        for name in [id, key, series, node, source, relation, target, reason].into_iter().flatten() {
            *name = name.trim().to_owned();
            if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains('\0') {
                return Err(format!("a key, a name or a reason has 1 to {MAX_NAME_BYTES} bytes, and no NUL"));
            }
        }
        let size = self.text.as_ref().map_or(0, String::len) + self.value.as_ref().map_or(0, |value| value.get().len());
        let is_unfit = |text: &String| text.trim().is_empty() || text.contains('\0');
        match self {
            _ if size > MAX_CONTENT_BYTES => Err(format!("a record holds at most {} KiB", MAX_CONTENT_BYTES >> 10)),
            _ if self.text.as_ref().is_some_and(is_unfit) => Err("the text is empty, or holds a NUL".into()),
            Self { query: Some(query), .. } if query.len() > MAX_QUERY_BYTES => {
                Err(format!("a query has at most {MAX_QUERY_BYTES} bytes"))
            }
            _ if self.limit > Some(MAX_LIMIT) => Err(format!("`limit` is at most {MAX_LIMIT}")),
            _ if self.max_hops > Some(MAX_HOPS) => Err(format!("`max_hops` is at most {MAX_HOPS}")),
            _ if self.version.max(self.replaces) > Some(u32::MAX.into()) => Err("there is no such version".into()),
            _ if self.at.is_some_and(|at| !at.0.is_valid()) => {
                Err("a time lies between the years -9999 and 9999".into())
            }
            _ => Ok(self),
        }
    }

    fn recall(self) -> Result<Recall, String> {
        let (relation, direction) = (self.relation, self.direction.unwrap_or_default());
        let [at, since, until] = [self.at, self.since, self.until].map(|moment| moment.map(|moment| moment.0));
        let is_range = since.or(until).is_some();
        Ok(match (self.key, self.query, self.node, self.series) {
            (Some(_), Some(_), ..) => return Err("give `key` or `query`, not both".into()),
            (Some(key), ..) => Recall::Key { key, version: self.version },
            (_, Some(query), ..) => Recall::Search(query),
            (.., Some(node), _) => match self.target {
                Some(target) => Recall::Path {
                    source: node,
                    target,
                    relation,
                    direction,
                    max_hops: self.max_hops.unwrap_or(MAX_HOPS),
                },
                None => Recall::Neighbours { node, relation, direction },
            },
            (.., Some(_)) if is_range && at.is_some() => return Err("give `at` or a range, not both".into()),
            (.., Some(series)) if is_range => {
                Recall::Range { series, since: since.unwrap_or(Time(i64::MIN)), until: until.unwrap_or(Time(i64::MAX)) }
            }
            (.., Some(series)) => Recall::AsOf { series, at: at.unwrap_or_else(Time::now) },
            _ if self.journal == Some(true) => Recall::Journal,
            _ => Recall::Recent,
        })
    }

    fn content(self) -> Content {
        Content {
            key: self.key.or(self.series).or(self.source),
            edge: self.relation.zip(self.target),
            text: self.text.unwrap_or_default(),
            value: self.value.map(|value| value.get().to_owned()),
            at: self.at.map(|at| at.0),
            replaces: self.replaces,
        }
    }

    fn curation(self) -> Curation {
        match (self.verdict.as_deref(), self.id) {
            (Some("commit"), Some(id)) => Curation::Commit { id, scope: self.scope, days: self.days },
            (Some("merge"), Some(id)) => Curation::Merge { id },
            (Some("reject"), Some(id)) => Curation::Reject { id, reason: self.reason.unwrap_or_default() },
            (_, after) => Curation::Next { after },
        }
    }
}
