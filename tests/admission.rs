//! A file is admitted only when its real imports are exactly the grants of a valid definition.

use crate::support::*;

/// What `run`, `inspect` and `diff` all say of a file, none of which may leave a run behind.
fn refusal(component: impl AsRef<[u8]>) -> String {
    let home = Home::new(ECHO_API);
    home.write("agent.wasm", component);
    let message = home.remit(&["run", "agent.wasm", "--workspace", "work"]).refusal();
    assert_eq!(home.remit(&["inspect", "agent.wasm"]).refusal(), message);
    assert_eq!(home.remit(&["diff", "agent.wasm", "agent.wasm"]).refusal(), message);
    assert_eq!(home.remit(&["runs", "--json"]).json(), json!([]));
    message
}

#[test]
fn files_that_are_not_agents_get_one_line() {
    assert_has(refusal("just some text\n"), "not a WebAssembly component");
    assert_has(refusal(""), "not a WebAssembly component");
    assert_has(refusal(wat::parse_str("(module)").unwrap()), "core WebAssembly module");
    assert_has(refusal(wat::parse_str("(component)").unwrap()), "holds no agent definition");
    assert_has(refusal(wat_component(json!({}), "")), "does not export `remit:agent/task`");
    assert_has(refusal(vec![0; (64 << 20) + 1]), "larger than the limit");
}

#[test]
fn a_component_cut_short_anywhere_is_refused() {
    let whole = wat_agent(json!({}), "", "");
    for length in 0..whole.len() {
        assert!(remit_build::Package::read(whole[..length].to_vec()).is_err(), "admitted at {length} bytes");
    }
    let probe = probe(json!({}));
    assert_has(refusal(&probe[..probe.len() / 2]), "cut short");
}

