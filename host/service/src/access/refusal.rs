//! The one error that callers are shown. Any other is the instance's own fault, and is only logged.

use std::time::Duration;

/// Why a caller's request is not carried out. It travels inside an `anyhow::Error`.
#[derive(Debug, Clone)]
pub struct Refusal {
    /// What sort of refusal it is.
    pub kind: RefusalKind,
    /// The cause, for programs.
    pub code: &'static str,
    /// The cause and the remedy, for people.
    pub detail: String,
}

/// What sort of refusal it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RefusalKind {
    /// There is no valid token.
    Unauthenticated,
    /// The caller may not do this.
    Forbidden,
    /// It does not exist, or is another project's.
    NotFound,
    /// It conflicts with what is there.
    Conflict,
    /// The request makes no sense.
    Invalid,
    /// The request is past a limit on size.
    TooLarge,
    /// A limit on load or spending is reached.
    Busy {
        /// When to try again.
        retry_after: Duration,
    },
    /// The instance cannot do this now.
    Unavailable,
}

impl Refusal {
    /// A refusal of any kind.
    pub fn new(kind: RefusalKind, code: &'static str, detail: impl Into<String>) -> Self {
        Self { kind, code, detail: detail.into() }
    }

    /// What a caller is told of `error`, unless it is a fault of the instance.
    pub fn of(error: &anyhow::Error) -> Option<Self> {
        let outage = || {
            tracing::warn!("a request met an outage: {error:#}");
            Self::store_unavailable()
        };
        error.downcast_ref().cloned().or_else(|| remit_store::is_outage(error).then(outage))
    }

    pub(crate) fn store_unavailable() -> Self {
        Self::new(RefusalKind::Unavailable, "store_unavailable", "the database is out of reach; try again later")
    }

    /// A refusal of the kind [`RefusalKind::Forbidden`].
    pub fn forbidden(code: &'static str, detail: impl Into<String>) -> Self {
        Self::new(RefusalKind::Forbidden, code, detail)
    }

    /// A refusal of the kind [`RefusalKind::NotFound`].
    pub fn not_found(code: &'static str, detail: impl Into<String>) -> Self {
        Self::new(RefusalKind::NotFound, code, detail)
    }

    /// A refusal of the kind [`RefusalKind::Conflict`].
    pub fn conflict(code: &'static str, detail: impl Into<String>) -> Self {
        Self::new(RefusalKind::Conflict, code, detail)
    }

    /// A refusal of the kind [`RefusalKind::Invalid`].
    pub fn invalid(code: &'static str, detail: impl Into<String>) -> Self {
        Self::new(RefusalKind::Invalid, code, detail)
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Refusal {}
