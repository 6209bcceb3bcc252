//! What strangers write: paths, a model's replies, OpenAPI documents and files of cases.

use std::sync::{Arc, Mutex};

use remit_build::Package;
use remit_connect::openapi::Document;
use remit_connect::{Attempt, Bill, ModelConfig, ToolConfig, message_bounds};
use remit_runtime::Directory;
use remit_service::Config;
use remit_service::evaluation::{Bench, Suite};

use super::*;

#[test]
fn no_path_or_glob_reaches_outside_its_directory() {
    let folder = tempfile::tempdir().unwrap();
    // No path of these rounds climbs out of the folder, so a fault could harm nothing else.
    let outer = folder.path().join("1/2/3/4/5/outer");
    let inner = outer.join("inner");
    let directory = Arc::new(Directory::open_ambient_tenant_storage(&inner, &outer, ("quota", 1024)).unwrap());
    std::fs::write(outer.join("secret"), "secret").unwrap();
    let pieces = ["a", "a/", "../", "./", "/", "up/", "link", "secret", "inner/"];
    trials(1000, |dice| {
        for (target, name) in [("..", "up"), ("../secret", "link")] {
            drop(std::os::unix::fs::symlink(target, inner.join(name)));
        }
        let path = dice.phrase(5, &pieces);
        let path = if path.starts_with('/') { format!("{}{path}", outer.display()) } else { path };
        let glob = dice.phrase(5, &["*", "**/", "{a,", "}", "[a-", "]", "?", &"{a,".repeat(100), &"}".repeat(100)]);
        let is_done = match dice.below(4) {
            0 => directory.clone().write(&path, b"own").is_ok(),
            1 => directory.clone().remove(&path).is_ok(),
            2 => directory.clone().list(dice.pick(&[".", &path]), Some(&glob)).is_ok(),
            _ => directory.clone().read(&path).map(|bytes| assert_eq!(bytes, b"own", "{path}")).is_ok(),
        };
        assert_eq!(
            (outer.read_dir().unwrap().count(), std::fs::read(outer.join("secret")).unwrap()),
            (2, b"secret".into())
        );
        is_done
    });
    assert!(directory.list(".", Some(&("{a,".repeat(250) + &"}".repeat(250)))).is_err());
}