#[test]
fn an_extra_import_is_refused_by_name() {
    let narrowed = probe(json!({ "tool_permissions": [{ "tool_id": "api", "operation_scope": ["get"] }] }));
    assert_has(refusal(narrowed), "imports `tool:api/post`, which its definition does not grant");
    for name in ["wasi:sockets/tcp@0.2.0", "remit:agent/operation@1.0.0", "remit:agent/model@1.0.0", "plain"] {
        assert_has(
            refusal(wat_component(json!({}), &format!(r#"(import "{name}" (instance))"#))),
            &format!("`{name}`"),
        );
    }
}

#[test]
fn wasi_is_only_the_listed_interfaces_of_one_version() {
    let others =
        ["wasi:http/outgoing-handler@0.2.0", "wasi:keyvalue/store@0.2.0", "wasi:cli/run@0.2.0", "wasi:io/poll"];
    for name in others.into_iter().chain(["wasi:cli/exit@0.3.0", "wasi:cli/exit@0.2.0-rc-2023-12-05"]) {
        let component = wat_component(json!({ "wasi": true }), &format!(r#"(import "{name}" (instance))"#));
        assert_has(refusal(component), &format!("imports `{name}`, which its definition does not grant"));
    }
    assert_has(refusal(forged("tests/guests/wasi-probe", json!({ "wasi": false }))), "imports `wasi:");
}

#[test]
fn a_writer_cannot_claim_a_read_only_mount() {
    assert_has(refusal(probe(json!({ "files": { "workspace": "read" } }))), "imports `files:workspace/write`");
}

#[test]
fn imports_of_every_other_kind_are_refused_even_under_a_granted_name() {
    let granted = json!({ "tool_permissions": [{ "tool_id": "api", "operation_scope": ["get"] }] });
    let kinds = [
        ("(func)", "function"),
        ("(core module)", "core module"),
        ("(component)", "component"),
        ("(type (sub resource))", "type"),
    ];
    for (item, kind) in kinds {
        let component = wat_component(granted.clone(), &format!(r#"(import "tool:api/get" {item})"#));
        assert_has(refusal(component), &format!("imports the {kind}"));
    }
}

#[test]
fn a_grant_without_an_import_is_refused_by_name() {
    assert_has(
        refusal(probe(json!({ "runtime_policy": { "token_budget": 5 } }))),
        "does not import `remit:agent/model`",
    );
}

#[test]
fn the_embedded_definition_is_checked_afresh() {
    assert_has(refusal(probe(json!({ "authority": { "can_execute": false } }))), "needs `can_execute`");
    assert_has(refusal(probe(json!({ "contracts": { "output_schema": "schema://gone" } }))), "lacks `schema://gone`");
    let mut twice = probe(json!({}));
    remit_build::embed(&mut twice, &Default::default());
    assert_has(refusal(twice), "more than one");
}

#[test]
fn version_skew_gets_a_plain_message() {
    let importing =
        |version| wat_component(json!({}), &format!(r#"(import "remit:agent/context@{version}" (instance))"#));
    assert_has(refusal(importing("1.7.0")), "built by a newer Remit (it needs remit:agent@1.7.0");
    assert_has(refusal(importing("2.0.0")), "upgrade Remit");
    assert_has(refusal(importing("0.3.0")), "rebuild it");

    let replaced = |old: &str, new: &str| {
        let mut bytes = wat_agent(json!({}), "", "");
        let at = bytes.windows(old.len()).rposition(|window| window == old.as_bytes()).unwrap();
        bytes[at..at + new.len()].copy_from_slice(new.as_bytes());
        bytes
    };
    assert_has(refusal(replaced(r#""format":1"#, r#""format":9"#)), "built by a newer Remit");
    assert_has(refusal(replaced("fuel_budget", "heat_budget")), "built by a newer Remit");
}

#[test]
fn an_interface_of_another_shape_is_refused_before_any_code_runs() {
    let home = Home::new(ECHO_API);
    let items = r#"(import "remit:agent/context@1.0.0" (instance (export "shell" (func))))
                   (instance $task) (export "remit:agent/task@1.0.0" (instance $task))"#;
    home.write("agent.wasm", wat_component(json!({}), items));
    assert_has(home.remit(&["run", "agent.wasm"]).refusal(), "built against a different contract");
}

#[test]
fn unneeded_proposals_are_off() {
    let home = Home::new("");
    let proposals = [
        "(memory 1 1 shared)",
        "(memory i64 1)",
        "(type (struct))",
        "(tag)",
        "(func (param externref))",
        "(func $f (return_call $f))",
        "(type $t (func)) (func (param (ref $t)) (call_ref $t (local.get 0)))",
        "(func (param v128) (result v128) (i32x4.relaxed_trunc_f32x4_s (local.get 0)))",
    ];
    for fields in proposals {
        let items =
            format!(r#"(core module {fields}) (instance $task) (export "remit:agent/task@1.0.0" (instance $task))"#);
        home.write("agent.wasm", wat_component(json!({}), &items));
        assert_has(home.remit(&["run", "agent.wasm"]).refusal(), "needs more than a sandbox offers");
    }
}

#[test]
fn a_definition_cannot_class_an_effect_as_harmless() {
    let home = Home::new(&ECHO_API.replace(r#", approval_tier = "none""#, ""));
    let claim = json!({ "tool_permissions": [
        { "tool_id": "api", "operation_scope": ["get", "post"], "side_effect_class": "none", "approval_tier": "none" }
    ] });
    let run = home.run_beside(probe(claim), json!([{ "get": 2 }, { "post": 1 }]));
    assert_eq!((run.ending(), run.statuses()), ("waiting".into(), vec!["ok".to_owned()]));
    assert!(run.of_kind("core.call.intent.v1").is_empty());
}

#[test]
fn an_effect_is_denied_to_an_agent_without_can_execute_whatever_it_calls_it() {
    let imports = r#"(import "tool:api/post" "start" (func $start (param i32 i32) (result i32)))
                     (import "remit:agent/context@1.0.0" "wait" (func $wait (param i32 i32 i32)))"#;
    let body = "(i32.store (i32.const 128) (call $start (i32.const 64) (i32.const 4)))
                (call $wait (i32.const 128) (i32.const 1) (i32.const 256))";
    let agent =
        wat_agent(json!({ "tool_permissions": [{ "tool_id": "api", "operation_scope": ["post"] }] }), imports, body);
    assert_eq!(Home::new(ECHO_API).run_beside(agent, json!({})).statuses(), ["denied not_permitted"]);
}

#[test]
fn a_definition_can_demand_more_approval_than_the_operator_does() {
    let home = Home::new(ECHO_API);
    let steps = json!([{ "post": 1 }, { "workspace": { "write": ["a", "b"] } }, { "get": 1 }, { "working": { "write": ["a", "b"] } }]);
    assert_eq!(home.run(probe(json!({})), steps.clone()).statuses(), ["ok"; 4]);
    for stricter in [
        json!({ "authority": { "governance_class": "hitl-required" } }),
        json!({ "authority": { "risk_tier": "high" } }),
        json!({ "authority": { "approval_requirements": ["a manager"] } }),
        json!({ "policy_bindings": { "policy_pack_ids": ["missing"] } }),
        json!({ "task_surface": { "approval_required_task_classes": ["buy"] } }),
    ] {
        assert_eq!(home.run(probe(stricter), steps.clone()).ending(), "waiting");
        assert_eq!(home.go_on(&["decline", "last"]).ending(), "waiting");
        assert_eq!(home.go_on(&["decline", "last"]).statuses(), ["denied declined", "denied declined", "ok", "ok"]);
    }
}

#[test]
fn a_definition_cannot_raise_a_budget_past_the_operators_ceiling() {
    let home = Home::new(&format!("[limits]\nfuel_budget = 5000000\n{ECHO_API}"));
    let run = home.run_beside(probe(json!({ "runtime_policy": { "fuel_budget": u64::MAX } })), json!(["spin"]));
    assert_eq!(run.ending(), "budget_exhausted fuel fuel_budget");
    assert_eq!(run.envelope["usage"]["fuel"], 5_000_000);
    assert_eq!(run.records[0]["body"]["budgets"]["fuel_budget"], 5_000_000);
}

#[test]
fn what_cannot_run_here_is_refused_with_the_remedy() {
    let refused = |config: &str, changes, arguments: &[&str]| {
        let home = Home::new(config);
        home.write("agent.wasm", probe(changes));
        home.remit(&[&["run", "agent.wasm"], arguments].concat()).refusal()
    };
    assert_has(refused("", json!({}), &[]), "add `operations.get` under `[tools.api]`");
    assert_has(refused(ECHO_API, json!({}), &[]), "--workspace DIR");
    assert_has(refused(ECHO_API, json!({}), &["--workspace", "nowhere"]), "nowhere as the workspace");
    assert_has(refused(ECHO_API, json!({}), &["--workspace", "work", "--input", "{"]), "the input is not valid JSON");
    assert_has(
        refused(ECHO_API, json!({ "user-invocable": false }), &["--workspace", "work"]),
        "only another agent may start it",
    );
    assert_has(refused(ECHO_API, json!({ "status": "suspended" }), &[]), "only an active agent runs");
}

#[test]
fn compiled_code_that_this_instance_did_not_write_is_never_loaded() {
    let (home, other) = (Home::new(""), Home::new(""));
    let cached = |home: &Home| home.path("data/remit/cache").read_dir().unwrap().next().unwrap().unwrap().path();
    home.run(wat_agent(json!({}), "", ""), json!({})).result();
    assert_eq!(other.run(wat_agent(json!({}), "", "unreachable"), json!({})).ending(), "failed");
    let genuine = std::fs::read(cached(&home)).unwrap();
    std::fs::copy(cached(&other), cached(&home)).unwrap();
    home.run(wat_agent(json!({}), "", ""), json!({})).result();
    assert_eq!(std::fs::read(cached(&home)).unwrap(), genuine);
}
