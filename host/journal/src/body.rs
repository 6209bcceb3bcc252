//! The bodies of records. They hold names and numbers; anything private goes in a payload.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::decision::Ruling;
use crate::digest::Digest;
use crate::outcome::{Ending, Usage};

/// What can be a record's body: a JSON object with at least one field.
pub trait Body {
    /// Adds the object to `json`.
    fn write(&self, json: &mut Vec<u8>);
}

impl<T: Serialize> Body for T {
    fn write(&self, json: &mut Vec<u8>) {
        serde_json::to_writer(json, self).expect("a body serialises");
    }
}

/// Written by hand, because there is one for every host call and its names never need escaping.
impl Body for Call<'_> {
    fn write(&self, json: &mut Vec<u8>) {
        json.extend_from_slice(b"{\"call\":");
        self.call.write(json);
        for piece in [",\"import\":\"", self.import, "\",\"function\":\"", self.function, "\""] {
            json.extend_from_slice(piece.as_bytes());
        }
        if let Some(status) = self.status {
            json.extend_from_slice(b",\"status\":");
            status.write(json);
        }
        if let Some(code) = self.code {
            json.extend_from_slice(b",\"code\":");
            code.write(json);
        }
        if let Some(reserved) = self.reserved {
            json.extend_from_slice(b",\"reserved\":");
            reserved.write(json);
        }
        if let Some(correlation) = self.correlation {
            json.extend_from_slice(b",\"correlation\":");
            correlation.write(json);
        }
        if let Some(policy) = &self.policy {
            json.extend_from_slice(b",\"policy\":");
            policy.write(json);
        }
        json.push(b'}');
    }
}

/// Who started what, and on which terms.
#[derive(Debug, Serialize, Deserialize)]
pub struct Start<'a> {
    /// The agent's id.
    pub agent: &'a str,
    /// Its version.
    pub version: &'a str,
    /// The component that ran, definition included.
    pub digest: Digest,
    /// The project that the run belongs to.
    pub project: &'a str,
    /// The host and Wasm engine, on which the amounts of fuel depend.
    pub engine: &'a str,
    /// The budgets that applied.
    #[serde(borrow)]
    pub budgets: &'a RawValue,
    /// The dollars that it could spend.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usd_budget: Option<f64>,
    /// Whether the operator enabled the shell.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_shell: bool,
    /// The run whose conversation this one goes on with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continues: Option<&'a str>,
    /// The registry's id of the version that ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<&'a str>,
    /// The caller's tier, on a shared instance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Cow<'a, str>>,
    /// The run that started this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<&'a str>,
    /// The class of its task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Cow<'a, str>>,
    /// Where the task was addressed to its class, each eligible agent with the trust that it had.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub chosen_from: Cow<'a, [(String, f64)]>,
    /// Where it, or a run above it, is an A2A peer's task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub a2a: Option<Cow<'a, Origin>>,
}

/// How an A2A peer's task came in, by the ids that the peer gave it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The endpoint that it came to.
    pub endpoint: String,
    /// The message that asked for it.
    pub message: String,
    /// The context that it is part of.
    pub context: String,
    /// What ties it to work in other systems.
    pub correlation: String,
    /// The version of the contract that the peer wrote to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contract_version: Option<String>,
    /// The agents or tasks that led to it, from the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lineage: Vec<String>,
}

/// One host call, or one half of it.
#[derive(Debug, Deserialize)]
pub struct Call<'a> {
    /// The call's number in the run, from 1. For a slow call, this is its ticket.
    pub call: u32,
    /// The import that it came through: a WIT name.
    pub import: &'a str,
    /// The function of that import: a WIT name.
    pub function: &'a str,
    /// How it ended; absent from an intent.
    pub status: Option<Status>,
    /// The failure's code, where it did not end well.
    pub code: Option<&'a str>,
    /// In the intent of a model call, the tokens and dollars that count as spent until it is settled.
    pub reserved: Option<(u64, f64)>,
    /// For an effect, and any call that policy ruled on, the id that all of its records share.
    pub correlation: Option<&'a str>,
    /// What policy made of it.
    pub policy: Option<Cow<'a, Ruling>>,
}

impl Call<'_> {
    /// Whether an intent with this body may be that of an effect. A read that policy ruled on looks the same.
    pub fn may_be_effect(&self) -> bool {
        self.correlation.is_some() && self.reserved.is_none() && !self.import.starts_with("agent:")
    }
}

/// How a call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It was made, and gave a result.
    Ok,
    /// It was made, and went wrong.
    Error,
    /// The host refused it.
    Denied,
    /// It is an effect that may or may not have happened.
    Unknown,
    /// The run ended first, and it had no effect.
    Dropped,
}

/// The `routing_mode` of a request for a vector, whose `turn` is 0.
pub const EMBEDDING: &str = "embedding";

/// One attempt at a model call: a row of the ledger.
#[derive(Debug, Serialize, Deserialize)]
pub struct Turn<'a> {
    /// The host call.
    pub call: u32,
    /// Which of the run's model calls that is, from 1.
    pub turn: u64,
    /// The route that was chosen.
    pub route: Cow<'a, str>,
    /// The model behind it.
    pub model: Cow<'a, str>,
    /// `fixed`, `upgrade_chain`, `fallback` or [`EMBEDDING`].
    pub routing_mode: &'a str,
    /// A rough measure of the request's difficulty, from 0 to 1.
    pub complexity_score: f64,
    /// Tokens in, cached ones included.
    pub input_tokens: u64,
    /// Those of them that came from the provider's cache.
    pub cached_tokens: u64,
    /// Tokens out, thinking included.
    pub output_tokens: u64,
    /// What it cost; 0 for a model with no price.
    pub usd: f64,
    /// Whether the counts are the reservation's, because the server gave none.
    pub estimated: bool,
    /// The failure's code, where it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<&'a str>,
}

/// What a post-acceptance validator made of a result.
#[derive(Debug, Serialize, Deserialize)]
pub struct Validation<'a> {
    /// Its name.
    pub validator: Cow<'a, str>,
    /// Whether the result passed.
    pub passed: bool,
}

/// The choice that a `wait` made.
#[derive(Debug, Serialize, Deserialize)]
pub struct Wait {
    /// The call that it returned.
    pub call: u32,
}

/// What a call to a component took of its run's fuel.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fuel {
    /// The call.
    pub call: u32,
    /// How much.
    pub fuel: u64,
}

/// What a guard's model cost the run whose call it judged.
#[derive(Debug, Serialize, Deserialize)]
pub struct Judgement {
    /// The call.
    pub call: u32,
    /// The guard's run.
    pub run: std::sync::Arc<str>,
    /// Its tokens.
    pub tokens: u64,
    /// Its dollars.
    pub usd: f64,
}

/// How a run ended, and what it used.
#[derive(Debug, Serialize, Deserialize)]
pub struct End {
    /// The outcome.
    #[serde(flatten)]
    pub ending: Ending,
    /// What was used. `calls` is also the call after which a stop from outside struck.
    pub usage: Usage,
    /// Whether the host stopped the run, in a way that executing it again would not reproduce.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopped: bool,
}
