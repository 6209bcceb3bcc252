//! A case passes only where the agent does what it says, and nothing leaves the host meanwhile.

use crate::support::*;

const PACK: &str = r#"
@id("small") permit (principal, action == Action::"tool:api/post", resource) when { context.arguments.n < 10 };
@id("huge") forbid (principal, action == Action::"tool:api/post", resource) when { context.arguments.n > 100 };
"#;

/// The probe's tool on `server`, under a pack, and with a key that only a real run is given.
fn governed(server: &Server) -> Home {
    let home = Home::new(&format!(
        r#"[tools.api]
        kind = "http"
        base_url = "{}"
        api_key_env = "API_KEY_OF_TEST"
        operations.get = {{ method = "POST", path = "/get", side_effect_class = "none" }}
        operations.post = {{ method = "POST", path = "/post" }}
        [policy]
        packs = {{ orders = "orders.cedar" }}"#,
        server.url
    ));
    home.write("config/remit/orders.cedar", PACK);
    home.write("agent.wasm", built("tests/guests/probe"));
    home
}

/// The message of each case, which is empty for one that passes.
fn messages(home: &Home, agent: &str, suite: &str, code: i32) -> Vec<String> {
    home.write("cases/suite.yaml", suite);
    let report = home.remit(&["test", agent, "--json", "--junit", "out/junit.xml"]).expect(code).json();
    report["cases"].as_array().unwrap().iter().map(|case| case["message"].as_str().unwrap_or_default().into()).collect()
}

#[test]
fn every_example_agent_has_cases_and_passes_them() {
    let home = Home::new("");
    for folder in
        repository("example-agents").read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir())
    {
        // Those that need pip or npm are in `languages`.
        if ["pyproject.toml", "package.json"].iter().any(|manifest| folder.join(manifest).exists()) {
            continue;
        }
        let mut test = home.command(env!("CARGO_BIN_EXE_remit"));
        test.args(["test", "--require-cases"]).arg(&folder);
        test.envs(
            Some(folder.join("remit.toml")).filter(|config| config.exists()).map(|config| ("REMIT_CONFIG", config)),
        );
        Output::from(test.output().unwrap()).expect(0);
    }
    home.write("bare/bare.agent.md", "You help.");
    assert_has(home.remit(&["test", "bare"]).expect(0).stdout, "skipped");
    assert_has(home.remit(&["test", "bare", "--require-cases"]).expect(1).stdout, "it has no case in bare/cases");
}

#[test]
fn a_case_passes_the_real_gate_with_no_key_no_request_and_no_store() {
    let server = Server::start(|_, _| Reply::ok(json!("real")));
    let home = governed(&server);
    let suite = "\u{feff}- name: policy and a person decide
  input: [post: {n: 1}, post: {n: 50}, post: {n: 60}, post: {n: 500}, sleep: 3600, now, workspace: {read: a/b.txt}, workspace: {read: .env}]
  files: {a/b.txt: hello, .env: secret}
  clock: [1970-01-01T00:00:01Z]
  stubs: [{call: API/post, with: {n: 50}, reply: approved}, {call: api, error: {code: busy}}]
  answers: [{verdict: declined, with: {n: 60}, by: ada}, {verdict: approved}]
  expect:
    result: [error: busy, approved, denied: declined, denied: blocked_by_policy, null, 1000000, hello, denied: protected]
    calls: [{call: api/post, policy: allow, rule: small}, {call: api/post, policy: escalate, status: ok}, {call: api/post, rule: huge}]
    never: [{call: api/post, with: {n: 500}}]
- name: with no answer it waits
  input: [post: {n: 50}]
  expect: {outcome: waiting, calls: [{call: api/post, status: waiting}]}
- name: an unknown effect is sent again only once a person says so
  input: [post: {n: 1}]
  stubs: [{call: api/post, unknown: lost}, {call: api/post, reply: null}]
  answers: [{about: unknown_result, verdict: approved}]
  expect: {result: [null]}
";
    assert_eq!(messages(&home, "agent.wasm", &suite.replace('\n', "\r\n"), 0), ["", "", ""]);
    assert!(server.requests().is_empty() && !home.path("data").exists());
}

