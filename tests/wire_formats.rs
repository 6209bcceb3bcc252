//! Each wire format gets what its provider requires, and what servers really send is understood.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use crate::support::*;

/// Runs an agent that can read against `responses`, given in turn in the format `api`.
fn converse(api: &str, settings: &str, responses: [Value; 2]) -> (Run, Vec<Request>) {
    let server = Server::start(move |request, _| Reply::ok(&responses[request.index]));
    let mut home =
        Home::new(&(server.as_route("default").replace("openai-chat", api) + "api_key_env = \"KEY\"\n" + settings));
    home.env.push(("KEY", "a-key-of-some-length".into()));
    (home.ask("tools: read", &[]), server.requests())
}

#[test]
fn chat_takes_calls_however_a_server_spells_them_and_returns_its_thinking() {
    let message = json!({
        "content": [{ "type": "text", "text": "Looking." }],
        "reasoning_content": "hm",
        "thinking_blocks": [{ "type": "thinking", "signature": "s" }],
        "tool_calls": [
            { "id": "", "function": { "name": "list", "arguments": { "path": "." } } },
            { "id": "same", "function": { "name": "list", "arguments": "" }, "extra_content": { "signature": "g" } },
            { "id": "same", "function": { "name": "list" } },
        ],
    });
    let mut done = chat(&says("Done."), "tool_calls");
    done["choices"][0]["message"]["tool_calls"] = json!([]);
    let settings =
        "cap_parameter = \"max_completion_tokens\"\nmax_output_tokens = 500\noptions = { temperature = 0.2 }";
    let (run, requests) = converse("openai-chat", settings, [chat(&message, "stop"), done]);
    assert_eq!((run.result(), requests[1].line.as_str()), (&json!("Done."), "POST /v1/chat/completions"));
    let body = requests[1].json();
    assert_eq!(
        [&body["max_completion_tokens"], &body["max_tokens"], &body["temperature"]],
        [&json!(500), &Value::Null, &json!(0.2)]
    );
    let echoed = &body["messages"][2];
    assert_eq!([&echoed["content"], &echoed["thinking_blocks"]], [&json!("Looking."), &message["thinking_blocks"]]);
    assert_eq!(echoed["tool_calls"][1]["extra_content"]["signature"], "g");
    let ids: Vec<_> = (0..3).map(|index| echoed["tool_calls"][index]["id"].as_str().unwrap()).collect();
    assert!(!ids[0].is_empty() && ids[0] != ids[2] && ids[1] != ids[2]);
    assert!((0..3).all(|index| body["messages"][3 + index]["tool_call_id"] == ids[index]));
    assert_eq!(requests[1].said("tool"), ["Nothing found."; 3]);
}

