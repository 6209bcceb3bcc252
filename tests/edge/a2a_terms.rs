//! What an `a2a_profile` does to a peer's task.

use super::clients::*;
use crate::shared::served::*;
use crate::support::*;

fn saying(metadata: Value, steps: Value) -> Value {
    let mut params = message(steps);
    params["message"]["metadata"] = metadata;
    params
}

fn records(served: &Served, run: &Value) -> Vec<Value> {
    let page = served.get(&served.owner, &format!("{ACME}/runs/{}/records", run.as_str().unwrap())).expect(200);
    page["items"].as_array().unwrap().clone()
}

#[test]
fn a_message_names_an_accepted_type_and_version_and_its_ids_are_on_record() {
    let mut changes = with_profile(json!({
        "accepted_task_types": ["quote", "check"], "contract_versions": ["1", "2"],
        "require_correlation_id": true, "require_lineage": true,
    }));
    changes["task_surface"] = json!({
        "supported_task_classes": ["quote", "check", "order"], "input_schema_per_class": { "check": { "maxItems": 0 } },
    });
    let served = Served::probing(CONFIG, changes);
    let peer = Peer::new(&served, "partner");
    let card = peer.card().expect(200);
    assert!(card["skills"][1]["id"] == "check" && !card.to_string().contains("order"));
    let whole =
        json!({ "taskType": "quote", "contractVersion": "2", "correlationId": "po-7", "lineage": ["erp", "buyer"] });
    assert_eq!(
        card["capabilities"]["extensions"][0]["params"]["requiredMetadata"],
        json!(Vec::from_iter(whole.as_object().unwrap().keys()))
    );
    let changed = |key: &str, value: Option<&str>| {
        let mut metadata = whole.as_object().unwrap().clone();
        metadata.remove(key);
        metadata.extend(value.map(|value| (key.to_owned(), value.into())));
        saying(metadata.into(), json!(["context"]))
    };
    let absent = whole.as_object().unwrap().keys().map(|key| (key.as_str(), None));
    for (key, value) in absent.chain([("taskType", Some("order")), ("contractVersion", Some("3"))]) {
        assert_has(peer.refused("SendMessage", changed(key, value), -32602), key);
    }
    assert_eq!(state(&peer.send(changed("taskType", Some("Check")))), "REJECTED");

    let task = peer.send(saying(whole.clone(), json!(["context"])));
    assert_eq!(
        [&task["metadata"]["correlationId"], &task["metadata"]["lineage"]],
        [&json!("po-7"), &json!(["erp", "buyer", task["id"]])]
    );
    let start = records(&served, &task["id"]).remove(0);
    assert_eq!([&start["actor"], &start["body"]["task"]], ["did:remit:user:partner", "quote"]);
    let mut origin = start["body"]["a2a"].clone();
    assert_eq!([&origin["correlation"], &origin["contract_version"], &origin["lineage"][1]], ["po-7", "2", "buyer"]);
    origin["peer"] = "partner".into();
    assert_eq!(result(&task)[0], json!({ "a2a": origin }));
    served.audit();
}

#[test]
fn each_effect_waits_for_a_person_on_this_side_even_after_a_restart() {
    let api = Server::start(|_, _| Reply::ok(1));
    let mut served = Served::probing(&api.as_api(""), with_profile(json!({})));
    let (token, rita) = (served.token("acme", "partner", "peer"), served.token("acme", "rita", "reviewer"));
    let peer = Peer { node: &served, token: token.clone(), path: DESK };
    let task = peer.send(message(json!([{ "post": {} }, { "post": {} }])));
    assert!(state(&task) == "AUTH_REQUIRED" && !task.to_string().contains("dec_"));
    let mut yes = message(json!({ "approved": true }));
    yes["message"]["taskId"] = task["id"].clone();
    peer.refused("SendMessage", yes, -32004);
    served.decide(&token, &served.settled("last"), "approve").problem(403, "permission_denied");
    assert!(api.requests().is_empty());

    served.node = Node::start(&served.home);
    let again = served.decide(&rita, &served.settled("last"), "approve").expect(200);
    assert_eq!((&again["outcome"], api.requests().len()), (&json!("waiting"), 1));
    let peer = Peer { node: &served, token, path: DESK };
    let mut events = peer.stream("SubscribeToTask", json!({ "id": task["id"] }));
    assert_eq!(state(&events.next().unwrap()["result"]["task"]), "AUTH_REQUIRED");
    served.decide(&rita, &again, "approve").expect(200);
    assert_eq!(state(&events.last().unwrap()["result"]["statusUpdate"]), "COMPLETED");
    assert_eq!(*result(&peer.get(&task)), json!([1, 1]));
    assert_eq!(served.probe(&served.owner, json!([{ "post": {} }]))["outcome"], "completed");
    served.audit();
}

#[test]
fn a_profile_can_waive_its_own_approval_and_never_the_operators() {
    let api = Server::start(|_, _| Reply::ok(1));
    for (config, expected) in [(api.as_api(""), "COMPLETED"), (api.as_gated_api(), "AUTH_REQUIRED")] {
        let served = Served::probing(&config, with_profile(json!({ "effect_approval": "none" })));
        assert_eq!(state(&Peer::new(&served, "partner").send(message(json!([{ "post": {} }])))), expected);
    }
}

