//! The JSON form of a call to memory. Models write it, typed calls become it, and the journal keeps it.

use remit_connect::parse_json;
use remit_definition::MemoryAction::{self, Commit, Forget, Propose, Read};
use remit_definition::spec::{RecallScope, Tier};
use remit_journal::Time;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::request::Direction;

macro_rules! arguments {
    ($($name:ident: $type:ty = $schema:tt,)+) => {
        /// The arguments of all the calls. [`terms`] says which of them each takes.
        #[derive(Default, Serialize, Deserialize)]
        pub(super) struct Arguments {
            $(#[serde(skip_serializing_if = "Option::is_none")] pub $name: Option<$type>,)+
        }

        fn schema(name: &str) -> Value {
            match name {
                $(stringify!($name) => json!($schema),)+
                _ => unreachable!("every argument is listed"),
            }
        }
    };
}

arguments! {
    verdict: String = { "enum": ["commit", "merge", "reject"] },
    id: String = { "type": "string" },
    key: String = { "type": "string" },
    series: String = { "type": "string" },
    node: String = { "type": "string" },
    source: String = { "type": "string" },
    relation: String = { "type": "string" },
    target: String = { "type": "string" },
    query: String = { "type": "string" },
    text: String = { "type": "string" },
    reason: String = { "type": "string" },
    value: Box<RawValue> = { "description": "Any JSON value" },
    version: u64 = { "type": "integer" },
    replaces: u64 = { "type": "integer" },
    direction: Direction = { "type": "string", "enum": ["outgoing", "incoming", "both"] },
    max_hops: u32 = { "type": "integer" },
    at: Moment = { "type": "string", "description": "Such as 2027-01-02T08:00:00Z" },
    since: Moment = { "type": "string", "description": "Such as 2027-01-02, or 7d for a week ago" },
    until: Moment = { "type": "string" },
    journal: bool = { "type": "boolean" },
    days: u32 = { "type": "integer" },
    limit: u32 = { "type": "integer" },
    scope: RecallScope = { "type": "string" },
}

/// Written as microseconds, so that no time is changed on the way.
#[derive(Clone, Copy, Deserialize)]
pub(super) struct Moment(pub Time);

impl Serialize for Moment {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_i64(self.0.0)
    }
}

/// The arguments that a call needs, those that it may have, and what a model is told of it.
fn terms(action: MemoryAction) -> (&'static str, &'static str, &'static str) {
    match action {
        Read(Tier::Working) => ("", "key limit", "Read a value that you set earlier, or with no key, all of them."),
        Propose(Tier::Working) => ("key", "value", "Set a value for this session, or with no value, remove it."),
        Read(Tier::Canonical) => ("key", "version scope", "Read a versioned record."),
        Propose(Tier::Canonical) => (
            "key value replaces",
            "scope",
            "Propose a record's next version. `replaces` is the version that you read, or 0 for a new key.",
        ),
        Read(Tier::Semantic) => ("query", "limit scope", "Search remembered knowledge."),
        Propose(Tier::Semantic) => ("text", "key value scope", "Remember a piece of knowledge for later runs."),
        Read(Tier::Graph) => (
            "node",
            "relation direction target max_hops limit scope",
            "List a node's edges, or with a target, a path to that.",
        ),
        Propose(Tier::Graph) => ("source relation target", "value scope", "Remember how two things are related."),
        Read(Tier::Temporal) => (
            "series",
            "at since until limit scope",
            "Read a series: its value `at` a time, its values in a range, or else its latest.",
        ),
        Propose(Tier::Temporal) => {
            ("series value", "at scope", "Remember the value of a series at a time, by default now.")
        }
        Read(Tier::Audit) => {
            ("", "journal limit scope", "Read the latest audit notes, or with `journal`, the latest records of runs.")
        }
        Propose(Tier::Audit) => ("text", "key value scope", "Append an audit note."),
        Read(Tier::Episodic) => {
            ("", "query key limit scope", "Recall earlier events: by search, by key, or else the latest.")
        }
        Propose(Tier::Episodic) => ("text", "key value at scope", "Remember an event for later runs."),
        Read(Tier::Procedural) => {
            ("", "query key limit scope", "Recall how things are done: by search, by key, or else the latest.")
        }
        Propose(Tier::Procedural) => {
            ("text", "key value scope", "Remember how something is done. A key replaces its last record.")
        }
        Read(Tier::Profile) => (
            "",
            "query key limit scope",
            "Recall facts about whoever this run is about: by search, by key, or else the latest.",
        ),
        Propose(Tier::Profile) => (
            "text",
            "key value scope",
            "Remember a fact about whoever this run is about. A key replaces its last fact.",
        ),
        Forget => ("id", "", "Ask that a remembered record be erased for good."),
        Commit => ("", "verdict id scope days reason", ""),
    }
}

impl Arguments {
    /// Refuses an argument that `action` does not take, and the lack of one that it needs.
    pub fn parse(action: MemoryAction, json: &str) -> Result<Self, String> {
        let (needed, optional, _) = terms(action);
        let Value::Object(mut given) = parse_json(json)? else { return Err("the arguments are not an object".into()) };
        given.retain(|_, value| !value.is_null());
        let known: Vec<&str> = needed.split_whitespace().chain(optional.split_whitespace()).collect();
        if let Some(name) = given.keys().find(|name| !known.contains(&name.as_str())) {
            return Err(format!("`{name}` is not an argument here; there are {}", known.join(", ")));
        }
        if let Some(name) = needed.split_whitespace().find(|name| !given.contains_key(*name)) {
            return Err(format!("`{name}` is required"));
        }
        serde_json::from_str(json).map_err(|error| error.to_string())
    }
}

/// The name, description and parameters of `action` as a model's tool.
pub(crate) fn describe(action: MemoryAction, ceiling: RecallScope) -> Option<(String, &'static str, Value)> {
    let name = match action {
        Read(tier) => format!("recall_{tier}"),
        Propose(tier) => format!("propose_{tier}"),
        Forget => "forget".into(),
        Commit => return None,
    };
    let (needed, optional, description) = terms(action);
    let names = needed.split_whitespace().chain(optional.split_whitespace());
    let mut properties: Map<_, _> = names.map(|name| (name.to_owned(), schema(name))).collect();
    if let Some(scope) = properties.get_mut("scope") {
        scope["enum"] = json!(RecallScope::ALL[1..=(ceiling as usize).max(1)]);
    }
    let required: Vec<_> = needed.split_whitespace().collect();
    Some((name, description, json!({ "type": "object", "properties": properties, "required": required })))
}
