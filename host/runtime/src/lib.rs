//! Runs agents: admission, linking, the gate that every host call passes, and budgets.
//!
//! [`Engine::admit`] compiles a package and links exactly its grants. [`Admitted::run`] gives
//! it a fresh sandbox, and hands its records to a [`Sink`].

mod admission;
mod bindings;
mod cache;
mod capability;
mod compiler;
mod component;
mod ending;
mod engine;
mod gate;
mod halt;
mod heavy;
mod limiter;
mod link;
mod meter;
mod mount;
mod policy;
mod rate;
mod recorder;
mod replay;
mod resume;
mod run;
mod script;
mod share;
mod task;
mod team;
mod verdict;
mod wasi;

pub use admission::{Admitted, Purpose, Terms};
pub use capability::memory::{Content, Curation, Direction, Memory, MemoryCall, Recall};
pub use capability::model::Routing;
pub use compiler::Compiler;
pub use component::{Export, read_tool};
pub use engine::{Engine, EngineOptions};
pub use gate::{Cleared, Stubbed, Stubs};
pub use link::Link;
pub use meter::Limits;
pub use mount::{Directory, MAX_FILE_BYTES, Protection, WorkspaceRules};
pub use policy::{Pack, Policy, Proposal, Rules};
pub use rate::Rate;
pub use recorder::Sink;
pub use replay::{Discard, Replayed};
pub use resume::Resumption;
pub use script::{Pending, Said, Script};
pub use task::{Continuation, Queueing, Task};
pub use team::{Assignment, Lineage, Part, Peer, Report, Team};
pub use tokio_util::sync::CancellationToken;
