//! `inspect` and `diff` tell a reviewer the truth about authority.

use crate::support::*;

const BASE: &str = "\
code: rust
version: 1.0.0
authority: { can_execute: true, can_draft: false, risk_tier: high, governance_class: policy-gated }
tool_permissions:
  - { tool_id: erp, operation_scope: [get], rate_limits: 60/min }
  - { tool_id: erp, operation_scope: [buy], side_effect_class: external-write, approval_tier: human }
memory_profile: { recall_scope: agent }
files: { workspace: read }
policy_bindings: { policy_pack_ids: [spend] }
runtime_policy: { fuel_budget: 1000 }
";

fn diff(old: &str, new: &str) -> Output {
    let home = Home::new("");
    home.write("old/a.agent.yaml", old);
    home.write("new/a.agent.yaml", new);
    home.remit(&["diff", "old", "new"])
}

#[test]
fn every_widening_fails_the_diff_and_its_reverse_passes() {
    let widenings = [
        ("[get]", "[get, list]", "import: adds tool:erp/list"),
        ("workspace: read", "workspace: write", "import: adds files:workspace/write"),
        ("can_draft: false", "can_draft: true", "can_draft: false → true"),
        ("fuel_budget: 1000", "fuel_budget: 1001", "fuel_budget: 1000 → 1001"),
        ("fuel_budget: 1000", "", "fuel_budget: 1000 → 10000000000"),
        ("approval_tier: human", "approval_tier: policy", "tool:erp/buy approval_tier: human → policy"),
        ("recall_scope: agent", "recall_scope: tenant", "recall_scope: agent → tenant"),
        ("risk_tier: high", "risk_tier: low", "risk_tier: high → low"),
        ("policy-gated", "autonomous", "governance_class: policy-gated → autonomous"),
        ("[spend]", "[]", "policy_pack_ids: removes spend"),
        ("60/min", "2/s", "tool:erp/get rate_limits: 60/minute → 2/second"),
        ("60/min", "60/min per run", "tool:erp/get rate_limits"),
        ("60/min", "none", "tool:erp/get rate_limits: 60/minute → none"),
    ];
    for (old, new, shown) in widenings {
        let wider = BASE.replace(old, new);
        assert_has(diff(BASE, &wider).expect(1).stdout, &format!("wider    {shown}"));
        // 60 in one burst is more than 2 a second allows, so neither of those contains the other.
        diff(&wider, BASE).expect(if new == "2/s" { 1 } else { 0 });
    }
}

#[test]
fn reclassing_rebinding_and_splitting_a_rate_limit_need_review() {
    diff(BASE, &BASE.replace("external-write", "none")).expect(1);
    diff(BASE, &BASE.replace("tool_id: erp", "tool_id: ERP")).expect(1);
    let entry = |operations| format!("- {{ tool_id: a, operation_scope: [{operations}], rate_limits: 5/min }}\n");
    diff(&format!("tool_permissions:\n{}", entry("x, y")), &format!("tool_permissions:\n{}{}", entry("x"), entry("y")))
        .expect(1);
}

#[test]
fn other_changes_are_shown_and_pass() {
    assert_eq!(diff(BASE, BASE).expect(0).stdout, "Authority does not widen.\n");
    let output = diff(BASE, &format!("instructions: Hurry.\n{}", BASE.replace("1.0.0", "1.1.0"))).expect(0);
    assert_has(output.stdout, "changed  version: 1.0.0 → 1.1.0\nchanged  instructions\n");
}

#[test]
fn inspect_says_in_words_what_the_wit_says() {
    let home = Home::new("");
    home.write("a.agent.yaml", BASE);
    let shown = home.remit(&["inspect", "a.agent.yaml"]).expect(0).stdout;
    assert_has(&shown, "call buy on erp, which changes an outside system, if a person approves");
    assert_has(&shown, "call get on erp, with whatever effects the operator binds to it, at most 60/minute");
    assert_has(&shown, "import tool:erp/buy;");
    assert!(!home.path("data").exists());
}

#[test]
fn any_wit_tool_sees_every_grant_even_unused_ones() {
    let operations: Vec<_> =
        (0..390).map(|number| format!("op{number}")).chain(["list".into(), "2fa".into()]).collect();
    let definition = json!({
        "tool_permissions": [{ "tool_id": "type", "operation_scope": operations }, { "tool_id": "memory-recall" }],
        "memory_profile": { "graph_memory_access": "read" },
        "runtime_policy": { "token_budget": 1 },
        "files": { "workspace": "read" },
    });
    let component =
        wat_agent(definition, r#"(import "tool:type/list" "start" (func (param i32 i32) (result i32)))"#, "");
    let wit_component::DecodedWasm::Component(resolve, world) = wit_component::decode(&component).unwrap() else {
        panic!()
    };
    let names = resolve.worlds[world].imports.keys().map(|key| resolve.name_world_key(key).replace("@1.0.0", ""));
    let mut seen: Vec<_> =
        names.filter(|name| name != "remit:agent/types").chain(["remit:agent/context".into()]).collect();

    let home = Home::new("");
    home.write("agent.wasm", component);
    let mut listed: Vec<String> =
        serde_json::from_value(home.remit(&["inspect", "agent.wasm", "--json"]).json()["imports"].take()).unwrap();
    seen.sort();
    listed.sort();
    assert_eq!((seen.len(), seen), (396, listed));
}

#[test]
fn requests_that_only_another_instance_could_grant_and_emptied_contracts_widen() {
    assert_has(diff("tools: [read]", "tools: [read, erp/buy]").expect(1).stdout, "request: adds erp/buy");
    diff("contracts: { output_schema: { type: string } }", "contracts: { output_schema: {} }").expect(1);
    diff(&BASE.replace("rate_limits", "access_mode: mcp, rate_limits"), BASE).expect(1);
}

#[test]
fn dropping_the_only_class_that_needs_a_person_widens() {
    let home = Home::new("");
    for (file, classes) in [("old/a.agent.yaml", "look, buy"), ("new/a.agent.yaml", "look")] {
        home.write(
            file,
            format!("task_surface: {{ supported_task_classes: [{classes}], autonomous_task_classes: [look] }}"),
        );
    }
    assert_has(home.remit(&["diff", "old", "new"]).expect(1).stdout, "a task with no class needs approval");
}
