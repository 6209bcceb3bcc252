//! Reviews make a record, and the record chooses and informs, but grants nothing.

use super::*;
use crate::shared::served::*;

fn quoter(id: &str) -> Vec<u8> {
    probe(json!({ "agent_id": id, "task_surface": { "supported_task_classes": ["quote", "audit"] } }))
}

#[test]
fn trust_is_the_wilson_bound_for_each_actor_and_domain_and_fades() {
    let home = Home::new(ECHO_API);
    let run = |home: &Home, class| home.run_with(quoter("a"), json!([]), &["--workspace", "work", "--task", class]);
    let review = |home: &Home, arguments: &[&str]| home.remit(&[&["review", "last", "--json"], arguments].concat());
    for (verdict, expected) in [("good", 0.2065), ("GOOD", 0.3424), ("bad", 0.2077)] {
        run(&home, "quote");
        assert_eq!(review(&home, &[verdict]).json()["trust"], expected);
    }
    assert_eq!(review(&home, &["good"]).json()["trust"], 0.4385, "a second thought replaces the first");
    run(&home, "audit");
    assert_has(review(&home, &["good", "--of", "tester"]).expect(2).stderr, "their own work");
    assert_has(review(&home, &["good", "--of", "nobody"]).expect(2).stderr, "did nothing in");
    home.run_with(quoter("a"), json!([]), &["--tenant", "tess", "--task", "audit"]);
    let of_person = review(&home, &["good", "--of", "tess"]).json();
    assert_eq!(of_person, json!({ "actor": "did:remit:tenant:tess", "domain": "audit", "trust": 0.2065, "runs": 1 }));

    home.sql("UPDATE reviews SET at = at - 90 * 86400000000").unwrap();
    assert_eq!(home.remit(&["trust", "a", "--json"]).json()[0]["trust"], 0.2808);
    assert_eq!(home.remit(&["trust", "--domain", " Audit", "--json"]).json().as_array().unwrap().len(), 1);
    home.remit(&["verify"]).expect(0);
}

#[test]
fn policy_reads_trust() {
    let gated = ECHO_API.replace(r#", approval_tier = "none""#, "");
    let home = Home::new(&format!("{gated}[policy]\npacks = {{ earned = \"earned.cedar\" }}"));
    let rule = r#"permit (principal, action, resource) when { context.trust.greaterThan(decimal("0.2")) };"#;
    home.write("config/remit/earned.cedar", rule);
    let post = || home.run(probe(json!({})), json!([{ "post": 1 }]));
    home.go_on(&["approve", post().decision()]);
    home.remit(&["review", "last", "good"]).expect(0);
    assert_eq!(*post().result(), json!([1]));
}

#[test]
fn a_task_for_a_class_goes_to_the_eligible_agent_with_the_best_record() {
    let served = Served::of(Home::new(ECHO_API));
    served.call(&served.owner, &format!("PATCH {ACME}"), json!({ "enable": ["api"] })).expect(200);
    let start = |agent: &str, class: &str| {
        let new = json!({ "agent": agent, "task": class, "input": [], "wait": true });
        served.post(&served.owner, &format!("{ACME}/runs"), new)
    };
    for id in ["a", "b"] {
        served.upload(ACME, quoter(id)).expect(201);
    }
    let review = format!("{ACME}/runs/{}/review", start("b", "quote").field(200, "run"));
    served.post(&served.owner, &review, json!({ "approved": true })).expect(200);
    assert_eq!(served.column(&format!("{ACME}/commands"), "body/command").last().unwrap(), "review_run");

    let records = served.get(&served.owner, &format!("{ACME}/runs/{}/records", start("", "quote").field(200, "run")));
    assert_eq!(records.expect(200)["items"][0]["body"]["chosen_from"], json!([["b", 0.2065], ["a", 0.0]]));
    assert_eq!(start("", "audit").field(200, "agent"), "a");
    served.post(&served.owner, &format!("{ACME}/switches/on"), json!({ "agent": "b" })).expect(200);
    assert_eq!(start("", "quote").field(200, "agent"), "a");
    start("", "sing").problem(404, "no_eligible_agent");
    assert_eq!(served.get(&served.owner, &format!("{RIVAL}/trust")).expect(200)["items"], json!([]));
}

#[test]
fn a_folder_of_agents_and_a_workflows_step_choose_in_the_same_way() {
    let home = Server::model([says("Quoted.")]).home();
    let keys = "task_surface: { supported_task_classes: [quote] }\nworkflow_roles: [{ workflow_id: ask, role: quoter, task_class: quote }]";
    for id in ["a", "b"] {
        home.write(&format!("team/{id}.agent.md"), format!("---\n{keys}\n---\nQuote."));
    }
    home.run_file("team/b.agent.md", json!("Bolts"), &["--task", "quote"]);
    home.remit(&["review", "last", "good"]).expect(0);
    assert_eq!(home.run_file("team", json!("Nuts"), &["--task", "quote"]).envelope["agent"], "b");

    home.write("team/ask.workflow.yaml", "steps: [{ id: quote, agent: [a, b], role: quoter, with: Screws }]");
    let run = home.run_file("team", json!({}), &[]);
    assert_eq!(home.children(run.id())[0]["agent"], "b");
    assert_has(run.progress, "goes to b, whose trust is 0.2065");
}
