//! Logs, metrics and traces: what they show, to whom, and what they never show.

use std::io::{BufRead, BufReader};

use super::served::*;
use super::webhooks::{run, with_probe};
use crate::support::*;

const SCRAPER: &str = "a-token-for-metrics-alone";
const PRICE: &str = "price = { input = 10000, output = 50000 }\n";

fn metrics(served: &Served) -> String {
    let answer = served.get(&served.owner, "/metrics");
    assert_eq!(answer.status, 200, "{}", answer.text);
    answer.text
}

/// An instance on which `acme` has a model, at $1.50 a call.
fn with_model(settings: &str) -> Served {
    let served =
        Served::of(Home::new(&format!("{}{PRICE}{settings}", Server::model([says("Done.")]).as_route("default"))));
    served.call(&served.owner, &format!("PATCH {ACME}"), json!({ "enable": ["default"] })).expect(200);
    served
}

#[test]
fn metrics_need_the_owners_token_or_their_own_which_opens_nothing_else() {
    let mut home = Home::new("[telemetry.metrics]\ntoken_env = 'SCRAPER'");
    assert_has(home.remit(&["serve", "--listen", "127.0.0.1:0"]).refusal(), "set the environment variable SCRAPER");
    home.env.push(("SCRAPER", SCRAPER.into()));
    let served = Served::of(home);
    for token in ["", &SCRAPER[1..]] {
        served.get(token, "/metrics").problem(401, "unauthenticated");
    }
    served.get(&served.token("acme", "ada", "owner"), "/metrics").problem(403, "permission_denied");
    served.get(SCRAPER, "/v1/me").problem(401, "unauthenticated");
    assert_has(served.get(SCRAPER, "/metrics").text, "remit_live_runs 0\n");
    assert!(metrics(&served).ends_with("# EOF\n"));
}

