//! Write Remit agents in Rust.
//!
//! An agent is a function from a serde input to a serde output or a [`Stop`]. [`agent!`] exports
//! it, and declares a module for each thing that the definition grants: `tools::TOOL::OPERATION`,
//! `files::MOUNT`, `memory::TIER`, `agents::ID`, `events` and `model`. What is not granted has no module.
//! An operation that has schemas also has the types `Args` and `Output`.

#![deny(missing_docs)]

mod agents;
mod context;
mod export;
mod files;
mod imports;
mod memory;
mod stop;
mod ticket;
mod typed;

#[allow(missing_docs, reason = "generated")]
mod bindings {
    wit_bindgen::generate!({
        path: "../wit",
        inline: "package remit:sdk; world sdk { import remit:agent/context@1.0.0; }",
        world: "remit:sdk/sdk",
        generate_all,
        generate_unused_types: true,
    });
}

pub use agents::{Assignment, Report};
pub use bindings::remit::agent::types::{Direction, Edge, Entry, Failure, Hit, Hits, Listing, Memory, Proposal, Scope};
pub use context::{budget, instructions, log, log_at, now, random, sleep, timer};
pub use export::{context, set_confidence};
pub use memory::within;
pub use serde_json::{Value, json};
pub use stop::{Reason, Result, Stop, blocked};
pub use ticket::{Ticket, wait_all, wait_any};
pub use typed::Request;

/// What the macros expand to. Not for agents to call.
#[doc(hidden)]
pub mod __private {
    pub use crate::bindings::remit::agent::{context, types};
    pub use crate::export::run;
    pub use crate::files::text;
    pub use crate::memory::{micros, scope};
    pub use crate::ticket::{decode, start, to_json};
    pub use crate::typed::{Schema, Write, Written};
    pub use {serde, wit_bindgen};
}