#[test]
fn a_task_reaches_only_the_data_in_scope_and_each_denial_is_on_record() {
    let served = Served::probing(CONFIG, with_profile(json!({ "data_scopes": ["tool:api/get"] })));
    let steps =
        json!([{ "get": 1 }, { "working": { "write": ["a", "b"] } }, { "post": 1 }, { "workspace": { "list": "." } }]);
    let task = Peer::new(&served, "partner").send(message(steps));
    let denied =
        Vec::from_iter(result(&task).as_array().unwrap().iter().map(|step| step.to_string().contains("denied")));
    assert_eq!(denied, [false, false, true, true], "{task}");
    let on_record = records(&served, &task["id"]).into_iter().filter(|record| record["body"]["status"] == "denied");
    assert_eq!(
        Vec::from_iter(on_record.map(|mut record| record["body"]["import"].take())),
        ["tool:api/post", "files:workspace/read"]
    );
    served.audit();
}

#[test]
fn a_child_inherits_the_approval_the_scopes_and_the_ids() {
    let served = Served::probing(CONFIG, json!({ "agent_id": "worker" }));
    served
        .upload(ACME, forged("tests/guests/foreman", with_profile(json!({ "data_scopes": ["tool:api/post"] }))))
        .expect(201);
    let peer = Peer { path: "/a2a/acme/foreman/desk", ..Peer::new(&served, "partner") };
    let task =
        peer.send(saying(json!({ "correlationId": "po-7" }), json!([[{ "input": [{ "post": 1 }, { "get": 2 }] }]])));
    assert_eq!(state(&task), "AUTH_REQUIRED");
    let child = json!(served.column(&format!("{ACME}/decisions"), "run")[0]);
    assert_eq!(records(&served, &child)[0]["body"]["a2a"]["correlation"], "po-7");
    peer.refused("GetTask", json!({ "id": child }), -32001);
    served.decide(&served.owner, &served.settled("last"), "approve").expect(200);
    let done = result(&peer.get(&task))[0].clone();
    assert!(done[0] == 1 && done[1].to_string().contains("denied"), "{done}");
    served.audit();
}

#[test]
fn what_is_redacted_reaches_a_peer_by_no_method_and_no_later_version() {
    let redaction =
        json!({ "fields": ["unit_cost"], "patterns": [r"\d{4}-\d{4}", r"\d{4}-\d{4}-\d{4}", r"^77\d+$", "that"] });
    let served = Served::probing(CONFIG, with_profile(json!({ "redaction": redaction })));
    let peer = Peer::new(&served, "partner");
    let private = json!({ "lines": [{ "UnitCost": 3, "note": "card 1111-2222-3333 used" }], "pin": 7712, "4444-5555": 1, "sum": 9 });
    let shown = json!([{ "lines": [{ "note": "card [redacted] used" }], "pin": "[redacted]", "sum": 9 }]);
    let task = peer.send(message(json!([{ "get": private }])));
    assert_eq!((result(&task), &served.settled("last")["result"][0]), (&shown, &private));
    let streamed = peer.stream("SendStreamingMessage", message(json!([{ "get": private }]))).nth(1).unwrap();
    assert_eq!(streamed["result"]["artifactUpdate"]["artifact"]["parts"][0]["data"], shown);
    assert_eq!(*result(&peer.ask("ListTasks", json!({ "includeArtifacts": true }))["tasks"][0]), shown);
    assert_has(peer.send(message(json!(["block"])))["status"].to_string(), "this or [redacted]?");

    let mut later = with_profile(json!({ "redaction": { "fields": ["sum"] } }));
    later["version"] = "2.0.0".into();
    served.upload(ACME, probe(later)).expect(201);
    assert_eq!(*result(&peer.get(&task)), json!([{ "lines": shown[0]["lines"], "pin": "[redacted]" }]));
}

#[test]
fn a_task_ends_at_the_profiles_timeout_and_within_its_tiers_caps() {
    let served = Served::probing(&format!("{CONFIG}daily = {{ runs = 1 }}"), with_profile(json!({ "timeout_ms": 50 })));
    served.change(ACME, json!({ "tier": "gold" }));
    let peer = Peer::new(&served, "partner");
    let task = peer.send(message(json!([{ "sleep": 100_000 }])));
    assert_eq!(state(&task), "FAILED");
    assert_has(task["status"].to_string(), "budget_exhausted (wall_clock)");
    let refused = peer.post(rpc(1, "SendMessage", message(json!([]))));
    assert!(!refused.problem(429, "busy").contains("gold") && refused.headers.contains_key("retry-after"));
    served.audit();
}

#[test]
fn a_message_that_is_sent_again_gets_its_first_task_unless_the_profile_says_otherwise() {
    for (reruns, count) in [(false, 1), (true, 4)] {
        let served = Served::probing(CONFIG, with_profile(json!({ "rerun_on_retry": reruns })));
        let (peer, mut params) = (Peer::new(&served, "partner"), message(json!(["random"])));
        let tasks: [Value; 4] = at_once(|_| peer.send(params.clone()));
        assert_eq!(served.column(&format!("{ACME}/runs"), "run").len(), count);
        assert!(tasks.iter().all(|task| state(task) == "COMPLETED" && (reruns || *task == tasks[0])));
        assert_ne!(Peer::new(&served, "other").send(params.clone())["id"], tasks[0]["id"]);
        params["message"]["parts"][0]["data"] = json!([]);
        assert_eq!(peer.post(rpc(1, "SendMessage", params)).expect(200)["error"]["code"] == -32602, !reruns);
    }
}
