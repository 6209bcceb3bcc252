//! The sections that say how an agent is offered to other systems.

use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::words::{ApprovalTier, Authentication};

const MAX_PATTERN_BYTES: usize = 1 << 20;

sections! {
    /// How the agent is offered to other systems.
    pub struct Interop {
        /// The terms on which A2A peers may give it tasks, or `none`.
        pub a2a_profile: Option<A2aProfile>,
        /// With `none`, it is not offered to MCP clients and uses no MCP tool. Anything else is a label.
        pub mcp_profile: Option<Value>,
    }

    /// The terms on which A2A peers may give an agent tasks.
    pub struct A2aProfile {
        /// The names of its addresses, each `/a2a/PROJECT/AGENT/ID`. With none, it has no address.
        pub endpoint_ids: Vec<String>,
        /// The classes of task that peers may ask for, of `task_surface.supported_task_classes`.
        pub accepted_task_types: Vec<String>,
        /// Where there are any, each message must name one of these.
        pub contract_versions: Vec<String>,
        /// Where there are any, a peer must be in one of these tiers of the instance.
        pub trust_tiers: Vec<String>,
        /// Whose tokens are accepted: only those of the role `peer`, or also those of members who may start runs.
        pub authentication: Authentication,
        /// Where there are any, a peer must have one of these names.
        pub allowed_peers: Vec<String>,
        /// Whether the agent card is shown without a token.
        pub public_card: bool,
        /// The tools, memory and files that a peer's task may reach, such as `tool:erp/get-order` or `memory:semantic`; or `*`.
        pub data_scopes: Vec<String>,
        /// What is removed from all that a peer is told.
        pub redaction: Redaction,
        /// Whether each message must have a `correlationId`.
        pub require_correlation_id: bool,
        /// Whether each message must have a `lineage`: the agents or tasks that led to it.
        pub require_lineage: bool,
        /// Who must agree to each effect of a peer's task. Defaults to `human`.
        pub effect_approval: Option<ApprovalTier>,
        /// Whether the agent's own questions go to the peer, where they are not for named people. Approvals never do.
        pub peer_answers_questions: bool,
        /// A shorter time limit for a peer's task, in milliseconds.
        pub timeout_ms: Option<u64>,
        /// Whether a repeated `messageId` starts another task, where it would get the first one's.
        pub rerun_on_retry: bool,
    }

    /// What is removed from all that a peer is told.
    pub struct Redaction {
        /// The names of fields to leave out of a result, at any depth.
        pub fields: Vec<String>,
        /// Regular expressions. What they match is replaced with `[redacted]`.
        #[schemars(with = "Vec<String>")]
        pub patterns: Vec<Pattern>,
    }
}

/// A regular expression, compiled when it is first needed.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct Pattern {
    /// As it was written.
    pub text: String,
    #[serde(skip)]
    compiled: OnceLock<Result<Regex, regex::Error>>,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Pattern {
    pub(crate) fn regex(&self) -> Result<&Regex, &regex::Error> {
        self.compiled.get_or_init(|| RegexBuilder::new(&self.text).size_limit(MAX_PATTERN_BYTES).build()).as_ref()
    }
}

impl Interop {
    /// The A2A profile, where it opens any endpoint.
    pub fn a2a(&self) -> Option<&A2aProfile> {
        self.a2a_profile.as_ref().filter(|profile| !profile.endpoint_ids.is_empty())
    }

    /// Whether `mcp_profile` is `none`.
    pub fn refuses_mcp(&self) -> bool {
        let word = self.mcp_profile.as_ref().and_then(Value::as_str);
        word.is_some_and(|word| word.trim().eq_ignore_ascii_case("none")) || self.mcp_profile == Some(false.into())
    }
}

impl A2aProfile {
    /// Who must agree to each effect of a peer's task.
    pub fn approval(&self) -> ApprovalTier {
        self.effect_approval.unwrap_or(ApprovalTier::Human)
    }
}
