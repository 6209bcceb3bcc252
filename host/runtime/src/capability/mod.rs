//! The host functions. Each enters the gate, and supplies only the act.

mod brief;
pub mod context;
pub mod delegate;
mod events;
mod files;
pub mod memory;
pub mod model;
mod operation;
mod shell;

impl crate::bindings::types::Host for crate::gate::Gate {}
