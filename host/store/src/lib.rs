//! Runs and their records, on SQLite or PostgreSQL. No sqlx type leaves this crate.
//!
//! Data is reached only through a [`Project`], so no query can forget its scope.

pub mod access;
pub mod backup;
mod copies;
pub mod edge;
mod erase;
pub mod insight;
mod lines;
pub mod load;
mod log;
pub mod memory;
mod migrate;
mod open;
mod ownership;
mod pages;
mod postgres;
mod project;
mod query;
pub mod queue;
pub mod registry;
mod runs;
mod sharing;
mod snapshot;
mod sqlite;
mod threads;
mod transaction;
pub mod trust;
mod value;
mod whole;
mod writer;

pub use lines::Lines;
pub use open::Store;
pub use ownership::Switch;
pub use pages::Pages;
pub use project::Project;
pub use runs::{Run, RunFilter};
pub use snapshot::{Audited, Snapshot};
pub use threads::Thread;
pub use transaction::{Transaction, is_outage};
pub use writer::CommitStats;
