//! For any definition, a component's imports are exactly its grants, and `diff` calls every widening wider.

use std::collections::BTreeSet;

use remit_build::{Package, Refusal};
use remit_definition::{Agent, Direction, diff};
use wasmtime::component::Component;

use super::*;

/// Each name, and how an import spells it.
const NAMES: [(&str, &str); 5] =
    [("erp", "erp"), ("getOrder", "get-order"), ("2fa", "n2fa"), ("list", "list"), ("my_CRM.v2", "my-crm-v2")];
const TIERS: [&str; 5] = ["canonical", "semantic", "graph", "temporal", "episodic"];

/// A place in a definition, with a narrower and a wider value.
fn dials() -> Vec<(&'static str, Value, Value)> {
    let budgets = [
        "/runtime_policy/fuel_budget",
        "/runtime_policy/memory_budget_mb",
        "/runtime_policy/call_budget",
        "/runtime_policy/max_tool_hops",
        "/runtime_policy/max_turns",
        "/runtime_policy/payload_budget_kb",
        "/runtime_policy/journal_budget_mb",
        "/runtime_policy/storage_budget_mb",
        "/runtime_policy/concurrency_limit",
        "/task_surface/task_timeout_ms",
    ];
    let others = [
        ("/runtime_policy/retry_policy", json!("1"), json!("2")),
        ("/authority/can_draft", json!(false), json!(true)),
        ("/authority/risk_tier", json!("high"), json!("low")),
        ("/authority/governance_class", json!("hitl-required"), json!("policy-gated")),
        ("/authority/approval_requirements", json!(["ada"]), json!([])),
        ("/policy_bindings/policy_pack_ids", json!(["a", "b"]), json!(["a"])),
        ("/policy_bindings/kill_switch_group", json!("a"), json!(null)),
        ("/memory_profile/recall_scope", json!("agent"), json!("tenant")),
        ("/contracts/output_schema", json!({ "type": "object" }), json!(null)),
        ("/tool_permissions/0/approval_tier", json!("human"), json!("policy")),
        ("/tool_permissions/0/rate_limits", json!(["5/min"]), json!(["5/min per run"])),
        ("/user-invocable", json!(false), json!(true)),
        ("/status", json!("draft"), json!("active")),
    ];
    budgets.into_iter().map(|place| (place, json!(10), json!(11))).chain(others).collect()
}

/// Every import that these rounds can ask for, beyond the one that all of their definitions have.
fn universe() -> Vec<String> {
    let tools = NAMES.iter().flat_map(|(_, tool)| NAMES.map(|(_, operation)| format!("tool:{tool}/{operation}")));
    let memory = TIERS.iter().flat_map(|tier| ["read", "propose"].map(|action| format!("memory:{tier}/{action}")));
    let agents = NAMES.map(|(_, agent)| format!("agent:{agent}/invoke"));
    let others = [
        "remit:agent/model",
        "remit:agent/events",
        "remit:agent/decision",
        "files:working/read",
        "files:workspace/read",
    ];
    tools.chain(memory).chain(agents).chain(others.map(String::from)).collect()
}

/// A definition that asks for `imports`, and for `tool:base/get`.
fn asking_for(imports: &BTreeSet<String>) -> Value {
    let has = |import: &str| imports.contains(import);
    let named = |import: &dyn Fn(&str) -> String| {
        Vec::from_iter(NAMES.iter().filter(|(_, spelt)| has(&import(spelt))).map(|(name, _)| *name))
    };
    let tools = NAMES.map(|(tool, spelt)| (tool, named(&|operation| format!("tool:{spelt}/{operation}"))));
    let tools = [("base", vec!["get"]), ("memory-recall", vec![]), ("memory-propose", vec![])].into_iter().chain(tools);
    let memory = TIERS.map(|tier| {
        let [read, propose] = ["read", "propose"].map(|action| usize::from(has(&format!("memory:{tier}/{action}"))));
        (format!("{tier}_memory_access"), [["none", "propose"], ["read", "write"]][read][propose])
    });
    let files = ["working", "workspace"].into_iter().filter(|mount| has(&format!("files:{mount}/read")));
    let name_if = |import| Vec::from_iter(has(import).then_some("a"));
    json!({
        "agent_id": "handmade",
        "code": "rust",
        "authority": { "can_delegate": true, "escalation_path": name_if("remit:agent/decision") },
        "contracts": { "emitted_events": name_if("remit:agent/events") },
        "runtime_policy": { "token_budget": u64::from(has("remit:agent/model")) },
        "tool_permissions": Value::from_iter(tools.map(|(tool, scope)| json!({ "tool_id": tool, "operation_scope": scope }))),
        "memory_profile": Value::from_iter(memory),
        "files": Value::from_iter(files.map(|mount| (mount, "read"))),
        "agents": named(&|agent| format!("agent:{agent}/invoke")),
    })
}

