//! Exports an agent's function as its task.

use std::cell::{Cell, OnceCell};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::stop::{Reason, Result, blocked};

thread_local! {
    static CONTEXT: OnceCell<String> = const { OnceCell::new() };
    static CONFIDENCE: Cell<Option<f64>> = const { Cell::new(None) };
}

/// Makes a function the agent, and declares a module for each of its grants.
/// Call it once, at the top level of `lib.rs`.
#[macro_export]
macro_rules! agent {
    ($run:path) => {
        include!(concat!(env!("CARGO_MANIFEST_DIR"), "/.remit/grants.rs"));

        const _: () = {
            use __bindings::exports::remit::agent::task;

            struct Agent;

            impl task::Guest for Agent {
                fn run(request: task::Request) -> ::core::result::Result<task::Completion, task::Stop> {
                    match ::remit::__private::run($run, &request.input, request.context) {
                        Ok((output, quality)) => Ok(task::Completion { output, quality }),
                        Err(stop) => {
                            let (outcome, reason, message) = stop.into_parts();
                            Err(task::Stop { outcome, reason, message })
                        }
                    }
                }
            }

    __bindings::export!(Agent with_types_in __bindings);
        };
    };
}

/// The context that the caller gave the run, which has passed `context_requirements_schema`.
pub fn context<T: DeserializeOwned>() -> Result<T> {
    CONTEXT.with(|context| parse("context", context.get().map_or("{}", String::as_str)))
}

/// Says how sure the agent is of the result that it is about to return.
pub fn set_confidence(confidence: f64) {
    CONFIDENCE.set(Some(confidence));
}

fn parse<T: DeserializeOwned>(what: &str, json: &str) -> Result<T> {
    serde_json::from_str(json)
        .map_err(|error| blocked(Reason::InputInvalid, format!("the {what} does not fit: {error}")))
}

/// Calls `agent` with its input, and gives its output and quality as JSON.
pub fn run<I: DeserializeOwned, O: Serialize>(
    agent: impl FnOnce(I) -> Result<O>,
    input: &str,
    context: String,
) -> Result<(String, Option<String>)> {
    std::panic::set_hook(Box::new(|panic| crate::log_at("panic", panic)));
    CONTEXT.with(|slot| drop(slot.set(context)));
    let output = serde_json::to_string(&agent(parse("input", input)?)?)?;
    Ok((output, CONFIDENCE.get().map(|confidence| serde_json::json!({ "confidence": confidence }).to_string())))
}