#[test]
fn the_operators_guard_judges_a_case_and_another_agent_is_stubbed() {
    let home = crate::policy::guarded(json!([]));
    home.write("agent.wasm", built("tests/guests/probe"));
    let suite = "{name: uncovered, input: [post: 1], expect: {calls: [{call: api/post, policy: block}]}}";
    assert_eq!(messages(&home, "agent.wasm", suite, 0), [""]);

    let definition = json!({ "authority": { "can_delegate": true }, "agents": ["buyer"] });
    let imports = r#"(import "agent:buyer/invoke" "start" (func $start (param i32 i32) (result i32)))
        (import "remit:agent/context@1.0.0" "wait" (func $wait (param i32 i32 i32)))"#;
    let body = "(i32.store (i32.const 128) (call $start (i32.const 64) (i32.const 4)))
        (call $wait (i32.const 128) (i32.const 1) (i32.const 256))";
    home.write("agent.wasm", wat_agent(definition, imports, body));
    let suite = "[{name: a, stubs: [{call: buyer, reply: {}}], expect: {calls: [call: buyer]}}, {name: b}]";
    assert_eq!(messages(&home, "agent.wasm", suite, 1), ["", "no stub answers the call to agent:buyer/invoke null"]);
}

#[test]
fn a_failure_names_its_first_difference() {
    let server = Server::start(|_, _| Reply::ok(json!("real")));
    let home = governed(&server);
    let get = "input: [get: {id: 7}], stubs: [{call: api/get, reply: {total: [1, 2]}}]";
    let cases = [
        (
            "input: [get: {id: 7}], expect: {outcome: failed}".into(),
            r#"no stub answers the call to tool:api/get {"id":7}"#,
        ),
        (get.replace("reply", "with: {id: 8}, reply"), "stub 1 differs at with.id: expected 8, got 7"),
        (format!("{get}, expect: {{result: [total: [1, 3]]}}"), "result[0].total[1]: expected 3, got 2"),
        (format!("{get}, expect: {{result: {{$schema: {{type: string}}}}}}"), "result: expected {\"$schema\""),
        (format!("{get}, exact: true, expect: {{result: [{{}}]}}"), "result[0].total: expected nothing, got [1,2]"),
        (format!("{get}, exact: true, expect: {{calls: []}}"), "expected no more calls, got tool:api/get"),
        (format!("{get}, expect: {{never: [call: api]}}"), "a call under `never` was made: tool:api/get"),
        (format!("{get}, expect: {{never: [call: api/gte]}}"), "there is no import `api/gte`"),
        (format!("{get}, expect: {{at_most: {{calls: 0}}}}"), "calls: expected at most 0, got 1"),
        (format!("{get}, answers: [verdict: approved]"), "nobody was asked for 1"),
        ("input: [post: {n: 500}], expect: {calls: [call: api/post]}".into(), "it was not made"),
        (
            "input: [post: {n: 500}], expect: {calls: [{call: api/post, policy: allow}]}".into(),
            "by the rule `huge` of orders",
        ),
        ("input: [panic: <b>&]".into(), "outcome: expected completed, got failed"),
        ("input: [], files: {../../out.txt: x}".into(), "the file `../../out.txt`"),
    ];
    let suite: String =
        cases.iter().enumerate().map(|(at, (case, _))| format!("- {{name: n{at}, {case}}}\n")).collect();
    let found = messages(&home, "agent.wasm", &suite, 1);
    assert_eq!(found.len(), cases.len());
    found.iter().zip(&cases).for_each(|(message, (_, part))| assert_has(message, part));
    assert_has(home.read("out/junit.xml"), r#"tests="14" failures="14" errors="0""#);
    assert_has(home.read("out/junit.xml"), "&lt;b&gt;&amp;");
    assert!(server.requests().is_empty());
    for (suite, part) in
        [("name: a\nexpcet: {}", "line 2"), ("[]", "no case"), ("{name: a, stubs: [call: api]}", "just one of")]
    {
        assert_has(&messages(&home, "agent.wasm", suite, 2)[0], part);
    }
}

#[test]
fn a_recorded_run_passes_after_a_rebuild_and_fails_where_the_calls_change() {
    let server = Server::start(|request, _| {
        if request.body.contains("slow") {
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        Reply::ok(json!({ "index": request.index, "$contains": ["null", "1.10", "a: b\n  c ", "~", 0.1] }))
    });
    let mut home = governed(&server);
    home.env.push(("API_KEY_OF_TEST", "a-long-secret".into()));
    home.write("work/a.txt", " one\r\ntwo\n");
    let race = json!({ "race": [{ "pace": "slow" }, { "pace": "fast" }] });
    let steps = json!(["now", "random", "budget", race, { "post": { "n": 50 } }, { "workspace": { "read": "a.txt" } }, { "emit": "probed" }]);
    let waiting = home.run(built("tests/guests/probe"), steps);
    home.go_on(&["approve", waiting.decision()]).result();
    home.env.clear();
    let record = ["test", "agent.wasm", "--record", "last", "--name", "real"];
    home.remit(&record).expect(0);
    assert_has(home.remit(&record).refusal(), "exists");

    let sent = server.requests().len();
    std::fs::remove_file(home.path("work/a.txt")).unwrap();
    home.write("agent.wasm", probe(json!({ "version": "2.0.0" })));
    home.remit(&["test", "agent.wasm"]).expect(0);
    home.write("config/remit/orders.cedar", PACK.replace("100", "20"));
    assert_has(home.remit(&["test", "agent.wasm"]).expect(1).stdout, r#"policy: expected "escalate", got "block""#);
    assert_eq!(server.requests().len(), sent);
}

#[test]
fn a_model_is_played_from_stubs_or_from_a_recording() {
    let server = Server::model([calls([("api_get", json!({ "id": 1 }))]), says("Found it.")]);
    let home = Home::new(&format!("{ECHO_API}{}", server.as_route("default")));
    home.ask("tools: [api/get, execute]", &[]).result();
    home.remit(&["test", "--record", "last"]).expect(0);

    home.write("config/remit/remit.toml", ECHO_API);
    let suite = "- name: it runs the tests
  input: Test it.
  allow_shell: true
  stubs:
    - {call: model, with: {system: {$contains: You help}}, tool_calls: [{name: shell_run, arguments: {command: touch made}}]}
    - {call: shell, reply: {exit_code: 0, output: 3 passed}}
    - {call: model, with: {last: {$contains: 3 passed}}, reply: Green., tokens: {input: 500}}
  expect: {result: Green., at_most: {turns: 2}}
- name: stubs spend the real budget
  input: Test it.
  stubs: [{call: model, reply: Long., tokens: {output: 2000000}}]
  expect: {outcome: budget_exhausted, budget_kind: tokens}";
    assert_eq!(messages(&home, ".", suite, 0), ["", "", ""]);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn only_a_version_whose_suites_pass_on_the_instance_is_published() {
    let home = Home::new(ECHO_API);
    home.remit(&["project", "create", "acme"]).expect(0);
    let publish = |path| home.remit(&["publish", path, "--project", "acme", "--json"]);
    home.write("team/a.agent.md", "---\nobservability: {eval_suite_ids: [Smoke]}\n---\nYou help.");
    home.write("team/b.agent.md", "You help too.");
    assert_has(publish("team/a.agent.md").expect(2).stdout, "suite_missing");
    assert_has(home.remit(&["test", "team"]).expect(1).stdout, "team/cases/a has no smoke.yaml");
    let case = "{name: greets, input: Hi, stubs: [{call: model, reply: Hello}], expect: {result: Hello}}";
    for (suite, part) in
        [(case.replace("result: Hello", "result: Bye"), "`greets` fails: result"), ("- [".into(), "invalid_suite")]
    {
        home.write("team/cases/a/smoke.yaml", suite);
        assert_has(publish("team/a.agent.md").expect(2).stdout, part);
    }
    home.write("team/cases/a/smoke.yaml", case);
    assert_eq!(publish("team/a.agent.md").expect(0).json()["evaluations"][0]["cases"], json!(["greets"]));

    // The project has not enabled the tool, so the case meets the denial that a run would.
    home.write("agent.wasm", probe(json!({ "observability": { "eval_suite_ids": ["tool"] } })));
    home.write("cases/tool.yml", "{name: gets, input: [get: 1], expect: {result: [1]}}");
    home.remit(&["test", "agent.wasm"]).expect(0);
    assert_has(publish("agent.wasm").expect(2).stdout, "not_permitted");
    home.write(
        "cases/tool.yml",
        json!({ "name": "out", "input": [], "files": { home.path("out.txt").to_str().unwrap(): "x" } }).to_string(),
    );
    assert_has(publish("agent.wasm").expect(2).stdout, "evaluation_failed");
    assert!(!home.path("out.txt").exists());
    home.write("cases/tool.yml", "{name: idles, input: [], expect: {result: []}}");
    assert_eq!(publish("agent.wasm").expect(0).json()["evaluations"][0]["suite"], "tool");
}

#[test]
fn a_suites_patterns_are_counted_over_all_of_its_cases() {
    let patterns = Vec::from_iter((0..300).map(|n| json!({ "pattern": n.to_string() })));
    let patterned = json!({ "$schema": { "anyOf": patterns } });
    let suite = json!(["a", "b"].map(|name| json!({ "name": name, "input": [], "expect": { "result": patterned } })));
    assert_has(
        &messages(&governed(&Server::start(|_, _| Reply::Hang)), "agent.wasm", &suite.to_string(), 2)[0],
        "`b`: a suite's schemas have at most 500 patterns",
    );
}
