//! Runs and their records, on SQLite or PostgreSQL. No sqlx type leaves this crate.
//!
//! Data is reached only through a [`Project`], so no query can forget its scope.

pub mod access;
mod insert;
mod log;
pub mod memory;
mod open;
mod ownership;
mod project;
mod query;
pub mod registry;
mod runs;
mod snapshot;
mod threads;
mod transaction;
mod value;
mod writer;

pub use open::Store;
pub use ownership::Switch;
pub use project::Project;
pub use runs::{Run, RunFilter};
pub use snapshot::{Audited, Snapshot};
pub use threads::Thread;
pub use transaction::Transaction;
pub use writer::CommitStats;
