//! What tests share: a throw-away instance, real guests and a scripted server.

mod database;
mod guests;
mod home;
mod model;
mod run;
mod server;

pub use database::{Database, SHARED_KEY, admin_url};
pub use guests::{built, forged, probe, repository, wat_agent, wat_component};
pub use home::{ECHO_API, Home, Output};
pub use model::{calls, chat, says};
pub use run::{Run, block_on};
pub use serde_json::{Value, json};
pub use server::{Reply, Request, Server};

/// Asserts that `text` holds `part`, and shows all of it where it does not.
#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "expected `{part}` in:\n{}", text.as_ref());
}
