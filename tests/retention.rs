//! Payloads go when they are due and not before, and what remains still verifies.

use crate::support::*;

/// Runs the probe on a secret that is in no input, and says whether the store still has it.
fn keeps(changes: Value, settings: &str, prunes: bool) -> bool {
    let server = Server::start(|_, _| Reply::ok(r#""a private reply""#));
    let mut home = Home::new(&format!("{}\n{settings}", server.as_api("")));
    home.is_altered = true.into();
    home.write("agent.wasm", probe(changes));
    // The run blocks, so that no result of its own holds the reply.
    Output::from(home.start(&json!([{ "get": { "id": 1 } }, "block"])).wait_with_output().unwrap()).expect(1);
    if prunes {
        home.remit(&["prune"]).expect(0);
    }
    home.remit(&["verify"]).expect(0);
    assert_eq!(home.records("last").len(), 5);
    home.stored_bytes().contains("a private reply")
}

#[test]
fn audit_mode_decides_whether_a_tools_payloads_outlast_the_run() {
    let audited = |mode| json!({ "tool_permissions": [{ "tool_id": "api", "operation_scope": ["get", "post"], "audit_mode": mode }] });
    assert_eq!(["full", "metadata", "none"].map(|mode| keeps(audited(mode), "", false)), [true, false, false]);
}

#[test]
fn prune_follows_the_class_and_a_compliance_label_sets_a_minimum() {
    let ephemeral = |labels: &[&str]| json!({ "memory_profile": { "retention_class": "ephemeral" }, "policy_bindings": { "compliance_labels": labels } });
    let operational = json!({ "memory_profile": { "retention_class": "operational" } });
    assert!(keeps(operational.clone(), "[retention]\nunclassed = 0", true));
    assert!(!keeps(operational, "[retention.classes]\noperational = 0", true));
    assert!(!keeps(ephemeral(&[]), "", true));
    assert!(keeps(ephemeral(&["sox"]), "[retention.labels]\nsox = 1", true));
    assert!(keeps(ephemeral(&["unheard-of"]), "", true));
    assert!(!keeps(ephemeral(&["brief"]), "[retention.labels]\nbrief = 0", true));
}

#[test]
fn a_run_with_no_class_keeps_its_payloads_until_the_operator_gives_those_a_period() {
    let classes = "[retention.classes]\nsession = 0\noperational = 0\ndurable = 0\naudit = 0\nregulated = 0";
    let periods = [classes, "[retention]\nunclassed = 4294967295", "[retention]\nunclassed = 0"];
    assert_eq!(periods.map(|settings| keeps(json!({}), settings, true)), [true, true, false]);
}

#[test]
fn a_guards_copy_of_a_call_goes_with_the_run_that_it_served() {
    let mut home = crate::policy::guarded(json!([]));
    home.is_altered = true.into();
    for (class, word) in [(json!("ephemeral"), "a fleeting word"), (Value::Null, "a lasting word")] {
        let run = home.run(
            probe(json!({ "memory_profile": { "retention_class": class } })),
            json!([{ "post": { "note": word } }]),
        );
        assert_eq!(home.remit(&["runs", "--json", "--parent", run.id()]).json()[0]["agent"], "policy-guard");
    }
    home.remit(&["prune"]).expect(0);
    assert_eq!(["a fleeting word", "a lasting word"].map(|word| home.stored_bytes().contains(word)), [false, true]);
}

#[test]
fn an_unaudited_call_cannot_erase_an_audited_one_by_repeating_it() {
    let entries = json!([{ "tool_id": "api", "operation_scope": ["get"], "audit_mode": "none" }, { "tool_id": "api", "operation_scope": ["post"] }]);
    let (home, text) = (Home::new(ECHO_API), "x".repeat(200));
    home.write("agent.wasm", probe(json!({ "tool_permissions": entries })));
    Output::from(home.start(&json!([{ "post": text }, { "get": text }])).wait_with_output().unwrap()).expect(0);
    assert_eq!(home.records("last")[1]["payloads"]["request"], json!(text).to_string());
}

#[test]
fn a_dry_run_lists_what_is_due_and_erases_nothing() {
    let home = Home::new(&format!("{ECHO_API}[retention]\nunclassed = 0"));
    let run = home.run(probe(json!({})), json!([{ "get": "kept" }]));
    assert_has(home.remit(&["prune", "--dry-run"]).expect(0).stdout, run.id());
    assert_eq!(home.records("last"), run.records);
}
