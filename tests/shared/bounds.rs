//! Limits on load: how many runs are under way, how many wait, and what compiling may take.

use super::served::*;
use crate::support::*;

const POST: fn() -> Value = || json!([{ "post": {} }]);

#[test]
fn each_limit_on_concurrency_holds_across_nodes_and_the_rest_wait_their_turn() {
    for (tier, changes) in [
        ("", json!({ "task_surface": { "max_concurrent_tasks": 2 } })),
        ("", json!({ "runtime_policy": { "concurrency_limit": 2 } })),
        ("\n[tiers.standard]\nconcurrency = 2", json!({})),
    ] {
        let (api, latch) = held_back(json!(1));
        let served = Served::probing(&(api.as_api("") + tier), changes);
        let (other, new) = (Node::start(&served.home), json!({ "agent": "probe", "input": POST() }));
        let runs: [String; 6] = at_once(|n| {
            [&served.node, &other][n % 2].post(&served.owner, &format!("{ACME}/runs"), new.clone()).field(202, "run")
        });
        api.wait_for(2);
        let has_begun = |run: &&String| served.column(&format!("{ACME}/runs/{run}/records"), "kind").len() > 1;
        let in_line = runs.iter().find(|run| !has_begun(run)).unwrap();
        served.post(&served.owner, &format!("{ACME}/runs/{in_line}/cancel"), Value::Null);
        assert_eq!((&served.settled(in_line)["outcome"], api.requests().len()), (&json!("cancelled"), 2));
        latch.set(()).unwrap();
        let completed = runs.iter().filter(|run| served.settled(run)["outcome"] == "completed");
        assert_eq!((completed.count(), api.requests().len()), (5, 5));
        served.audit();
    }
}

#[test]
fn runs_that_are_seated_together_pass_no_limit_that_they_share_with_another_agent() {
    let (api, latch) = held_back(json!(1));
    let config = api.as_api("") + "\n[tiers.standard]\nconcurrency = 7";
    let served = Served::probing(&config, json!({ "runtime_policy": { "concurrency_limit": 6 } }));
    served.upload(ACME, probe(json!({ "agent_id": "other" }))).expect(201);
    let runs: [String; 24] = at_once(|n| {
        let agent = ["probe", "other"][n % 2];
        served.ask(&served.owner, json!({ "agent": agent, "input": POST() })).field(202, "run")
    });
    api.wait_for(7);
    let has_begun = |run: &&String| served.column(&format!("{ACME}/runs/{run}/records"), "kind").len() > 1;
    assert_eq!(runs.iter().filter(has_begun).count(), 7);
    latch.set(()).unwrap();
    assert!(runs.iter().all(|run| served.settled(run)["outcome"] == "completed"));
}

#[test]
fn a_run_that_waits_for_a_person_holds_no_seat() {
    let api = Server::start(|_, _| Reply::ok(1));
    let served = Served::probing(&api.as_gated_api(), json!({ "runtime_policy": { "concurrency_limit": 1 } }));
    for waiting in [(); 2].map(|()| served.probe(&served.owner, POST())) {
        assert_eq!(served.decide(&served.owner, &waiting, "approve").field(200, "outcome"), "completed");
    }
}

#[test]
fn a_full_queue_refuses_its_own_project_alone_and_says_when_to_come_back() {
    let (api, latch) = held_back(json!(1));
    let served = Served::probing(&(api.as_api("") + "\n[server]\nsandboxes = 4\nqueue = 2"), json!({}));
    served.upload(RIVAL, wat_agent(json!({}), "", "")).expect(201);
    let runs = [(); 5].map(|()| served.begin(&served.owner, POST()));
    api.wait_for(3);
    let refused = served.ask(&served.owner, json!({ "agent": "probe", "input": [] }));
    refused.problem(429, "queue_full");
    assert_eq!(refused.headers["retry-after"], "1");
    let others = served.post(&served.owner, &format!("{RIVAL}/runs"), json!({ "agent": "handmade", "wait": true }));
    assert_eq!((others.field(200, "outcome"), api.requests().len()), ("completed".into(), 3));
    latch.set(()).unwrap();
    assert!(runs.iter().all(|run| served.settled(run)["outcome"] == "completed"));
    served.probe(&served.owner, json!([]));
}

#[test]
fn spinning_guests_do_not_keep_another_project_waiting() {
    let served = Served::new();
    served
        .upload(
            ACME,
            wat_agent(json!({ "runtime_policy": { "fuel_budget": 1_000_000_000_000_u64 } }), "", "(loop (br 0))"),
        )
        .expect(201);
    served.upload(RIVAL, wat_agent(json!({}), "", "")).expect(201);
    let _: [String; 16] = at_once(|_| served.ask(&served.owner, json!({ "agent": "handmade" })).field(202, "run"));
    let others = served.post(&served.owner, &format!("{RIVAL}/runs"), json!({ "agent": "handmade", "wait": true }));
    assert_eq!(others.field(200, "outcome"), "completed");
    assert_eq!(served.column(&format!("{ACME}/runs?outcome=unfinished"), "run").len(), 16);
}

#[test]
fn code_that_takes_too_much_to_compile_is_refused_and_the_server_goes_on() {
    let steps = "(if (local.get 0) (then (local.set 0 (i32.div_u (local.get 1) (local.get 0)))))".repeat(20_000);
    let heavy = wat_agent(json!({}), &format!("(func (param i32 i32) {steps})").repeat(8), "");
    for setting in ["compile_seconds = 1", "compile_memory_mb = 16"] {
        let served = Served::of(Home::new(&format!("[server]\n{setting}")));
        assert_has(served.upload(ACME, heavy.clone()).problem(422, "invalid_component"), &setting.replace('=', "is"));
        served.get(&served.owner, &format!("{ACME}/agents/handmade")).problem(404, "agent_not_found");
    }
}

#[test]
fn a_setting_under_which_nothing_could_run_is_refused() {
    for (config, cause) in [
        ("[server]\nsandboxes = 0", "`sandboxes`"),
        ("[server]\nqueue = 0", "`queue`"),
        ("[tiers.a]\nconcurrency = 0", "no run could ever begin"),
        ("[tiers.a]\nrequestable = ['absent']", "`absent`"),
        ("[tiers.a]\ndaily.usd = -1", "negative"),
        ("[tiers.operator]", "[tiers.operator]"),
        ("[projects.a.credentials]\nabsent = 'KEY'", "neither a tool nor a model"),
    ] {
        assert_has(Home::new(config).remit(&["serve", "--listen", "127.0.0.1:0"]).refusal(), cause);
    }
}
