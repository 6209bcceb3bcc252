//! Why a call gave no result.

use std::borrow::Cow;

/// Why a call gave no result. Messages never hold a credential.
#[derive(Debug, Clone, PartialEq)]
pub enum Failure {
    /// The host refused the call, so nothing was done.
    Denied {
        /// A stable word to match on.
        code: Cow<'static, str>,
        /// An explanation for people.
        message: String,
    },
    /// The call was made and went wrong.
    Error {
        /// A stable word to match on.
        code: Cow<'static, str>,
        /// An explanation for people.
        message: String,
    },
    /// An effect may have happened. Nothing may repeat it until a person has looked.
    Unknown(String),
}

impl Failure {
    /// A refusal.
    pub fn denied(code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self::Denied { code: code.into(), message: message.into() }
    }

    /// A refusal of the call's arguments.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::denied("invalid_arguments", message)
    }

    /// An ordinary error.
    pub fn error(code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self::Error { code: code.into(), message: message.into() }
    }

    /// This failure, or where an effect `may_have_happened` in spite of it, an unknown result.
    pub fn in_doubt_if(self, may_have_happened: bool) -> Self {
        if may_have_happened { Self::Unknown(self.message().into()) } else { self }
    }

    /// The word to match on.
    pub fn code(&self) -> &str {
        match self {
            Self::Denied { code, .. } | Self::Error { code, .. } => code,
            Self::Unknown(_) => "unknown_result",
        }
    }

    /// The explanation.
    pub fn message(&self) -> &str {
        match self {
            Self::Denied { message, .. } | Self::Error { message, .. } | Self::Unknown(message) => message,
        }
    }
}
