//! An HTTP tool goes only where the operator said, keeps its credential, and never repeats an effect.

use crate::support::*;

const SECRET: &str = "s3cret/with+signs";

fn call(server: &Server, settings: &str, steps: Value) -> Run {
    Home::new(&server.as_api(settings)).run(probe(json!({})), steps)
}

#[test]
fn arguments_stay_data_in_the_path_the_query_and_the_body() {
    let server = Server::start(|_, _| Reply::ok(r#"{"total": 1.50}"#));
    let get = json!({ "get": { "id": "a/b?c#d %2e", "q": "x&y=z\r\n", "tag": [1, "é"], "none": null } });
    let run = call(&server, "", json!([get, { "post": { "dry": true, "parts": [{ "n": 2 }] } }]));
    assert_eq!(
        server.lines(),
        ["GET /v1/orders/a%2Fb%3Fc%23d%20%252e?q=x%26y%3Dz%0D%0A&tag=1&tag=%C3%A9", "POST /v1/orders?dry=true"]
    );
    assert_eq!(server.requests()[1].body, r#"{"parts":[{"n":2}]}"#);
    assert_eq!(run.calls()[0]["payloads"]["result"], r#"{"total": 1.50}"#);
}

#[test]
fn a_path_parameter_cannot_change_the_route() {
    let server = Server::start(|_, _| Reply::ok(""));
    let ids = [json!(".."), json!("."), json!(""), json!("../admin"), json!("a\\..\\b"), json!({}), Value::Null];
    let steps = ids.iter().map(|id| json!({ "get": { "id": id } })).chain([json!({ "get": {} }), json!({ "get": 7 })]);
    assert_eq!(call(&server, "", steps.collect()).statuses(), ["denied invalid_arguments"; 9]);
    assert!(server.lines().is_empty());
}

#[test]
fn arguments_that_readers_could_disagree_on_are_refused() {
    let server = Server::start(|_, _| Reply::ok(""));
    let fields = r#"(import "tool:api/post" "start" (func $start (param i32 i32) (result i32)))
                    (import "remit:agent/context@1.0.0" "wait" (func $wait (param i32 i32 i32)))
                    (data (i32.const 512) "{\"a\":{\"n\":9,\"n\":1}}")"#;
    let body = "(i32.store (i32.const 128) (call $start (i32.const 512) (i32.const 19)))
                (call $wait (i32.const 128) (i32.const 1) (i32.const 256))";
    let definition = json!({ "authority": { "can_execute": true }, "tool_permissions": [{ "tool_id": "api", "operation_scope": ["post"] }] });
    let run = Home::new(&server.as_api("")).run(wat_agent(definition, fields, body), json!({}));
    assert_has(run.calls()[0]["payloads"]["message"].to_string(), "the key `n` appears twice");
}

#[test]
fn replies_of_every_kind_reach_the_guest_as_json_or_as_errors() {
    let server = Server::start(|request, _| match request.index {
        0 => Reply::status(204, ""),
        1 => Reply::ok("plain text"),
        2 => Reply::status(404, "no such order"),
        _ => Reply::ok("1".repeat(2000)),
    });
    let run = call(&server, "max_response_kb = 1", Value::from(vec![json!({ "get": { "id": 1 } }); 4]));
    assert_eq!(run.result().as_array().unwrap()[..2], [Value::Null, json!("plain text")]);
    assert_eq!(run.statuses()[2..], ["error http_404", "error too_large"]);
    assert_has(run.result()[2]["message"].to_string(), "no such order");
}

#[test]
fn the_credential_is_added_by_the_host_and_reaches_no_guest_or_record() {
    let server = Server::start(|request, _| {
        let echoed = json!({ "sent": request.headers["authorization"] }).to_string().replace('/', "\\/");
        Reply::status([200, 401][request.index], echoed)
    });
    let mut home = Home::new(&server.as_api("api_key_env = \"API_KEY\"\nheaders = { x-team = \"parts\" }"));
    home.write("agent.wasm", probe(json!({})));
    assert_has(
        home.remit(&["run", "agent.wasm", "--workspace", "work"]).refusal(),
        "set the environment variable API_KEY",
    );

    home.env.push(("API_KEY", format!("{SECRET}\n")));
    let run = home.run(probe(json!({})), json!([{ "get": { "id": 1 } }, { "get": { "id": 2 } }]));
    let headers = &server.requests()[0].headers;
    assert_eq!([&headers["authorization"], &headers["x-team"]], [&format!("Bearer {SECRET}"), "parts"]);
    assert_eq!(run.result()[0], json!({ "sent": "Bearer [redacted]" }));
    assert!(!run.envelope.to_string().contains("s3cret") && !home.stored_bytes().contains("s3cret"));
}

#[test]
fn a_short_credential_is_removed_where_it_is_a_word_of_its_own() {
    let server = Server::start(|request, _| match request.index {
        0 => Reply::ok(
            json!({ "sent": [request.headers["authorization"]], "n": [4711, 4711.5, 47112], "4711": "a4711 47112 k%3D4711" }),
        ),
        1 => Reply::status(401, "wrong key: 4711."),
        _ => Reply::status(401, r#""4711 \ud83d""#),
    });
    let mut home = Home::new(&server.as_api("api_key_env = 'API_KEY'"));
    home.env.push(("API_KEY", "4711".into()));
    let run = home.run(probe(json!({})), json!([{ "get": { "id": 1 } }, { "get": { "id": 2 } }]));
    assert_eq!(
        run.result()[0],
        json!({ "sent": ["Bearer [redacted]"], "n": ["[redacted]", 4711.5, 47112], "[redacted]": "a4711 47112 k%3D[redacted]" })
    );
    assert_has(run.result()[1]["message"].to_string(), "wrong key: [redacted].");

    home.write("config/remit/remit.toml", server.as_api("api_key_env = 'SCHEMED'\napi_key_header = 'authorization'"));
    home.env.push(("SCHEMED", "Token 4711".into()));
    assert_has(home.run(probe(json!({})), json!([{ "get": { "id": 3 } }])).result().to_string(), "[redacted] ");
}

#[test]
fn a_long_credential_that_comes_back_as_a_number_leaves_json() {
    let server = Server::start(|_, _| Reply::ok(json!({ "key": 47_110_815, "n": [4711, 147_110_815] })));
    let mut home = Home::new(&server.as_api("api_key_env = 'API_KEY'"));
    home.env.push(("API_KEY", "47110815".into()));
    let run = home.run(probe(json!({})), json!([{ "get": { "id": 1 } }]));
    assert_eq!(run.result()[0], json!({ "key": "[redacted]", "n": [4711, "1[redacted]"] }));
}

#[test]
fn a_models_answer_keeps_the_word_that_stands_in_for_its_key() {
    let server = Server::model([says("There are none left.")]);
    let mut home = Home::new(&(server.as_route("default") + "\napi_key_env = 'API_KEY'"));
    home.env.push(("API_KEY", "none".into()));
    assert_eq!(home.ask("", &[]).result(), "There are none left.");
    assert_eq!(server.last().headers["authorization"], "Bearer none");
}

#[test]
fn redirects_are_followed_within_the_origin_only() {
    let elsewhere = Server::start(|_, _| Reply::ok("reached"));
    let away = elsewhere.url.clone();
    let server = Server::start(move |request, _| match request.line.as_str() {
        "GET /v1/orders/near" => Reply::status(302, "").header("location", "/v1/orders/here"),
        "GET /v1/orders/here" => Reply::ok(request.headers["x-key"].len()),
        _ => Reply::status(307, "").header("location", &away),
    });
    let mut home = Home::new(&server.as_api("api_key_env = \"API_KEY\"\napi_key_header = \"X-Key\""));
    home.env.push(("API_KEY", SECRET.into()));
    let run =
        home.run(probe(json!({})), json!([{ "get": { "id": "near" } }, { "get": { "id": "far" } }, { "post": {} }]));
    assert_eq!(run.result()[0], SECRET.len());
    assert_eq!(run.statuses(), ["ok", "error redirect_refused", "error redirect_refused"]);
    assert!(elsewhere.lines().is_empty());
}

#[test]
fn reads_are_retried_as_often_as_the_definition_allows() {
    let attempts = |policy: Value| {
        let server = Server::start(|_, _| Reply::status(503, "").header("retry-after", "0"));
        let agent = probe(json!({ "runtime_policy": { "retry_policy": policy } }));
        assert_eq!(
            Home::new(&server.as_api("")).run(agent, json!([{ "get": { "id": 1 } }])).statuses(),
            ["error http_503"]
        );
        server.lines().len()
    };
    assert_eq!([attempts(Value::Null), attempts(json!("4")), attempts(json!("1 retry when it rains"))], [3, 5, 1]);
}

#[test]
fn an_effect_that_was_refused_is_an_error_and_is_not_retried() {
    let server = Server::start(|_, _| Reply::status(503, "").header("retry-after", "0"));
    assert_eq!(call(&server, "", json!([{ "post": {} }])).statuses(), ["error http_503"]);
    assert_eq!(server.lines().len(), 1);
}

#[test]
fn an_effect_with_an_unknown_result_stops_the_run_for_a_person() {
    let replies: [fn() -> Reply; 7] = [
        || Reply::Drop,
        || Reply::Hang,
        || Reply::status(500, ""),
        || Reply::status(503, ""),
        || Reply::status(504, ""),
        || Reply::status(524, ""),
        || Reply::ok("1".repeat(2000)),
    ];
    for reply in replies {
        let server = Server::start(move |_, _| reply());
        let run = call(&server, "timeout_ms = 1000\nmax_response_kb = 1", json!([{ "repeat": [2, { "post": {} }] }]));
        assert_eq!(run.ending(), "waiting");
        assert_eq!((run.statuses(), server.lines().len()), (vec!["unknown unknown_result".into()], 1));
    }
}

#[test]
fn an_idempotent_effect_is_retried_under_one_key() {
    let server = Server::start(|request, _| if request.index == 0 { Reply::Drop } else { Reply::ok("1") });
    let home = Home::new(&server.as_api("").replace("approval_tier", "idempotent = true, approval_tier"));
    let run = home.run(probe(json!({})), json!([{ "post": {} }, { "post": {} }]));
    let keys: Vec<_> = server.requests().iter().map(|request| request.headers["idempotency-key"].clone()).collect();
    assert_eq!(keys, [1, 1, 2].map(|call| format!("{}-{call}", run.envelope["run"].as_str().unwrap())));
}

#[test]
fn the_deadline_holds_while_a_call_hangs() {
    let server = Server::start(|_, _| Reply::Hang);
    let home = Home::new(&server.as_api("timeout_ms = 3600000"));
    for (step, status) in
        [(json!({ "get": { "id": 1 } }), "dropped"), (json!({ "post": {} }), "unknown unknown_result")]
    {
        let run = home.run_beside(probe(json!({ "runtime_policy": { "latency_budget_ms": 1500 } })), json!([step]));
        assert_eq!(
            (run.ending().as_str(), run.statuses()),
            ("budget_exhausted wall_clock latency_budget_ms", vec![status.into()])
        );
    }
}

#[test]
fn config_mistakes_name_their_place_and_cause() {
    let http = |rest: &str| {
        format!("[tools.api]\nkind = \"http\"\n{rest}\noperations.get = {{ method = \"GET\", path = \"/\" }}")
    };
    let cases = [
        ("\n[tols.api]".to_owned(), "remit.toml:2: `tols` is unknown; did you mean `tools`?"),
        ("[limits]\nfuel_budgt = 1".into(), "did you mean `fuel_budget`?"),
        (http("base_url = 'https://example.com'\nheaders.X-Api-Key = 'a'"), "use `api_key_env`"),
        (http(""), "[tools.api]: it has no `base_url`"),
        (http("base_url = \"file:///etc\""), "must start with http"),
        (http("base_url = \"https://a:b@example.com\""), "use `api_key_env`"),
        (
            http("base_url = \"https://example.com\"").replace("\"/\"", "\"/{id\""),
            "operation `get`: write each placeholder",
        ),
        (http("").replace("http", "echo"), "an `echo` tool does not use"),
    ];
    for (config, cause) in cases {
        assert_has(Home::new(&config).remit(&["check", "any.agent.md"]).refusal(), cause);
    }
}

#[test]
fn a_config_in_the_working_directory_is_not_used_and_is_mentioned() {
    let home = Home::new("");
    home.write("remit.toml", format!("\u{feff}{}", ECHO_API.replace('\n', "\r\n")));
    home.write("agent.wasm", probe(json!({})));
    let run = ["run", "agent.wasm", "--workspace", "work", "--input", "[]"];
    assert_has(home.remit(&run).expect(2).stderr, "the remit.toml in this directory is not used");
    assert!(!home.remit(&[&run[..], &["--config", "remit.toml"]].concat()).expect(0).stderr.contains("not used"));
}

#[test]
fn a_write_stays_unknown_where_only_the_definition_calls_it_one_or_its_retries_fail() {
    let server = Server::start(|_, _| Reply::Drop);
    let home = Home::new(&server.as_api("").replace("approval_tier", "idempotent = true, approval_tier"));
    let entry = json!({ "tool_id": "api", "operation_scope": ["get", "post"], "side_effect_class": "external-write" });
    for (step, requests_so_far) in [(json!({ "get": { "id": 1 } }), 1), (json!({ "post": {} }), 4)] {
        let run = home.run(probe(json!({ "tool_permissions": [entry] })), json!([{ "repeat": [2, step] }]));
        assert_eq!((run.ending().as_str(), server.lines().len()), ("waiting", requests_so_far));
    }
}
