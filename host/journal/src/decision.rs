//! The bodies of the records in which policy and people decide.

use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::outcome::Usage;

/// What policy makes of a call, from most to least permissive.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// It may be made.
    Allow,
    /// It may be made only if a person approves.
    Escalate,
    /// It may not be made.
    Block,
}

/// A policy decision, recorded with the call that it decided.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    /// The decision.
    pub decision: Decision,
    /// The rule that made it.
    pub rule: String,
    /// The pack that holds the rule, or the guard agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pack: Option<String>,
    /// The digest of that pack or guard.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
}

impl std::fmt::Display for Ruling {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}`", self.rule)?;
        self.pack.iter().try_for_each(|pack| write!(f, " of {pack}"))
    }
}

/// What a person is asked about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// Whether one call may be made.
    Approval,
    /// Whether the run may have a requestable tool.
    Grant,
    /// The agent's own question.
    Question,
    /// Whether to repeat an effect that may have happened.
    UnknownResult,
    /// Whether a run that is out of time gets as much again.
    Timeout,
    /// Whether a result of low confidence is released.
    LowConfidence,
    /// Whether a run that makes no progress is tried again.
    Stalled,
    /// Whether a run goes on after the store was restored from a backup.
    Restored,
}

impl Subject {
    /// Whether it holds up the whole run, and not just one call.
    pub fn stops_run(self) -> bool {
        !matches!(self, Self::Approval | Self::Grant | Self::Question)
    }
}

/// A question for a person.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    /// Its id.
    pub decision: String,
    /// What it is about.
    pub subject: Subject,
    /// The call that it concerns.
    #[serde(flatten)]
    pub call: Option<Concerning>,
    /// The ruling that sent the call to a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<Ruling>,
    /// Who it is for, as the definition or the matrix names them.
    pub addressed_to: Vec<String>,
    /// Who may answer. Empty means any operator.
    pub approvers: Vec<String>,
    /// When it lapses, in microseconds since the Unix epoch.
    pub expires_at: i64,
}

/// The call that a request concerns.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Concerning {
    /// Its number.
    pub call: u32,
    /// Its import.
    pub import: String,
    /// The function of that import.
    pub function: String,
    /// What all of its records share.
    pub correlation: String,
}

/// How a request ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// A person said yes.
    Approved,
    /// A person said no.
    Declined,
    /// Nobody answered in time.
    Expired,
}

/// The end of a request. Its actor is the person who answered.
#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    /// The request's id.
    pub decision: String,
    /// The id of the request's record, which covers the call's exact arguments.
    pub request: Digest,
    /// The correlation id of that call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correlation: Option<String>,
    /// The answer.
    pub verdict: Verdict,
}

/// A run letting go of its sandbox, to wait for people.
#[derive(Debug, Serialize, Deserialize)]
pub struct Park {
    /// The requests that it waits for.
    pub decisions: Vec<String>,
    /// The calls that wait behind those, and have no record of their own yet. They get none if it never goes on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<Concerning>,
    /// What it has used so far.
    pub usage: Usage,
}

/// A process taking a run over.
#[derive(Debug, Serialize, Deserialize)]
pub struct Resume {
    /// The ownership epoch that begins.
    pub epoch: i64,
}

/// The id that a call's proposal, ruling, approval and effect share. It is also the idempotency
/// key that the effect is sent with.
pub fn correlation(run: &str, call: u32) -> String {
    format!("{run}-{call}")
}

/// The run that a [`correlation`] id is of. Text with no call's number is taken for a run's id.
pub fn run_of(correlation: &str) -> &str {
    correlation.rsplit_once('-').map_or(correlation, |(run, _)| run)
}
