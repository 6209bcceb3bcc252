//! Who gets in to an A2A endpoint, and how little else a peer reaches.

use super::clients::*;
use crate::shared::served::*;
use crate::support::*;

const METHODS: [&str; 6] =
    ["SendMessage", "SendStreamingMessage", "GetTask", "ListTasks", "CancelTask", "SubscribeToTask"];

/// Checks that the card and every method give this problem.
#[track_caller]
fn shut(peer: &Peer<'_>, status: u16, code: &str) {
    peer.card().problem(status, code);
    for method in METHODS {
        peer.post(rpc(1, method, message(json!([])))).problem(status, code);
    }
}

fn republish(served: &Served, version: &str, mut changes: Value) {
    changes["version"] = version.into();
    served.upload(ACME, probe(changes)).expect(201);
}

#[test]
fn an_agent_has_no_endpoint_but_those_that_its_active_version_names() {
    let served = Served::probing(CONFIG, json!({}));
    let peer = Peer::new(&served, "partner");
    shut(&peer, 404, "endpoint_not_found");
    served.publish(ACME, "closed", "version: 1.0.0\ninterop: { a2a_profile: none }").expect(201);
    republish(&served, "1.1.0", with_profile(json!({})));
    peer.card().expect(200);
    for path in ["/a2a/acme/closed/none", "/a2a/acme/probe/other", "/a2a/acme/absent/desk", "/a2a/acme/%00/desk"] {
        shut(&Peer { path, ..peer.clone() }, 404, "endpoint_not_found");
    }
    let earlier =
        format!("/a2a/acme/{}/desk", served.get(&served.owner, &format!("{ACME}/agents/probe")).field(200, "id"));
    republish(&served, "1.2.0", json!({}));
    shut(&peer, 404, "endpoint_not_found");
    shut(&Peer { path: &earlier, ..peer.clone() }, 404, "endpoint_not_found");
}

#[test]
fn an_endpoint_takes_only_the_tokens_tiers_and_names_that_its_profile_says() {
    let served = Served::probing(CONFIG, with_profile(json!({})));
    let peer = Peer::new(&served, "partner");
    let holding = |token: String| Peer { token, ..peer.clone() };
    shut(&holding(String::new()), 401, "unauthenticated");
    shut(&holding(served.token("rival", "partner", "peer")), 404, "project_not_found");
    let [operator, reader] = ["operator", "read_only"].map(|role| holding(served.token("acme", role, role)));
    for member in [&operator, &reader, &holding(served.owner.clone())] {
        shut(member, 403, "not_a_peer");
    }

    republish(&served, "1.1.0", with_profile(json!({ "authentication": "member-token", "public_card": true })));
    assert_eq!([&peer, &operator].map(|caller| state(&caller.send(message(json!([])))) == "COMPLETED"), [true; 2]);
    reader.post(rpc(1, "ListTasks", json!({}))).problem(403, "permission_denied");
    holding(String::new()).card().expect(200);
    holding(String::new()).post(rpc(1, "ListTasks", json!({}))).problem(401, "unauthenticated");
    served.change(ACME, json!({ "suspended": true }));
    holding(String::new()).card().problem(401, "unauthenticated");
    shut(&peer, 403, "project_suspended");
    served.change(ACME, json!({ "suspended": false }));

    republish(&served, "1.2.0", with_profile(json!({ "trust_tiers": ["gold"], "allowed_peers": ["Partner"] })));
    shut(&peer, 403, "tier_not_trusted");
    served.change(ACME, json!({ "tier": "gold" }));
    peer.card().expect(200);
    shut(&Peer::new(&served, "stranger"), 403, "peer_not_allowed");
}

#[test]
fn a_peer_sees_only_the_tasks_that_it_gave_this_endpoint() {
    let changes = with_profile(json!({ "endpoint_ids": ["desk", "side"], "authentication": "member-token" }));
    let served = Served::probing(CONFIG, changes.clone());
    served.upload(RIVAL, probe(changes)).expect(201);
    let peer = Peer::new(&served, "partner");
    let task = peer.send(message(json!([{ "post": 1 }])));
    let namesake =
        Peer { node: &served, token: served.token("rival", "partner", "peer"), path: "/a2a/rival/probe/desk" };
    let admin = Peer { token: served.token("acme", "ada", "admin"), ..peer.clone() };
    let plain = served.probe(&admin.token, json!([]))["run"].take();
    let id = task["id"].as_str().unwrap();
    let others =
        [&Peer::new(&served, "other"), &namesake, &admin, &Peer { path: "/a2a/acme/probe/side", ..peer.clone() }];
    let own = [(&admin, plain.as_str().unwrap()), (&peer, "last"), (&peer, &id[..14])];
    for (caller, id) in others.map(|other| (other, id)).into_iter().chain(own) {
        for method in ["GetTask", "CancelTask", "SubscribeToTask"] {
            caller.refused(method, json!({ "id": id }), -32001);
        }
        let mut follow_up = message(json!([]));
        follow_up["message"]["taskId"] = id.into();
        caller.refused("SendMessage", follow_up, -32001);
    }
    for other in others {
        assert_eq!(other.ask("ListTasks", json!({ "contextId": task["contextId"] }))["totalSize"], 0);
    }
    assert_eq!(state(&peer.get(&task)), "AUTH_REQUIRED");
}

#[test]
fn a_peers_token_opens_no_route_of_the_api() {
    let served = Served::probing(CONFIG, with_profile(json!({})));
    let peer = Peer::new(&served, "partner");
    assert_eq!(served.get(&peer.token, "/v1/me").expect(200)["permissions"], json!([]));
    let mut tried = 0;
    for (path, item) in served.get("", "/openapi.json").expect(200)["paths"].as_object().unwrap() {
        for method in item.as_object().unwrap().keys().filter(|_| !["/healthz", "/v1/me"].contains(&path.as_str())) {
            let request =
                format!("{} {}", method.to_uppercase(), path.replace("{project}", "acme").replace(['{', '}'], ""));
            served.call(&peer.token, &request, Value::Null).problem(403, "permission_denied");
            tried += 1;
        }
    }
    assert!(tried > 40);
}

#[test]
fn a_stream_tells_a_revoked_token_no_more() {
    let (api, latch) = held_back(json!("private"));
    let served = Served::probing(&api.as_api(""), with_profile(json!({})));
    let mut events =
        Peer::new(&served, "partner").stream("SendStreamingMessage", message(json!([{ "get": { "id": 1 } }])));
    events.next().unwrap();
    let token = served.column(&format!("{ACME}/tokens"), "id").remove(0);
    served.post(&served.owner, &format!("{ACME}/tokens/{token}/revoke"), Value::Null).expect(200);
    latch.set(()).unwrap();
    let rest = Vec::from_iter(events);
    assert!(rest.len() == 1 && rest[0]["result"].is_null(), "{rest:?}");
    assert_has(rest[0]["error"]["message"].as_str().unwrap(), "revoked");
}

#[test]
fn a_member_who_is_made_a_peer_cannot_go_on_with_a_plain_run() {
    let served = Served::probing(&Server::start(|_, _| Reply::ok(1)).as_gated_api(), json!({}));
    let waiting = served.probe(&served.token("acme", "ada", "operator"), json!([{ "post": {} }]));
    served.call(&served.owner, &format!("PUT {ACME}/members/ada/role"), json!({ "role": "peer" })).expect(200);
    served.decide(&served.owner, &waiting, "approve").problem(409, "caller_demoted");
}
