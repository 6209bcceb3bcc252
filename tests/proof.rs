//! Whatever is done to a store or an export without the key is detected and located.

use remit_journal::{Digest, Record};

use crate::support::*;

/// Three runs, each of five records, in a store with nothing to stop a change.
fn three_runs() -> (Home, [String; 3]) {
    let home = Home::new(ECHO_API);
    let runs =
        [1, 2, 3].map(|n| home.run(probe(json!({})), json!([{ "get": n }, { "post": "pay 10" }])).id().to_owned());
    home.remit(&["verify"]).expect(0);
    let triggers = [
        "runs_are_append_only",
        "outcomes_are_append_only",
        "records_are_append_only",
        "log_is_append_only",
        "runs_are_kept",
        "outcomes_are_kept",
        "records_are_kept",
        "log_is_kept",
    ];
    home.drop_triggers(&triggers);
    (home, runs)
}

type Edit = fn(&mut Vec<Record>);

/// Each edit, and the first record that it touches.
const EDITS: [(Edit, u64); 5] = [
    (|records| records[2].at.0 += 1, 2),
    (|records| records[2].actor = "someone".into(), 2),
    (|records| drop(records.remove(1)), 1),
    (
        |records| {
            records.swap(1, 2);
            (records[1].clock, records[2].clock) = (1, 2);
        },
        1,
    ),
    (|records| records.truncate(3), 3),
];

fn rehash(records: &mut [Record]) {
    let mut parent = None;
    for (record, clock) in records.iter_mut().zip(0..) {
        (record.clock, record.parent) = (clock, parent);
        record.id = record.compute_id();
        parent = Some(record.id);
    }
}

fn records_of(home: &Home, run: &str) -> Vec<Record> {
    block_on(async { home.store().await.project("local").records(run, 0).await.unwrap() })
}

fn put(home: &Home, run: &str, records: &[Record]) {
    let blob = |bytes: &[u8]| home.blob(bytes);
    let rows = records.iter().map(|Record { id, clock, parent, actor, kind, at, body, parts, .. }| {
        let parent = parent.map_or("NULL".into(), |parent| blob(&parent.0));
        format!(
            "('{run}', {clock}, {}, {parent}, '{actor}', '{kind}', {}, '{body}', {})",
            blob(&id.0),
            at.0,
            blob(parts)
        )
    });
    let (rows, head) = (rows.collect::<Vec<_>>().join(","), blob(&records.last().unwrap().id.0));
    home.sql(&format!("DELETE FROM records WHERE thread = '{run}'; INSERT INTO records VALUES {rows}; UPDATE outcomes SET head = {head} WHERE run = '{run}'")).unwrap();
}

fn remove(home: &Home, run: &str) {
    let tables = [("records", "thread"), ("outcomes", "run"), ("runs", "id")];
    tables
        .iter()
        .for_each(|(table, column)| home.sql(&format!("DELETE FROM {table} WHERE {column} = '{run}'")).unwrap());
}

#[test]
fn an_edit_to_a_stored_run_is_located_and_rehashing_does_not_hide_it() {
    let (home, [first, run, _]) = three_runs();
    let original = records_of(&home, &run);
    for (edit, clock) in EDITS {
        let mut records = original.clone();
        edit(&mut records);
        put(&home, &run, &records);
        assert_has(home.remit(&["verify"]).expect(1).stdout, &format!("{run}: record {clock} "));
        rehash(&mut records);
        put(&home, &run, &records);
        for arguments in [&["verify"][..], &["verify", &run]] {
            let faults = home.remit(arguments).expect(1).stdout;
            assert!(faults.contains(&run) && !faults.contains(&first), "{faults}");
        }
    }
    put(&home, &run, &original);
    home.remit(&["verify"]).expect(0);
}

