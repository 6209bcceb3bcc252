//! What a run hands to a store to be made durable, all or nothing.

use std::sync::Arc;

use serde::Serialize;

use crate::digest::Digest;
use crate::outcome::{Ending, Usage};
use crate::reader::Broken;
use crate::record::{Record, Time};
use crate::{body, kind};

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
    /// Where these are the last records that this process makes, why. The last one is then signed.
    pub closing: Option<Closing>,
}

/// Why a process lets go of a run.
#[derive(Debug)]
pub enum Closing {
    /// It has ended, with this outcome row.
    End(RunEnd),
    /// It waits for a person, and any process may take it up.
    Park,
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

impl RunStart {
    /// Checks that this row, and the run's outcome row if it has one, repeat what `record` says.
    pub fn confirm(&self, end: Option<&RunEnd>, record: &Record) -> Result<(), Broken> {
        let agrees = match (&*record.kind, end) {
            (kind::START, _) => record.body::<body::Start<'_>>().is_ok_and(|start| {
                (start.agent, start.version, start.digest, start.engine)
                    == (&self.agent, &self.version, self.digest, &self.engine)
                    && (&record.actor, record.at, start.parent)
                        == (&self.caller, self.started_at, self.parent.as_deref())
            }),
            (kind::OUTCOME, Some(end)) => record.body::<body::End>().is_ok_and(|sealed| {
                (&sealed.ending, sealed.usage, record.id, record.at) == (&end.ending, end.usage, end.head, end.ended_at)
            }),
            (kind::OUTCOME, None) => false,
            _ => true,
        };
        if agrees { Ok(()) } else { Err(Broken { clock: record.clock, fault: "disagrees with the run's row" }) }
    }
}

impl Commit {
    /// Whether it ends the run, parks it, or takes it up, which is when a person's answer is recorded.
    pub fn needs_signature(&self) -> bool {
        self.closing.is_some() || self.records.first().is_some_and(|record| record.kind == crate::kind::RESUME)
    }
}
