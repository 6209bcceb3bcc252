//! An instance of Remit: its config, its state, and the runs that callers start on it.

mod config;
mod instance;
mod launch;

pub use config::{Config, Locations};
pub use instance::{Instance, LOCAL_PROJECT};
pub use launch::{Caller, Launch, Observer};
