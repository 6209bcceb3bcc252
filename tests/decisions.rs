//! A run waits for a person, and an answer is good for one call, once.

use std::io::Write;
use std::process::Stdio;

use crate::support::*;

fn counting(settings: &str) -> (Home, Server) {
    let server = Server::start(|request, _| Reply::ok(request.index));
    (Home::new(&(server.as_gated_api() + "\n" + settings)), server)
}

fn bodies(server: &Server) -> Vec<String> {
    server.requests().into_iter().map(|request| request.body).collect()
}

#[test]
fn an_approval_is_for_one_call_and_is_not_reused_or_moved() {
    let (home, server) = counting("");
    let first =
        home.run(probe(json!({})), json!([{ "post": { "n": 1 } }, { "post": { "n": 1 } }, { "post": { "n": 2 } }]));
    assert_eq!(home.remit(&["decisions", "--json"]).json()[0]["request"], r#"{"n":1}"#);
    assert!(bodies(&server).is_empty());
    let second = home.go_on(&["approve", first.decision()]);
    assert_has(home.remit(&["approve", first.decision()]).refusal(), "is not open");
    let third = home.go_on(&["decline", second.decision(), "--reason", "once is enough"]);
    assert_eq!(bodies(&server), [r#"{"n":1}"#]);
    let done = home.go_on(&["approve", third.decision()]);
    assert_eq!(done.statuses(), ["ok", "denied declined", "ok"]);
    assert_has(done.result()[1]["message"].as_str().unwrap(), "once is enough");
    assert_has(home.remit(&["approve", third.decision()]).refusal(), "has ended already");
    assert_eq!(bodies(&server), [r#"{"n":1}"#, r#"{"n":2}"#]);
}

#[test]
fn a_request_whose_arguments_were_changed_in_the_store_cannot_be_approved() {
    let (home, server) = counting("");
    let run = home.run(probe(json!({})), json!([{ "post": { "to": "alice" } }]));
    let changed = home.pick(
        "CAST(replace(CAST(parts AS TEXT), 'alice', 'mallo') AS BLOB)",
        "decode(replace(encode(parts, 'escape'), 'alice', 'mallo'), 'escape')",
    );
    home.sql(&format!("UPDATE records SET parts = {changed}")).unwrap();
    assert_ne!(home.remit(&["approve", run.decision()]).code, 0);
    assert!(bodies(&server).is_empty());
}

#[test]
fn of_many_who_approve_at_once_one_does() {
    let (home, server) = counting("");
    for round in 1..=5 {
        let run = home.run(probe(json!({})), json!([{ "post": {} }]));
        let racers: Vec<_> = (0..8).map(|_| home.spawn(&["approve", run.decision()])).collect();
        let winners =
            racers.into_iter().map(|racer| racer.wait_with_output().unwrap()).filter(|racer| racer.status.success());
        assert_eq!((winners.count(), bodies(&server).len()), (1, round));
    }
    home.remit(&["verify"]).expect(0);
}

#[test]
fn waiting_spends_no_time_and_a_request_expires() {
    let (home, server) = counting("");
    let run = home.run(probe(json!({ "runtime_policy": { "latency_budget_ms": 2000 } })), json!([{ "post": {} }]));
    std::thread::sleep(std::time::Duration::from_millis(2100));
    assert_eq!(home.go_on(&["approve", run.decision()]).ending(), "completed");

    home.write("config/remit/remit.toml", server.as_gated_api() + "\n[policy]\nrequest_expiry_hours = 0");
    let run = home.run(probe(json!({})), json!([{ "post": {} }]));
    assert_eq!(home.go_on(&["approve", run.decision()]).statuses(), ["denied expired"]);
    assert_eq!(bodies(&server).len(), 1);
}

#[test]
fn no_wait_blocks_and_leaves_nothing_open() {
    let (home, server) = counting("");
    let run = home.run_with(probe(json!({})), json!([{ "post": {} }]), &["--workspace", "work", "--no-wait"]);
    assert_eq!((run.ending().as_str(), bodies(&server).len()), ("blocked decision_required", 0));
    assert_eq!(home.remit(&["decisions", "--json"]).json(), json!([]));
}

#[test]
fn a_terminal_is_shown_the_call_and_asked() {
    let (home, server) = counting("");
    home.write("agent.wasm", probe(json!({})));
    home.write("input.json", json!([{ "post": { "order": "PO-17" } }]).to_string());
    let run = format!("{} run agent.wasm --workspace work --input @input.json", env!("CARGO_BIN_EXE_remit"));
    let mut terminal = home.command("script").args(["-qec", &run, "/dev/null"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut keyboard = terminal.stdin.take().unwrap();
    keyboard.write_all(b"y\n").unwrap();
    assert_has(Output::from(terminal.wait_with_output().unwrap()).expect(0).stdout, r#"{"order":"PO-17"}"#);
    assert_eq!(bodies(&server).len(), 1);
}

#[test]
fn only_those_whom_the_matrix_names_may_answer() {
    let (mut home, _server) =
        counting("[policy]\nroles.finance = ['cfo']\nmatrices.spend = { 'tool:api/p*' = ['finance'] }");
    let run = home.run(probe(json!({ "policy_bindings": { "approval_matrix_id": "spend" } })), json!([{ "post": {} }]));
    assert_has(home.remit(&["approve", run.decision()]).refusal(), "only cfo may answer");
    home.env.push(("USER", "cfo".into()));
    assert_eq!(home.go_on(&["approve", run.decision()]).statuses(), ["ok"]);
}

#[test]
fn a_requestable_operation_is_granted_for_one_run() {
    let home = Home::new(&ECHO_API.replacen(r#""none" }"#, r#""none", requestable = true }"#, 1));
    for (answer, statuses) in [("approve", ["ok"; 2]), ("decline", ["denied not_permitted"; 2])] {
        let run = home.run(probe(json!({})), json!([{ "get": 1 }, { "get": 2 }]));
        assert_eq!(home.go_on(&[answer, run.decision()]).statuses(), statuses);
    }
}

#[test]
fn an_agents_question_is_answered_without_asking_its_model_again() {
    let server = Server::model([calls([("ask_person", json!({ "question": "Which colour?" }))]), says("Done.")]);
    let home = server.home();
    let run = home.ask("authority: { escalation_path: [owner] }", &[]);
    assert_has(home.remit(&["decisions"]).stdout, "Which colour?");
    let run = home.go_on(&["approve", run.decision(), "--answer", "teal"]);
    assert_has(&server.last().said("tool")[0], "teal");
    assert_eq!((server.requests().len(), &run.envelope["usage"]["tokens"]), (2, &json!(220)));
}

#[test]
fn a_timeout_or_low_confidence_goes_to_a_person_where_the_definition_says_so() {
    let server = Server::start(|request, _| if request.index == 0 { Reply::Hang } else { Reply::ok(1) });
    let home = Home::new(&server.as_api(""));
    let late =
        json!({ "task_surface": { "escalation_on_timeout": true }, "runtime_policy": { "latency_budget_ms": 1000 } });
    let run = home.run(probe(late.clone()), json!([{ "get": { "id": 1 } }]));
    assert_eq!(home.go_on(&["approve", run.decision()]).ending(), "completed");
    let run = home.run(probe(late), json!([{ "sleep": 60_000 }]));
    assert_has(home.go_on(&["decline", run.decision()]).ending(), "budget_exhausted wall_clock");

    let unsure = json!({ "workflow_roles": [{ "workflow_id": "w", "role": "executor", "confidence_threshold": 0.8 }] });
    assert_eq!(home.run(probe(unsure.clone()), json!([{ "confidence": 0.9 }])).ending(), "completed");
    for (answer, ending) in [("approve", "completed"), ("decline", "blocked decision_required")] {
        let run = home.run(probe(unsure.clone()), json!([{ "confidence": 0.5 }]));
        assert_eq!(home.go_on(&[answer, run.decision()]).ending(), ending);
    }
}

#[test]
fn a_kill_switch_stops_waiting_running_and_new_runs_until_it_is_lifted() {
    for switch in [["--agent", "probe"], ["--group", "Buyers"]] {
        let server = Server::start(|_, _| Reply::Hang);
        let home = Home::new(&server.as_gated_api());
        let agent = probe(json!({ "policy_bindings": { "kill_switch_group": "buyers" } }));
        let waiting = home.run(agent.clone(), json!([{ "post": {} }]));
        let running = home.start(&json!([{ "get": { "id": 1 } }]));
        server.wait_for(1);
        home.remit(&[&["kill"], &switch[..]].concat()).expect(0);
        assert_eq!(home.finished(running.wait_with_output().unwrap().into()).ending(), "cancelled");
        assert_has(home.remit(&["approve", waiting.decision()]).refusal(), "as cancelled");
        home.remit(&["replay", waiting.id()]).expect(0);
        assert_has(home.remit(&["run", "agent.wasm"]).refusal(), "kill switch");
        home.remit(&[&["kill", "--lift"], &switch[..]].concat()).expect(0);
        assert_eq!((home.run(agent, json!([])).ending().as_str(), server.lines().len()), ("completed", 1));
    }
}

#[test]
fn sending_again_needs_the_same_people_and_a_misspelt_role_is_nobody() {
    let server = Server::start(|_, _| Reply::Drop);
    let mut home = Home::new(&(server.as_api("") + "\n[policy.roles]\nfinance = ['tester']"));
    let needing = |role| probe(json!({ "authority": { "approval_requirements": [role] } }));
    let misspelt = home.run(needing("finanse"), json!([{ "post": {} }]));
    assert_has(home.remit(&["approve", misspelt.decision()]).refusal(), "only finanse");
    let unknown = home.go_on(&["approve", home.run(needing("finance"), json!([{ "post": {} }])).decision()]);
    home.env.push(("USER", "intern".into()));
    assert_has(home.remit(&["approve", unknown.decision()]).refusal(), "only tester");
    home.write("config/remit/remit.toml", server.as_api("") + "\n[policy.matrices.m]\n'api/post' = ['cfo']");
    assert_has(home.remit(&["run", "agent.wasm"]).refusal(), "covers no import");
}

#[test]
fn a_waiting_run_whose_payloads_are_gone_can_still_be_stopped() {
    let (home, _server) = counting("");
    home.run(probe(json!({})), json!([{ "post": {} }]));
    home.sql(&format!("UPDATE records SET parts = {}", home.blob([]))).unwrap();
    assert_eq!(
        home.remit(&["kill", "--agent", "probe", "--json"]).expect(0).json()["cancelled"].as_array().unwrap().len(),
        1
    );
}

#[test]
fn someone_who_has_lost_their_role_cannot_answer_what_they_were_asked() {
    let (home, server) = counting("[policy.roles]\nfinance = ['tester']");
    let run =
        home.run(probe(json!({ "authority": { "approval_requirements": ["finance"] } })), json!([{ "post": {} }]));
    home.write("config/remit/remit.toml", server.as_gated_api() + "\n[policy.roles]\nfinance = ['cfo']");
    assert_has(home.remit(&["approve", run.decision()]).refusal(), "only cfo may answer");
    assert!(bodies(&server).is_empty());
}

#[test]
fn approved_calls_count_against_a_rate_limit_when_they_are_made() {
    let (home, server) = counting("");
    let entry = json!({ "tool_id": "api", "operation_scope": ["get", "post"], "rate_limits": ["1/hour"] });
    let runs = [(); 2].map(|()| home.run(probe(json!({ "tool_permissions": [entry] })), json!([{ "post": {} }])));
    let endings = runs.map(|run| home.go_on(&["approve", run.decision()]).ending());
    assert_eq!(endings, ["completed", "budget_exhausted calls rate_limits"]);
    assert_eq!(bodies(&server).len(), 1);
}

#[test]
fn the_time_that_a_run_took_before_it_asked_is_still_spent() {
    let (home, _server) = counting("");
    let run = home.run(probe(json!({})), json!([{ "sleep": 300 }, { "post": {} }]));
    let spent = |run: &Run| run.envelope["usage"]["wall_ms"].as_u64().unwrap();
    assert!(spent(&run) >= 300 && spent(&home.go_on(&["approve", run.decision()])) >= spent(&run));
}

#[test]
fn nobody_is_asked_about_a_call_that_could_not_be_sent() {
    let (home, _server) = counting("");
    assert_eq!(home.run(probe(json!({})), json!([{ "post": 7 }])).statuses(), ["denied invalid_arguments"]);
}

#[test]
fn a_runs_rate_limit_holds_in_whatever_order_its_calls_are_approved() {
    let home = Home::new(&ECHO_API.replacen(r#""none" }"#, r#""none", approval_tier = "human" }"#, 1));
    let entry = json!({ "tool_id": "api", "operation_scope": ["get", "post"], "rate_limits": ["1/hour per run"] });
    home.run(probe(json!({ "tool_permissions": [entry] })), json!([{ "race": [1, 2] }]));
    let open = home.remit(&["decisions", "--json"]).json();
    let endings = [1, 0].map(|at| home.go_on(&["approve", open[at]["id"].as_str().unwrap()]).ending());
    assert_eq!(endings, ["waiting", "budget_exhausted calls rate_limits"]);
}

#[test]
fn a_call_that_waits_behind_anothers_request_is_on_record() {
    let home = Home::new(&ECHO_API.replacen(r#""none" }"#, r#""none", requestable = true }"#, 1));
    let run = home.run(probe(json!({})), json!([{ "race": [1, 2] }]));
    let held = &run.of_kind(remit_journal::kind::PARK)[0]["body"]["held"];
    assert_eq!(json!([held[0]["call"], held[0]["import"], held[1]]), json!([2, "tool:api/get", null]));
    assert_eq!(home.go_on(&["approve", run.decision()]).statuses(), ["ok"; 2]);
}
