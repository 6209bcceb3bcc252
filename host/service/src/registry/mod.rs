//! Published prompts and agents. Versions are only ever added, and one of each key is active.
//!
//! A project sees its own entries, and those of the instance whose keys it does not have.

mod agents;
mod entry;
mod prompts;
mod references;
mod resolve;
mod seeds;
mod versions;

pub use agents::{DefinitionText, Source};
pub use entry::{About, AgentFacts, Discovery, Entry, Kind, PromptFacts, Scope, Status};
pub use prompts::NewPrompt;
pub use resolve::Published;
pub(crate) use versions::{Draft, activate, archive, publish};
