//! Runs and their records, on SQLite. No sqlx type leaves this crate.
//!
//! Data is reached only through a [`Project`], so no query can forget its scope.

mod insert;
mod log;
mod open;
mod ownership;
mod project;
mod runs;
mod writer;

pub use log::{Audited, Snapshot};
pub use open::Store;
pub use ownership::Switch;
pub use project::Project;
pub use runs::{Run, RunFilter};
pub use writer::CommitStats;
