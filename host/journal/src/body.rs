//! The bodies of records. They hold names and numbers; anything private goes in a payload.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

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
