//! An instance of Remit: its config, its state, and the runs that callers start on it.

mod config;
mod history;
mod instance;
mod launch;
mod routes;

pub use config::{Config, Locations};
pub use history::{Earlier, find_run, read_run};
pub use instance::{Instance, LOCAL_PROJECT};
pub use launch::{Caller, Launch, Observer, Setup};
