//! Markdown agents in one folder work together, here and once published.

use super::*;
use crate::shared::served::*;

const SORTER: &str = "---\nversion: 1.0.0\nhandover: billing\n---\nYou sort requests.";

fn handing_over() -> Server {
    Server::start(|request, _| {
        let message = match request.said("system")[0].contains("You sort") {
            true => calls([("hand_over", json!({ "note": "a refund" }))]),
            false => says("Refunded."),
        };
        Reply::ok(chat(&message, "stop"))
    })
}

#[test]
fn agents_in_the_same_folder_are_tools_of_the_model() {
    let server =
        Server::model([calls([("ask_checker", json!({ "input": "Is it so?" }))]), says("It is."), says("Checked.")]);
    let home = server.home();
    home.write("checker.agent.md", "---\ndescription: Checks facts.\nuser-invocable: false\n---\nYou check.");
    let run = home.ask("agents: [checker, absent]", &[]);
    assert_eq!((run.result(), &run.envelope["usage"]["tokens"]), (&json!("Checked."), &json!(330)));
    let requests = server.requests();
    assert_eq!(requests[0].tool_names(), ["blocked", "ask_checker"]);
    assert_has(&requests[0].body, "Checks facts.");
    assert_eq!(
        (requests[1].said("system"), requests[1].said("user")),
        (vec!["You check.".into()], vec!["Is it so?".into()])
    );
    assert_has(&requests[2].said("tool")[0], r#""result":"It is.""#);
}

#[test]
fn a_handover_passes_the_conversation_on_and_follow_ups_go_there() {
    let server = handing_over();
    let home = server.home();
    home.write("sorter.agent.md", SORTER);
    home.write("billing.agent.md", "You handle money.");
    let run = home.run_file("sorter.agent.md", json!("I was charged twice"), &[]);
    assert_eq!(run.result(), "Refunded.");
    assert_has(&server.last().said("user")[0], "user: \"I was charged twice\"\n\nThe note for you is: \"a refund\"");
    assert_eq!(home.go_on(&["run", "--continue", "last", "When?"]).envelope["agent"], "billing");
}

#[test]
fn a_published_agent_pins_its_team_and_a_thread_stays_with_its_heir() {
    let server = handing_over();
    let served = Served::of(server.home());
    served.call(&served.owner, &format!("PATCH {ACME}"), json!({ "enable": ["default"] })).expect(200);
    let required = "version: 1.0.0\nauthority: { can_delegate: true }\nagents: [billing]";
    served.publish(ACME, "early", required).problem(422, "unresolved_reference");
    let first = served.publish(ACME, "billing", "version: 1.0.0").field(201, "id");
    served
        .post(&served.owner, &format!("{ACME}/agents"), json!({ "name": "sorter.agent.md", "text": SORTER }))
        .expect(201);
    let archived = served.post(&served.owner, &format!("{ACME}/agents/billing/archive"), Value::Null);
    assert_has(archived.problem(409, "agent_pinned_by_active_agents"), "acme/sorter");
    served.publish(ACME, "billing", "version: 2.0.0").expect(201);

    let token = served.token("acme", "ada", "operator");
    let opened =
        served.post(&token, &format!("{ACME}/threads"), json!({ "text": "@sorter Twice!", "wait": true })).expect(201);
    let (thread, run) = (opened["items"][0]["thread"].as_str().unwrap(), &opened["items"][1]["run"]);
    assert_eq!(run["result"], "Refunded.");
    let child = served.column(&format!("{ACME}/runs?parent={}", run["run"].as_str().unwrap()), "run").remove(0);
    let start = &served.get(&token, &format!("{ACME}/runs/{child}/records")).expect(200)["items"][0];
    assert_eq!((&start["body"]["definition"], &start["body"]["tier"]), (&json!(first), &json!("standard")));
    assert_has(start["actor"].as_str().unwrap(), "ada");
    for _ in 0..2 {
        let next = served.post(
            &token,
            &format!("{ACME}/threads/{thread}/messages"),
            json!({ "text": "@agent When?", "wait": true }),
        );
        assert_eq!(next.expect(201)["items"][1]["run"]["agent"], "billing");
    }
}

#[test]
fn on_a_server_a_child_has_only_its_callers_tier_and_its_end_wakes_its_parent() {
    let config =
        format!("{}[tiers.standard]\ngranted = [\"api/post\"]", ECHO_API.replace(r#", approval_tier = "none""#, ""));
    let served = Served::of(Home::new(&config));
    served.call(&served.owner, &format!("PATCH {ACME}"), json!({ "enable": ["api"] })).expect(200);
    served.upload(ACME, probe(json!({ "agent_id": "worker" }))).expect(201);
    served.upload(ACME, foreman(json!({ "authority": { "risk_tier": "high" } }))).expect(201);
    let (ada, bob) = (served.token("acme", "ada", "manager"), served.token("acme", "bob", "manager"));
    let input = json!([[{ "input": [{ "get": 1 }, { "post": 2 }] }]]);
    let start =
        || served.post(&ada, &format!("{ACME}/runs"), json!({ "agent": "foreman", "input": input, "wait": true }));

    let approve = format!("{ACME}/decisions/{}/approve", start().field(200, "decision"));
    served.post(&ada, &approve, json!({})).problem(403, "own_run");
    let result = served.post(&bob, &approve, json!({ "wait": true })).expect(200)["result"].take();
    assert_eq!((&result[0][0]["denied"], &result[0][1]), (&json!("not_permitted"), &json!(2)));

    let parent = start().field(200, "run");
    let child = served.column(&format!("{ACME}/runs?parent={parent}"), "run").remove(0);
    served.post(&ada, &format!("{ACME}/runs/{child}/cancel"), Value::Null).expect(200);
    assert_eq!(
        served.get(&ada, &format!("{ACME}/runs/{parent}?wait=true")).expect(200)["result"],
        json!(["cancelled"])
    );
}

#[test]
fn a_child_with_no_class_is_pruned_by_the_class_and_labels_above_it_unless_it_was_handed_the_conversation() {
    let kept = |top: &str, middle: &str| {
        let server = Server::start(|request, _| {
            let tool = request.tool_names().into_iter().last().filter(|tool| tool != "blocked");
            let message = match tool.as_deref().filter(|_| request.said("tool").is_empty()) {
                Some("hand_over") => calls([("hand_over", json!({ "note": "yours" }))]),
                Some(tool) => calls([(tool, json!({ "input": "go" }))]),
                None => says("Done."),
            };
            Reply::ok(chat(&message, "stop"))
        });
        let home = server.home();
        home.write(
            "middle.agent.md",
            format!("---\nmemory_profile: {{ retention_class: ephemeral }}\n{middle}\n---\nYou pass on."),
        );
        home.write("leaf.agent.md", "---\ndescription: Does it.\n---\nYou do it.");
        home.ask(&format!("agents: [middle]\n{top}"), &[]).result();
        let leaf = home.remit(&["runs", "--json", "--agent", "leaf"]).json()[0]["run"].take();
        !home.remit(&["prune", "--dry-run"]).expect(0).stdout.contains(leaf.as_str().unwrap())
    };
    let (label, asks) = ("policy_bindings: { compliance_labels: [sox] }", "agents: [leaf]");
    assert_eq!([kept("", asks), kept(label, asks), kept("", "handover: leaf")], [false, true, true]);
}
