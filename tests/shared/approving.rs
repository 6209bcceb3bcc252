//! Requests that wait for a member.

use super::served::*;
use crate::support::*;

fn gated(config: &str, changes: Value) -> (Server, Served) {
    let api = Server::start(|_, _| Reply::ok(1));
    let served = Served::probing(&format!("{}\n{config}", api.as_gated_api()), changes);
    (api, served)
}

#[test]
fn a_request_shows_the_exact_call_and_one_of_many_answers_counts() {
    let (api, served) = gated("", json!({}));
    let (ada, other) = (served.token("acme", "ada", "manager"), Node::start(&served.home));
    let waiting = served.probe(&ada, json!([{ "post": { "sum": 5 } }]));
    let read = served.settled("last");
    assert_eq!([&read["decision"], &read["message"]], [&waiting["decision"], &waiting["message"]]);
    assert_eq!(served.column(&format!("{ACME}/decisions"), "request"), [r#"{"sum":5}"#]);
    let path = format!("{ACME}/decisions/{}/approve", waiting["decision"].as_str().unwrap());
    served.post(&ada, &path, json!({ "result": 1 })).problem(422, "bad_result");
    let mut statuses: [u16; 6] = at_once(|n| [&served.node, &other][n % 2].post(&ada, &path, json!({})).status);
    statuses.sort();
    assert_eq!(statuses, [202, 409, 409, 409, 409, 409]);
    assert_eq!((&served.settled("last")["result"], api.requests().len()), (&json!([1]), 1));
    served.audit();
}

#[test]
fn a_high_risk_run_is_approved_by_neither_its_caller_nor_a_token_that_they_issued() {
    let changes = json!({ "authority": { "risk_tier": "high" }, "policy_bindings": { "kill_switch_group": "all" } });
    let (api, served) = gated("", changes);
    let (ada, bob) = (served.token("acme", "ada", "admin"), served.token("acme", "bob", "reviewer"));
    let puppet = served.issue(&ada, "acme", "puppet", "reviewer").field(201, "token");
    let [first, second, owners] =
        [&ada, &ada, &served.owner].map(|caller| served.probe(caller, json!([{ "post": {} }])));
    for (token, waiting) in [(&ada, &first), (&puppet, &first), (&served.owner, &owners)] {
        served.decide(token, waiting, "approve").problem(403, "own_run");
    }
    assert_has(served.decide(&ada, &second, "decline").expect(200)["result"].to_string(), "denied");
    assert!(api.requests().is_empty());
    assert_eq!(served.decide(&bob, &first, "approve").expect(200)["result"], json!([1]));
    assert_eq!(served.column(&format!("{ACME}/runs?actor=bob"), "caller"), ["did:remit:user:ada"]);
}

#[test]
fn a_request_that_nobody_answers_lapses_by_itself() {
    let (api, served) = gated("[policy]\nrequest_expiry_hours = 0.0003", json!({}));
    let waiting = served.probe(&served.owner, json!([{ "post": {} }]));
    until(|| served.settled("last")["outcome"] != "waiting");
    assert_has(served.settled("last")["result"].to_string(), "expired");
    served.decide(&served.owner, &waiting, "approve").problem(409, "run_ended");
    assert!(api.requests().is_empty());
    served.audit();
}

#[test]
fn a_waiting_run_is_ended_by_a_cancellation_or_a_kill_switch() {
    let (_api, served) = gated("", json!({}));
    let [first, second] = [(); 2].map(|()| served.probe(&served.owner, json!([{ "post": {} }])));
    assert_eq!(
        served.post(&served.owner, &format!("{ACME}/runs/last/cancel"), Value::Null).field(200, "outcome"),
        "cancelled"
    );
    let switched = served.post(&served.owner, &format!("{ACME}/switches/on"), json!({ "agent": "probe" })).expect(200);
    assert_eq!(switched["cancelled"], json!([first["run"]]));
    served.decide(&served.owner, &second, "approve").problem(409, "run_ended");
    served.audit();
}

#[test]
fn approval_requirements_hold_where_the_config_defines_no_role() {
    let served = Served::probing(ECHO_API, json!({ "authority": { "approval_requirements": ["cfo"] } }));
    let waiting = served.probe(&served.owner, json!([{ "post": 1 }]));
    let approve = |name| served.decide(&served.token("acme", name, "reviewer"), &waiting, "approve");
    assert_has(approve("rita").problem(403, "not_an_approver"), "only cfo");
    assert_eq!(approve("cfo").expect(200)["result"], json!([1]));
}
