//! Tools that come from elsewhere: MCP servers, components, other agents, and APIs behind OAuth.

mod a2a;
mod components;
mod mcp;
mod mcp_faults;
mod oauth;
mod pins;
mod reference_servers;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};
use std::sync::LazyLock;

use crate::support::*;

const CLASSES: &str = r#"
operations.get = { side_effect_class = "none" }
operations.post = { approval_tier = "none" }
"#;

/// The interpreter itself, since what is on the `PATH` may be a script that needs an environment.
static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let asked = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    Output::from(asked.expect("these tests need Python 3")).stdout.trim().into()
});

fn mock_command(flags: &str) -> Vec<String> {
    let script = repository("tests/tools/server.py").display().to_string();
    [&*PYTHON, &script].into_iter().cloned().chain(flags.split_whitespace().map(Into::into)).collect()
}

/// A config in which the probe's tool is the mock server, started with `flags`.
fn mock_config(flags: &str, settings: &str) -> String {
    format!("[tools.api]\nkind = \"mcp\"\ncommand = {}\n{settings}\n{CLASSES}", json!(mock_command(flags)))
}

/// The mock server on a port, until this is dropped.
struct Listening(Child);

impl Listening {
    fn start(home: &Home, flags: &str) -> (Self, String) {
        let words = mock_command(&format!("http {flags}"));
        let mut child =
            home.command(&words[0]).args(&words[1..]).current_dir(home.path("config/remit")).spawn().unwrap();
        let port = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        (Self(child), format!("127.0.0.1:{port}"))
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// How often the mock server has noted `line`.
fn seen(home: &Home, line: &str) -> usize {
    home.read("config/remit/seen.txt").lines().filter(|each| *each == line).count()
}

fn get(what: &str) -> Value {
    json!({ "get": { "do": what } })
}

/// Runs the probe on `steps`.
fn probed(home: &Home, steps: impl IntoIterator<Item = Value>) -> Run {
    home.run(probe(json!({})), steps.into_iter().collect())
}
