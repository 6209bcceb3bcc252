//! A run outlives its process, and makes no effect twice.

use std::collections::HashSet;
use std::process::Child;
use std::time::{Duration, Instant};

use crate::support::*;

fn kill(mut child: Child) -> std::process::Output {
    child.kill().unwrap();
    child.wait_with_output().unwrap()
}

/// Starts `steps`, and kills the process while the server holds request number `held`.
fn crash(changes: Value, steps: Value, held: usize, config: fn(&Server) -> String) -> (Home, Server) {
    let server =
        Server::start(move |request, _| if request.index == held { Reply::Hang } else { Reply::ok(request.index + 1) });
    let home = Home::new(&config(&server));
    home.write("agent.wasm", probe(changes));
    let child = home.start(&steps);
    server.wait_for(held + 1);
    assert_has(home.remit(&["resume", "last"]).refusal(), "running in another process");
    kill(child);
    (home, server)
}

#[test]
fn two_hundred_kills_repeat_no_write_and_lose_no_outcome() {
    const WRITES: usize = 12;
    let server = Server::start(|request, _| Reply::ok(request.index));
    let home = Home::new(&server.as_api(""));
    home.write("agent.wasm", probe(json!({})));
    let steps = |run: usize| {
        let step = |n| [json!({ "post": { "run": run, "n": n } }), json!("random"), json!({ "sleep": 2 })];
        (0..WRITES).flat_map(step).collect::<Value>()
    };
    // Kills are spread over the time that a whole run takes on this machine, once it is compiled.
    let time = |run| {
        let started = Instant::now();
        Output::from(home.start(&steps(run)).wait_with_output().unwrap()).expect(0);
        started.elapsed()
    };
    let span: Duration = time(0).min(time(1));
    let (mut reported, mut kills, mut run) = (Vec::<Value>::new(), 0, 1);
    while kills < 200 {
        run += 1;
        let child = if run % 4 == 0 { home.spawn(&["resume", "last", "--json"]) } else { home.start(&steps(run)) };
        std::thread::sleep(span.mul_f64(rand::random_range(0.0..1.2)));
        let output = kill(child);
        kills += usize::from(output.status.code().is_none());
        reported.extend(
            serde_json::from_slice(&output.stdout).ok().filter(|envelope: &Value| envelope["outcome"] == "completed"),
        );
    }
    let resumed = home.remit(&["resume", "--all"]);
    assert!([0, 3].contains(&resumed.code), "{}", resumed.stderr);
    home.remit(&["verify"]).expect(0);

    let (runs, requests) = (home.remit(&["runs", "--json", "-n", "9999"]).json(), server.requests());
    let (mut intents, mut completed, mut recovered) = (HashSet::new(), HashSet::new(), 0);
    for run in runs.as_array().unwrap().iter().map(|run| run["run"].as_str().unwrap()) {
        let records = home.records(run);
        let of_kind = |kind: &'static str| records.iter().filter(move |record| record["kind"] == kind);
        intents.extend(
            of_kind("core.call.intent.v1").map(|intent| intent["body"]["correlation"].as_str().unwrap().to_owned()),
        );
        recovered += of_kind(remit_journal::kind::RESUME).count().min(1);
        let last = records.last().unwrap();
        if last["kind"] != remit_journal::kind::PARK {
            assert_eq!(last["body"]["outcome"], "completed", "{last}");
            let sent = requests.iter().filter(|request| request.headers["idempotency-key"].contains(run));
            assert_eq!(sent.count(), WRITES);
            completed.insert(json!([
                run,
                serde_json::from_str::<Value>(last["payloads"]["result"].as_str().unwrap()).unwrap()
            ]));
        }
    }
    assert_eq!(requests.iter().map(|request| &request.body).collect::<HashSet<_>>().len(), requests.len());
    assert!(requests.iter().all(|request| intents.contains(request.headers["idempotency-key"].trim_matches('"'))));
    assert!(reported.iter().all(|envelope| completed.contains(&json!([envelope["run"], envelope["result"]]))));
    println!(
        "{} runs, {recovered} resumed, {} completed, {} writes",
        runs.as_array().unwrap().len(),
        completed.len(),
        requests.len()
    );
    assert!(recovered >= 20, "only {recovered} kills fell inside a run");
}

#[test]
fn a_person_says_what_became_of_an_effect_that_was_in_flight() {
    let answers: [(&[&str], Value, usize); 3] = [
        (&["approve", "last"], json!([2]), 2),
        (&["approve", "last", "--result", "7"], json!([7]), 1),
        (&["decline", "last"], Value::Null, 1),
    ];
    for (answer, result, sent) in answers {
        let (home, server) = crash(json!({}), json!([{ "post": {} }]), 0, |server| server.as_api(""));
        assert_has(home.go_on(&["resume", "last"]).message(), "may have taken effect");
        let run = home.go_on(answer);
        assert_eq!((&run.envelope["result"], server.lines().len()), (&result, sent));
    }
}

