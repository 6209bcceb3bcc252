//! A case, as it is written.

use std::collections::BTreeMap;

use remit_journal::decision::{Decision, Subject, Verdict};
use remit_journal::{BudgetKind, Outcome, Reason, Time};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// One task for an agent, the world that it meets, and what must come of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    /// What it shows.
    pub name: String,
    /// Whether values are compared whole, and `expect.calls` is every call.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) exact: bool,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub(super) input: Option<Value>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub(super) context: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) task: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) workflow: Option<String>,
    /// A DID, or an operator's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) caller: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) allow_shell: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) no_wait: bool,
    /// The workspace: each file's text, by its path.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) files: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) clock: Vec<Time>,
    /// Each is 32 bytes, in hexadecimal.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) random: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) stubs: Vec<Stub>,
    /// For the calls that the operator's guard makes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) guard_stubs: Vec<Stub>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) answers: Vec<Answer>,
    pub(super) expect: Expect,
}

/// Defines a part of a case in which every field can be left out.
macro_rules! optional {
    ($($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)+ })+) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Default, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(super) struct $name {
            $($(#[$attribute])* #[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,)+
        }
    )+};
}

optional! {
    /// What a call is answered with.
    Stub {
        call: String,
        function: String,
        #[serde(deserialize_with = "present")]
        with: Value,
        /// How many calls it answers; one by default.
        times: u64,
        #[serde(deserialize_with = "present")]
        reply: Value,
        /// The reply's bytes, such as a file's.
        text: String,
        hex: String,
        error: Fault,
        denied: Fault,
        /// Why an effect may or may not have happened.
        unknown: String,
        hangs: bool,
        tool_calls: Vec<ToolCall>,
        finish: String,
        model: String,
        tokens: TokenCounts,
    }

    /// A call that a model asks for.
    ToolCall {
        id: String,
        name: String,
        /// A string is passed on as it is, so it need not be JSON.
        arguments: Value,
    }

    /// What a person says to a request.
    Answer {
        about: Subject,
        call: String,
        #[serde(deserialize_with = "present")]
        with: Value,
        verdict: Verdict,
        by: String,
        message: String,
        #[serde(deserialize_with = "present")]
        result: Value,
    }

    /// What must come of a case.
    Expect {
        outcome: Outcome,
        reason: Reason,
        budget_kind: BudgetKind,
        message: Value,
        #[serde(deserialize_with = "present")]
        result: Value,
        quality: Value,
        calls: Vec<Wanted>,
        never: Vec<Wanted>,
        at_most: Most,
    }

    /// A call that must be made, or must not.
    Wanted {
        call: String,
        function: String,
        #[serde(deserialize_with = "present")]
        with: Value,
        status: Fate,
        code: String,
        policy: Decision,
        rule: String,
    }

    /// The most that a run may use.
    Most {
        tokens: u64,
        usd: f64,
        calls: u64,
        turns: u64,
        fuel: u64,
    }
}

/// Why a call gave no result.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Fault {
    pub code: String,
    #[serde(default)]
    pub message: String,
}

/// What a model's reply used.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TokenCounts {
    pub input: u64,
    pub output: u64,
    pub cached: u64,
    pub cache_write: u64,
}

/// What became of a call.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Fate {
    Ok,
    Error,
    Denied,
    Unknown,
    Dropped,
    Waiting,
}

/// Keeps a `null` that is written apart from a key that is not.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}