#[test]
fn metrics_count_runs_calls_and_denials_under_the_definitions_labels() {
    let observability =
        json!({ "cost_center": "r\"&d", "metric_tags": ["Family:control", "project:forged", "a b", "empty:"] });
    let served = with_probe(Home::new(ECHO_API), json!({ "observability": observability }));
    run(&served, ACME, "probe", json!([{ "get": 1 }, { "get": 2 }, { "emit": "undeclared" }]));
    run(&served, ACME, "probe", json!(["block"]));
    let labels =
        r#"project="acme",agent="probe",cost_center="r\"&d",tag_a_b="true",tag_family="control",tag_project="forged""#;
    let metrics = metrics(&served);
    for (name, more, value) in [
        ("runs_total", r#",outcome="completed""#, 1),
        ("runs_total", r#",outcome="blocked""#, 1),
        ("runs_total", r#",outcome="failed""#, 0),
        ("calls_total", r#",status="ok""#, 2),
        ("calls_total", r#",status="denied""#, 1),
        ("run_duration_seconds_count", "", 2),
    ] {
        assert_has(&metrics, &format!("remit_{name}{{{labels}{more}}} {value}\n"));
    }
}

#[test]
fn metrics_count_spend_and_a_project_cannot_make_series_without_end() {
    let served = with_model("[telemetry.metrics]\nagents_per_project = 1");
    for (agent, center) in [("first", "a"), ("second", "b"), ("third", "c")] {
        served.publish(ACME, agent, &format!("observability: {{ cost_center: {} }}", center.repeat(100))).expect(201);
        run(&served, ACME, agent, json!("Go."));
    }
    let (metrics, first) =
        (metrics(&served), format!(r#"project="acme",agent="first",cost_center="{}""#, "a".repeat(64)));
    assert_has(&metrics, &format!("remit_tokens_total{{{first},direction=\"input\"}} 100\n"));
    assert_has(&metrics, &format!("remit_spend_usd_total{{{first}}} 1.5\n"));
    assert_has(&metrics, "remit_tokens_total{project=\"acme\",agent=\"(other)\",direction=\"output\"} 20\n");
    assert!(!metrics.contains(r#"agent="second""#) && !metrics.contains("bbb"));

    let rules = std::fs::read_to_string(repository("deploy/alerts.yml")).unwrap();
    let names = rules.split(|c: char| !c.is_ascii_lowercase() && c != '_').filter(|word| word.starts_with("remit_"));
    for name in names.filter(|name| !name.starts_with("remit_webhook")) {
        assert_has(&metrics, &format!("\n{name}"));
    }
}

/// What a server with these settings logs of one run.
fn logged(settings: &str) -> String {
    let Served { node, home, owner } = with_model(&format!("[telemetry]\n{settings}"));
    node.terminate();
    let mut child = home.spawn(&["serve", "--listen", "127.0.0.1:0"]);
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let url = lines.next().unwrap().replace("Listening on ", "");
    let mut command = home.command(env!("CARGO_BIN_EXE_remit"));
    let arguments = ["--url", &url, "--project", "acme", "run", "conversation", "A private goal."];
    let ran = Output::from(command.env("REMIT_TOKEN", owner).args(arguments).output().unwrap());
    child.kill().and_then(|()| child.wait()).unwrap();
    ran.expect(0);
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn a_server_logs_json_unless_told_otherwise_and_no_prompt() {
    let line = logged("log_runs = true");
    let json: Value = serde_json::from_str(&line).unwrap();
    assert_eq!(
        json!(["level", "message", "project", "agent", "outcome", "tokens"].map(|key| &json[key])),
        json!(["INFO", "a run ended", "acme", "conversation", "completed", 110])
    );
    assert!(json["timestamp"].is_string() && !line.contains("private"));
    assert_has(logged("log_runs = true\nlogs = 'text'"), "a run ended project=\"acme\"");
    assert_eq!(logged(""), "");
}

fn collector(settings: &str) -> (Server, String) {
    let collector = Server::start(|_, _| Reply::ok("{}"));
    let config = format!("[telemetry.traces]\nurl = '{}/v1/traces'\n{settings}\n", collector.url);
    (collector, config)
}

/// Every span so far, each with its attributes as fields.
fn spans(collector: &Server) -> Vec<Value> {
    let mut all = Vec::new();
    for request in collector.requests() {
        for mut span in request.json()["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone() {
            for attribute in span["attributes"].take().as_array().unwrap() {
                let value = attribute["value"].as_object().unwrap().values().next().unwrap();
                span[attribute["key"].as_str().unwrap()] = value.clone();
            }
            all.push(span);
        }
    }
    all
}

fn names(spans: &[Value]) -> Vec<&str> {
    spans.iter().map(|span| span["name"].as_str().unwrap()).collect()
}

#[test]
fn a_served_run_is_a_trace_with_genai_attributes_and_no_text() {
    let (collector, config) = collector("headers_env = { x-key = 'PATH' }");
    let served = with_model(&config);
    served.publish(ACME, "buyer", "observability: { trace_level: full, cost_center: parts }").expect(201);
    let envelope = run(&served, ACME, "buyer", json!("A private goal."));
    served.node.terminate();
    let spans = spans(&collector);
    let (root, chat) = (spans.last().unwrap(), spans.iter().find(|span| span["name"] == "chat default-model").unwrap());
    assert_eq!(
        json!(
            ["name", "gen_ai.operation.name", "remit.run", "remit.project", "remit.cost_center", "parentSpanId"]
                .map(|key| &root[key])
        ),
        json!(["invoke_agent buyer", "invoke_agent", envelope["run"], "acme", "parts", ""])
    );
    assert_eq!(
        json!(
            ["gen_ai.request.model", "gen_ai.usage.input_tokens", "remit.usd", "traceId", "parentSpanId"]
                .map(|key| &chat[key])
        ),
        json!(["default-model", "100", 1.5, root["traceId"], root["spanId"]])
    );
    let request = collector.last();
    assert_eq!(
        (request.line.as_str(), &request.headers["x-key"]),
        ("POST /v1/traces", &std::env::var("PATH").unwrap())
    );
    assert!(["private", "Do the work", "Done."].iter().all(|text| !json!(spans).to_string().contains(text)));
}

#[test]
fn text_is_sent_only_where_the_operator_and_the_definition_both_ask() {
    let (collector, config) = collector("content = true");
    let home = Home::new(&(Server::model([says("Done.")]).as_route("default") + &config));
    home.ask("description: Helps.", &[]);
    assert!(!collector.last().body.contains("Do it."));
    home.ask("observability: { trace_level: Full }", &[]);
    let spans = spans(&collector);
    let chat = spans.iter().rfind(|span| span["name"] == "chat default-model").unwrap();
    assert_has(
        chat["gen_ai.input.messages"].as_str().unwrap(),
        r#"{"role":"user","parts":[{"type":"text","content":"Do it."#,
    );
    assert_has(chat["gen_ai.output.messages"].as_str().unwrap(), r#""content":"Done.""#);
}

#[test]
fn each_trace_level_sends_what_it_names() {
    let traced = |settings: &str, changes: Value| {
        let (collector, config) = collector(settings);
        Home::new(&format!("{ECHO_API}{config}"))
            .run(probe(changes), json!(["now", { "get": "bolt" }, { "emit": "undeclared" }]));
        spans(&collector)
    };
    let at = |level: &str| json!({ "observability": { "trace_level": level } });
    let all = ["remit:agent/context now", "execute_tool api/get", "remit:agent/events emit", "invoke_agent probe"];
    let full = traced("content = true", at("full"));
    assert_eq!(names(&full), all);
    assert_eq!((&full[1]["gen_ai.tool.call.arguments"], &full[1]["status"]), (&json!("\"bolt\""), &json!({})));
    assert_eq!((&full[2]["error.type"], &full[2]["status"]["code"]), (&json!("undeclared_event"), &json!(2)));
    assert_eq!(names(&traced("", json!({}))), all[1..]);
    let mut thinned = at("full");
    thinned["tool_permissions"] =
        json!([{ "tool_id": "api", "operation_scope": ["get", "post"], "audit_mode": "metadata" }]);
    let (collector, config) = collector("content = true");
    let home = Home::new(&format!("{ECHO_API}{config}"));
    home.is_altered.store(true, std::sync::atomic::Ordering::Relaxed);
    home.write("agent.wasm", probe(thinned));
    Output::from(home.start(&json!([{ "get": "bolt" }])).wait_with_output().unwrap()).expect(0);
    assert!(collector.last().body.contains("api/get") && !collector.last().body.contains("bolt"));
    assert_eq!(names(&traced("default_level = 'minimal'", json!({}))), all[3..]);
    for level in ["none", "on Tuesdays"] {
        assert_eq!(names(&traced("default_level = 'full'", at(level))), [""; 0]);
    }
}

#[test]
fn a_run_that_waits_stays_one_trace_and_a_failing_collector_stops_nothing() {
    let collector = Server::start(|_, _| Reply::status(503, ""));
    let tools = ECHO_API.replace(r#", approval_tier = "none""#, "");
    let home = Home::new(&format!("{tools}[telemetry.traces]\nurl = '{}'", collector.url));
    let waiting = home.run(probe(json!({})), json!([{ "post": 1 }]));
    assert_has(&waiting.progress, "spans are being lost");
    home.go_on(&["approve", waiting.decision()]).result();
    let spans = spans(&collector);
    assert_eq!(names(&spans), ["invoke_agent probe", "execute_tool api/post", "invoke_agent probe"]);
    assert_eq!((&spans[0]["remit.outcome"], &spans[2]["parentSpanId"]), (&json!("waiting"), &spans[0]["spanId"]));
    assert!(spans.iter().all(|span| span["traceId"] == spans[0]["traceId"]));
}

#[test]
fn check_knows_which_observability_fields_take_effect() {
    let home = Home::new("");
    home.write(
        "a.agent.md",
        "---\nobservability: { trace_level: full, cost_center: a, metric_tags: [b], langfuse_project: c }\n---\n",
    );
    let said = home.remit(&["check", "a.agent.md"]).expect(0).stderr;
    assert_has(&said, "not enforced: `observability.langfuse_project`\n");
    assert!(!said.contains("trace_level"));
    home.write("a.agent.md", "---\nobservability: { trace_level: most }\n---\n");
    assert_has(home.remit(&["check", "a.agent.md"]).stderr, "anything else means `none`");
}

#[test]
fn a_reload_that_would_leave_telemetry_as_it_is_is_refused() {
    let served = Served::of(Home::new(""));
    served.home.write("config/remit/remit.toml", "[telemetry]\nlog_runs = true");
    assert_has(served.remit(&served.owner, &["reload"]).refusal(), "only with a restart");
}
