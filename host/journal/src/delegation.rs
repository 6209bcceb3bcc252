//! The bodies of the records in which a run lends part of its budget to a child, and is given back the rest.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::outcome::Outcome;

/// So much of each budget that a tree of runs shares.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub struct Share {
    pub tokens: u64,
    pub usd: f64,
    pub calls: u64,
    pub fuel: u64,
}

/// A child run, recorded before it starts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Loan {
    /// The call that starts it.
    pub call: u32,
    /// Its id.
    pub run: Arc<str>,
    /// Its agent's id.
    pub agent: String,
    /// The component that the agent is pinned to.
    pub digest: Digest,
    /// Whether the parent's thread passes to it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub handover: bool,
    /// The most that it and its own children may use.
    pub reserved: Share,
}

/// The end of a child run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Settlement {
    /// The call that started it.
    pub call: u32,
    /// Its id.
    pub run: Arc<str>,
    /// How it ended; absent where it never started.
    pub outcome: Option<Outcome>,
    /// What it and its own children used.
    pub used: Share,
    /// What their journals take.
    #[serde(default)]
    pub journal_bytes: u64,
    /// What they changed.
    pub effects: Effects,
}

impl Loan {
    /// The end of a child that never started.
    pub fn unused(&self) -> Settlement {
        Settlement {
            call: self.call,
            run: self.run.clone(),
            outcome: None,
            used: Share::default(),
            journal_bytes: 0,
            effects: Effects::None,
        }
    }
}

/// Whether a run has changed anything outside itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effects {
    /// It has not.
    None,
    /// It has.
    Made,
    /// It left an effect whose result is unknown.
    Doubtful,
}
