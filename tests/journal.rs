//! The record format: chained, shared between payloads, erasable, and fixed.

use remit_journal::{Broken, Chain, Digest, Payload, Reader, Record, Time, did, kind};

use crate::support::*;

fn thread(payloads: &[Payload<'_>]) -> Vec<Record> {
    let mut chain = Chain::new("run_1".into());
    payloads
        .iter()
        .map(|payload| chain.append(&did("agent", "a"), kind::CALL, Time(7), &json!({ "n": 1 }), [*payload]))
        .collect()
}

fn read(records: &[Record]) -> Result<Vec<Option<Vec<u8>>>, Broken> {
    let mut reader = Reader::default();
    records.iter().map(|record| Ok(reader.push(record)?.get("request"))).collect()
}

fn three() -> Vec<Record> {
    thread(&["one", "two", "three"].map(|text| Payload::whole("request", text)))
}

#[test]
fn a_records_id_is_the_documented_hash() {
    let record = Chain::new("t".into()).append(&"a".into(), "k", Time(2), &json!({ "n": 1 }), None);
    let fields = b"\0\0\0\x01t\0\0\0\x01a\0\0\0\x01k\0\0\0\x07{\"n\":1}";
    let input =
        [b"remit.record.v1\0".as_slice(), &[0; 32], &0_u64.to_be_bytes(), &2_u64.to_be_bytes(), fields].concat();
    assert_eq!(record.id, Digest::of(&input));
    let keys: Vec<_> = serde_json::to_value(&record).unwrap().as_object().unwrap().keys().cloned().collect();
    assert_eq!(keys, ["id", "thread", "clock", "parent", "actor", "kind", "at", "body"]);
}

#[test]
fn a_change_to_any_field_or_payload_is_located() {
    let edits: [fn(&mut Record); 8] = [
        |record| record.thread = "run_2".into(),
        |record| record.clock += 1,
        |record| record.parent = None,
        |record| record.actor = "someone".into(),
        |record| record.kind = kind::INTENT.into(),
        |record| record.at.0 += 1,
        |record| record.body = record.body.replace(":1", ":2"),
        |record| *record.parts.last_mut().unwrap() ^= 1,
    ];
    for edit in edits {
        let mut records = three();
        edit(&mut records[1]);
        assert_eq!(read(&records).unwrap_err().clock, 1);
    }
    let mut rehashed = three();
    rehashed[1].at.0 += 1;
    rehashed[1].id = rehashed[1].compute_id();
    assert_eq!(read(&rehashed).unwrap_err().clock, 2);
}

#[test]
fn an_erased_payload_leaves_a_chain_that_verifies_and_nothing_to_guess_from() {
    let mut records = three();
    records[1].parts.clear();
    assert_eq!(read(&records).unwrap(), [Some(b"one".to_vec()), None, Some(b"three".to_vec())]);
    assert_ne!(records[1].body, three()[1].body);
}

#[test]
fn a_growing_transcript_takes_linear_space() {
    let transcript: String = (0..400).map(|turn| format!("message {turn:03};")).collect();
    let cuts: Vec<usize> = (1..400).map(|turn| turn * 12).collect();
    let requests: Vec<_> = (1..=400)
        .map(|turn| Payload { name: "request", bytes: &transcript.as_bytes()[..turn * 12], cuts: &cuts[..turn - 1] })
        .collect();
    let records = thread(&requests);
    assert!(records[399].size() <= records[9].size() + 8);
    let expected: Vec<_> = requests.iter().map(|request| Some(request.bytes.to_vec())).collect();
    assert_eq!(read(&records).unwrap(), expected);
}

#[test]
fn runs_are_found_by_agent_and_by_the_start_of_their_id() {
    let home = Home::new(ECHO_API);
    assert_has(home.remit(&["log"]).refusal(), home.pick("nothing has run yet", "there is no run `last`"));
    let first = home.run(probe(json!({})), json!([{ "log": "hello" }])).envelope["run"].as_str().unwrap().to_owned();
    home.run(wat_agent(json!({}), "", ""), json!({}));
    let agents = |arguments: &[&str]| {
        let runs = home.remit(&[&["runs", "--json"], arguments].concat()).json();
        runs.as_array().unwrap().iter().map(|run| run["agent"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(agents(&[]), ["handmade", "probe"]);
    assert_eq!(agents(&["--agent", "probe"]), ["probe"]);
    assert_eq!(agents(&["-n", "1"]), ["handmade"]);
    assert_has(home.remit(&["log", &first[4..24].to_lowercase()]).stdout, "info: hello");
    assert_has(home.remit(&["log", "run_"]).refusal(), "more than one run");
    assert_has(home.remit(&["log", "%' OR 1"]).refusal(), "there is no run");
}

#[test]
fn one_project_cannot_see_anothers_runs() {
    let home = Home::new("");
    let run = home.run(wat_agent(json!({}), "", ""), json!({})).envelope["run"].as_str().unwrap().to_owned();
    block_on(async {
        let store = home.store().await;
        for (project, records) in [("local", 2), ("other", 0)] {
            let (project, all) = (store.project(project), remit_store::RunFilter { limit: 9, ..Default::default() });
            assert_eq!(project.records(&run, 0).await.unwrap().len(), records);
            assert_eq!(project.runs(all).await.unwrap().len(), records / 2);
        }
    });
}
