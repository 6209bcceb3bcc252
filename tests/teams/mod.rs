//! Agents together: delegation, workflows and trust.

mod delegation;
mod markdown;
mod procurement;
mod trust;
mod workflows;

use crate::support::*;

/// The guest that hands work to the `worker` beside it, with `changes` to its definition.
fn foreman(changes: Value) -> Vec<u8> {
    forged("tests/guests/foreman", changes)
}

/// An assignment for the probe.
fn doing(step: Value) -> Value {
    json!({ "input": [step] })
}

impl Home {
    /// Runs `path` on `input`, with these further arguments.
    fn run_file(&self, path: &str, input: Value, arguments: &[&str]) -> Run {
        self.go_on(&[&["run", path, "--workspace", "work", "--input", &input.to_string()], arguments].concat())
    }

    /// The runs that `run` started, oldest first.
    fn children(&self, run: &str) -> Vec<Value> {
        let runs = self.remit(&["runs", "--json", "-n", "999", "--parent", run]).expect(0).json();
        runs.as_array().unwrap().iter().rev().cloned().collect()
    }

    fn outcomes(&self) -> Vec<Value> {
        let runs = self.remit(&["runs", "--json"]).json();
        runs.as_array().unwrap().iter().map(|run| run["outcome"].clone()).collect()
    }
}
