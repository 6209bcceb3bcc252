//! A2A's methods.

use super::clients::*;
use crate::shared::served::*;
use crate::support::*;

fn in_context(context: &str, steps: Value) -> Value {
    let mut params = message(steps);
    params["message"]["contextId"] = context.into();
    params
}

#[test]
fn a_markdown_agent_is_found_by_its_card_and_answers_text_with_text() {
    let model = Server::model([says("42 euros")]);
    let served = Served::enabled(model.home());
    let keys = "version: 1.2.0\ndescription: Quotes.\ninterop: { a2a_profile: { endpoint_ids: desk } }";
    served.publish(ACME, "quoter", keys).expect(201);
    let peer = Peer { path: "/a2a/acme/quoter/desk", ..Peer::new(&served, "partner") };
    let shown = peer.card();
    let card = shown.expect(200);
    assert_eq!([&card["name"], &card["version"], &card["skills"][0]["description"]], ["quoter", "1.2.0", "Quotes."]);
    assert_eq!(card["supportedInterfaces"][0]["url"], format!("{}{}", served.url, peer.path));
    assert!(!shown.text.contains("Do the work"));
    let again = |headers: &[_]| {
        served.try_send(&peer.token, &format!("GET {}/.well-known/agent-card.json", peer.path), headers, Vec::new())
    };
    assert_eq!(again(&[("if-none-match", shown.headers["etag"].to_str().unwrap())]).unwrap().status, 304);
    let proxied =
        again(&[("x-forwarded-proto", "https"), ("x-forwarded-host", "remit.example.com")]).unwrap().expect(200);
    assert_eq!(proxied["supportedInterfaces"][0]["url"], "https://remit.example.com/a2a/acme/quoter/desk");

    let mut params = message(Value::Null);
    params["message"]["parts"] = json!([{ "text": "Price this" }, { "data": { "bolts": 3.0 } }]);
    let task = peer.send(params);
    assert_eq!((state(&task), &task["artifacts"][0]["parts"][0]["text"]), ("COMPLETED", &json!("42 euros")));
    assert_eq!(model.last().said("user"), ["Price this\n\n{\"bolts\":3}"]);
    assert_eq!((peer.get(&task), &served.settled("last")["run"]), (task.clone(), &task["id"]));
    served.audit();
}

