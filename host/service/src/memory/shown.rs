//! A record of memory as JSON, for a guest or a person.

use remit_definition::spec::{RecallScope, RetentionClass, Tier};
use remit_journal::Time;
use remit_store::memory::{Memory, State};
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

/// What a record says, and its lineage.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Memory)]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub struct Shown {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Value>)]
    pub value: Option<Box<RawValue>>,
    pub version: u64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub subject: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    pub proposer: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub committer: Option<String>,
    #[serde(flatten)]
    #[schema(value_type = Terms)]
    pub terms: Option<Terms>,
}

/// What only a person is shown.
#[derive(Debug, Serialize, ToSchema)]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub struct Terms {
    pub tier: &'static str,
    #[schema(value_type = String)]
    pub state: State,
    #[schema(value_type = String)]
    pub scope: RecallScope,
    pub agent: String,
    pub session: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub retention: Option<RetentionClass>,
    /// Absent where it never does.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

pub(super) fn tier_name(memory: &Memory) -> &'static str {
    memory.tier.map_or("forget", Tier::as_str)
}

impl Shown {
    pub(super) fn to_guest(memory: Memory) -> Self {
        let Memory { id, mut key, edge, text, value, version, at, place, run, proposer, committer, .. } = memory;
        let (relation, target) = edge.unzip();
        Self {
            source: key.take_if(|_| relation.is_some()),
            relation,
            target,
            value: value.and_then(|json| RawValue::from_string(json).ok()),
            version: version.unwrap_or_default(),
            subject: place.subject,
            terms: None,
            id,
            key,
            text,
            at,
            run,
            proposer,
            committer,
        }
    }

    pub(super) fn to_person(memory: Memory) -> Self {
        let Memory { state, scope, retention, .. } = memory;
        let expires_at = Some(memory.expires_at).filter(|at| at.is_valid());
        let (agent, session, reason) =
            (memory.place.agent.clone(), memory.place.session.clone(), memory.reason.clone());
        let terms = Terms { tier: tier_name(&memory), state, scope, agent, session, retention, expires_at, reason };
        Self { terms: Some(terms), ..Self::to_guest(memory) }
    }
}
