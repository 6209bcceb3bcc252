//! The other files that commands read, and what models and journals hold.

use remit_journal::{Chain, Payload, Reader, Time, body, kind};

use super::*;
use crate::shared::served::Served;

const CONFIG: &str = "config/remit/remit.toml";

#[test]
fn a_file_of_any_size_is_refused_without_being_read_whole() {
    let home = Home::new("");
    home.run(wat_agent(json!({}), "", ""), json!({}));
    home.write("suite/a.agent.md", "Help.");
    home.write("pack.toml", "policy.packs.a = 'huge.txt'");
    for name in ["huge.txt", "huge.md", "huge.wasm", "suite/cases/huge.yaml"] {
        home.write(name, "");
        std::fs::File::create(home.path(name)).unwrap().set_len(3 << 30).unwrap();
    }
    for (command, limit) in [
        ("check huge.md", "1024 KiB"),
        ("check suite --config huge.txt", "1024 KiB"),
        ("check suite --config pack.toml", "1024 KiB"),
        ("verify --checkpoint huge.txt", "1024 KiB"),
        ("inspect huge.wasm", "65536 KiB"),
        ("run huge.wasm", "65536 KiB"),
        ("run agent.wasm --input @huge.txt", "8192 KiB"),
        ("run agent.wasm --context @huge.txt", "8192 KiB"),
        ("test suite", "8192 KiB"),
        ("tools import huge.txt", "32768 KiB"),
        ("verify huge.txt", "2 GiB"),
        ("replay huge.txt", "2 GiB"),
    ] {
        home.assert_refuses(command, &format!("larger than the limit of {limit}"));
    }
}

