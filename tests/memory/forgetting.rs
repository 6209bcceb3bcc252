//! What is forgotten is gone: from the tier, its indexes, every run that held it, and the disk.

use super::*;

const PRIVATE: &str = "lives at Quillfeather Lane";

fn assert_gone(home: &mut Home) {
    home.is_altered = true.into();
    assert!(!home.stored_bytes().to_lowercase().contains("quillfeather"));
    home.remit(&["verify"]).expect(0);
}

#[test]
fn after_a_forget_the_text_is_not_in_the_data_directory() {
    let mut home = Home::new("");
    let ada = ["--subject", "ada", "--session", "s"];
    let first = home.remember(
        json!([["profile.propose", "once lived at Quillfeather Mews", "address"], ["profile.propose", "tall"]]),
        &ada,
    );
    let proposer = home.remember(json!([["profile.propose", PRIVATE, "address"]]), &ada);
    let copier = home.remember(json!([["semantic.propose", PRIVATE, "address"]]), &ada);
    let reader = home.remember(json!([["profile.search", "lane"], ["working.set", "note", PRIVATE]]), &ada);
    let heir = home.remember(json!([["working.get", "note"]]), &ada);
    let waiting =
        home.remember(json!([["profile.get", "address"], ["audit.propose", "saw Quillfeather"], ["ask"]]), &ada);
    let bystander = home.remember(json!([["profile.search", "tall"]]), &ada);
    assert!(home.stored_bytes().contains(PRIVATE));

    let report = home.memory(&["forget", proposer.result()[0].as_str().unwrap()]);
    assert_gone(&mut home);
    for run in [&first, &proposer, &copier, &reader, &heir, &waiting] {
        assert_has(report["runs"].to_string(), run.id());
        assert_has(home.remit(&["replay", run.id()]).refusal(), "the run was erased");
    }
    assert_eq!(home.records(waiting.id()).last().unwrap()["body"]["outcome"], "cancelled");
    home.remit(&["replay", bystander.id()]).expect(0);
    assert_eq!(
        home.remember(json!([["profile.recent"], ["semantic.search", "lane"]]), &ada).found(),
        [vec!["tall"], vec![]]
    );
}

#[test]
fn forgetting_stops_a_run_in_another_process_that_has_recalled_it() {
    let mut home = Home::new("");
    let id = home.remember(json!([["profile.propose", PRIVATE]]), &[]).result()[0].clone();
    let steps = json!([["profile.recent"], ["working.set", "ready", 1], ["sleep", 600_000]]).to_string();
    let running = home.spawn(&["run", "agent.wasm", "--json", "--input", &steps]);
    while home.memory(&["list", "--tier", "working"]) == json!([]) {}
    home.memory(&["forget", id.as_str().unwrap()]);
    assert_eq!(Output::from(running.wait_with_output().unwrap()).json()["outcome"], "cancelled");
    assert_gone(&mut home);
}

#[test]
fn forgetting_reaches_a_conversation_that_goes_on_from_one_that_recalled_it() {
    let model = Server::model([calls([("recall_profile", json!({}))]), says("They live there.")]);
    let mut home = model.home();
    let id = home.remember(json!([["profile.propose", PRIVATE]]), &[]).result()[0].clone();
    let run =
        home.ask("tools: [memory-recall]\nmemory_profile: { profile_memory_access: read, recall_scope: subject }", &[]);
    home.remit(&["run", "--continue", run.id(), "And?"]).expect(0);
    home.remit(&["run", "--continue", "last", "And then?"]).expect(0);
    assert_has(model.last().body, PRIVATE);
    home.memory(&["forget", id.as_str().unwrap()]);
    assert_gone(&mut home);
}

#[test]
fn forgetting_a_subject_erases_their_records_their_runs_and_their_name() {
    let mut home = Home::new("");
    let subject = ["--subject", "ms-quillfeather"];
    home.remember(
        json!([["graph.propose", "she", "owns", "Quillfeather Ltd"], ["temporal.propose", "Quillfeather", 1, 1]]),
        &subject,
    );
    home.remember(json!([["profile.search", "Quillfeather"]]), &subject);
    home.remember(json!([["profile.propose", "kept"]]), &["--subject", "bob"]);
    assert_eq!(home.memory(&["forget", subject[0], subject[1]])["records"].as_array().unwrap().len(), 2);
    assert_gone(&mut home);
    assert_eq!(texts(&home.memory(&["list"])), ["kept"]);
}

#[test]
fn an_agents_request_to_forget_needs_policy_or_a_person_and_stays_within_its_scope() {
    let mut home = Home::new("");
    let propose =
        |home: &Home| home.remember(json!([["profile.propose", PRIVATE]]), &["--subject", "ada"]).result()[0].clone();
    let id = propose(&home);
    let asking = home.remember(json!([["forget", id]]), &["--subject", "ada"]);
    assert_eq!(home.go_on(&["decline", asking.decision()]).statuses(), ["denied declined"]);

    home.write(
        "config/remit/forget.cedar",
        r#"permit (principal, action == Action::"memory:control/forget", resource);"#,
    );
    home.write("config/remit/remit.toml", "[policy]\npacks = { forget = \"forget.cedar\" }");
    assert_eq!(home.remember(json!([["forget", id]]), &["--subject", "bob"]).statuses(), ["error not_found"]);
    assert_eq!(texts(&home.memory(&["list"])), [PRIVATE]);

    let steps = json!([["forget", id]]).to_string();
    home.remit(&["run", "agent.wasm", "--subject", "ada", "--input", &steps]).expect(0);
    assert_gone(&mut home);
    assert_eq!(home.memory(&["list", "--state", "forgotten"])[0]["committer"], "did:remit:agent:remit-curator");
}

#[test]
fn forgetting_a_subject_finds_a_run_that_never_reached_memory() {
    let mut home = Home::new("");
    home.remember(json!([["forget", "Quillfeather"]]), &["--subject", "ada", "--no-wait"]);
    home.memory(&["forget", "--subject", "ada"]);
    assert_gone(&mut home);
}

#[test]
fn forgetting_follows_working_memory_that_has_since_been_removed_and_copies_under_other_keys() {
    let mut home = Home::new("");
    let ada = ["--subject", "ada", "--session", "s"];
    let id = home.remember(json!([["profile.propose", PRIVATE, "address"]]), &ada).result()[0].clone();
    home.remember(json!([["semantic.propose", PRIVATE, "elsewhere"]]), &ada);
    home.remember(json!([["profile.get", "address"], ["working.set", "note", "in Quillfeather"]]), &ada);
    home.remember(json!([["working.get", "note"]]), &ada);
    home.memory(&["end-session", "s"]);
    assert_has(home.remit(&["memory", "forget", id.as_str().unwrap(), "--agent", "a"]).refusal(), "leave out --agent");
    home.memory(&["forget", id.as_str().unwrap()]);
    assert_gone(&mut home);
}

#[test]
fn forgetting_a_subject_erases_the_runs_about_it_that_used_no_memory() {
    let mut home = Home::new(ECHO_API);
    for (subject, word) in [("ada", "her secret"), ("bob", "his secret")] {
        home.run_with(probe(json!({})), json!([{ "log": word }]), &["--workspace", "work", "--subject", subject])
            .result();
    }
    home.is_altered = true.into();
    home.remit(&["memory", "forget", "--subject", "ada"]).expect(0);
    assert_eq!(["her secret", "his secret"].map(|word| home.stored_bytes().contains(word)), [false, true]);
}
