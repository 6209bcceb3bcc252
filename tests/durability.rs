//! A record is on disk before anything depends on it, and a run that cannot record stops.

use std::sync::Arc;

use crate::support::*;

/// Runs two effects. `meanwhile` acts on the instance while the server holds the first.
fn during_an_effect(meanwhile: impl Fn(&Home) + Send + Sync + 'static) -> (Output, Server) {
    let home = Arc::new(Home::new(""));
    let shared = home.clone();
    let server = Server::start(move |request, _| {
        if request.index == 0 {
            meanwhile(&shared);
        }
        Reply::ok("1")
    });
    home.write("config/remit/remit.toml", server.as_api(""));
    home.write("agent.wasm", probe(json!({})));
    (
        home.remit(&["run", "agent.wasm", "--workspace", "work", "--input", r#"[{"repeat":[2,{"post":{"n":1}}]}]"#]),
        server,
    )
}

#[test]
fn another_process_can_read_an_intent_when_its_effect_arrives() {
    let (output, server) = during_an_effect(|home| {
        let intent = home.records("last").pop().unwrap();
        assert_eq!(
            (&intent["kind"], &intent["payloads"]["request"]),
            (&json!("core.call.intent.v1"), &json!(r#"{"n":1}"#))
        );
    });
    output.expect(0);
    assert_eq!(server.lines().len(), 2);
}

#[test]
fn a_journal_that_cannot_be_written_stops_the_run_before_its_next_effect() {
    let (output, server) = during_an_effect(|home| {
        let fail =
            home.pick("BEGIN SELECT RAISE(ABORT, 'disk is full'); END", "EXECUTE FUNCTION refuse('disk is full')");
        home.sql(&format!("CREATE TRIGGER is_full BEFORE INSERT ON records {fail}")).unwrap();
    });
    assert_eq!((output.code, output.stdout.as_str(), server.lines().len()), (1, "", 1));
    assert_has(output.stderr, "its journal cannot be written");
}

#[test]
fn a_run_that_has_been_taken_over_makes_no_further_effect() {
    let (output, server) = during_an_effect(|home| home.sql("UPDATE runs SET epoch = epoch + 1").unwrap());
    assert_eq!((output.code, server.lines().len()), (1, 1));
    assert_has(output.stderr, "another process has taken over");
}

#[test]
fn a_killed_process_leaves_its_intent_and_an_unfinished_run() {
    let server = Server::start(|_, _| Reply::Hang);
    let home = Home::new(&server.as_api(""));
    home.write("agent.wasm", probe(json!({})));
    let mut child = home.spawn(&["run", "agent.wasm", "--workspace", "work", "--input", r#"["now",{"post":{}}]"#]);
    server.wait_for(1);
    child.kill().unwrap();
    child.wait().unwrap();
    let kinds: Vec<_> = home.records("last").iter().map(|record| record["kind"].clone()).collect();
    assert_eq!(kinds, ["core.work.loop.v1", "core.call.v1", "core.call.intent.v1"]);
    assert_has(home.remit(&["runs"]).stdout, "unfinished");
}

#[test]
fn many_processes_can_share_a_new_store() {
    let home = Home::with_database("", admin_url().map(|admin| Database::copy(&admin, "template0")));
    home.write("agent.wasm", wat_agent(json!({}), "", ""));
    let children: Vec<_> = (0..20).map(|_| home.spawn(&["run", "agent.wasm"])).collect();
    for child in children {
        let errors = Output::from(child.wait_with_output().unwrap()).expect(0).stderr;
        assert!(!errors.to_lowercase().contains("warn"), "{errors}");
    }
    let runs = home.remit(&["runs", "--json"]).json();
    assert_eq!(Vec::from_iter(runs.as_array().unwrap().iter().map(|run| &run["outcome"])), ["completed"; 20]);
    // They have agreed on one key, and their entries make one log.
    let report = home.remit(&["verify", "--json"]).expect(0).json();
    assert_eq!((&report["runs"], &report["unsigned"]), (&json!(20), &json!(0)));
}

#[test]
fn rows_are_append_only_and_tampering_is_located() {
    let tampered = |statement: &str| {
        let home = Home::new(ECHO_API);
        home.run(probe(json!({})), json!([{ "get": "first" }, { "get": "second" }]));
        for update in [
            "UPDATE runs SET agent = ''",
            "UPDATE outcomes SET outcome = ''",
            "UPDATE records SET body = ''",
            "DELETE FROM records",
        ] {
            assert_has(home.sql(update).unwrap_err().to_string(), "append-only");
        }
        home.drop_triggers(&["records_are_kept", "outcomes_are_append_only", "runs_are_append_only"]);
        home.sql(&statement.replace("EMPTY", &home.blob([]))).unwrap();
        home.remit(&["log"])
    };
    assert_has(tampered("DELETE FROM records WHERE clock = 1").expect(1).stderr, "record 1 is missing");
    assert_has(
        tampered("DELETE FROM records WHERE clock > 1").expect(1).stderr,
        "record 2 should lead to the run's outcome",
    );
    assert_has(tampered("UPDATE runs SET version = '9'").expect(1).stderr, "record 0 disagrees with the run's row");
    assert_has(
        tampered("UPDATE outcomes SET outcome = 'failed'").expect(1).stderr,
        "record 3 disagrees with the run's row",
    );
    let erased = tampered("UPDATE records SET parts = EMPTY WHERE clock = 1").expect(0).stdout;
    assert_has(&erased, "(erased)");
    assert_has(&erased, "chain intact and sealed");
}

#[test]
fn a_store_from_a_newer_remit_is_left_alone() {
    let home = Home::new("");
    home.run(wat_agent(json!({}), "", ""), json!({}));
    let future = "SELECT 9999, 'future', installed_on, success, checksum, 0 FROM _sqlx_migrations WHERE version = 1";
    home.sql(&format!("INSERT INTO _sqlx_migrations {future}")).unwrap();
    assert_has(home.remit(&["runs"]).refusal(), "upgrade Remit");
}
