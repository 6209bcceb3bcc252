//! WASI gives a guest time, randomness and a log, all on record, and nothing else.

use super::{check_parking, payloads, reach_out, sharing};
use crate::support::*;

const PROBE: &str = "tests/guests/wasi-probe";

fn deed(name: &str, limits: Value) -> Run {
    sharing("").run_with(forged(PROBE, json!({ "runtime_policy": limits })), json!({ "deed": name }), &[])
}

#[test]
fn a_rust_agent_on_wasi_parks_resumes_and_replays() {
    check_parking(&sharing(""), &built(PROBE));
}

#[test]
fn each_attempt_to_reach_out_is_denied_on_record() {
    let (reached, denied) = reach_out(&sharing(""), built(PROBE));
    assert_eq!(reached, json!(vec![false; 8]));
    let sockets =
        ["ip-name-lookup", "tcp-create-socket", "udp-create-socket"].map(|name| format!("wasi:sockets/{name}"));
    assert_eq!(denied[..3], ["wasi:cli/environment", "wasi:cli/stdin", "wasi:filesystem/preopens"]);
    assert_eq!(denied[3..], sockets);
}

#[test]
fn output_is_logged_by_the_line_and_stays_text() {
    let run = deed("write", json!({}));
    let (levels, lines) = (payloads(&run, "log", "request"), payloads(&run, "log", "data"));
    let of = |level| {
        Vec::from_iter(levels.iter().zip(&lines).filter(|(each, _)| *each == level).map(|(_, line)| line.as_str()))
    };
    assert_eq!(of("stderr"), ["one line", "two\x1b[31m"]);
    assert_eq!((of("stdout").len() > 1, of("stdout").concat()), (true, "€".repeat(50_000)));
    assert!(!run.progress.contains('\x1b'));
}

#[test]
fn output_and_sleep_are_held_to_the_budgets() {
    assert_eq!(deed("chatter", json!({ "call_budget": 50 })).ending(), "budget_exhausted calls call_budget");
    let late = deed("nap", json!({ "latency_budget_ms": 500 }));
    assert_eq!(late.ending(), "budget_exhausted wall_clock latency_budget_ms");
}

#[test]
fn an_exit_fails_the_run_after_its_last_words() {
    let run = deed("exit", json!({}));
    assert_eq!(
        (run.ending().as_str(), run.message()),
        ("failed", "the agent exited with status 1, and gave no result")
    );
    assert_eq!(payloads(&run, "log", "data"), ["leaving"]);
}

#[test]
fn a_case_has_its_own_clock_and_does_not_sit_out_a_sleep() {
    let home = sharing("");
    home.write("probe/probe.wasm", built(PROBE));
    let suite = "- { name: nap, input: { deed: nap } }
- name: clock
  input: { deed: park }
  clock: [1970-01-01T00:00:05Z, 1970-01-01T00:00:07Z]
  answers: [{ verdict: approved }]
  expect: { result: { seen: { $contains: 7.0 }, slept: true } }";
    home.write("probe/cases/time.yaml", suite);
    assert_has(home.remit(&["test", "probe/probe.wasm"]).expect(0).stdout, "2 passed");
}

/// An agent that calls one function of `interface`, with `arguments`, until it is stopped.
fn caller(interface: &str, types: &str, function: &str, (signature, arguments): (&str, &str)) -> Vec<u8> {
    let items = format!(
        r#"(import "{interface}@0.2.0" (instance $wasi {types}))
        (core module $memory (memory (export "memory") 40)
          (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 1024))
        (core instance $memory (instantiate $memory))
        (alias core export $memory "memory" (core memory $bytes))
        (alias core export $memory "realloc" (core func $realloc))
        (core func $lowered (canon lower (func $wasi "{function}") (memory $bytes) (realloc $realloc)))
        (core module $main (import "wasi" "call" (func $call {signature}))
          (func (export "run") (param i32 i32 i32 i32) (result i32) (loop (call $call {arguments}) (br 0)) unreachable))
        (core instance $main (instantiate $main (with "wasi" (instance (export "call" (func $lowered))))))
        (type $request (record (field "input" string) (field "context" string)))
        (type $completion (record (field "output" string) (field "quality" (option string))))
        (type $stop (record (field "outcome" string) (field "reason" (option string)) (field "message" string)))
        (func $run (param "request" $request) (result (result $completion (error $stop)))
          (canon lift (core func $main "run") (memory $bytes) (realloc $realloc)))
        (instance $task (export "request" (type $request)) (export "completion" (type $completion))
          (export "stop" (type $stop)) (export "run" (func $run)))
        (export "remit:agent/task@1.0.0" (instance $task))"#
    );
    wat_component(json!({ "wasi": true, "runtime_policy": { "call_budget": 5 } }), &items)
}

#[test]
fn randomness_and_handles_have_their_limits() {
    let run = |component| Home::new("").run_with(component, json!({}), &[]);
    let random = |length: u64| {
        let types = r#"(export "get-random-bytes" (func (param "len" u64) (result (list u8))))"#;
        let arguments = format!("(i64.const {length}) (i32.const 0)");
        run(caller("wasi:random/random", types, "get-random-bytes", ("(param i64 i32)", &arguments)))
    };
    assert_has(random(u64::MAX >> 1).message(), "more than 1048576 random bytes");
    assert_eq!(random(1000).ending(), "budget_exhausted calls call_budget");

    let types = r#"(export "pollable" (type $pollable (sub resource)))
        (export "subscribe-duration" (func (param "when" u64) (result (own $pollable))))"#;
    let call = ("(param i64) (result i32)", "(i64.const 1)");
    let hoarder = run(caller("wasi:clocks/monotonic-clock", types, "subscribe-duration", call));
    assert_eq!(hoarder.ending(), "failed");
    assert_has(hoarder.message(), "handle");

    let unknown = run(caller("wasi:filesystem/types", r#"(export "open" (func))"#, "open", ("", "")));
    assert_eq!((unknown.ending().as_str(), unknown.statuses()), ("failed", vec!["denied unavailable".to_owned()]));
}

#[test]
fn wasi_is_asked_for_shown_and_counted_as_wider() {
    let home = Home::new("");
    home.write("old.agent.yaml", "{ agent_id: a, code: rust }");
    home.write("new.agent.yaml", "{ agent_id: a, code: rust, wasi: true }");
    assert_has(home.remit(&["diff", "old.agent.yaml", "new.agent.yaml"]).expect(1).stdout, "wasi");
    assert_has(home.remit(&["inspect", "new.agent.yaml"]).expect(0).stdout, "WASI, which has no files, network or");
    assert!(!home.remit(&["inspect", "old.agent.yaml"]).expect(0).stdout.contains("WASI"));
    for (definition, cause) in [("code: python", "add `wasi: true`"), ("wasi: true", "only an agent with `code`")] {
        home.write("bad.agent.yaml", definition);
        assert_has(home.remit(&["check", "bad.agent.yaml"]).expect(1).stderr, cause);
    }
}
