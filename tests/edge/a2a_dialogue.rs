//! An agent's questions to its peer, and the forms of its reply.

use super::clients::*;
use crate::shared::served::*;
use crate::support::*;

fn asks(question: &str) -> Value {
    calls([("ask_person", json!({ "question": question }))])
}

/// An instance with a Markdown agent that can ask questions, at the probe's address. With any `config`, it asks `desk`.
fn asking(model: &Server, config: &str, terms: &str) -> Served {
    let served = Served::enabled(Home::new(&format!("{ECHO_API}{config}\n{}", model.as_route("default"))));
    let asked = if config.is_empty() { "caller" } else { "desk" };
    let keys = format!(
        "version: 1.0.0\nauthority: {{ can_execute: true, escalation_path: [{asked}] }}\ntools: [api/post]\n\
         interop: {{ a2a_profile: {{ endpoint_ids: desk, data_scopes: tool:api, {terms} }} }}"
    );
    served.publish(ACME, "probe", &keys).expect(201);
    served
}

fn answer(task: &Value, text: &str) -> Value {
    let mut params = message(text.into());
    params["message"]["taskId"] = task["id"].clone();
    params
}

fn said(message: &Value) -> &str {
    message["parts"][0]["text"].as_str().unwrap()
}

#[test]
fn a_peer_answers_each_question_once_and_still_approves_nothing() {
    let model =
        Server::model([asks("Part 1111?"), asks("How many?"), calls([("api_post", json!({}))]), says("Ordered.")]);
    let served = asking(&model, "", r"peer_answers_questions: true, redaction: { patterns: ['\d{4}'] }");
    let peer = Peer::new(&served, "partner");
    let events = Vec::from_iter(peer.stream("SendStreamingMessage", message("Order bolts".into())));
    let task = peer.get(&events[0]["result"]["task"]);
    assert_eq!(events.last().unwrap()["result"]["statusUpdate"]["status"], task["status"]);
    assert_eq!((state(&task), said(&task["status"]["message"])), ("INPUT_REQUIRED", "Part [redacted]?"));
    let counts = || {
        ["INPUT", "AUTH"].map(|kind| {
            peer.ask("ListTasks", json!({ "status": format!("TASK_STATE_{kind}_REQUIRED") }))["totalSize"].take()
        })
    };
    assert_eq!(counts(), [1, 0]);

    let mut astray = answer(&task, "Yes");
    astray["message"]["contextId"] = "other".into();
    peer.refused("SendMessage", astray, -32602);
    Peer::new(&served, "other").refused("SendMessage", answer(&task, "No"), -32001);
    let yes = answer(&task, "Yes");
    for _ in 0..2 {
        assert_eq!(said(&peer.send(yes.clone())["status"]["message"]), "How many?");
    }
    assert_eq!((state(&peer.send(answer(&task, "Five"))), counts()), ("AUTH_REQUIRED", [json!(0), json!(1)]));
    assert_has(model.last().said("tool").join(" "), "Five");
    peer.refused("SendMessage", answer(&task, "Approved"), -32004);

    served.decide(&served.owner, &served.settled("last"), "approve").expect(200);
    let history = |most: u32| {
        let turns = peer.ask("GetTask", json!({ "id": task["id"], "historyLength": most }))["history"].take();
        Vec::from_iter(turns.as_array().into_iter().flatten().map(|turn| said(turn).to_owned()))
    };
    assert_eq!(history(9), ["Order bolts", "Part [redacted]?", "Yes", "How many?", "Five"]);
    assert_eq!([history(1), history(0)].concat(), ["Five"]);
    served.audit();
}

#[test]
fn a_question_stays_on_this_side_by_default_and_where_it_is_for_named_people() {
    let (model, open) = (Server::model([asks("Is this partner good for it?")]), "peer_answers_questions: true");
    for (config, terms) in
        [("", ""), ("[policy.roles]\ndesk = [\"fay\"]", open), ("[policy.roles]\ndseck = [\"fay\"]", open)]
    {
        let served = asking(&model, config, terms);
        let peer = Peer::new(&served, "partner");
        let task = peer.send(message("Order bolts".into()));
        peer.refused("SendMessage", answer(&task, "Yes"), -32004);
        let shown = peer.ask("GetTask", json!({ "id": task["id"], "historyLength": 9 }));
        assert!(state(&shown) == "AUTH_REQUIRED" && !shown.to_string().contains("good for it"), "{shown}");
    }
}

#[test]
fn a_result_can_spell_out_files_or_a_message_and_patterns_withhold_bytes() {
    let parts = json!([{ "raw": "c2VjcmV0", "filename": "quote.pdf" }, { "url": "https://example.com/quote.pdf" }]);
    let model = Server::start(|request, _| Reply::ok(chat(&says(&request.said("user")[0]), "stop")));
    for (redaction, first) in [("", &parts[0]), ("redaction: { patterns: [secret] }", &json!({ "text": "[redacted]" }))]
    {
        let served = Served::enabled(model.home());
        let keys = format!(
            "version: 1.0.0\ncontracts: {{ output_schema: {{ type: object }} }}\ninterop: {{ a2a_profile: {{ endpoint_ids: desk, {redaction} }} }}"
        );
        served.publish(ACME, "probe", &keys).expect(201);
        let (peer, shown) = (Peer::new(&served, "partner"), json!([first, parts[1]]));
        assert_eq!(peer.send(message(json!({ "a2a_parts": parts })))["artifacts"][0]["parts"], shown);
        let reply = peer.ask("SendMessage", message(json!({ "a2a_message": parts })))["message"].take();
        assert_eq!(
            [&reply["parts"], &peer.get(&json!({ "id": reply["taskId"] }))["artifacts"][0]["parts"]],
            [&shown; 2]
        );
        assert_eq!(*result(&peer.send(message(json!({ "a2a_parts": [1] })))), json!({ "a2a_parts": [1] }));
    }
}
