//! An instance of Remit: its config, its state, and the runs that callers start on it.

pub mod access;
mod bundle;
pub mod command;
mod config;
pub mod files;
mod governance;
mod history;
mod instance;
mod keys;
mod launch;
mod locations;
pub mod memory;
mod proof;
pub mod registry;
mod retention;
mod routes;
mod supervise;
mod tiers;
mod unfinished;

pub use bundle::{Bundle, MAX_EXPORT_BYTES};
pub use config::Config;
pub use history::{Earlier, find_run, read_run};
pub use instance::{Instance, LOCAL_PROJECT};
pub use keys::public_keys;
pub use launch::{Caller, Launch, Observer, Options, Setup};
pub use locations::Locations;
pub use proof::{Report, verify_store};
pub use retention::Retention;
pub use unfinished::{Takeover, Unfinished};
