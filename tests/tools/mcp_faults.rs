//! A hung, crashing, chatty or changed MCP server costs one call, and never the host.

use super::*;

fn is_running(pid: &Value) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{}/stat", pid.as_str().unwrap())).unwrap_or_default();
    status.split(' ').nth(2).is_some_and(|state| state != "Z")
}

#[test]
fn a_server_that_fails_costs_one_call_and_is_replaced() {
    let cases = [
        ("hang", "error timeout", "did not answer in time"),
        ("crash", "error no_reply", "the server has gone"),
        ("babble", "error no_reply", "cut off"),
        ("notify", "error no_reply", "cut off"),
        ("pester", "error no_reply", "cut off"),
    ];
    for (fault, status, cause) in cases {
        let home =
            Home::new(&mock_config("", if fault == "hang" { "timeout_ms = 3000" } else { "timeout_ms = 250000" }));
        let run = probed(&home, [get("pid"), get(fault), get("pid")]);
        assert_eq!(run.statuses(), ["ok", status, "ok"], "{fault}");
        assert_has(run.result()[1]["message"].to_string(), cause);
        assert_ne!(run.result()[0], run.result()[2]);
        assert!(!is_running(&run.result()[0]) && !is_running(&run.result()[2]), "{fault} left a server behind");
    }
}

#[test]
fn a_server_that_will_not_stop_does_not_outlive_remit() {
    assert!(!is_running(&probed(&Home::new(&mock_config("stubborn", "")), [get("pid")]).result()[0]));
}

#[test]
fn a_server_that_is_merely_noisy_or_long_winded_keeps_its_place() {
    let home = Home::new(&mock_config("", "max_response_kb = 1"));
    let large = |bytes: usize| json!({ "get": { "do": "large", "bytes": bytes } });
    let run = probed(&home, [get("pid"), get("chat"), large(2000), large(5 << 20), get("pid")]);
    assert_eq!(run.statuses(), ["ok", "ok", "error too_large", "error too_large", "ok"]);
    assert_eq!(run.result()[0], run.result()[4]);
    assert!(run.progress.len() < 2000, "the server's noise reached the terminal:\n{}", run.progress);
}

#[test]
fn a_write_whose_server_fails_is_unknown_and_is_not_sent_again() {
    for fault in ["hang", "crash", "park", "throw"] {
        let home = Home::new(&mock_config("", "timeout_ms = 3000"));
        let run = probed(&home, [json!({ "repeat": [2, { "post": { "do": fault } }] })]);
        assert_eq!((run.ending().as_str(), run.statuses()), ("waiting", vec!["unknown unknown_result".into()]));
        assert_eq!(seen(&home, "tools/call"), 1);
    }
}

#[test]
fn a_write_is_unknown_unless_its_http_status_says_that_nothing_was_tried() {
    let home = Home::new("");
    let (_server, address) = Listening::start(&home, "");
    home.write(
        "config/remit/remit.toml",
        format!("[tools.api]\nkind = \"mcp\"\nurl = \"http://{address}/mcp\"{CLASSES}"),
    );
    let ending = |status: u16| probed(&home, [json!({ "post": { "status": status } })]).statuses();
    assert_eq!([429, 501, 529].map(ending), [["error unreachable"]; 3]);
    assert_eq!([500, 502, 503].map(ending), [["unknown unknown_result"]; 3]);
    assert_eq!(seen(&home, "tools/call"), 6);
}

#[test]
fn a_server_that_does_not_start_has_been_sent_nothing() {
    let home = Home::new(&mock_config("", ""));
    home.remit(&["tools"]).expect(0);
    home.write("config/remit/remit.toml", mock_config("", "start_timeout_ms = 3000"));
    home.write("config/remit/mute", "");
    let run = probed(&home, [json!({ "post": {} })]);
    assert_eq!(run.statuses(), ["error unreachable"]);
    assert_has(run.result()[0]["message"].to_string(), "start_timeout_ms is 3000");
    // Calls that wait together share one attempt.
    assert_eq!((probed(&home, [json!({ "race": [{}, {}, {}] })]).statuses().len(), seen(&home, "mute")), (3, 2));

    assert_has(Home::new(&mock_config("endless", "")).remit(&["tools"]).expect(1).stdout, "more than 1000 pages");
    let broken = Home::new(&mock_config("", "").replace("server.py", "absent.py")).remit(&["tools"]).expect(1);
    assert_has(broken.stdout, "can't open file");
}

#[test]
fn the_runs_deadline_holds_while_a_server_hangs() {
    let home = Home::new(&mock_config("", "timeout_ms = 3600000"));
    let run = home.run_beside(probe(json!({ "runtime_policy": { "latency_budget_ms": 2500 } })), json!([get("hang")]));
    assert_eq!(run.ending(), "budget_exhausted wall_clock latency_budget_ms");
}

#[test]
fn a_tool_that_changes_in_the_middle_of_a_run_is_blocked_and_the_others_go_on() {
    let home = Home::new(&mock_config("", ""));
    let run = probed(&home, [get("change"), get(""), json!({ "post": {} })]);
    assert_eq!(
        (run.statuses(), seen(&home, "tools/call")),
        (["ok", "denied tool_changed", "ok"].map(String::from).to_vec(), 2)
    );
}
