//! `/mcp`.

use super::clients::*;
use crate::shared::served::*;
use crate::support::*;

const ACCEPT: (&str, &str) = ("accept", "application/json, text/event-stream");

fn headers<'a>(revision: &'a str, message: &'a Value, more: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
    let named = [("mcp-method", &message["method"]), ("mcp-name", &message["params"]["name"])];
    let named =
        named.into_iter().filter_map(|(name, value)| Some((name, value.as_str().filter(|_| revision == CURRENT)?)));
    [JSON, ACCEPT, ("mcp-protocol-version", revision)].into_iter().chain(named).chain(more.iter().copied()).collect()
}

fn post(node: &Node, token: &str, revision: &str, message: &Value, more: &[(&str, &str)]) -> Answer {
    node.try_send(token, "POST /mcp", &headers(revision, message, more), message.to_string().into()).unwrap()
}

/// The reply, whether it comes alone or, for a slow call, as an event.
fn ask(node: &Node, token: &str, revision: &str, method: &str, params: Value) -> Value {
    let answer = post(node, token, revision, &mcp(revision, 1, method, params), &[]);
    assert_eq!(answer.status, 200, "{answer:?}");
    serde_json::from_str(answer.text.rsplit("\ndata:").next().unwrap()).unwrap()
}

fn open(node: &Node, token: &str, revision: &str, params: Value, more: &[(&str, &str)]) -> Events {
    let message = mcp(revision, 1, "tools/call", params);
    Events::open(node, token, "/mcp", &headers(revision, &message, more), &message)
}

fn followed(id: u64) -> Value {
    let mut call = steps(json!([{ "get": { "id": id } }]));
    call["_meta"] = json!({ "progressToken": 1 });
    call
}

fn outcomes(served: &Served) -> Vec<Value> {
    let runs = served.get(&served.owner, &format!("{ACME}/runs")).expect(200);
    runs["items"].as_array().unwrap().iter().map(|run| run["outcome"].clone()).collect()
}

#[test]
fn a_member_calls_the_projects_agents_as_themselves_at_any_node() {
    let served = Served::probing(CONFIG, json!({}));
    served.publish(ACME, "inner", "version: 1.0.0\nuser-invocable: false").expect(201);
    let shy = served.publish(ACME, "shy", "version: 1.0.0\ninterop: { mcp_profile: none }").field(201, "id");
    let (ada, other) = (served.token("acme", "ada", "operator"), Node::start(&served.home));
    assert_eq!(ask(&served, &ada, PREVIOUS, "initialize", hello(PREVIOUS))["result"]["serverInfo"]["name"], "remit");
    assert_has(ask(&served, &ada, CURRENT, "server/discover", json!({})).to_string(), PREVIOUS);
    assert_eq!(ask(&served, &ada, CURRENT, "tools/list", json!({}))["result"]["cacheScope"], "private");
    for revision in [CURRENT, PREVIOUS] {
        let listed = ask(&other, &ada, revision, "tools/list", json!({}));
        assert!(
            names(&listed).contains(&"probe") && !names(&listed).iter().any(|name| ["inner", "shy"].contains(name))
        );
        let reply = ask(&other, &ada, revision, "tools/call", steps(json!([{ "get": 5 }])));
        assert_eq!(reply["result"]["structuredContent"], json!({ "result": [5] }));
        for name in ["inner", "shy", &shy, "absent"] {
            assert_eq!(ask(&other, &ada, revision, "tools/call", json!({ "name": name }))["error"]["code"], -32602);
        }
    }
    assert_eq!(served.column(&format!("{ACME}/runs"), "caller"), ["did:remit:user:ada"; 2]);
    served.audit();
}

#[test]
fn only_those_who_may_run_get_in_and_only_to_their_own_project_and_runs() {
    let served = Served::probing(CONFIG, json!({}));
    let call = mcp(PREVIOUS, 1, "tools/call", steps(json!([])));
    for token in ["", "remit_0"] {
        post(&served, token, PREVIOUS, &call, &[]).problem(401, "unauthenticated");
    }
    for role in ["peer", "read_only", "reviewer"] {
        post(&served, &served.token("acme", role, role), PREVIOUS, &call, &[]).problem(403, "permission_denied");
    }
    post(&served, &served.owner, PREVIOUS, &call, &[]).problem(422, "no_project");

    let (ada, outsider) = (served.token("acme", "ada", "operator"), served.token("rival", "ada", "owner"));
    assert!(!names(&ask(&served, &outsider, CURRENT, "tools/list", json!({}))).contains(&"probe"));
    assert_eq!(ask(&served, &outsider, CURRENT, "tools/call", steps(json!([])))["error"]["code"], -32602);
    let run = served.probe(&ada, json!([]))["run"].take();
    for name in ["remit_get_run", "remit_cancel_run"] {
        for token in [&outsider, &served.token("acme", name, "admin")] {
            let reply =
                ask(&served, token, CURRENT, "tools/call", json!({ "name": name, "arguments": { "run": run } }));
            assert_has(complaint(&reply), "you have started no run");
        }
    }
    served.change(ACME, json!({ "suspended": true }));
    post(&served, &ada, PREVIOUS, &call, &[]).problem(403, "project_suspended");
}

#[test]
fn a_call_is_held_to_its_callers_tier() {
    let served = Served::probing(&format!("{CONFIG}granted = [\"api/get\"]\ndaily = {{ runs = 1 }}"), json!({}));
    served.change(ACME, json!({ "tier": "gold" }));
    let ada = served.token("acme", "ada", "operator");
    let call = || ask(&served, &ada, CURRENT, "tools/call", steps(json!([{ "post": 1 }])));
    assert_has(call()["result"]["structuredContent"].to_string(), "denied");
    assert_has(complaint(&call()), "the daily cap of the tier `gold`");
}

