//! What every agent has: a log, a clock, randomness and its budget. Each call is recorded.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::{Duration, SystemTime};

use crate::bindings::remit::agent::context as host;
use crate::ticket::Ticket;

/// Records a message in the run's timeline. `println!` goes nowhere in a sandbox.
pub fn log(message: impl Display) {
    log_at("info", message);
}

/// Records a message at a level such as `debug`, `warn` or `error`.
pub fn log_at(level: &str, message: impl Display) {
    host::log(level, &message.to_string());
}

/// The time. Use this in place of `SystemTime::now`, which panics in a sandbox.
pub fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(host::now())
}

/// 32 random bytes, fit to seed a generator.
pub fn random() -> [u8; 32] {
    host::random().try_into().expect("the host gives 32 bytes")
}

/// What is left of each budget, by its key in `runtime_policy`.
pub fn budget() -> BTreeMap<String, f64> {
    serde_json::from_str(&host::budget()).expect("the host gives an object of numbers")
}

/// The agent's system prompt: its layers and instructions, with their placeholders filled.
pub fn instructions() -> Result<String, crate::Failure> {
    let brief: crate::Value = serde_json::from_str(&host::brief()?).expect("the host gives JSON");
    Ok(brief["system"].as_str().unwrap_or_default().to_owned())
}

/// A ticket that finishes after `duration`. It can stand in a list of any other tickets.
pub fn timer<T>(duration: Duration) -> Ticket<T> {
    Ticket::new(host::start_timer(duration.as_millis().try_into().unwrap_or(u64::MAX)))
}

/// Waits for `duration`, while the calls already started go on.
pub fn sleep(duration: Duration) {
    timer::<()>(duration).wait().expect("a timer does not fail");
}
