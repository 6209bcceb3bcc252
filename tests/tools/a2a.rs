//! Another agent, bound as a tool, is sent one message for each call, and only at the operator's address.

use super::*;

fn task(state: &str) -> Value {
    let said = json!({ "messageId": "m", "role": "ROLE_AGENT", "parts": [{ "text": "which colour?" }] });
    let parts = json!([{ "text": "ordered" }, { "data": { "n": 2 } }, { "url": "https://example.com/po.pdf" }]);
    let status = json!({ "state": format!("TASK_STATE_{state}"), "message": said });
    json!({ "id": "t1", "contextId": "c1", "status": status, "artifacts": [{ "artifactId": "a", "parts": parts }] })
}

/// An agent whose card names `interface`, or else itself, and that answers each request with `answer`. It is too
/// busy for the first question about a task.
fn peer(interface: Option<String>, answer: impl Fn(&Value) -> Option<Value> + Send + Sync + 'static) -> Server {
    Server::start(move |request, server| {
        if request.line == "GET /agent/.well-known/agent-card.json" {
            let url = interface.clone().unwrap_or(format!("{}/rpc", server.url));
            let interfaces = [json!({ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" })];
            return Reply::ok(
                json!({ "name": "n", "version": "1", "capabilities": {}, "supportedInterfaces": interfaces }),
            );
        }
        if request.index == 2 && request.body.contains("GetTask") {
            return Reply::status(429, "");
        }
        let result = answer(&serde_json::from_str(&request.body).unwrap());
        result.map_or(Reply::Drop, |result| Reply::ok(json!({ "jsonrpc": "2.0", "id": 1, "result": result })))
    })
}

fn bound(peer: &Server, settings: &str) -> Home {
    let classes = CLASSES.replace("approval_tier", "metadata = { skill = \"order\" }, approval_tier");
    Home::new(&format!("[tools.api]\nkind = \"a2a\"\nurl = \"{}/agent\"\n{settings}{classes}", peer.url))
}

fn sent(peer: &Server, method: &str) -> Vec<Value> {
    let bodies = peer.requests().into_iter().filter_map(|request| serde_json::from_str::<Value>(&request.body).ok());
    bodies.filter(|body| body["method"] == method).map(|body| body["params"].clone()).collect()
}

#[test]
fn a_task_is_followed_to_its_end() {
    let peer = peer(None, |asked| {
        Some(if asked["method"] == "GetTask" { task("COMPLETED") } else { json!({ "task": task("AUTH_REQUIRED") }) })
    });
    let run =
        probed(&bound(&peer, ""), [json!({ "post": { "text": "two", "data": { "n": 2 } } }), json!({ "post": {} })]);
    assert_eq!(run.statuses(), ["ok", "denied invalid_arguments"]);
    let files = json!([{ "url": "https://example.com/po.pdf" }]);
    let result = json!({ "state": "completed", "task_id": "t1", "context_id": "c1", "text": "ordered", "data": [{ "n": 2 }], "files": files });
    assert_eq!(run.result()[0], result);
    let message = &sent(&peer, "SendMessage")[0]["message"];
    assert_eq!(message["parts"], json!([{ "text": "two" }, { "data": { "n": 2 } }]));
    assert_eq!(
        message["metadata"],
        json!({ "skill": "order", "correlationId": format!("{}-1", run.id()), "lineage": [run.id()] })
    );
    assert!(peer.requests().iter().all(|request| request.headers["a2a-version"] == "1.0"));
}

#[test]
fn every_way_that_a_task_stops_reaches_the_agent() {
    let peer =
        peer(None, |asked| Some(json!({ "task": task(asked["params"]["message"]["parts"][0]["text"].as_str()?) })));
    let states = ["INPUT_REQUIRED", "FAILED", "REJECTED", "CANCELED"];
    let run = probed(&bound(&peer, ""), states.map(|state| json!({ "post": { "text": state, "task_id": "t1" } })));
    assert_eq!(run.statuses()[1..], ["failed", "rejected", "cancelled"].map(|code| format!("error task_{code}")));
    assert_eq!([&run.result()[0]["state"], &run.result()[0]["text"]], ["input_required", "which colour?"]);
    assert_eq!(sent(&peer, "SendMessage")[0]["message"]["taskId"], "t1");
}

#[test]
fn a_task_that_takes_too_long_is_cancelled_and_a_lost_one_is_not_sent_again() {
    let slow = peer(None, |asked| {
        Some(if asked["method"] == "SendMessage" { json!({ "task": task("WORKING") }) } else { task("WORKING") })
    });
    let run =
        probed(&bound(&slow, "timeout_ms = 2000"), [json!({ "get": { "text": "go" } }), json!({ "sleep": 1000 })]);
    assert_eq!((&run.statuses()[0][..], sent(&slow, "CancelTask")), ("error timeout", vec![json!({ "id": "t1" })]));

    let lost = peer(None, |_| None);
    let run = probed(&bound(&lost, ""), [json!({ "repeat": [2, { "post": { "text": "go" } }] })]);
    assert_eq!((run.ending().as_str(), sent(&lost, "SendMessage").len()), ("waiting", 1));
}

#[test]
fn a_card_cannot_send_the_call_elsewhere() {
    let elsewhere = Server::start(|_, _| Reply::ok(""));
    let run = probed(&bound(&peer(Some(elsewhere.url.clone()), |_| None), ""), [json!({ "post": { "text": "go" } })]);
    assert_has(run.result()[0]["message"].to_string(), "at its own origin");
    assert!(elsewhere.lines().is_empty());
}
