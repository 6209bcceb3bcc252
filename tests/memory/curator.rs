//! Nothing is recalled until the curator, or a person, commits it.

use super::*;

#[test]
fn a_proposal_is_invisible_until_it_is_committed_and_keeps_its_lineage() {
    let home = Home::new("");
    let waiting = home.remember(json!([["profile.propose", "tall"], ["profile.recent"], ["ask"]]), &[]);
    assert_eq!(home.recall(json!([["profile.recent"], ["profile.search", "tall"]])), [NOTHING; 2]);
    assert_eq!(home.go_on(&["approve", waiting.decision()]).result()[1], json!([]));

    let record = home.remember(json!([["profile.recent"]]), &[]).result()[0][0].clone();
    let lineage = ["run", "proposer", "committer"].map(|key| record[key].as_str().unwrap());
    assert_eq!(lineage, [waiting.id(), "did:remit:agent:rememberer", "did:remit:agent:remit-curator"]);
    let curated = home.remit(&["runs", "--json", "--agent", "remit-curator"]).json();
    assert_eq!((&curated[0]["parent"], &curated[0]["outcome"]), (&json!(waiting.id()), &json!("completed")));
}

#[test]
fn no_agent_commits_by_claiming_to_be_the_curator() {
    let home = Home::new("[memory]\ncommitted_by = \"people\"");
    let id = home.remember(json!([["profile.propose", "tall"]]), &[]).result()[0].clone();
    let impostor = forged("tests/guests/rememberer", json!({ "agent_id": "remit-curator" }));
    assert_eq!(home.run_with(impostor, json!([["commit", id]]), &[]).statuses(), ["denied not_permitted"]);
    let itself = std::fs::read(repository("guest-sdk/curator/curator.wasm")).unwrap();
    assert_eq!(home.run_with(itself, json!({}), &[]).ending(), "blocked tool_unavailable");
    assert_eq!(home.recall(json!([["profile.recent"]])), [NOTHING]);
}

#[test]
fn the_shipped_curator_judges_secrets_duplicates_retention_and_scope() {
    let home = Home::new("");
    let secret = format!("my token is ghp_{}", "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xYz1Ab");
    let twice = |tier: &str| [json!([format!("{tier}.propose"), "same"]), json!([format!("{tier}.propose"), "same "])];
    let steps = [twice("semantic").as_slice(), &twice("episodic"), &[json!(["profile.propose", secret])]].concat();
    home.remember(steps.into(), &[]);
    home.run_with(rememberer(json!({ "retention_class": "ephemeral" })), json!([["profile.propose", "fleeting"]]), &[]);
    let found = home.recall(json!([["semantic.search", "same"], ["episodic.recent"], ["profile.recent"]]));
    assert_eq!(found.iter().map(Vec::len).collect::<Vec<_>>(), [1, 2, 0]);
    let rejected = home.memory(&["list", "--state", "rejected"]).to_string();
    assert!(
        rejected.contains("GitHub token") && rejected.contains("ephemeral") && !rejected.contains("ghp_"),
        "{rejected}"
    );

    for subject in ["ada", "bob"] {
        let steps = json!([["tenant", "profile.propose", subject, "name"]]);
        home.run_with(rememberer(json!({ "recall_scope": "tenant" })), steps, &["--subject", subject]);
    }
    assert_eq!(home.remember(json!([["profile.get", "name"]]), &["--subject", "ada"]).found(), [["ada"]]);
}

#[test]
fn what_a_cancelled_run_proposed_waits_for_a_person() {
    let home = Home::new("");
    let waiting = home.remember(json!([["profile.propose", "dubious"], ["ask"]]), &[]);
    home.remit(&["cancel", waiting.id()]).expect(0);
    assert_eq!(texts(&home.memory(&["list", "--state", "held"])), ["dubious"]);
}

#[test]
fn the_operators_curator_is_pinned_by_digest_and_what_it_leaves_is_held() {
    let home = Home::new("");
    // It takes a list of steps, so it cannot read a curator's input, and decides nothing.
    home.write("config/remit/curator.wasm", rememberer(json!({})));
    let digest = remit_journal::Digest::of(&rememberer(json!({})));
    let pin = |digest| {
        home.write(
            "config/remit/remit.toml",
            format!("[memory]\ncurator = {{ component = \"curator.wasm\", digest = \"{digest}\" }}"),
        )
    };
    pin(digest);
    assert_has(home.remember(json!([["profile.propose", "one"]]), &[]).progress, "1 held");
    assert_eq!(home.remit(&["runs", "--json"]).json()[0]["digest"], digest.to_string());
    pin(remit_journal::Digest::of(b"another"));
    assert_has(home.remember(json!([["profile.propose", "two"]]), &[]).progress, "not the one in remit.toml");
    assert_eq!(texts(&home.memory(&["list", "--state", "held"])), ["two", "one"]);
}

