//! How a run ends, and the envelope in which callers are told.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::digest::Digest;

macro_rules! words {
    ($($(#[$doc:meta])* $name:ident { $($(#[$case_doc:meta])* $case:ident = $word:literal,)+ })+) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$case_doc])* #[serde(rename = $word)] $case,)+
        }

        impl $name {
            /// The word that records and envelopes use.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$case => $word,)+
                }
            }

            /// The case that `word` names.
            pub fn parse(word: &str) -> Option<Self> {
                [$(Self::$case),+].into_iter().find(|case| case.as_str() == word)
            }
        }
    )+};
}

words! {
    /// How a run ended.
    Outcome {
        /// It gave a result.
        Completed = "completed",
        /// It could not go on, for a [`Reason`].
        Blocked = "blocked",
        /// Someone stopped it.
        Cancelled = "cancelled",
        /// It reached its last turn.
        MaxTurns = "max_turns",
        /// A budget of some [`BudgetKind`] ran out.
        BudgetExhausted = "budget_exhausted",
        /// It kept repeating a call that failed.
        GuardrailHalt = "guardrail_halt",
        /// It crashed or broke its contract, or the host failed.
        Failed = "failed",
        /// It has not ended: it waits for a person.
        Waiting = "waiting",
        /// It has not ended: it is under way, or in line to be.
        Running = "running",
    }

    /// Why a run is blocked.
    Reason {
        /// It needs a tool that it does not have.
        ToolUnavailable = "tool_unavailable",
        /// The goal can be read in more than one way.
        AmbiguousGoal = "ambiguous_goal",
        /// The goal assumes something that is not so.
        PreconditionFailed = "precondition_failed",
        /// A person must decide something.
        DecisionRequired = "decision_required",
        /// The input cannot be used.
        InputInvalid = "input_invalid",
        /// A model or service kept failing.
        InternalError = "internal_error",
    }

    /// What a run ran out of.
    BudgetKind {
        /// Model tokens.
        Tokens = "tokens",
        /// Money.
        Usd = "usd",
        /// Time.
        WallClock = "wall_clock",
        /// Instructions.
        Fuel = "fuel",
        /// Memories and tables.
        Memory = "memory",
        /// Host calls: in all, to tools, or in a period.
        Calls = "calls",
        /// Bytes: in a payload, the journal or a mount.
        Storage = "storage",
    }
}

impl Outcome {
    /// Those of a run that has ended.
    pub const ENDED: [Self; 7] = {
        use Outcome::*;
        [Completed, Blocked, Cancelled, MaxTurns, BudgetExhausted, GuardrailHalt, Failed]
    };
}

/// An outcome with what qualifies it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    /// The outcome.
    pub outcome: Outcome,
    /// For `blocked`, why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// For `budget_exhausted`, what ran out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget_kind: Option<BudgetKind>,
    /// For `budget_exhausted`, the key that sets the limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<String>,
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, reason: None, budget_kind: None, limit: None }
    }
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.outcome.as_str())?;
        match self.reason.map(Reason::as_str).or(self.budget_kind.map(BudgetKind::as_str)) {
            Some(detail) => write!(f, " ({detail})"),
            None => Ok(()),
        }
    }
}

/// What a run used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Model tokens.
    pub tokens: u64,
    /// US dollars spent on models.
    pub usd: f64,
    /// Fuel.
    pub fuel: u64,
    /// Milliseconds from start to outcome.
    pub wall_ms: u64,
    /// Host calls.
    pub calls: u64,
}

/// What the caller of a run is told.
#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope {
    /// The run's id.
    pub run: Arc<str>,
    /// The agent's id.
    pub agent: Arc<str>,
    /// Its version.
    pub version: Arc<str>,
    /// The component that ran.
    pub digest: Digest,
    /// How the run ended.
    #[serde(flatten)]
    pub ending: Ending,
    /// For `waiting`, the request to answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<String>,
    /// Why, in words, for any outcome but `completed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The result of a completed run.
    pub result: Option<Box<RawValue>>,
    /// What the agent says of its result, such as its `confidence`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quality: Option<Box<RawValue>>,
    /// What the run used.
    pub usage: Usage,
}
