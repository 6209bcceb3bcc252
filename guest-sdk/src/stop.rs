//! How an agent ends without a result.

use std::any::Any;
use std::fmt::Display;

use crate::Failure;

/// What an agent's function returns.
pub type Result<T, E = Stop> = std::result::Result<T, E>;

/// Why an agent cannot go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// It needs a tool that it does not have.
    ToolUnavailable,
    /// The goal can be read in more than one way.
    AmbiguousGoal,
    /// The goal assumes something that is not so.
    PreconditionFailed,
    /// A person must decide something.
    DecisionRequired,
    /// The input cannot be used.
    InputInvalid,
    /// A model or service kept failing.
    InternalError,
}

/// An end without a result. `?` makes one from any error: a host call's [`Failure`] blocks the
/// run with the reason that fits it, and any other error fails it.
#[derive(Debug)]
pub struct Stop {
    reason: Option<Reason>,
    message: String,
}

/// Ends the run as `blocked`, with a `message` that tells the caller what would help.
pub fn blocked(reason: Reason, message: impl Display) -> Stop {
    Stop { reason: Some(reason), message: message.to_string() }
}

impl Stop {
    /// The outcome, the reason and the message, as the host takes them.
    #[doc(hidden)]
    pub fn into_parts(self) -> (String, Option<String>, String) {
        let reason = self.reason.map(|reason| match reason {
            Reason::ToolUnavailable => "tool_unavailable",
            Reason::AmbiguousGoal => "ambiguous_goal",
            Reason::PreconditionFailed => "precondition_failed",
            Reason::DecisionRequired => "decision_required",
            Reason::InputInvalid => "input_invalid",
            Reason::InternalError => "internal_error",
        });
        let outcome = if reason.is_some() { "blocked" } else { "failed" };
        (outcome.into(), reason.map(Into::into), self.message)
    }
}

impl<E: std::error::Error + 'static> From<E> for Stop {
    fn from(error: E) -> Self {
        let Some(failure) = (&error as &dyn Any).downcast_ref::<Failure>() else {
            return Self { reason: None, message: error.to_string() };
        };
        let reason = match failure.code.as_str() {
            "declined" | "expired" => Reason::DecisionRequired,
            "not_found" | "http_404" => Reason::PreconditionFailed,
            "invalid_arguments" | "outside_mount" => Reason::InputInvalid,
            _ if failure.denied => Reason::ToolUnavailable,
            _ => Reason::InternalError,
        };
        blocked(reason, &failure.message)
    }
}