#[test]
fn the_instance_can_shorten_retention_and_never_lengthen_it() {
    let mut home = Home::new("[retention.classes]\nsession = 400");
    home.is_altered = true.into();
    home.run_with(rememberer(json!({ "retention_class": "session" })), json!([["profile.propose", "brief"]]), &[]);
    let operational = || rememberer(json!({ "retention_class": "operational" }));
    home.run_with(operational(), json!([["profile.propose", "usual"]]), &[]);
    let days = |record: &Value| {
        let expires_at: remit_journal::Time = record["expires_at"].as_str().unwrap().parse().unwrap();
        (expires_at.0 - remit_journal::Time::now().0) / 86_400_000_000 + 1
    };
    assert_eq!(home.memory(&["list"]).as_array().unwrap().iter().map(days).collect::<Vec<_>>(), [90, 1]);

    home.write("config/remit/remit.toml", "[retention.classes]\noperational = 0");
    home.run_with(operational(), json!([["profile.propose", "stillborn"]]), &[]);
    assert!(!home.recall(json!([["profile.recent"]]))[0].contains(&"stillborn".into()));
    assert_eq!(home.remit(&["prune", "--json"]).expect(0).json()["memories"], 2);
    assert_eq!(home.recall(json!([["profile.recent"], ["profile.search", "usual"]])), [vec!["brief"], vec![]]);
}

#[test]
fn a_memory_with_no_class_is_kept_until_the_operator_gives_those_a_period() {
    let mut home = Home::new("[retention.classes]\noperational = 0\ndurable = 0");
    home.is_altered = true.into();
    home.remember(json!([["profile.propose", "proposed"]]), &[]);
    home.write("notes.jsonl", r#"{"tier": "profile", "text": "imported"}"#);
    home.memory(&["import", "notes.jsonl"]);
    home.sql("UPDATE memories SET proposed_at = 0").unwrap();
    let pruned = |home: &Home| home.remit(&["prune", "--json"]).expect(0).json()["memories"].take();
    assert_eq!(pruned(&home), 0);
    let listed = home.memory(&["list"]);
    assert_eq!(texts(&listed), ["imported", "proposed"]);
    assert!(!listed.to_string().contains("expires_at") && !listed.to_string().contains("retention"), "{listed}");

    home.write("config/remit/remit.toml", "[retention]\nunclassed = 30");
    home.remember(json!([["profile.propose", "recent"]]), &[]);
    assert_eq!(pruned(&home), 2);
    assert!(home.memory(&["list"])[0]["expires_at"].is_string());
}

#[test]
fn what_is_said_again_is_kept_for_as_long_as_the_later_proposal_would_be() {
    let mut home = Home::new("");
    home.is_altered = true.into();
    let propose = |texts: &[&str]| Value::from_iter(texts.iter().map(|text| json!(["semantic.propose", text])));
    home.remember(propose(&["once", "twice", "classed"]), &[]);
    home.run_with(rememberer(json!({ "retention_class": "regulated" })), propose(&["classed"]), &[]);
    home.sql("UPDATE memories SET proposed_at = 0 WHERE retention = ''").unwrap();
    home.write("config/remit/remit.toml", "[retention]\nunclassed = 30");
    home.remember(propose(&["twice"]), &[]);
    home.remit(&["prune"]).expect(0);
    assert_eq!(texts(&home.memory(&["list"])), ["classed", "twice"]);
}

#[test]
fn an_earlier_proposal_that_is_committed_late_replaces_nothing() {
    let home = Home::new("");
    let waiting = home.remember(json!([["profile.propose", "old", "address"], ["ask"]]), &[]);
    home.remember(json!([["profile.propose", "new", "address"]]), &[]);
    home.go_on(&["approve", waiting.decision()]).result();
    assert_eq!(home.recall(json!([["profile.get", "address"], ["profile.recent"]])), [["new"], ["new"]]);
}

#[test]
fn a_value_that_is_corrected_back_is_no_duplicate() {
    let home = Home::new("");
    for value in [1, 2, 1] {
        home.remember(json!([["temporal.propose", "price", value, 5]]), &[]);
    }
    assert_eq!(texts(&home.memory(&["list"])), ["1", "2", "1"]);
}
