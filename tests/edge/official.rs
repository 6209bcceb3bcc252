//! The protocols' official Python clients drive Remit. `make test-edge` installs them, and runs this.

use super::clients::{DESK, with_profile};
use crate::shared::served::*;
use crate::support::*;

fn drive(home: &Home, script: &str, arguments: &[&str]) {
    let python = std::env::var("REMIT_EDGE_PYTHON")
        .expect("REMIT_EDGE_PYTHON names a Python with tests/edge/python/requirements.txt");
    let mut command = home.command(&python);
    command
        .arg("-B")
        .arg(repository(&format!("tests/edge/python/{script}")))
        .args(arguments)
        .env("REMIT", env!("CARGO_BIN_EXE_remit"));
    assert_has(Output::from(command.output().unwrap()).expect(0).stdout, "all held");
}

/// The probe's `post` needs approval.
fn config() -> String {
    ECHO_API.replace(r#", approval_tier = "none""#, "")
}

#[test]
#[ignore = "needs the Python package mcp"]
fn the_mcp_client_drives_standard_input() {
    let home = Home::new(&config());
    home.write("agent.wasm", probe(json!({ "contracts": { "output_schema": { "type": "array" } } })));
    drive(&home, "mcp_client.py", &[]);
}

#[test]
#[ignore = "needs the Python package mcp"]
fn the_mcp_client_drives_a_server() {
    let served = Served::probing(&config(), json!({ "contracts": { "output_schema": { "type": "array" } } }));
    drive(&served.home, "mcp_client.py", &[&served.url, &served.token("acme", "ada", "manager")]);
    served.audit();
}

#[test]
#[ignore = "needs the Python package a2a-sdk"]
fn the_a2a_client_drives_an_endpoint() {
    let served = Served::probing(
        CONFIG,
        with_profile(json!({ "require_correlation_id": true, "redaction": { "fields": ["cost"] } })),
    );
    let [peer, reviewer] = ["peer", "reviewer"].map(|role| served.token("acme", role, role));
    drive(&served.home, "a2a_client.py", &[&served.url, DESK, &peer, &reviewer]);
    served.audit();
}
