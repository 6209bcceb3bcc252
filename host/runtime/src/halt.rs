//! The ways in which the host ends a run. A guest cannot catch any of them.

use remit_connect::Failure;
use remit_definition::{Budget, Budgets};
use remit_journal::{BudgetKind, Ending, Outcome, Reason};

/// An end other than completion. It reaches the guest as a trap.
#[derive(Debug, Clone)]
pub(crate) struct Halt {
    pub ending: Ending,
    pub message: String,
    /// Whether executing the guest again against the same replies would end the same way.
    pub is_reproducible: bool,
    /// Whether a person has already had their say on it.
    pub is_final: bool,
}

impl Halt {
    pub fn new(outcome: Outcome, message: impl Into<String>) -> Self {
        Self { ending: outcome.into(), message: message.into(), is_reproducible: false, is_final: false }
    }

    /// The guest cannot go on in this process.
    pub fn waiting() -> Self {
        Self::new(Outcome::Waiting, "")
    }

    pub fn is_waiting(&self) -> bool {
        self.ending.outcome == Outcome::Waiting
    }

    pub fn reproducible(self) -> Self {
        Self { is_reproducible: true, ..self }
    }

    pub fn into_final(self) -> Self {
        Self { is_final: true, ..self }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Outcome::Failed, message)
    }

    /// The host's own failure, as opposed to the agent's.
    pub fn fault(cause: impl std::fmt::Display) -> Self {
        Self::failed(format!("the host failed: {cause:#}"))
    }

    pub fn blocked(reason: Reason, message: impl Into<String>) -> Self {
        Self { ending: Ending { reason: Some(reason), ..Outcome::Blocked.into() }, ..Self::failed(message) }
    }

    /// The limit that `key` sets has been reached.
    pub fn limit(kind: BudgetKind, key: &str, message: String) -> Self {
        let ending = Ending { budget_kind: Some(kind), limit: Some(key.into()), ..Outcome::BudgetExhausted.into() };
        Self { ending, ..Self::failed(message) }
    }

    #[cold]
    pub fn exhausted(budget: Budget, budgets: &Budgets) -> Self {
        let (kind, cause) = match budget {
            Budget::WallClock => (BudgetKind::WallClock, "the run is out of time"),
            Budget::Fuel => (BudgetKind::Fuel, "the run is out of fuel"),
            Budget::Memory => (BudgetKind::Memory, "the agent asked for too much memory"),
            Budget::Calls => (BudgetKind::Calls, "the agent made too many host calls"),
            Budget::ToolHops => (BudgetKind::Calls, "the agent made too many tool calls"),
            Budget::Payload => (BudgetKind::Storage, "the agent passed a value that is too large"),
            Budget::Journal => (BudgetKind::Storage, "the run's journal is full"),
            Budget::Storage => (BudgetKind::Storage, "the agent wrote too much to its mounts"),
            Budget::Tokens => (BudgetKind::Tokens, "the tokens that are left may not cover the next model call"),
            Budget::Turns => {
                return Self::new(
                    Outcome::MaxTurns,
                    format!("the run has had its last turn (max_turns is {})", budgets[budget]),
                );
            }
        };
        Self::limit(kind, budget.key(), format!("{cause} ({} is {})", budget.key(), budgets[budget]))
    }
}

impl std::fmt::Display for Halt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Halt {}

/// Why a call has no result: something for the guest to handle, or the end of the run.
#[derive(Debug)]
pub(crate) enum Setback {
    Failure(Failure),
    Halt(Halt),
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

impl From<Halt> for Setback {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}
