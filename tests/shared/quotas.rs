//! No project can fill the database for the others.

use super::served::*;
use crate::support::*;

const MIGRATION: &str = include_str!("../../migrations/sqlite/0010_quotas.sql");

fn stored_bytes(home: &Home) -> u64 {
    home.remit(&["project", "show", "acme", "--json"]).expect(0).json()["stored_bytes"].as_u64().unwrap()
}

#[test]
fn a_full_project_is_refused_until_it_is_pruned_and_can_still_be_read_and_managed() {
    let config = format!("{ECHO_API}[tiers.standard]\ndatabase_mb = 6\n[retention]\nunclassed = 0");
    let served = Served::probing(&config, json!({}));
    served.upload(RIVAL, probe(json!({}))).expect(201);
    let (ada, small) =
        (served.token("acme", "ada", "operator"), json!({ "agent": "probe", "input": [], "wait": true }));
    assert_eq!(served.probe(&ada, json!([{ "log": "x".repeat(3 << 20) }]))["outcome"], "completed");
    until(|| served.ask(&ada, small.clone()).status != 200);
    assert_has(served.ask(&ada, small.clone()).problem(409, "database_full"), "`database_mb = 6`");
    served.token("acme", "bob", "operator");
    served.publish(ACME, "another", "tools: []").problem(409, "database_full");
    served.prompt(ACME, "greeting", "Hello.").problem(409, "database_full");
    served.post(&ada, &format!("{ACME}/threads"), json!({ "text": "Hello." })).problem(409, "database_full");
    served.get(&ada, &format!("{ACME}/runs/last")).expect(200);
    served.post(&served.owner, &format!("{RIVAL}/runs"), small.clone()).expect(200);

    served.home.remit(&["prune", "--project", "acme"]).expect(0);
    until(|| served.ask(&ada, small.clone()).status == 200);
}

#[test]
fn by_default_a_project_takes_no_more_than_the_disk_has_free() {
    let served = Served::probing(ECHO_API, json!({}));
    served.upload(RIVAL, probe(json!({}))).expect(201);
    let new = json!({ "agent": "probe", "input": [], "wait": true });
    let disk = rustix::fs::statvfs(served.home.path("")).unwrap();
    let most = served.home.pick(disk.f_bavail * disk.f_frsize, 10 << 30);
    let sizes =
        format!("UPDATE projects SET stored_bytes = CASE project WHEN 'acme' THEN {} ELSE {} END", most * 2, most / 2);
    served.home.sql(&sizes).unwrap();
    until(|| served.ask(&served.owner, new.clone()).status != 200);
    let cause = served.home.pick("MiB that the disk has free", "`database_mb = 10240`");
    assert_has(served.ask(&served.owner, new.clone()).problem(409, "database_full"), cause);
    served.post(&served.owner, &format!("{RIVAL}/runs"), new).expect(200);
}

#[test]
fn the_running_count_is_what_the_migration_finds_by_reading_everything() {
    let served = Served::probing(&format!("{ECHO_API}[retention]\nunclassed = 0"), json!({}));
    served.probe(&served.owner, json!([{ "post": "é".repeat(1000) }]));
    served.home.remit(&["prune", "--project", "acme"]).expect(0);
    served.probe(&served.owner, json!([{ "get": 1 }]));
    let Served { node, home, .. } = served;
    assert_eq!(node.terminate().0, Some(0));
    let notes = ["Ada likes tea.", "Bob does not."]
        .map(|text| json!({ "tier": "episodic", "text": text, "retention_class": "durable" }).to_string());
    home.write("notes.jsonl", notes.join("\n"));
    let memory =
        |words: &[&str]| home.remit(&[&["memory"], words, &["--project", "acme", "--json"]].concat()).expect(0);
    memory(&["import", "notes.jsonl"]);
    memory(&["forget", memory(&["list"]).json()[0]["id"].as_str().unwrap()]);

    let counted = stored_bytes(&home);
    home.sql(&MIGRATION[MIGRATION.find("UPDATE projects").unwrap()..]).unwrap();
    assert!(counted > 0 && counted == stored_bytes(&home), "{counted} {}", stored_bytes(&home));
}

#[test]
fn a_server_plans_to_prune_and_then_prunes_every_project() {
    let served = Served::probing(&format!("{ECHO_API}[retention]\nunclassed = 0"), json!({}));
    served.upload(RIVAL, probe(json!({}))).expect(201);
    for project in [ACME, RIVAL] {
        let new = json!({ "agent": "probe", "input": [{ "log": "a private word" }], "wait": true });
        served.post(&served.owner, &format!("{project}/runs"), new).expect(200);
    }
    assert_has(served.home.stored_bytes(), "a private word");
    let midnight = served.home.pick(
        "UPDATE jobs SET run_at = 0 WHERE key LIKE 'prune %'",
        "UPDATE remit_queue._private_jobs SET run_at = now() WHERE payload::TEXT LIKE '%prune %'",
    );
    until(|| served.home.sql(midnight).is_ok() && !served.home.stored_bytes().contains("a private word"));
}

#[test]
fn peoples_messages_go_when_they_are_due_and_their_thread_goes_on() {
    let served = Served::new();
    let say = |more: &[&str]| {
        served.remit(&served.owner, &[&["thread", "say", "--project", "acme", "--json"], more].concat())
    };
    let prune = |more: &[&str]| served.home.remit(&[&["prune", "--project", "acme", "--json"], more].concat());
    let thread = say(&["a private word"]).expect(0).json()[0]["thread"].as_str().unwrap().to_owned();
    assert_eq!(prune(&[]).expect(0).json()["messages"], 0);

    served.home.write("config/remit/remit.toml", "[retention]\nunclassed = 0");
    assert_eq!(prune(&["--dry-run"]).expect(0).json()["messages"], 1);
    assert_has(served.home.stored_bytes(), "a private word");
    assert_eq!([(); 2].map(|()| prune(&[]).expect(0).json()["messages"].clone()), [1, 0]);
    assert!(!served.home.stored_bytes().contains("a private word"));

    say(&["a later word", "--to", &thread]).expect(0);
    let shown = served.remit(&served.owner, &["thread", "show", &thread, "--project", "acme"]).expect(0).stdout;
    assert!(shown.contains("(erased)") && shown.contains("a later word"), "{shown}");
    served.audit();
}

#[test]
fn far_past_its_quota_a_projects_admin_can_still_stop_and_revoke() {
    let served = Served::probing(&format!("{ECHO_API}[tiers.standard]\ndatabase_mb = 6"), json!({}));
    let (ada, bob) = (served.token("acme", "ada", "admin"), served.token("acme", "bob", "operator"));
    assert_eq!(served.probe(&bob, json!([{ "log": "x".repeat(5 << 20) }]))["outcome"], "completed");
    until(|| served.issue(&ada, "acme", "cat", "operator").status == 409);
    served.remit(&ada, &["kill", "--agent", "probe"]).expect(0);
    served.remit(&ada, &["members", "remove", "bob"]).expect(0);
    served.get(&bob, "/v1/me").expect(401);
}
