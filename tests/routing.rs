//! Which model answers, what it is told when its answer is wrong, and what happens when it fails.

use crate::support::*;

fn routes(server: &Server) -> Home {
    Home::new(&["default", "cheap", "strong"].map(|route| server.as_route(route)).concat())
}

fn models(server: &Server) -> Vec<String> {
    server.requests().iter().map(|request| request.json()["model"].as_str().unwrap().replace("-model", "")).collect()
}

#[test]
fn a_definition_picks_among_the_operators_routes_and_the_command_line_overrides_it() {
    let server = Server::model([says("Done.")]);
    let mut home = routes(&server);
    home.env.push(("OPENAI_BASE_URL", server.url.clone()));
    for model in ["Strong", "['GPT-5 (copilot)', cheap]", "sonnet", "openai/expensive"] {
        home.ask(&format!("model: {model}"), &[]);
    }
    home.ask("model: strong", &["--model", "cheap"]);
    assert_eq!(models(&server), ["strong", "cheap", "default", "default", "cheap"]);
}

#[test]
fn a_provider_and_its_usual_variables_need_no_config() {
    let server = Server::model([says("Done.")]);
    let mut home = Home::new("");
    home.write("a.agent.md", "You help.");
    let refused =
        |home: &Home, arguments: &[&str]| home.remit(&[&["run", "a.agent.md", "Go."], arguments].concat()).refusal();
    let none = refused(&home, &[]);
    assert!(none.contains("--model PROVIDER/NAME") && none.contains("[models.default]"), "{none}");
    assert_has(refused(&home, &["--model", "gpt"]), "neither a route");
    home.env.extend([("GROQ_API_KEY", String::new()), ("GROQ_BASE_URL", String::new())]);
    assert_has(refused(&home, &["--model", "groq/x"]), "set the environment variable GROQ_API_KEY");

    home.env
        .extend([("OPENAI_BASE_URL", format!("{}/v1", server.url)), ("OPENAI_API_KEY", "a-key-of-some-length".into())]);
    home.ask("", &["--model", "openai/org/name"]).result();
    assert_eq!(
        (&server.last().headers["authorization"][7..], &server.last().json()["model"]),
        ("a-key-of-some-length", &json!("org/name"))
    );
    assert!(!home.stored_bytes().contains("a-key-of-some-length"));
}

#[test]
fn a_result_that_fails_validation_is_sent_back_and_moves_up_the_chain() {
    let server = Server::model([
        says("Sure!"),
        says(r#"{"size": "big"}"#),
        says(r#"{"size": 0}"#),
        says("```json\n{\"size\": 3}\n```"),
    ]);
    let frontmatter = "runtime_policy: { model_routing: { upgrade_chain: [cheap, default, strong] } }
contracts:
  output_fields: { size: integer, note?: 'string[]' }
  retries: 3
  validators:
    - { name: positive, schema: { properties: { size: { minimum: 1 } } } }
    - { name: large, phase: post_acceptance, schema: { properties: { size: { minimum: 100 } } } }";
    let run = routes(&server).ask(frontmatter, &[]);
    assert_eq!(run.result(), &json!({ "size": 3 }));
    assert_eq!(models(&server), ["cheap", "default", "strong", "strong"]);
    assert_eq!(run.turns()[3]["routing_mode"], "upgrade_chain");
    server.last().said("user")[1..]
        .iter()
        .zip(["not valid JSON", "at /size", "positive: "])
        .for_each(|(feedback, cause)| assert_has(feedback, cause));
    assert_has(&server.last().said("system")[0], r#""required":["size"]"#);
    let recorded = &run.of_kind("core.work.validation.v1")[0]["body"];
    assert_eq!((&recorded["validator"], &recorded["passed"]), (&json!("large"), &json!(false)));
}

#[test]
fn feedback_is_given_as_often_as_the_definition_says() {
    for retries in [0, 5] {
        let server = Server::model([says("no")]);
        let run =
            server.home().ask(&format!("contracts: {{ output_schema: {{ type: object }}, retries: {retries} }}"), &[]);
        assert_eq!((run.ending().as_str(), server.lines().len()), ("blocked internal_error", retries + 1));
    }
}

#[test]
fn contradictory_routing_and_contracts_are_errors() {
    let home = Home::new("");
    for (frontmatter, cause) in [
        (
            "contracts: { output_fields: { a: string }, output_schema: { type: object } }",
            "both `output_fields` and `output_schema`",
        ),
        ("contracts: { output_fields: { a: strnig } }", "is not a type"),
        ("contracts: { retries: 6 }", "use 0 to 5"),
        ("model: a\nruntime_policy: { model_routing: { upgrade_chain: [b] } }", "both fixed and an upgrade chain"),
    ] {
        home.write("a.agent.md", format!("---\n{frontmatter}\n---\n"));
        assert_has(home.remit(&["check", "a.agent.md"]).expect(1).stderr, cause);
    }
    home.write("a.agent.md", "---\nruntime_policy: { model_routing: { upgrade_chain: [cheap] } }\n---\n");
    assert_has(home.remit(&["run", "a.agent.md", "Go."]).refusal(), "add [models.cheap]");
}

#[test]
fn the_fallback_is_tried_once_the_retries_are_spent() {
    let server = Server::start(|request, _| match request.json()["model"] == "strong-model" {
        true => Reply::ok(chat(&says("Done."), "stop")),
        false => Reply::status(529, "overloaded").header("retry-after", "0"),
    });
    let run = routes(&server).ask("runtime_policy: { retry_policy: 1, fallback_policy: 'route:strong' }", &[]);
    assert_eq!((run.result(), &run.turns()[2]["routing_mode"]), (&json!("Done."), &json!("fallback")));
    assert_eq!(models(&server), ["default", "default", "strong"]);
}

#[test]
fn the_fallbacks_reservation_is_durable_before_its_request_leaves() {
    let server = Server::start(|request, _| if request.index == 0 { Reply::status(400, "no") } else { Reply::Hang });
    let home = routes(&server);
    home.write("a.agent.md", "---\nruntime_policy: { fallback_policy: 'route:strong' }\n---\nYou help.");
    let mut child = home.spawn(&["run", "a.agent.md", "Go."]);
    server.wait_for(2);
    child.kill().and_then(|()| child.wait()).unwrap();
    let intents = home.records("last").into_iter().filter(|record| record["kind"] == remit_journal::kind::INTENT);
    assert_eq!(intents.filter(|intent| intent["body"]["reserved"].is_array()).count(), 2);
    assert_eq!(models(&server), ["default", "strong"]);
}

#[test]
fn only_what_can_pass_is_retried() {
    let attempts = |reply: fn() -> Reply| {
        let server = Server::start(move |_, _| reply().header("retry-after", "0"));
        assert_eq!(server.home().ask("runtime_policy: { retry_policy: 1 }", &[]).ending(), "blocked internal_error");
        server.lines().len()
    };
    assert_eq!(
        [attempts(|| Reply::status(408, "")), attempts(|| Reply::status(409, "")), attempts(|| Reply::status(500, ""))],
        [2; 3]
    );
    assert_eq!(attempts(|| Reply::status(400, "").header("x-should-retry", "true")), 2);
    assert_eq!(attempts(|| Reply::status(500, "").header("x-should-retry", "false")), 1);
    assert_eq!(attempts(|| Reply::status(429, "enforced_spend_limit_reached")), 1);
    assert_eq!(
        [
            attempts(|| Reply::status(400, "")),
            attempts(|| Reply::ok("<html>")),
            attempts(|| Reply::ok(r#"{"choices":[7]}"#))
        ],
        [1; 3]
    );
}
