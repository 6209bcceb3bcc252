//! How what a server offers differs from what the operator has accepted.

use remit_definition::Signature;
use serde::Serialize;

use crate::failure::Failure;

/// How one of a server's tools differs from its pin.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    /// It has no pin.
    New,
    /// Its description or a schema is not the pinned one.
    Changed,
    /// The server does not offer it.
    Missing,
}

impl Change {
    /// The difference, if there is one.
    pub fn between(pinned: Option<&Signature>, offered: Option<&Signature>) -> Option<Self> {
        match (pinned, offered) {
            (_, None) => Some(Self::Missing),
            (None, Some(_)) => Some(Self::New),
            (Some(pinned), Some(offered)) => (pinned != offered).then_some(Self::Changed),
        }
    }

    pub(super) fn refusal(self, name: &str) -> Failure {
        let (code, cause) = match self {
            Self::New => ("tool_unpinned", "has not been pinned"),
            Self::Changed => ("tool_changed", "has changed since it was pinned"),
            Self::Missing => ("tool_missing", "is not offered by its server"),
        };
        Failure::denied(code, format!("`{name}` {cause}; the operator can see how with `remit tools`"))
    }
}