#[test]
fn each_ending_has_its_state_and_tells_a_peer_only_what_is_its_own_doing() {
    let served = Served::probing(CONFIG, with_profile(json!({})));
    let peer = Peer::new(&served, "partner");
    let [blocked, failed] =
        [json!(["block"]), json!([{ "panic": "internal detail" }])].map(|steps| peer.send(message(steps)));
    assert_eq!([state(&blocked), state(&failed)], ["REJECTED", "FAILED"]);
    assert_has(blocked["status"]["message"].to_string(), "this or that?");
    assert!(!failed.to_string().contains("internal detail"));
    let mut as_text = message(Value::Null);
    as_text["message"]["parts"] = json!([{ "text": r#"[{"get":1}]"# }]);
    assert_eq!(*result(&peer.send(as_text)), json!([1]));

    served.post(&served.owner, &format!("{ACME}/switches/on"), json!({ "agent": "probe" })).expect(200);
    let refused = peer.post(rpc(1, "SendMessage", message(json!([]))));
    assert_eq!(refused.problem(503, "unavailable"), "this agent cannot take tasks now");
}

#[test]
fn a_task_whose_model_breaks_down_has_failed_and_was_not_rejected() {
    let model = Server::start(|_, _| Reply::status(400, "internal detail"));
    let served = Served::enabled(model.home());
    served.publish(ACME, "quoter", "version: 1.0.0\ninterop: { a2a_profile: { endpoint_ids: desk } }").expect(201);
    let peer = Peer { path: "/a2a/acme/quoter/desk", ..Peer::new(&served, "partner") };
    let task = peer.send(message(json!("Price this")));
    assert_eq!(served.settled("last")["reason"], "internal_error");
    assert!(state(&task) == "FAILED" && !task.to_string().contains("internal detail"), "{task}");
    let count = |state: &str| peer.ask("ListTasks", json!({ "status": state }))["totalSize"].clone();
    assert_eq!(["TASK_STATE_FAILED", "TASK_STATE_REJECTED"].map(count), [1, 0]);
}

#[test]
fn a_task_is_streamed_followed_from_another_node_and_outlives_its_streams() {
    let (api, latch) = held_back(json!(1));
    let served = Served::probing(&api.as_api(""), with_profile(json!({})));
    let (peer, other) = (Peer::new(&served, "partner"), Node::start(&served.home));
    let task = peer.stream("SendStreamingMessage", message(json!([{ "get": { "id": 1 } }]))).next().unwrap()["result"]
        ["task"]
        .take();
    assert_eq!(state(&task), "WORKING");
    let mut events = Peer { node: &other, ..peer.clone() }.stream("SubscribeToTask", json!({ "id": task["id"] }));
    assert_eq!(events.next().unwrap()["result"]["task"]["id"], task["id"]);
    latch.set(()).unwrap();
    let rest = Vec::from_iter(events.map(|mut event| event["result"].take()));
    assert_eq!(rest[0]["artifactUpdate"]["artifact"]["parts"][0]["data"], json!([1]));
    assert_eq!((state(&rest[1]["statusUpdate"]), rest.len()), ("COMPLETED", 2));
    peer.refused("SubscribeToTask", json!({ "id": task["id"] }), -32004);
    peer.refused("CancelTask", json!({ "id": task["id"] }), -32002);

    let quick = Vec::from_iter(peer.stream("SendStreamingMessage", message(json!([]))));
    assert_eq!((quick.len(), state(&quick[2]["result"]["statusUpdate"])), (3, "COMPLETED"));
}

#[test]
fn a_peer_cancels_its_task_whether_it_runs_or_waits() {
    let served = Served::probing(CONFIG, with_profile(json!({})));
    let peer = Peer::new(&served, "partner");
    let mut slow = message(json!([{ "sleep": 100_000 }]));
    slow["configuration"] = json!({ "returnImmediately": true });
    for (task, before) in [(peer.send(slow), "WORKING"), (peer.send(message(json!([{ "post": 1 }]))), "AUTH_REQUIRED")]
    {
        assert_eq!(state(&task), before);
        peer.ask("CancelTask", json!({ "id": task["id"] }));
        until(|| state(&peer.get(&task)) == "CANCELED");
        assert_eq!(state(&peer.ask("CancelTask", json!({ "id": task["id"] }))), "CANCELED");
    }
    served.audit();
}

#[test]
fn tasks_are_listed_by_their_last_change_filtered_and_paged() {
    let served = Served::probing(CONFIG, with_profile(json!({})));
    let peer = Peer::new(&served, "partner");
    let tasks =
        [("a", json!([{ "post": 1 }])), ("a", json!([])), ("b", json!(["block"])), ("b", json!([{ "post": 1 }]))]
            .map(|(context, steps)| peer.send(in_context(context, steps)));
    peer.ask("CancelTask", json!({ "id": tasks[0]["id"] }));
    let places = |page: &Value| {
        let place = |listed: &Value| tasks.iter().position(|task| task["id"] == listed["id"]).unwrap();
        Vec::from_iter(page["tasks"].as_array().unwrap().iter().map(place))
    };
    for (filter, expected) in [
        (json!({}), vec![0, 3, 2, 1]),
        (json!({ "contextId": "b" }), vec![3, 2]),
        (json!({ "context_id": "a" }), vec![0, 1]),
        (json!({ "status": "TASK_STATE_AUTH_REQUIRED" }), vec![3]),
        (json!({ "status": "TASK_STATE_REJECTED" }), vec![2]),
        (json!({ "status": "TASK_STATE_INPUT_REQUIRED" }), vec![]),
        (json!({ "statusTimestampAfter": tasks[2]["status"]["timestamp"] }), vec![0, 3, 2]),
    ] {
        let page = peer.ask("ListTasks", filter);
        assert_eq!((&page["totalSize"], places(&page)), (&json!(expected.len()), expected));
        assert!(!page.to_string().contains("artifacts"));
    }
    let first = peer.ask("ListTasks", json!({ "pageSize": 3 }));
    let rest = peer.ask("ListTasks", json!({ "pageToken": first["nextPageToken"], "includeArtifacts": true }));
    assert_eq!((places(&first), places(&rest)), (vec![0, 3, 2], vec![1]));
    assert_eq!(
        [&rest["totalSize"], &rest["nextPageToken"], result(&rest["tasks"][0])],
        [&json!(4), &json!(""), &json!([])]
    );
}

#[test]
fn a_bad_request_gets_the_protocols_own_error_and_starts_nothing() {
    let served = Served::probing(CONFIG, with_profile(json!({})));
    let peer = Peer::new(&served, "partner");
    let deep = "[".repeat(100_000);
    for (body, code) in
        [("{", -32700), (&deep, -32700), ("[]", -32600), (r#"{"jsonrpc":"1.0","id":1,"method":"ListTasks"}"#, -32600)]
    {
        assert_eq!(peer.post(body).expect(200)["error"]["code"], code);
    }
    let send = |path: &str, headers: &[_]| {
        served
            .try_send(
                &peer.token,
                &format!("POST {DESK}{path}"),
                headers,
                rpc(1, "ListTasks", json!({})).to_string().into(),
            )
            .unwrap()
    };
    assert_eq!(send("", &[JSON]).expect(200)["error"]["code"], -32009);
    assert_eq!(send("", &[JSON, ("a2a-version", "0.3")]).expect(200)["error"]["code"], -32009);
    assert_eq!(send("", &[("content-type", "text/plain")]).expect(200)["error"]["code"], -32005);
    assert_eq!(send("/?A2A-Version=1.0", &[JSON]).expect(200)["result"]["tasks"], json!([]));
    assert_has(announce_too_much(&served, &peer.token, DESK), "body_too_large");
    for (method, params, code) in [
        ("message/send", json!({}), -32601),
        ("SendMessage", json!({}), -32602),
        ("GetTask", json!({ "id": "\0" }), -32001),
        ("GetTask", json!({ "id": "x", "historyLength": -1 }), -32602),
        ("ListTasks", json!({ "pageSize": 101 }), -32602),
        ("ListTasks", json!({ "pageToken": "x" }), -32602),
        ("ListTasks", json!({ "contextId": "\0" }), -32602),
        ("CreateTaskPushNotificationConfig", json!({}), -32003),
        ("GetExtendedAgentCard", json!({}), -32004),
    ] {
        peer.refused(method, params, code);
    }
    for (key, value, code) in [
        ("parts", json!([]), -32602),
        ("parts", json!([{ "url": served.url }]), -32005),
        ("parts", json!([{ "text": "x".repeat(9 << 20) }]), -32602),
        ("role", json!("ROLE_AGENT"), -32602),
        ("messageId", json!(""), -32602),
        ("contextId", json!("x".repeat(129)), -32602),
        ("taskId", json!("run_0"), -32001),
        ("metadata", json!({ "lineage": vec!["a"; 17] }), -32602),
        ("metadata", json!({ "correlationId": "a\nb" }), -32602),
        ("metadata", json!({ "context": { "role": "admin" } }), -32602),
    ] {
        let mut params = message(json!([]));
        params["message"][key] = value;
        peer.refused("SendMessage", params, code);
    }
    assert!(served.column(&format!("{ACME}/runs"), "run").is_empty());
}

#[test]
fn a_peer_is_not_told_what_a_tool_said_of_its_failure() {
    let erp = Server::start(|_, _| Reply::status(404, "not on erp-prod-3"));
    let served = Served::enabled(Home::new(&(erp.as_api("") + "\n" + &erp.as_route("default"))));
    let profile = "interop: { a2a_profile: { endpoint_ids: desk, data_scopes: tool:api } }";
    served
        .home
        .write("probe.workflow.yaml", format!("{profile}\nsteps: [{{ id: look, tool: api/get, with: {{ id: 1 }} }}]"));
    served.remit(&served.owner, &["publish", "probe.workflow.yaml", "--project", "acme"]).expect(0);
    let task = Peer::new(&served, "partner").send(message(json!({})));
    assert_has(served.settled(task["id"].as_str().unwrap())["message"].to_string(), "erp-prod-3");
    assert!(!task.to_string().contains("erp-prod-3"), "{task}");
}

#[test]
fn a_page_of_large_results_ends_early() {
    let served = Served::probing(CONFIG, with_profile(json!({})));
    let peer = Peer::new(&served, "partner");
    for _ in 0..3 {
        peer.send(message(json!([{ "get": "x".repeat(2 << 20) }])));
    }
    let first = peer.ask("ListTasks", json!({ "includeArtifacts": true }));
    let rest = peer.ask("ListTasks", json!({ "includeArtifacts": true, "pageToken": first["nextPageToken"] }));
    assert_eq!([&first, &rest].map(|page| page["tasks"].as_array().unwrap().len()), [2, 1]);
}

#[test]
fn one_remit_waits_for_the_approval_of_its_task_at_another() {
    let served =
        Served::probing(CONFIG, with_profile(json!({ "require_correlation_id": true, "require_lineage": true })));
    let binding = format!("[tools.api]\nkind = \"a2a\"\nurl = \"{}{DESK}\"\napi_key_env = \"KEY\"", served.url);
    let mut caller =
        Home::new(&format!("{binding}\noperations = {{ get = {{}}, post = {{ approval_tier = \"none\" }} }}"));
    caller.env.push(("KEY", Peer::new(&served, "partner").token));
    caller.write("agent.wasm", probe(json!({})));
    let calling = caller.start(&json!([{ "post": { "data": [{ "post": 7 }] } }]));
    until(|| !served.column(&format!("{ACME}/decisions"), "id").is_empty());
    served.decide(&served.owner, &served.settled("last"), "approve").expect(200);
    let run = caller.finished(calling.wait_with_output().unwrap().into());
    assert_eq!((&run.result()[0]["data"], served.column(&format!("{ACME}/runs"), "run").len()), (&json!([[7]]), 1));
}
