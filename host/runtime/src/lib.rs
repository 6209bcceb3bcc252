//! Runs agents: admission, linking, the gate that every host call passes, and budgets.
//!
//! [`Engine::admit`] compiles a package and links exactly its grants. [`Admitted::run`] gives
//! it a fresh sandbox, and hands its records to a [`Sink`].

mod admission;
mod bindings;
mod cache;
mod capability;
mod engine;
mod gate;
mod halt;
mod limiter;
mod link;
mod meter;
mod mount;
mod rate;
mod recorder;
mod run;
mod verdict;

pub use admission::{Admitted, Terms};
pub use capability::model::Routing;
pub use engine::{Engine, EngineOptions};
pub use link::Link;
pub use mount::{Directory, Protection, WorkspaceRules};
pub use rate::Rate;
pub use recorder::Sink;
pub use run::{Continuation, Task};
pub use tokio_util::sync::CancellationToken;