fn resolved(definition: Value) -> Agent {
    let (manifest, mut found) = (serde_json::from_value(json!({ "definition": definition })).unwrap(), Vec::new());
    Agent::resolve(manifest, &mut found).unwrap_or_else(|| panic!("{found:?}"))
}

/// What wasmtime finds that `component` imports, without versions and without what every agent may import.
pub fn real_imports(component: &[u8]) -> BTreeSet<String> {
    let engine = wasmtime::Engine::default();
    let kind = Component::new(&engine, component).unwrap().component_type();
    let names = kind.imports(&engine).map(|(name, _)| name.split('@').next().unwrap().to_owned());
    names.filter(|name| name != "remit:agent/types" && name != "remit:agent/context").collect()
}

#[test]
fn a_component_imports_exactly_its_grants_and_one_more_or_fewer_is_refused() {
    rounds(20, |dice| {
        let odds = 1 + dice.below(6);
        let imports = BTreeSet::from_iter(dice.some(odds, universe()));
        let package = Package::read(wat_agent(asking_for(&imports), "", "")).unwrap();
        assert_eq!(real_imports(package.bytes()), &imports | &["tool:base/get".to_owned()].into());
        for changed in dice.some(4, universe()) {
            let mut forged = package.code().to_vec();
            remit_build::embed(&mut forged, resolved(asking_for(&(&imports ^ &[changed.clone()].into()))).manifest());
            match (Package::read(forged).unwrap_err(), imports.contains(&changed)) {
                (Refusal::Ungranted(name), true) | (Refusal::NotImported(name), false) => assert_has(name, &changed),
                (other, _) => panic!("{changed}: {other}"),
            }
        }
    });
}

#[test]
fn a_widening_is_called_wider_whatever_narrows_beside_it_and_a_narrowing_never_is() {
    let (dials, mut universe) = (dials(), universe());
    // Dropping this one is wider too: without an `escalation_path`, anyone may answer the host's own requests.
    universe.retain(|import| import != "remit:agent/decision");
    let agent = |imports: &BTreeSet<String>, wide: &BTreeSet<usize>| {
        let mut definition = asking_for(imports);
        for (at, (place, narrower, wider)) in dials.iter().enumerate() {
            let steps = place.split('/').skip(1);
            let field =
                steps.fold(&mut definition, |value, step| if step == "0" { &mut value[0] } else { &mut value[step] });
            *field = if wide.contains(&at) { wider } else { narrower }.clone();
        }
        resolved(definition)
    };
    rounds(200, |dice| {
        let (imports, wide) = (dice.some(2, universe.clone()), dice.some(2, 0..dials.len()));
        let (mut fewer, mut less) =
            (BTreeSet::from_iter(dice.some(2, imports.clone())), BTreeSet::from_iter(dice.some(2, wide.clone())));
        let old = agent(&imports.iter().cloned().collect(), &wide.iter().copied().collect());
        let widenings =
            |new: Agent| Vec::from_iter(diff(&old, &new).into_iter().filter(|it| it.direction == Direction::Wider));
        assert_eq!(widenings(agent(&fewer, &less)), []);

        let (import, dial) = (dice.pick(&universe), dice.below(dials.len()));
        let is_wider = match dice.one_in(2) {
            true => fewer.insert(import.clone()) && !imports.contains(&import),
            false => less.insert(dial) && !wide.contains(&dial),
        };
        assert_eq!(!widenings(agent(&fewer, &less)).is_empty(), is_wider, "{import} or {}", dials[dial].0);
    });
}
