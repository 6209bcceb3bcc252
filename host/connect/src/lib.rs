//! The outside world: models, tools, the web and the shell, and their credentials. No Wasm here.

mod credential;
mod endpoint;
mod failure;
mod json;
mod model;
mod oauth;
pub mod openapi;
mod retry;
mod shell;
mod tool;

pub use credential::read_secret;
pub use endpoint::client_for;
pub use failure::Failure;
pub use json::{check_json, parse_json, read_json};
pub use model::{
    Answer, Attempt, Bill, Embedded, Model, ModelConfig, Price, RequestOutline, Tokens, Vector, embedded_part,
    message_bounds,
};
pub use shell::{Confinement, Cover, Finished, Shell, ShellConfig, ShellRequest};
pub use tool::{
    Act, CallTerms, Change, ComponentFile, Kind, Offered, Operation, Place, Prepared, Tool, ToolConfig, WebConfig,
    stop_servers,
};
