//! The host functions. Each enters the gate, and supplies only the act.

pub mod context;
mod events;
mod files;
mod operation;

impl crate::bindings::types::Host for crate::gate::Gate {}
