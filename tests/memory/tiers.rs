//! Each tier keeps its own semantics.

use super::*;

#[test]
fn working_memory_is_written_directly_and_ends_with_the_run() {
    let home = Home::new("");
    let steps = json!([
        ["working.set", "a", 1],
        ["working.set", "b", 2],
        ["working.set", "a", 3],
        ["working.get", "a"],
        ["working.remove", "b"],
        ["working.get", "b"],
        ["working.keys"]
    ]);
    let run = home.remember(steps, &[]);
    assert_eq!(run.result(), &json!([null, null, null, 3, null, null, ["a"]]));
    assert_eq!(home.memory(&["list"]), json!([]));
    assert_eq!(home.remember(json!([["working.get", "a"]]), &["--session", run.id()]).result(), &json!([null]));
    assert_eq!(home.remit(&["runs", "--json"]).json().as_array().unwrap().len(), 2, "no curator ran");
}

#[test]
fn working_memory_lasts_for_a_named_session_and_across_a_wait() {
    let home = Home::new("");
    let read = |session| home.remember(json!([["working.get", "a"]]), &["--session", session]).result()[0].clone();
    home.remember(json!([["working.set", "a", "kept"]]), &["--session", "s"]);
    assert_eq!([read("s"), read("t")], [json!("kept"), Value::Null]);
    assert_eq!(home.memory(&["end-session", "s"])["removed"], 1);
    assert_eq!(read("s"), Value::Null);

    let waiting = home.remember(json!([["working.set", "a", 1], ["ask"], ["working.get", "a"]]), &[]);
    assert_eq!(home.go_on(&["approve", waiting.decision()]).result()[2], 1);
}

