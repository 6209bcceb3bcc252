//! The outside world: the tools that an operator binds, and their credentials. No Wasm here.

mod credential;
mod endpoint;
mod failure;
mod json;
mod retry;
mod tool;

pub use failure::Failure;
pub use json::{check_json, parse_json};
pub use tool::{CallTerms, Operation, Prepared, Tool, ToolConfig};