#[test]
fn an_idempotent_effect_is_sent_again_under_its_key() {
    let config = |server: &Server| server.as_api("").replace("approval_tier", "idempotent = true, approval_tier");
    let (home, server) = crash(json!({}), json!([{ "post": {} }]), 0, config);
    assert_eq!(home.go_on(&["resume", "last"]).result(), &json!([2]));
    let keys: Vec<_> = server.requests().iter().map(|request| request.headers["idempotency-key"].clone()).collect();
    assert_eq!(keys[0], keys[1]);
}

#[test]
fn scratch_files_and_what_is_left_of_the_budgets_survive() {
    let (post, get) = (json!({ "post": {} }), json!({ "get": { "id": 1 } }));
    let steps = json!([{ "working": { "write": ["a", "kept"] } }, post, get, { "working": { "read": "a" } }]);
    let (home, _server) = crash(json!({}), steps.clone(), 1, |server| server.as_api(""));
    let (resumed, whole) = (home.go_on(&["resume", "last"]), home.run(probe(json!({})), steps));
    assert_eq!(resumed.result()[3], "kept");
    assert_eq!(resumed.envelope["usage"]["calls"], whole.envelope["usage"]["calls"]);
    assert_eq!(resumed.envelope["usage"]["fuel"], whole.envelope["usage"]["fuel"]);

    let limit = json!({ "runtime_policy": { "max_tool_hops": 3 } });
    let (home, server) = crash(limit, json!([post, post, get, post]), 2, |server| server.as_api(""));
    assert_has(home.go_on(&["resume", "last"]).ending(), "max_tool_hops");
    assert_eq!(server.lines().iter().filter(|line| line.starts_with("POST")).count(), 2);
}

#[test]
fn a_run_that_gets_nowhere_in_three_resumes_waits_for_a_person() {
    let server = Server::start(|_, _| Reply::Hang);
    let home = Home::new(&server.as_api(""));
    home.write("agent.wasm", probe(json!({})));
    for attempt in 1..=4 {
        let child =
            if attempt == 1 { home.start(&json!([{ "get": { "id": 1 } }])) } else { home.spawn(&["resume", "last"]) };
        server.wait_for(attempt);
        kill(child);
    }
    assert_has(home.go_on(&["resume", "last"]).message(), "no progress in 3 resumes");
    home.remit(&["decline", "last"]).expect(1);
    assert_eq!(server.lines().len(), 4);
}

#[test]
fn cancelling_a_dead_run_records_that_its_effect_may_have_happened() {
    let (home, _server) = crash(json!({}), json!([{ "post": { "order": "PO-17" } }]), 0, |server| server.as_api(""));
    home.remit(&["cancel", "last"]).expect(0);
    assert_eq!(home.remit(&["why", "PO-17", "--json"]).json()[0]["status"], "unknown");
    for check in ["verify", "replay"] {
        home.remit(&[check, "last"]).expect(0);
    }
}

#[test]
fn an_idempotent_effect_that_fails_when_it_is_sent_again_is_still_unknown() {
    let config = |server: &Server| server.as_api("").replace("approval_tier", "idempotent = true, approval_tier");
    let (home, _server) = crash(json!({}), json!([{ "repeat": [2, { "post": {} }] }]), 0, config);
    let busy = Server::start(|_, _| Reply::status(409, "this key is in use"));
    home.write("config/remit/remit.toml", config(&busy));
    assert_has(home.go_on(&["resume", "last"]).message(), "may have taken effect");
    assert_eq!(busy.lines().len(), 1);
}

#[test]
fn an_idempotent_effect_that_now_needs_approval_is_asked_about_as_one_that_may_have_happened() {
    let config = |server: &Server| server.as_api("").replace("approval_tier", "idempotent = true, approval_tier");
    let (home, server) = crash(json!({}), json!([{ "post": {} }]), 0, config);
    home.write("config/remit/remit.toml", config(&server).replace(r#"tier = "none""#, r#"tier = "human""#));
    assert_has(home.go_on(&["resume", "last"]).message(), "may have taken effect");
    let declined = home.go_on(&["decline", "last"]);
    assert_eq!(declined.ending(), "blocked decision_required");
    // A parent learns of a child's doubtful effects from records of this kind.
    assert_eq!(declined.of_kind(remit_journal::kind::RESULT)[0]["body"]["status"], "unknown");
}