#[test]
fn a_follow_up_finds_the_working_memory_of_the_first_turn_and_another_conversation_does_not() {
    let recall = || calls([("recall_working", json!({ "key": "plan" }))]);
    let note = calls([("propose_working", json!({ "key": "plan", "value": "a quiet plan" }))]);
    let model = Server::model([note, says("Noted."), recall(), says("Found."), recall(), says("Gone.")]);
    let (home, agent) =
        (model.home(), "tools: [memory-recall, memory-propose]\nmemory_profile: { working_memory: write }");
    let first = home.ask(agent, &[]);
    home.remit(&["run", "--continue", first.id(), "And?"]).expect(0);
    let recalled = || model.last().body.rsplit_once(r#""role":"tool""#).unwrap().1.contains("a quiet plan");
    assert!(recalled());
    home.ask(agent, &[]);
    assert!(!recalled());
}

#[test]
fn an_ephemeral_conversations_working_memory_ends_with_its_run() {
    let model = Server::model([calls([("propose_working", json!({ "key": "plan", "value": 1 }))]), says("Noted.")]);
    let home = model.home();
    let profile = "memory_profile: { working_memory: write, retention_class: ephemeral }";
    let run = home.ask(&format!("tools: [memory-recall, memory-propose]\n{profile}"), &[]);
    assert_eq!(run.result(), "Noted.");
    assert_has(&model.last().said("tool")[0], "mem_");
    assert_eq!(home.memory(&["list", "--tier", "working"]), json!([]));
}

#[test]
fn a_canonical_record_is_versioned_and_only_one_of_two_writers_wins() {
    let home = Home::new("");
    home.remember(json!([["canonical.propose", "limit", 10, 0]]), &[]);
    let slow = home.remember(json!([["canonical.propose", "limit", 20, 1], ["ask"]]), &[]);
    home.remember(json!([["canonical.propose", "limit", 30, 1]]), &[]);
    assert_has(home.go_on(&["approve", slow.decision()]).progress, "1 rejected");
    assert_has(home.memory(&["list", "--state", "rejected"])[0]["reason"].to_string(), "another version");

    let steps = json!([
        ["canonical.get", "limit"],
        ["canonical.version", "limit", 1],
        ["canonical.version", "limit", 3],
        ["canonical.propose", "limit", 40, 1]
    ]);
    let result = home.remember(steps, &[]).result().clone();
    assert_eq!((&result[0][0]["value"], &result[0][0]["version"]), (&json!("30"), &json!(2)));
    assert_eq!(
        [&result[1][0]["value"], &result[2], &result[3]],
        [&json!("10"), &json!([]), &json!({ "failed": "conflict" })]
    );
}

#[test]
fn the_graph_gives_typed_neighbours_and_the_shortest_bounded_path() {
    let home = Home::new("");
    let edges = ["a owns b", "b owns c", "c owns d", "a knows c", "d knows a"];
    home.remember(edges.map(|edge| json!([vec!["graph.propose"], edge.split(' ').collect()].concat())).into(), &[]);
    let found = home.recall(json!([
        ["graph.neighbours", "a", "out"],
        ["graph.neighbours", "a", "both", "knows"],
        ["graph.neighbours", "a", "in"],
        ["graph.path", "a", "d", "out", 6],
        ["graph.path", "a", "d", "both", 6],
        ["graph.path", "a", "d", "out", 1],
        ["graph.path", "a", "z", "both", 6]
    ]));
    let expected: [&[&str]; 7] = [
        &["a knows c", "a owns b"],
        &["d knows a", "a knows c"],
        &["d knows a"],
        &["a knows c", "c owns d"],
        &["d knows a"],
        &[],
        &[],
    ];
    assert_eq!(found, expected);
    assert_eq!(
        home.remember(json!([["graph.path", "a", "d", "out", 7]]), &[]).result()[0]["failed"],
        "invalid_arguments"
    );
}

#[test]
fn a_series_is_read_by_range_and_as_of_a_time() {
    let home = Home::new("");
    let points = [(3, 300), (1, 100), (2, 200)].map(|(value, at)| json!(["temporal.propose", "price", value, at]));
    home.remember(points.into(), &[]);
    let found = home.recall(json!([
        ["temporal.range", "price", 100, 300],
        ["temporal.as_of", "price", 200],
        ["temporal.as_of", "price", 299],
        ["temporal.as_of", "price", 99],
        ["temporal.range", "other", 0, 999]
    ]));
    let expected: [&[&str]; 5] = [&["1", "2"], &["2"], &["2"], &[], &[]];
    assert_eq!(found, expected);
}

#[test]
fn a_key_replaces_a_fact_and_never_an_event_or_an_audit_note() {
    let home = Home::new("");
    for text in ["old news", "fresh news"] {
        let tiers = ["profile", "procedural", "episodic", "audit"];
        home.remember(tiers.map(|tier| json!([format!("{tier}.propose"), text, "k"])).into(), &[]);
    }
    let found = home.recall(json!([
        ["profile.recent"],
        ["procedural.search", "news"],
        ["profile.get", "k"],
        ["episodic.get", "k"],
        ["episodic.recent"],
        ["audit.recent"],
        ["episodic.recent", 1],
        ["profile.search", "old"]
    ]));
    let (fresh, both): (&[&str], &[&str]) = (&["fresh news"], &["fresh news", "old news"]);
    assert_eq!(found, [fresh, fresh, fresh, fresh, both, both, fresh, &[]]);
}

#[test]
fn the_audit_tier_reads_the_journal_of_the_runs_in_scope_without_payloads() {
    let home = Home::new("");
    let [ada, bob] =
        ["ada", "bob"].map(|subject| home.remember(json!([["audit.propose", "private"]]), &["--subject", subject]));
    let seen = |scope: &str, arguments: &[&str]| {
        let run =
            home.run_with(rememberer(json!({ "recall_scope": scope })), json!([["audit.journal", 1000]]), arguments);
        let journal = run.result()[0].to_string();
        assert!(!journal.contains("private"));
        [&ada, &bob].map(|run| journal.contains(&format!(r#""thread":"{}""#, run.id())))
    };
    assert_eq!(seen("subject", &["--subject", "ada"]), [true, false]);
    assert_eq!(seen("tenant", &[]), [true, true]);
    assert_eq!(seen("tenant", &["--tenant", "other"]), [false, false]);
}

#[test]
fn what_is_past_a_limit_is_refused_by_name() {
    let steps = json!([
        ["semantic.propose", "x".repeat(70_000)],
        ["profile.propose", "a", "k".repeat(513)],
        ["profile.propose", " "],
        ["profile.recent", 1001],
        ["semantic.search", "q".repeat(5000)],
        ["profile.propose", "a\u{0}b"]
    ]);
    let run = Home::new("").remember(steps, &[]);
    assert_eq!(run.statuses(), ["denied invalid_arguments"; 6]);
    assert_has(run.calls()[0]["payloads"]["message"].to_string(), "64 KiB");
}

#[test]
fn the_terms_of_a_memory_tool_govern_its_calls() {
    let home = Home::new("");
    let under = |recall: Value, propose: Value, steps| {
        home.run_with(forged("tests/guests/rememberer", json!({ "tool_permissions": [recall, propose] })), steps, &[])
    };
    let (recall, propose) = (json!({ "tool_id": "memory-recall" }), json!({ "tool_id": "memory-propose" }));
    let limited = json!({ "tool_id": "memory-recall", "rate_limits": ["1/min per run"] });
    assert_eq!(
        under(limited, propose, json!([["profile.recent"], ["audit.recent"]])).ending(),
        "budget_exhausted calls rate_limits"
    );
    let gated = json!({ "tool_id": "memory-propose", "approval_tier": "human" });
    assert_eq!(under(recall, gated, json!([["profile.propose", "a"]])).ending(), "waiting");
}

#[test]
fn a_markdown_agent_gets_recall_and_propose_as_tools_within_its_scope() {
    let model = Server::model([
        calls([("propose_profile", json!({ "key": "drink", "text": "Likes rooibos" }))]),
        says("Noted."),
        calls([
            ("recall_profile", json!({ "query": "what do they like?" })),
            ("recall_profile", json!({ "subject": "bob" })),
        ]),
        says("Rooibos."),
    ]);
    let home = model.home();
    let frontmatter =
        "tools: [memory-recall, memory-propose]\nmemory_profile: { profile_memory_access: write, recall_scope: agent }";
    for _ in 0..2 {
        home.ask(frontmatter, &["--subject", "ada"]).result();
    }
    let request = model.last();
    assert_eq!(request.tool_names(), ["blocked", "recall_profile", "propose_profile"]);
    assert_eq!(
        request.json()["tools"][1]["function"]["parameters"]["properties"]["scope"]["enum"],
        json!(["session", "agent"])
    );
    assert_has(&request.said("tool")[0], "Likes rooibos");
    assert_has(&request.said("tool")[1], "`subject` is not an argument");
}

#[test]
fn the_concierge_remembers_a_customer_between_runs() {
    let home = Home::new("");
    let visit = |subject, input| {
        home.run_with(built("example-agents/concierge"), input, &["--subject", subject]).result().clone()
    };
    assert_eq!(
        visit("ada", json!({ "says": "The kettle leaks", "facts": { "name": "Ada" } }))["greeting"],
        "Welcome, Ada."
    );
    let again = json!({ "says": "Any news on my leaking kettle?" });
    let expected =
        json!({ "greeting": "Welcome back, Ada.", "known": { "name": "Ada" }, "related": ["The kettle leaks"] });
    assert_eq!(visit("ada", again.clone()), expected);
    assert_eq!(visit("bob", again), json!({ "greeting": "Welcome.", "known": {}, "related": [] }));
}