#[test]
fn responses_returns_reasoning_items_and_keeps_nothing_on_the_server() {
    let output = json!([
        { "type": "reasoning", "id": "rs_1", "encrypted_content": "opaque", "summary": [] },
        { "type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "list", "arguments": "{}" },
    ]);
    let usage = json!({ "input_tokens": 50, "output_tokens": 30, "input_tokens_details": { "cached_tokens": 20 }, "output_tokens_details": { "reasoning_tokens": 25 } });
    let done = json!([{ "type": "message", "content": [{ "type": "output_text", "text": "Done." }] }]);
    let (run, requests) = converse(
        "openai-responses",
        "",
        [&output, &done].map(|output| json!({ "status": "completed", "output": output, "usage": usage })),
    );
    assert_eq!(
        (run.result(), &run.envelope["usage"]["tokens"], &run.turns()[0]["cached_tokens"]),
        (&json!("Done."), &json!(160), &json!(20))
    );
    let body = requests[1].json();
    assert_eq!(
        (requests[1].line.as_str(), &body["store"], &body["max_output_tokens"]),
        ("POST /v1/responses", &json!(false), &json!(8192))
    );
    assert_eq!(body["input"].as_array().unwrap()[2..4], output.as_array().unwrap()[..]);
    assert_eq!(
        body["input"][4],
        json!({ "type": "function_call_output", "call_id": "call_1", "output": "Nothing found." })
    );
    assert_eq!((&body["tools"][0]["name"], &body["tools"][0]["strict"]), (&json!("read"), &json!(false)));
}

#[test]
fn anthropic_gets_its_thinking_untouched_its_results_together_and_cache_breakpoints() {
    let content = json!([
        { "type": "thinking", "thinking": "", "signature": "s" },
        { "type": "redacted_thinking", "data": "opaque" },
        { "type": "tool_use", "id": "one", "name": "list", "input": {} },
        { "type": "tool_use", "id": "two", "name": "read", "input": { "path": "gone" } },
    ]);
    let usage = json!({ "input_tokens": 10, "cache_creation_input_tokens": 200, "cache_read_input_tokens": 3000, "output_tokens": 5 });
    let responses = [&content, &json!([{ "type": "text", "text": "Done." }])]
        .map(|content| json!({ "content": content, "stop_reason": "end_turn", "usage": usage }));
    let (run, requests) = converse("anthropic", "price = { input = 4, output = 20, cached_input = 0.4 }", responses);
    assert_eq!((&run.envelope["usage"]["tokens"], &run.envelope["usage"]["usd"]), (&json!(6430), &json!(0.00468)));
    let (request, body) = (&requests[1], requests[1].json());
    assert_eq!(
        [&request.line, &request.headers["x-api-key"], &request.headers["anthropic-version"]],
        ["POST /v1/messages", "a-key-of-some-length", "2023-06-01"]
    );
    assert_eq!(body["messages"][1], json!({ "role": "assistant", "content": content }));
    let results = &body["messages"][2]["content"];
    assert_eq!(
        [&results[0]["is_error"], &results[1]["is_error"], &results[1]["tool_use_id"]],
        [&json!(false), &json!(true), &json!("two")]
    );
    assert_eq!([&body["system"][0]["cache_control"]["type"], &results[1]["cache_control"]["type"]], ["ephemeral"; 2]);
    assert_eq!(
        [&body["system"], &body["tools"], &body["max_tokens"]],
        [&requests[0].json()["system"], &requests[0].json()["tools"], &json!(8192)]
    );
}

#[test]
fn refusals_and_a_full_window_are_never_results() {
    let anthropic = |reason: &str| json!({ "content": [{ "type": "text", "text": "Part" }], "stop_reason": reason });
    for (api, response) in [
        ("anthropic", anthropic("refusal")),
        ("anthropic", anthropic("model_context_window_exceeded")),
        ("openai-chat", chat(&says("Part"), "content_filter")),
        (
            "openai-responses",
            json!({ "output": [{ "type": "message", "content": [{ "type": "refusal", "refusal": "No." }] }] }),
        ),
    ] {
        assert_eq!(converse(api, "", [response, Value::Null]).0.ending(), "blocked precondition_failed");
    }
}

#[test]
fn options_cannot_lift_the_cap() {
    let home = Home::new(&(Server::model([says("")]).as_route("default") + "options = { max_tokens = 99999 }"));
    assert_has(home.remit(&["check", "a.md"]).refusal(), "`options` cannot set `max_tokens`");
}

#[test]
#[ignore = "needs REMIT_REAL_SERVER, the HOST:PORT of a llama.cpp server"]
fn a_real_server_completes_a_run_and_a_follow_up_in_each_format_with_the_usage_that_it_counted() {
    let counted = Arc::new(Mutex::new(0));
    let total = counted.clone();
    let relay = Server::start(move |request, _| {
        let mut real = std::net::TcpStream::connect(std::env::var("REMIT_REAL_SERVER").unwrap()).unwrap();
        write!(real, "{} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{}", request.line, request.body.len(), request.body).unwrap();
        let mut response = String::new();
        real.read_to_string(&mut response).unwrap();
        let body: Value = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
        let usage = body["usage"].as_object().unwrap();
        *total.lock().unwrap() += usage
            .get("total_tokens")
            .map_or_else(|| usage.values().filter_map(Value::as_u64).sum(), |total| total.as_u64().unwrap());
        Reply::ok(body)
    });
    for api in ["openai-chat", "openai-responses", "anthropic"] {
        let home = Home::new(&relay.as_route("default").replace("openai-chat", api));
        home.write("a.agent.md", "You answer in one short sentence.");
        for (arguments, answer) in [
            (["a.agent.md", "What is the capital of France?"], "Paris"),
            (["--continue=last", "And of Italy?"], "Rome"),
        ] {
            let run = home.finished(home.remit(&[&["run", "--json"], &arguments[..]].concat()));
            assert_has(run.result().as_str().unwrap(), answer);
            assert_eq!(run.envelope["usage"]["tokens"], std::mem::take(&mut *counted.lock().unwrap()));
        }
    }
}

#[test]
fn transcripts_are_mended_where_strict_providers_would_refuse_them() {
    let mut repeated = calls([("list", json!({}))]);
    repeated["tool_calls"][0]["id"] = "call_0".into();
    let server = Server::model([repeated.clone(), repeated, says(""), says("Done.")]);
    server.home().ask("tools: read", &[]).result();
    let messages = &server.last().json()["messages"];
    assert_ne!(messages[2]["tool_calls"][0]["id"], messages[4]["tool_calls"][0]["id"]);
    assert_eq!(messages[4]["tool_calls"][0]["id"], messages[5]["tool_call_id"]);
    assert_eq!([&messages[6]["content"], &messages[7]["role"]], ["I have stopped there.", "user"]);

    let thinking =
        json!({ "content": [{ "type": "thinking", "thinking": "hm", "signature": "s" }], "stop_reason": "max_tokens" });
    let (_, requests) =
        converse("anthropic", "", [thinking, json!({ "content": [{ "type": "text", "text": "Done." }] })]);
    assert!(!requests[1].body.contains("thinking"));
}

#[test]
fn a_cap_that_does_not_fit_the_window_is_lowered() {
    let server = Server::start(|request, _| match request.json()["max_tokens"].as_u64().unwrap() {
        ..4000 => Reply::ok(chat(&says("Done."), "stop")),
        _ => Reply::status(400, "maximum context length is 4096 tokens: 508 in the messages, 8192 in the completion"),
    });
    assert_eq!(server.home().ask("", &[]).result(), "Done.");
}
