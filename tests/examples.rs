//! The example agents do their jobs.

use crate::support::*;

const LOCK: &str = r#"
version = 4
[[package]]
name = "app"
version = "0.1.0"
dependencies = ["fast", "old 1.0.0", "pinned", "private"]
[[package]]
name = "fast"
version = "0.3.0-rc.1"
source = "git+https://example.com/fast?branch=main#abc"
dependencies = ["old 2.0.0"]
[[package]]
name = "old"
version = "1.0.0"
source = "registry+https://github.com/rust-lang/crates.io-index"
checksum = "00"
[[package]]
name = "old"
version = "2.0.0"
source = "registry+https://github.com/rust-lang/crates.io-index"
[[package]]
name = "pinned"
version = "1.0.0"
source = "git+https://example.com/pinned?rev=abc#abc"
[[package]]
name = "private"
version = "1.0.0"
source = "sparse+https://example.com/index/"
checksum = "00"
"#;

#[test]
fn the_auditor_finds_each_kind_of_problem() {
    let home = Home::new("");
    let audit = |input| home.run(built("example-agents/lock-audit"), input);
    assert_eq!(audit(json!({})).ending(), "blocked precondition_failed");
    home.write("work/Cargo.lock", format!("\u{feff}{}", LOCK.replace('\n', "\r\n")));
    let finding = |package, problem, by| json!({ "package": package, "problem": problem, "needed_by": [by] });
    let findings = [
        finding("fast 0.3.0-rc.1", "moving-git-reference", "app"),
        finding("fast 0.3.0-rc.1", "pre-release", "app"),
        finding("old 1.0.0", "denied", "app"),
        finding("old 2.0.0", "no-checksum", "fast"),
        finding("private 1.0.0", "other-registry", "app"),
    ];
    let expected =
        json!({ "packages": 6, "passed": false, "findings": findings, "duplicates": { "old": "1.0.0, 2.0.0" } });
    assert_eq!(audit(json!({ "deny": { "old": "<2" } })).result(), &expected);
}

#[test]
fn this_repositorys_lock_file_passes_the_audit() {
    let run = Home::new("").run_with(
        built("example-agents/lock-audit"),
        json!({}),
        &["--workspace", repository("").to_str().unwrap()],
    );
    assert_eq!(run.result()["findings"], json!([]));
}

#[test]
fn the_guard_allows_escalates_and_fails_closed() {
    let home = Home::new("");
    let rules = format!("@{}", repository("example-agents/policy-guard/rules.json").display());
    let cases = [
        ("buyer", "place-order", 500_000, "supplier-a", "allow", "policy.allowed"),
        ("buyer", "place-order", 500_001, "supplier-a", "escalate", "policy.escalated"),
        ("buyer", "place-order", 1, "stranger", "escalate", "policy.escalated"),
        ("buyer", "place-order", 5_000_001, "supplier-a", "block", "policy.blocked"),
        ("intern", "place-order", 1, "supplier-a", "block", "policy.blocked"),
        ("buyer", "sell-factory", 1, "supplier-a", "block", "policy.blocked"),
    ];
    for (agent, action, amount, counterparty, decision, event) in cases {
        let proposal = json!({ "agent": agent, "action": format!("tool:erp/{action}"), "arguments": { "amount_cents": amount, "counterparty": counterparty } });
        let run = home.run_with(built("example-agents/policy-guard"), proposal, &["--context", &rules]);
        assert_eq!(
            (&run.result()["decision"], &run.calls()[0]["payloads"]["request"]),
            (&json!(decision), &json!(event))
        );
    }
}

#[test]
fn echo_gives_each_effect_an_intent_and_each_read_one_record() {
    let mut home = Home::new("");
    home.env.push(("REMIT_CONFIG", repository("example-agents/echo/remit.toml").display().to_string()));
    let run = home.run(built("example-agents/echo"), json!({ "reads": 3, "effects": 2 }));
    assert_eq!(
        ["core.call.v1", "core.call.intent.v1", "core.call.result.v1"].map(|kind| run.of_kind(kind).len()),
        [3, 2, 2]
    );
    assert_eq!(run.calls()[0]["payloads"]["request"].as_str().unwrap().len(), 70);
}