#[test]
fn removing_a_whole_run_is_detected_with_or_without_its_entry() {
    for (index, without_entry) in [(1, "the log is missing entry 1"), (2, "the log ends after 2 entries")] {
        let (home, runs) = three_runs();
        remove(&home, &runs[index]);
        assert_has(
            home.remit(&["verify"]).expect(1).stdout,
            &format!("{}: record 4 was signed, and has been removed", runs[index]),
        );
        home.sql(&format!("DELETE FROM log WHERE position = {index}")).unwrap();
        assert_has(home.remit(&["verify"]).expect(1).stdout, without_entry);
    }
}

#[test]
fn a_checkpoint_kept_elsewhere_shows_a_store_that_was_rolled_back() {
    let (home, _) = three_runs();
    home.write("early.json", home.remit(&["checkpoint"]).expect(0).stdout);
    home.sql("CREATE TABLE saved AS SELECT * FROM checkpoint").unwrap();
    let run = home.run(probe(json!({})), json!([]));
    home.write("late.json", home.remit(&["checkpoint"]).expect(0).stdout);
    home.remit(&["verify", "--checkpoint", "early.json"]).expect(0);
    remove(&home, run.id());
    home.sql("DELETE FROM log WHERE position = 3; DELETE FROM checkpoint; INSERT INTO checkpoint SELECT * FROM saved")
        .unwrap();
    assert_has(
        home.remit(&["verify", "--checkpoint", "late.json"]).expect(1).stdout,
        "does not begin with the 4 entries",
    );
}

#[test]
fn a_swapped_component_is_detected_even_where_the_run_is_made_to_name_it() {
    let (home, [_, run, _]) = three_runs();
    let (real, other) = (Digest::of(&probe(json!({}))), wat_agent(json!({}), "", ""));
    let digest = Digest::of(&other);
    home.sql(&format!("UPDATE components SET bytes = {}", home.blob(&other))).unwrap();
    assert_has(home.remit(&["verify"]).expect(1).stdout, &format!("{real} has been replaced"));
    assert_has(home.remit(&["verify", &run]).expect(1).stdout, "names another component");

    let mut records = records_of(&home, &run);
    records[0].body = records[0].body.replace(&real.to_string(), &digest.to_string());
    rehash(&mut records);
    put(&home, &run, &records);
    home.sql(&format!("UPDATE components SET digest = {0}; UPDATE runs SET digest = {0}", home.blob(digest.0)))
        .unwrap();
    assert_has(home.remit(&["verify", &run]).expect(1).stdout, "not the ones that were signed");
}

/// An export of `run`'s header with `records`.
fn export(header: &str, records: &[Record]) -> String {
    let lines = records.iter().map(|record| {
        let mut line = json!(record);
        (line["at"], line["body"], line["parts"]) =
            (json!(record.at.0), json!(record.body), json!(const_hex::encode(&record.parts)));
        format!("{line}\r\n")
    });
    format!("{header}\r\n{}", lines.collect::<String>())
}