#[test]
fn nesting_without_end_overflows_no_stack() {
    let (home, deep) = (Home::new(""), "[".repeat(200_000) + &"]".repeat(200_000));
    home.run(wat_agent(json!({ "contracts": { "accepted_inputs_schema": { "type": "array" } } }), "", ""), json!([]));
    home.write("deep.json", &deep);
    home.write("deep.toml", format!("a = {deep}"));
    home.write("deep.jsonl", format!(r#"{{"size":{deep}}}"#));
    home.write("suite/a.agent.md", "Help.");
    home.write("suite/cases/deep.yaml", format!("name: a\ninput: {deep}"));
    for (command, cause) in [
        ("check suite --config deep.toml", "recursion"),
        ("verify --checkpoint deep.jsonl", "recursion"),
        ("verify deep.jsonl", "not a file from `remit export`"),
        ("run agent.wasm --input @deep.json", "recursion"),
        ("test suite", "deep.yaml"),
        ("tools import deep.jsonl", "recursion"),
    ] {
        home.assert_refuses(command, cause);
    }
}

#[test]
fn an_import_to_memory_has_limits() {
    let mut served = Served::new();
    served.home.env.extend([("REMIT_TOKEN", served.owner.clone()), ("REMIT_URL", served.node.url.clone())]);
    let record = |value: &str| format!(r#"{{"tier":"canonical","key":"a","value":{value}}}"#);
    for (records, cause) in [
        (" ".repeat(49 << 20), "larger than the limit of 49152 KiB"),
        (record("1").repeat(10_001), "at most 10000 records"),
        (record(&"[".repeat(200_000)), "recursion"),
    ] {
        served.home.write("records.jsonl", records);
        served.home.assert_refuses("memory import records.jsonl --project acme", cause);
    }
    served.home.env.clear();
}

#[test]
fn a_rule_that_is_too_deep_is_refused_and_one_that_is_long_or_just_less_deep_decides() {
    let home = Home::new("");
    home.write(CONFIG, format!("{ECHO_API}[policy.packs]\na = 'a.cedar'"));
    home.write("a.agent.md", "Help.");
    let pack = |condition: &str| {
        home.write(
            "config/remit/a.cedar",
            format!("// ((\nforbid (principal, action == Action::\"tool:api/get\", resource) when {{ {condition} }};"),
        );
    };
    let nested = |count: usize| "(".repeat(count) + "true" + &")".repeat(count);
    for condition in [
        nested(3000),
        "true && ".repeat(3000) + "true",
        "if true then true else ".repeat(3000) + "true",
        "context".to_owned() + &"[\"a\"]".repeat(3000),
        "context".to_owned() + &".a".repeat(3000),
        "true } when { ".repeat(3000) + "true",
    ] {
        pack(&condition);
        assert_has(
            home.capped(&["check", "a.agent.md"]).refusal(),
            "line 2: this rule is more than 120 operators deep",
        );
    }
    let set: String = many(500, |number| format!("-{number}, "));
    for condition in [
        nested(28),
        "context.arguments.n == 1 || ".repeat(100) + "true",
        format!("[{set}1].contains(context.arguments.n) && \"\\\"{}\" != \"\"", "(".repeat(500)),
    ] {
        pack(&condition);
        let run = home.run(probe(json!({})), json!([{ "get": { "n": 1 } }]));
        assert!(run.envelope["outcome"] == "waiting" || run.statuses()[0].starts_with("denied"), "{}", run.envelope);
    }
}

#[test]
fn a_component_has_limits_on_its_imports_and_on_the_definition_inside_it() {
    let home = Home::new("");
    let imports: String = many(1001, |number| format!(r#"(import "a:b/c{number}" (instance))"#));
    for (component, cause) in [
        (wat_component(json!({}), &imports), "more than 1000 imports"),
        (wat_component(json!({ "capability_tags": vec!["a"; 500_000] }), ""), "entries in lists"),
        (wat_component(json!({ "instructions": "x".repeat(17 << 20) }), ""), "larger than 16 MiB"),
    ] {
        home.write("agent.wasm", component);
        assert_has(home.capped(&["inspect", "agent.wasm"]).refusal(), cause);
    }
}

#[test]
fn a_reply_with_more_than_a_thousand_calls_is_no_reply() {
    let calls: Value = many(100_000, |number| json!({ "id": number.to_string() }));
    let home = Server::model([json!({ "role": "assistant", "tool_calls": calls })]).home();
    home.write("a.agent.md", "Help.");
    assert_has(home.capped(&["run", "a.agent.md", "Go.", "--json"]).expect(1).stdout, "holds no reply");
}

#[test]
fn a_payload_may_have_any_number_of_parts_but_cannot_repeat_one_without_end() {
    let record = |bytes: &[u8], size: usize| {
        let cuts: Vec<_> = (size..bytes.len()).step_by(size).collect();
        let payload = Payload { name: "request", bytes, cuts: &cuts };
        Chain::new("run".into()).append(&"ada".into(), kind::WAIT, Time(0), &body::Wait { call: 1 }, [payload])
    };
    let different: String = many(50_000, |number| format!("{number:08}"));
    assert_eq!(
        Reader::default().push(&record(different.as_bytes(), 8)).unwrap().get("request"),
        Some(different.into())
    );
    assert_has(
        Reader::default().push(&record(&vec![0; 66 << 20], 1 << 20)).unwrap_err().fault,
        "repeats more than 64 MiB",
    );
}

#[test]
fn code_that_is_run_or_tested_here_is_compiled_under_limits_too() {
    let home = Home::new("[server]\ncompile_memory_mb = 16");
    home.write("agent.wasm", wat_agent(json!({}), "", ""));
    home.write("suite/a.agent.md", "Help.");
    home.write("suite/cases/a.yaml", "name: a\ninput: Go.");
    for command in ["run agent.wasm", "test suite"] {
        home.assert_refuses(command, "compile_memory_mb is 16");
    }
}

#[test]
fn a_run_that_got_one_large_result_many_times_is_held_once() {
    let home = Home::new(&ECHO_API.replace(r#", approval_tier = "none""#, ""));
    let fields = r#"(import "files:workspace/read" "read" (func $read (param i32 i32 i64 i32 i64 i32)))
        (import "tool:api/post" "start" (func $start (param i32 i32) (result i32)))
        (import "remit:agent/context@1.0.0" "wait" (func $wait (param i32 i32 i32)))"#;
    let body = "(local $done i32) (drop (memory.grow (i32.const 100)))
        (loop (call $read (i32.const 64) (i32.const 4) (i64.const 0) (i32.const 0) (i64.const 0) (i32.const 256))
            (br_if 0 (i32.lt_u (local.tee $done (i32.add (local.get $done) (i32.const 1))) (i32.const 300))))
        (i32.store (i32.const 128) (call $start (i32.const 64) (i32.const 4)))
        (call $wait (i32.const 128) (i32.const 1) (i32.const 256))";
    let post = json!([{ "tool_id": "api", "operation_scope": ["post"] }]);
    let definition =
        json!({ "authority": { "can_execute": true }, "files": { "workspace": "read" }, "tool_permissions": post });
    home.write("work/null", "x".repeat(4 << 20));
    home.write("agent.wasm", wat_agent(definition, fields, body));
    home.remit(&["run", "agent.wasm", "--workspace", "work"]).expect(3);
    assert_has(home.capped(&["decisions"]).expect(0).stdout, "tool:api/post");
}
