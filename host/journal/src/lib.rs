//! The journal of a run: hash-chained records with erasable payloads. No I/O here.
//!
//! A [`Chain`] writes [`Record`]s, a [`Commit`] carries them to a store, and a [`Reader`]
//! verifies them and puts their payloads back together. `docs/journal.md` gives the format.

pub mod body;
mod chain;
mod commit;
pub mod decision;
pub mod delegation;
mod digest;
pub mod kind;
mod outcome;
mod payload;
pub mod proof;
mod reader;
mod record;

pub use chain::Chain;
pub use commit::{Closing, Commit, RunEnd, RunStart};
pub use digest::Digest;
pub use outcome::{BudgetKind, Ending, Envelope, Outcome, Reason, Usage};
pub use payload::{Payload, Shared};
pub use reader::{Broken, Payloads, Reader};
pub use record::{Record, Time, did, host_did};
