//! Slow calls run concurrently, and the journal holds all that a guest could learn from them.

use crate::support::*;

#[test]
fn queued_calls_run_at_once_after_all_their_intents() {
    let server = Server::start(|_, server| {
        server.wait_for(100);
        Reply::ok("1")
    });
    let calls: Vec<_> = (0..100).map(|id| json!({ "id": id })).collect();
    let run = Home::new(&server.as_api("")).run(probe(json!({})), json!([{ "race": calls }]));
    assert_eq!(run.statuses(), ["ok"; 100]);
    assert!(run.records[1..=100].iter().all(|record| record["kind"] == "core.call.intent.v1"));
}

#[test]
fn more_calls_than_may_fly_at_once_all_finish() {
    let server = Server::start(|_, _| Reply::ok("1"));
    let calls: Vec<_> = (0..300).map(|id| json!({ "id": id })).collect();
    let strict_echo = ECHO_API.replace(r#"side_effect_class = "none""#, r#"side_effect_class = "append-only-write""#);
    for config in [server.as_api(""), strict_echo] {
        assert_eq!(Home::new(&config).run(probe(json!({})), json!([{ "race": calls }])).statuses(), ["ok"; 300]);
    }
}

#[test]
fn the_journal_records_the_order_that_the_guest_saw() {
    let server = Server::start(|request, _| {
        std::thread::sleep(std::time::Duration::from_millis(request.line.rsplit('/').next().unwrap().parse().unwrap()));
        Reply::ok("1")
    });
    let run = Home::new(&server.as_api(""))
        .run(probe(json!({})), json!([{ "race": [{ "id": 300 }, { "id": 0 }, { "id": 150 }] }]));
    let seen: Vec<_> =
        run.result()[0].as_array().unwrap().iter().map(|pair| json!(pair[0].as_u64().unwrap() + 1)).collect();
    let recorded: Vec<_> = run.of_kind("core.call.wait.v1").iter().map(|wait| wait["body"]["call"].clone()).collect();
    assert_eq!(recorded, seen[..2]);
}

#[test]
fn calls_that_are_never_waited_for_are_dropped_unsent() {
    let server = Server::start(|_, _| Reply::ok("1"));
    let steps = json!([{ "forget": { "gets": [{ "id": 1 }], "posts": [{}] } }, { "working": { "list": "" } }]);
    let run = Home::new(&server.as_api("")).run(probe(json!({})), steps);
    assert_eq!(
        (run.ending().as_str(), run.statuses()),
        ("completed", ["ok", "dropped", "dropped"].map(String::from).to_vec())
    );
    assert!(server.lines().is_empty());
}

#[test]
fn an_effect_under_way_is_settled_before_the_outcome() {
    let server = Server::start(|request, _| match request.line.starts_with("POST") {
        true => {
            std::thread::sleep(std::time::Duration::from_millis(300));
            Reply::ok("1")
        }
        false => Reply::Hang,
    });
    let steps = json!([{ "forget": { "gets": [{ "id": 1 }], "posts": [{}] } }, { "sleep": 0 }]);
    let run = Home::new(&server.as_api("")).run(probe(json!({})), steps);
    assert_eq!(
        (run.ending().as_str(), run.statuses()),
        ("completed", ["ok", "ok", "dropped"].map(String::from).to_vec())
    );
}

#[test]
fn waiting_for_a_ticket_that_is_not_held_fails_the_run() {
    let wait = r#"(import "remit:agent/context@1.0.0" "wait" (func $wait (param i32 i32 i32)))"#;
    for tickets in [0, 1] {
        let agent =
            wat_agent(json!({}), wait, &format!("(call $wait (i32.const 128) (i32.const {tickets}) (i32.const 256))"));
        assert_has(Home::new("").run_beside(agent, json!({})).message(), "does not hold");
    }
}

#[test]
fn the_clock_and_randomness_are_recorded_as_the_guest_saw_them() {
    let run = Home::new(ECHO_API).run(probe(json!({})), json!(["now", "random", "random"]));
    assert_eq!(run.calls()[0]["payloads"]["result"], run.result()[0].to_string());
    assert_eq!(run.calls()[1]["payloads"]["result"]["bytes"], run.result()[1]);
    assert_ne!(run.result()[1], run.result()[2]);
}

#[test]
fn the_same_input_gives_the_same_result_and_fuel() {
    let steps =
        json!(["nan", { "race": [1, 2, 3] }, { "repeat": [2000, "nan"] }, { "working": { "write": ["a", "b"] } }]);
    let [first, second] = [(); 2].map(|()| Home::new(ECHO_API).run(probe(json!({})), steps.clone()));
    assert_eq!(first.result()[0], 0x7ff8_0000_0000_0000_u64);
    assert_eq!(
        (first.result(), &first.envelope["usage"]["fuel"]),
        (second.result(), &second.envelope["usage"]["fuel"])
    );
}

#[test]
fn a_timer_does_not_wait_behind_the_calls_that_it_times() {
    let server = Server::start(|_, _| Reply::Hang);
    let steps = json!([{ "forget": { "gets": vec![json!({ "id": 1 }); 200], "posts": [] } }, { "sleep": 1 }]);
    let run = Home::new(&server.as_api("")).run(probe(json!({})), steps);
    assert_eq!(run.statuses(), [vec!["ok"], vec!["dropped"; 200]].concat());
}
