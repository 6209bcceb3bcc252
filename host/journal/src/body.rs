//! The bodies of records. They hold names and numbers; anything private goes in a payload.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::digest::Digest;
use crate::outcome::{Ending, Usage};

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
}

/// One host call, or one half of it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Call<'a> {
    /// The call's number in the run, from 1. For a slow call, this is its ticket.
    pub call: u32,
    /// The import that it came through.
    pub import: &'a str,
    /// The function of that import.
    pub function: &'a str,
    /// How it ended; absent from an intent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// The failure's code, where it did not end well.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<&'a str>,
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

/// The choice that a `wait` made.
#[derive(Debug, Serialize, Deserialize)]
pub struct Wait {
    /// The call that it returned.
    pub call: u32,
}

/// How a run ended, and what it used.
#[derive(Debug, Serialize, Deserialize)]
pub struct End {
    /// The outcome.
    #[serde(flatten)]
    pub ending: Ending,
    /// What was used. `calls` is also the call after which a stop from outside struck.
    pub usage: Usage,
}