#[test]
fn a_run_that_waits_is_not_approved_through_the_protocol_even_by_an_approver() {
    let api = Server::start(|_, _| Reply::ok(7));
    let served = Served::probing(&api.as_gated_api(), json!({}));
    let ada = served.token("acme", "ada", "admin");
    let mut call = steps(json!([{ "post": {} }]));
    call["inputResponses"] = json!({ "approval": { "action": "accept" } });
    let waiting = ask(&served, &ada, CURRENT, "tools/call", call);
    let envelope = &waiting["result"]["_meta"]["remit/run"];
    assert_has(complaint(&waiting), envelope["decision"].as_str().unwrap());
    assert!(api.requests().is_empty());
    served.decide(&ada, envelope, "approve").expect(200);
    let later = ask(
        &served,
        &ada,
        CURRENT,
        "tools/call",
        json!({ "name": "remit_get_run", "arguments": { "run": envelope["run"] } }),
    );
    assert_eq!(later["result"]["structuredContent"]["result"], json!([7]));
}

#[test]
fn hanging_up_cancels_in_the_current_revision_and_a_notification_to_any_node_in_the_previous() {
    let (api, latch) = held_back(json!(1));
    let served = Served::probing(&api.as_api(""), json!({}));
    let ([ada, bob], other) =
        (["ada", "bob"].map(|name| served.token("acme", name, "operator")), Node::start(&served.home));
    let [mine, spare] = [(); 2].map(|()| {
        let greeted = post(&served, &ada, PREVIOUS, &rpc(0, "initialize", hello(PREVIOUS)), &[]);
        greeted.headers["mcp-session-id"].to_str().unwrap().to_owned()
    });
    let calls = [(PREVIOUS, &spare), (PREVIOUS, &mine), (CURRENT, &mine)].into_iter().zip(1..).map(
        |((revision, session), n)| {
            let mut events = open(&served, &ada, revision, followed(n), &[("mcp-session-id", session)]);
            assert_eq!(events.next().unwrap()["method"], "notifications/progress");
            api.wait_for(n as usize);
        },
    );
    calls.for_each(drop);
    for (token, session) in [(&bob, &spare), (&ada, &mine)] {
        assert_eq!(post(&other, token, PREVIOUS, &cancelled(1), &[("mcp-session-id", session)]).status, 202);
    }
    until(|| outcomes(&served)[..2] == ["cancelled", "cancelled"]);
    latch.set(()).unwrap();
    until(|| !outcomes(&served)[2].is_null());
    assert_eq!(outcomes(&served)[2], "completed");
    served.audit();
}

#[test]
fn a_slow_call_is_not_silent_for_a_proxy_to_cut_off() {
    let (api, latch) = held_back(json!(1));
    let served = Served::probing(&api.as_api(""), json!({}));
    let events =
        open(&served, &served.token("acme", "ada", "operator"), CURRENT, steps(json!([{ "get": { "id": 1 } }])), &[]);
    latch.set(()).unwrap();
    assert_eq!(
        Vec::from_iter(events.map(|mut event| event["result"]["structuredContent"].take())),
        [json!({ "result": [1] })]
    );
}

#[test]
fn any_host_name_is_served_and_no_strange_page() {
    let served = Served::new();
    let (ada, list) = (served.token("acme", "ada", "operator"), mcp(CURRENT, 1, "tools/list", json!({})));
    let status = |more: &[(&str, &str)]| post(&served, &ada, CURRENT, &list, more).status;
    assert_eq!([status(&[("host", "remit.example.com")]), status(&[("origin", "http://localhost:6274")])], [200, 200]);
    for origin in ["http://rebound.example", "http://localhost.example", "null"] {
        assert_eq!(status(&[("host", "rebound.example"), ("origin", origin)]), 403);
    }
}

#[test]
fn a_long_list_is_paged_and_bad_requests_are_refused() {
    let served = Served::new();
    let ada = served.token("acme", "ada", "operator");
    at_once::<4, _>(|lane| {
        (0..25).for_each(|n| drop(served.publish(ACME, &format!("a{lane}-{n}"), "version: 1.0.0").expect(201)))
    });
    let first = ask(&served, &ada, PREVIOUS, "tools/list", json!({}));
    let rest = ask(&served, &ada, PREVIOUS, "tools/list", json!({ "cursor": first["result"]["nextCursor"] }));
    assert_eq!((names(&first).len(), names(&rest).last()), (100, Some(&"remit_cancel_run")));
    assert!(names(&rest).contains(&"conversation") && rest["result"]["nextCursor"].is_null());

    for (method, params) in [("tools/list", json!({ "cursor": "\0" })), ("tools/call", json!({ "name": "\0" }))] {
        assert_eq!(ask(&served, &ada, PREVIOUS, method, params)["error"]["code"], -32602);
    }
    let send = |request, body: &str| served.try_send(&ada, request, &[JSON, ACCEPT], body.into());
    assert_eq!([send("POST /mcp", "{").unwrap().status, send("GET /mcp", "").unwrap().status], [400, 405]);
    assert_eq!(post(&served, &ada, "1999-01-01", &rpc(1, "tools/list", json!({})), &[]).status, 400);
    assert_has(announce_too_much(&served, &ada, "/mcp"), "body_too_large");
}
