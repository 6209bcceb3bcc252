//! A run stays its caller's: in what it may do, who may approve it, and who may read it.

use super::served::*;
use crate::support::*;

/// The probe, with `changes`, in a project whose writes need a person.
fn gated(changes: Value) -> Served {
    let served = Served::of(Home::new(&format!("{}granted = []", CONFIG.replace(r#", approval_tier = "none""#, ""))));
    served.call(&served.owner, &format!("PATCH {ACME}"), json!({ "enable": ["api", "default"] })).expect(200);
    served.upload(ACME, probe(changes)).expect(201);
    served
}

fn post(served: &Served, token: &str) -> Answer {
    served.post(
        token,
        &format!("{ACME}/runs"),
        json!({ "agent": "probe", "input": [{ "post": "private" }], "wait": true }),
    )
}

fn approve(served: &Served, token: &str, waiting: &Answer) -> Answer {
    served.post(token, &format!("{ACME}/decisions/{}/approve", waiting.field(200, "decision")), json!({ "wait": true }))
}

#[test]
fn two_tokens_from_one_admin_are_not_two_people() {
    let served = gated(json!({ "authority": { "risk_tier": "critical" } }));
    let ada = served.token("acme", "ada", "admin");
    let [one, two] = ["one", "two"].map(|name| served.issue(&ada, "acme", name, "manager").field(201, "token"));
    let waiting = post(&served, &one);
    approve(&served, &two, &waiting).problem(403, "own_run");
    assert_eq!(
        approve(&served, &served.token("acme", "rita", "reviewer"), &waiting).field(200, "outcome"),
        "completed"
    );
}

#[test]
fn a_waiting_run_loses_what_its_caller_has_lost() {
    let served = gated(json!({}));
    let ada = served.token("acme", "ada", "operator");
    let [first, second] = [(); 2].map(|()| post(&served, &ada));
    served.remit(&served.owner, &["members", "tier", "ada", "gold", "--project", "acme"]).expect(0);
    assert_eq!(approve(&served, &served.owner, &first).expect(200)["result"][0]["denied"], "not_permitted");
    served.remit(&served.owner, &["members", "role", "ada", "read_only", "--project", "acme"]).expect(0);
    approve(&served, &served.owner, &second).problem(409, "caller_demoted");
}

#[test]
fn payloads_are_for_the_caller_and_those_who_may_export() {
    let served = gated(json!({}));
    let [ada, bob] = ["ada", "bob"].map(|name| served.token("acme", name, "operator"));
    let run = post(&served, &ada).field(200, "run");
    for route in ["records", "events"] {
        served.get(&bob, &format!("{ACME}/runs/{run}/{route}?payloads=true")).problem(403, "permission_denied");
    }
    let sees = |token: &String| served.remit(token, &["log", &run]).expect(0).stdout.contains("private");
    assert_eq!([&ada, &bob, &served.token("acme", "rita", "reviewer")].map(sees), [true, false, true]);
}

#[test]
fn a_rate_limit_holds_however_an_agent_is_admitted() {
    let server = Server::start(|_, _| Reply::ok(1));
    let served = Served::of(Home::new(&server.as_api("")));
    served.call(&served.owner, &format!("PATCH {ACME}"), json!({ "enable": ["api"] })).expect(200);
    let limited = json!([{ "tool_id": "api", "operation_scope": ["get", "post"], "rate_limits": ["1/hour"] }]);
    served.upload(ACME, probe(json!({ "tool_permissions": limited }))).expect(201);
    let start = |model: &str| {
        let new = json!({ "agent": "probe", "model": model, "input": [{ "sleep": 1500 }, { "post": {} }] });
        served.post(&served.owner, &format!("{ACME}/runs"), new).field(202, "run")
    };
    for run in ["default", "Default", "DEFAULT"].map(start) {
        served.get(&served.owner, &format!("{ACME}/runs/{run}?wait=true")).expect(200);
    }
    assert_eq!(server.lines().len(), 1);
}

#[test]
fn a_removed_member_loses_their_tokens_those_they_issued_and_their_waiting_runs() {
    let served = gated(json!({}));
    let ada = served.token("acme", "ada", "admin");
    let (bob, waiting) = (served.issue(&ada, "acme", "bob", "admin").field(201, "token"), post(&served, &ada));
    let cy = served.issue(&bob, "acme", "cy", "read_only").field(201, "token");
    served.remit(&served.owner, &["members", "remove", "ada", "--project", "acme"]).expect(0);
    assert_eq!([&ada, &bob, &cy].map(|token| served.get(token, "/v1/me").status), [401; 3]);
    approve(&served, &served.owner, &waiting).problem(409, "caller_demoted");
    served.issue(&served.owner, "acme", "ada", "removed").problem(422, "bad_role");
    served.remit(&served.owner, &["members", "role", "ada", "operator", "--project", "acme"]).expect(0);
    assert_eq!(
        [served.token("acme", "ada", "operator"), ada].map(|token| served.get(&token, "/v1/me").status),
        [200, 401]
    );
}

#[test]
fn a_write_in_flight_stays_in_doubt_when_its_tool_is_withdrawn() {
    let api = Server::start(|_, _| Reply::Hang);
    let Served { node, home, owner } = Served::probing(&api.as_api(""), json!({}));
    let run = node.post(&owner, &format!("{ACME}/runs"), json!({ "agent": "probe", "input": [{ "post": {} }] }));
    api.wait_for(1);
    node.call(&owner, &format!("PATCH {ACME}"), json!({ "disable": ["api"] })).expect(200);
    drop(node);
    let served = Served { node: Node::start(&home), home, owner };
    assert_has(served.settled(&run.field(202, "run"))["message"].to_string(), "may have taken effect");
}

#[test]
fn a_waiting_run_that_is_cancelled_is_counted_and_a_parent_is_named_as_any_run() {
    let served = gated(json!({}));
    let run = post(&served, &served.owner).field(200, "run");
    served.post(&served.owner, &format!("{ACME}/runs/{run}/cancel"), Value::Null).expect(200);
    assert_has(served.get(&served.owner, "/metrics").text, "outcome=\"cancelled\"} 1\n");
    served.get(&served.owner, &format!("{ACME}/runs?parent=last")).expect(200);
    served.get(&served.owner, &format!("{ACME}/runs?parent=run_Z")).problem(404, "run_not_found");
}

#[test]
fn a_token_counts_as_kept_by_all_who_could_have_issued_it_and_by_nobody_else() {
    let served = Served::new();
    let set_role = |name: &str, role: &str| {
        served.call(&served.owner, &format!("PUT {ACME}/members/{name}/role"), json!({ "role": role }))
    };
    let first = served.issue(&served.token("acme", "ada", "admin"), "acme", "bob", "admin");
    let cy = served.issue(&first.field(201, "token"), "acme", "cy", "admin").field(201, "token");
    served.remit(&served.owner, &["token", "revoke", &first.field(201, "id"), "--project", "acme"]).expect(0);
    set_role("bob", "owner").expect(200);
    assert_has(set_role("cy", "owner").problem(409, "issued_from_below"), "`ada`");

    // For a moment, a revoked token may still work on another node.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    let dee = served.issue(&served.token("acme", "bob", "owner"), "acme", "dee", "owner").field(201, "token");
    set_role("ada", "removed").expect(200);
    assert_eq!([&cy, &dee].map(|token| served.get(token, "/v1/me").status), [401, 200]);
}