#[test]
fn an_export_verifies_and_replays_elsewhere_and_only_under_the_given_key() {
    let ((home, [_, run, _]), elsewhere) = (three_runs(), Home::with_database("", None));
    home.remit(&["export", &run, "-o", "run.jsonl"]).expect(0);
    let (file, key, original) = (home.read("run.jsonl"), home.remit(&["key"]).stdout, records_of(&home, &run));
    let header = file.lines().next().unwrap();
    let verify = |text: &str| {
        elsewhere.write("run.jsonl", text);
        elsewhere.remit(&["verify", "run.jsonl", "--key", &key])
    };
    verify(&export(header, &original)).expect(0);
    verify(&file).expect(0);
    assert_has(elsewhere.remit(&["replay", "run.jsonl"]).expect(0).stdout, "2 calls");
    assert!(!elsewhere.path("data/remit/remit.db").exists());
    assert_has(elsewhere.remit(&["verify", "run.jsonl"]).refusal(), "--key");
    elsewhere.remit(&["key"]).expect(0);
    assert_has(elsewhere.remit(&["verify", "run.jsonl"]).expect(1).stdout, "not signed by the key");

    for (edit, clock) in EDITS {
        let mut records = original.clone();
        edit(&mut records);
        assert_has(
            verify(&export(header, &records)).expect(1).stdout.replace("records", "record"),
            &format!("record {clock} "),
        );
        rehash(&mut records);
        verify(&export(header, &records)).expect(1);
    }
    let swapped = file.replacen(r#""component":"00"#, r#""component":"01"#, 1);
    assert_has(verify(&swapped).expect(1).stdout, "names another component");
    let paid_more = file.replace(&const_hex::encode("pay 10"), &const_hex::encode("pay 99"));
    assert_has(verify(&paid_more).expect(1).stdout, "record 0 ");

    elsewhere.write("run.jsonl", export(header, &original[..2]));
    assert_has(elsewhere.remit(&["replay", "run.jsonl"]).expect(1).stdout, "record 2 is missing");
    let mut records = original.clone();
    records[1].body = records[1].body.replace("tool:api/get", "tool:api/post");
    rehash(&mut records);
    elsewhere.write("run.jsonl", export(header, &records));
    assert_has(elsewhere.remit(&["replay", "run.jsonl"]).expect(1).stdout, "call 1");
}

#[test]
fn a_key_from_the_environment_signs_and_is_not_stored() {
    let mut home = Home::new("");
    home.env.push(("REMIT_SIGNING_KEY", "ab".repeat(32)));
    home.run(wat_agent(json!({}), "", ""), json!({}));
    let key: remit_journal::proof::Key = "ab".repeat(32).parse().unwrap();
    // A database is opened only with its key.
    home.env.truncate(home.pick(0, 1));
    home.remit(&["verify", "--key", &key.public().to_string()]).expect(0);
    assert!(!home.stored_bytes().contains(&"ab".repeat(32)));
}

#[test]
fn a_later_run_does_not_vouch_for_a_forged_checkpoint_but_a_key_can_be_changed() {
    let (mut home, _) = three_runs();
    let old = home.remit(&["key"]).stdout;
    home.env.push(("REMIT_SIGNING_KEY", "ab".repeat(32)));
    home.env.extend(home.pick(None, Some(("REMIT_REPLACES_KEY", old.clone()))));
    home.run(probe(json!({})), json!([]));
    home.remit(&["verify", "--key", &old, "--key", &home.remit(&["key"]).stdout]).expect(0);

    let (home, [.., last]) = three_runs();
    remove(&home, &last);
    home.sql("UPDATE checkpoint SET (size, hash) = (SELECT position, previous FROM log WHERE position = 2); DELETE FROM log WHERE position = 2").unwrap();
    home.run(probe(json!({})), json!([]));
    assert_has(home.remit(&["verify"]).expect(1).stdout, "checkpoint after 2 entries was not signed");
}

#[test]
fn an_approval_written_into_the_store_is_not_acted_on() {
    let server = Server::start(|_, _| Reply::ok(1));
    let home = Home::new(&server.as_gated_api());
    let run = home.run(probe(json!({})), json!([{ "post": {} }]));
    let mut records = records_of(&home, run.id());
    let answer = json!({ "decision": run.decision(), "request": records[1].id, "verdict": "approved" });
    let forged = Record {
        kind: remit_journal::kind::ANSWER.into(),
        body: answer.to_string(),
        parts: Vec::new(),
        ..records[1].clone()
    };
    records.push(forged);
    rehash(&mut records);
    home.drop_triggers(&["records_are_kept", "outcomes_are_append_only"]);
    put(&home, run.id(), &records);
    for command in ["resume", "cancel"] {
        assert_has(home.remit(&[command, "last"]).refusal(), "not as this instance signed it");
    }
    assert!(server.lines().is_empty());
}

#[test]
fn a_key_that_anyone_can_sign_for_is_no_key() {
    let identity = "did:key:z6MkeXATEjyXENzBXBxgC5EHk2JE5aqd7qMGGtDpLUH1e2Sj";
    assert_has(Home::new("").remit(&["verify", "--key", identity]).expect(2).stderr, "this is not a public key");
}