#[test]
fn whatever_a_model_replies_can_be_sent_back_to_it() {
    let call = json!({ "id": "1", "function": { "name": "get", "arguments": "{}" }, "extra_content": { "a": 1 } });
    let usage = json!({ "input_tokens": 5, "output_tokens": 5, "cache_read_input_tokens": 1, "total_tokens": 12 });
    let blocks = json!([
        { "type": "thinking", "thinking": "Hm." },
        { "type": "text", "text": "Yes." },
        { "type": "tool_use", "id": "1", "name": "get", "input": {} },
    ]);
    let items = json!([
        { "type": "reasoning" },
        { "type": "message", "content": [{ "type": "output_text", "text": "Yes." }] },
        { "type": "function_call", "call_id": "1", "name": "get", "arguments": "{}" },
    ]);
    let next = Arc::new(Mutex::new(Value::Null));
    let served = next.clone();
    let server = Server::start(move |_, _| Reply::ok(served.lock().unwrap()));
    let models = [
        ("openai-chat", chat(&json!({ "content": "Yes.", "reasoning_content": "Hm.", "tool_calls": [call] }), "stop")),
        ("anthropic", json!({ "content": blocks, "stop_reason": "tool_use", "usage": usage })),
        ("openai-responses", json!({ "output": items, "status": "completed", "usage": usage })),
    ]
    .map(|(api, reply)| {
        let config: ModelConfig =
            serde_json::from_value(json!({ "api": api, "base_url": server.url, "model": "m" })).unwrap();
        (Arc::new(config.bind("default").unwrap()), reply)
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    trials(300, |dice| {
        let (model, reply) = dice.pick(&models);
        *next.lock().unwrap() = dice.altered(&reply);
        let (attempt, user) =
            (Attempt { call: 1, earlier: 0, cap: 10, limit: 1 << 20 }, json!({ "role": "user", "content": "Go." }));
        let ask = |messages: Value| {
            runtime.block_on(async { model.prepare(json!({ "messages": messages }).to_string(), attempt).await })
        };
        let first = ask(json!([user]));
        assert_ne!(first.bill, Bill::Refused, "a reply that arrived is never free");
        let Ok(reply) = first.reply else { return false };
        let [start, end] = message_bounds(reply.as_bytes())[..] else { panic!("{reply}") };
        ask(json!([user, serde_json::from_str::<Value>(&reply[start..end]).unwrap(), user])).reply.unwrap();
        true
    });
}

#[test]
fn whatever_is_drafted_from_a_document_is_a_config_that_loads() {
    let part = json!({ "$ref": "#/components/schemas/Part" });
    let content = json!({ "description": "A part.", "content": { "application/json": { "schema": part } } });
    let parameters = json!([
        { "name": "id", "in": "path", "required": true, "schema": { "type": "integer", "minimum": 1 } },
        { "name": "tags", "in": "query", "schema": { "type": "array", "items": { "enum": ["a", "b"] } } },
    ]);
    let properties =
        json!({ "name": { "type": "string", "pattern": "^a", "nullable": true }, "parent": { "allOf": [part] } });
    let document = json!({
        "openapi": "3.0.3",
        "info": { "title": "Parts" },
        "servers": [{ "url": "https://parts.invalid/{v}", "variables": { "v": { "default": "v1" } } }],
        "security": [{ "key": [] }],
        "paths": { "/parts/{id}": {
            "parameters": parameters,
            "get": { "operationId": "getPart", "summary": "Gets one.", "responses": { "200": content } },
            "put": { "requestBody": content, "responses": { "204": {} } },
        } },
        "components": {
            "schemas": { "Part": { "type": "object", "required": ["name"], "properties": properties } },
            "securitySchemes": { "key": { "type": "apiKey", "in": "header", "name": "X-Key" } },
        },
    });
    trials(200, |dice| {
        let altered = dice.altered(&document).to_string();
        let text = if dice.one_in(5) { dice.damaged_text(&altered) } else { altered };
        let draft =
            Document::parse(text.as_bytes()).and_then(|it| Ok(it.draft("parts", None, &it.pick(&[])?)?.to_string()));
        let Ok(draft) = draft else { return false };
        let mut config: Value = toml::from_str(&draft).unwrap_or_else(|error| panic!("{error}\n{draft}"));
        let tool: ToolConfig = serde_json::from_value(config["tools"]["parts"].take()).unwrap();
        tool.check().unwrap_or_else(|error| panic!("{error:#}\n{draft}"));
        true
    });
}

#[test]
fn a_damaged_file_of_cases_is_read_or_refused() {
    let suites =
        ["echo/cases/echo.yaml", "lock-audit/cases/audit.yaml"].map(|file| source(&format!("example-agents/{file}")));
    trials(200, |dice| {
        let suite = dice.pick(&suites);
        Suite::parse(&dice.damaged_text(&suite)).is_ok_and(|suite| !suite.cases.is_empty())
    });
}

#[test]
fn an_exact_pattern_matches_its_own_value_and_no_other() {
    let gives_context = "(i32.store (i32.const 20) (local.get 2)) (i32.store (i32.const 24) (local.get 3))";
    let bench = Bench::new(
        &Config::default(),
        Package::read(wat_agent(json!({}), "", gives_context)).unwrap(),
        Default::default(),
    )
    .unwrap();
    let passes = |value: &Value, pattern: Value| {
        let case = json!({ "name": "a", "context": { "it": value }, "expect": { "result": { "it": pattern } } });
        block_on(bench.run(Suite::parse(&case.to_string()).unwrap().cases.remove(0))).is_ok()
    };
    rounds(30, |dice| {
        let value = dice.json(3);
        let other = dice.altered(&value);
        assert!(
            passes(&value, value.clone()) && passes(&json!([other, value]), json!({ "$contains": value })),
            "{value}"
        );
        assert_eq!(passes(&value, json!({ "$exactly": other })), value == other, "{value} {other}");
    });
}
