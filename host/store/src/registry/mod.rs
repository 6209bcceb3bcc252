//! The versions of prompts and agents. A project reads its own and the instance's, and writes only its own.

mod read;
mod write;

use remit_journal::{Digest, Time};

pub use read::Labels;

/// A version of a prompt or of an agent.
#[derive(Debug, Clone)]
pub struct Version {
    /// Its id, which no other project's version has.
    pub id: String,
    /// What it has in common with its other versions.
    pub key: String,
    /// What tells it from them.
    pub version: String,
    /// The digest of its component or its text.
    pub digest: Digest,
    /// The rest of what is known of it, as JSON.
    pub about: String,
    /// The DID of who published it.
    pub publisher: String,
    /// When they did.
    pub published_at: Time,
}

/// A version that has been published.
#[derive(Debug, Clone)]
pub struct Listed {
    /// The version.
    pub version: Version,
    /// Whether it is the instance's own.
    pub is_shared: bool,
    /// Whether it is the one that its key means.
    pub is_active: bool,
}
