//! What a run hands to a store to be made durable, all or nothing.

use std::sync::Arc;

use serde::Serialize;

use crate::digest::Digest;
use crate::outcome::{Ending, Usage};
use crate::record::{Record, Time};

/// The next records of one run.
#[derive(Debug)]
pub struct Commit {
    /// The run.
    pub run: Arc<str>,
    /// The ownership epoch under which they were made. A store refuses any but the current one.
    pub epoch: i64,
    /// The run's start row, with its first records.
    pub start: Option<RunStart>,
    /// The records, in order.
    pub records: Vec<Record>,
    /// The run's outcome row, with its last records.
    pub end: Option<RunEnd>,
}

/// The row that says a run began.
#[derive(Debug, Clone, Serialize)]
pub struct RunStart {
    /// The run that delegated to this one.
    pub parent: Option<Arc<str>>,
    /// The agent's id.
    pub agent: Arc<str>,
    /// Its version.
    pub version: Arc<str>,
    /// The component that ran.
    pub digest: Digest,
    /// The DID of whoever started it.
    pub caller: Arc<str>,
    /// The host and Wasm engine.
    pub engine: Arc<str>,
    /// When it began.
    pub started_at: Time,
}

/// The row that says a run ended.
#[derive(Debug, Clone, Serialize)]
pub struct RunEnd {
    /// How.
    #[serde(flatten)]
    pub ending: Ending,
    /// What it used.
    pub usage: Usage,
    /// The id of its last record.
    pub head: Digest,
    /// When it ended.
    pub ended_at: Time,
}
