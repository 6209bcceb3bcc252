//! A journal gives back what was written, no damage to it verifies, and replaying it gives the run again.

use remit_journal::{Chain, Payload, Reader, Time, body, kind};
use remit_runtime::Script;
use remit_service::Bundle;

use super::*;

fn exported(home: &Home) -> Vec<u8> {
    home.remit(&["export", "last", "-o", "run.jsonl"]).expect(0);
    home.read("run.jsonl").into()
}

#[test]
fn payloads_come_back_as_they_were_however_they_are_cut_and_shared() {
    rounds(200, |dice| {
        let (mut chain, mut reader, mut parts) = (Chain::new("run".into()), Reader::default(), Vec::new());
        dice.several(12, |dice| {
            parts.truncate(dice.below(2 * parts.len() + 1));
            parts.extend(dice.several(3, |dice| dice.phrase(2, &["", "a", &"long".repeat(40)])));
            let (bytes, cuts) =
                (parts.concat(), Vec::from_iter((1..parts.len()).map(|count| parts[..count].concat().len())));
            let payload = Payload { name: dice.pick(&["request", "result"]), bytes: bytes.as_bytes(), cuts: &cuts };
            let record = chain.append(&"ada".into(), kind::WAIT, Time(0), &body::Wait { call: 1 }, [payload]);
            assert_eq!(reader.push(&record).unwrap().get(payload.name).as_deref(), Some(payload.bytes));
        });
    });
}

#[test]
fn a_damaged_export_verifies_only_where_its_records_are_unchanged() {
    let home = Home::new("");
    home.run(wat_agent(json!({}), "", ""), json!({ "order": 7 }));
    let (file, key) = (exported(&home), home.remit(&["key"]).stdout.parse().unwrap());
    let original = Bundle::parse(&file).unwrap();
    assert!(original.verify(&[key]).faults.is_empty());
    let lines: Vec<Value> = serde_json::Deserializer::from_slice(&file).into_iter().map(Result::unwrap).collect();
    trials(300, |dice| {
        let (at, is_by_bytes) = (dice.below(lines.len()), dice.one_in(2));
        let line = |(number, line)| if number == at { dice.altered(line) } else { line.clone() }.to_string() + "\n";
        let altered = String::from_iter(lines.iter().enumerate().map(line));
        let Ok(bundle) = Bundle::parse(&if is_by_bytes { dice.damaged(&file) } else { altered.into() }) else {
            return false;
        };
        // Payloads may be erased.
        let erased = |bundle: &Bundle| Vec::from_iter(bundle.records().iter().map(|record| record.compute_id()));
        assert!(!bundle.verify(&[key]).faults.is_empty() || erased(&bundle) == erased(&original));
        true
    });
}

#[test]
fn a_forged_journal_whose_hashes_agree_is_read_or_refused() {
    let home = Home::new(&ECHO_API.replace(r#", approval_tier = "none""#, ""));
    let parked = home.run(probe(json!({})), json!(["now", { "race": [1, 2] }, { "post": 3 }]));
    home.go_on(&["approve", parked.decision()]).result();
    let bundle = Bundle::parse(&exported(&home)).unwrap();
    trials(500, |dice| {
        let (mut records, mut head) = (bundle.records().to_vec(), None);
        let forged = &mut records[dice.below(bundle.records().len())];
        match dice.below(4) {
            0 => forged.kind = dice.pick(bundle.records()).kind,
            1 => forged.parts = dice.damaged(&forged.parts),
            _ => forged.body = dice.altered(&forged.body().unwrap()).to_string(),
        }
        let (mut reader, mut script) = (Reader::default(), Script::default());
        records.iter_mut().all(|record| {
            record.parent = head;
            record.id = *head.insert(record.compute_id());
            reader.push(record).is_ok_and(|payloads| script.push(record, &payloads).is_ok())
        })
    });
}

fn step(dice: &mut Dice) -> Value {
    let name = dice.pick(&["a", "b/c", "../out"]);
    match dice.below(12) {
        0 | 1 => json!({ "post": { "it": dice.json(2) } }),
        2 => json!({ "get": dice.json(2) }),
        3 => json!({ "race": dice.several(4, |dice| dice.json(1)) }),
        4 => json!({ "forget": { "gets": [1, 2], "posts": [] } }),
        5 => json!({ "repeat": [dice.below(3), step(dice)] }),
        6 => json!({ "workspace": { "write": [name, dice.phrase(3, &["text"])] } }),
        7 => json!({ "workspace": { dice.pick(&["read", "list", "remove"]): name } }),
        8 => json!({ "emit": dice.pick(&["probed", "undeclared"]) }),
        _ => dice.pick(&[json!("now"), json!("random"), json!("budget"), json!("nan"), json!({ "sleep": 1 })]),
    }
}

#[test]
fn any_program_replays_as_it_ran_and_makes_each_approved_effect_once() {
    let server = Server::start(|request, _| Reply::ok(request.index));
    let home = Home::new(&server.as_gated_api().replace("/{id}", ""));
    let posts = || server.lines().iter().filter(|line| line.starts_with("POST")).count();
    rounds(6, |dice| {
        let last =
            dice.pick(&[json!("now"), json!("block"), json!({ "panic": "no" }), json!("recurse"), json!("spin")]);
        let steps = [dice.several(6, step), vec![json!({ "post": {} })], dice.several(6, step), vec![last]].concat();
        let (mut approved, agent) = (posts(), probe(json!({ "runtime_policy": { "fuel_budget": 20_000_000 } })));
        let mut run = home.run(agent, json!(steps));
        while run.envelope["outcome"] == "waiting" {
            let verb = dice.pick(&["approve", "approve", "decline"]);
            approved += usize::from(verb == "approve");
            run = home.go_on(&[verb, run.decision()]);
        }
        let replayed = home.remit(&["replay", run.id(), "--json"]).expect(0).json();
        assert_eq!(
            (&replayed["outcome"], &replayed["calls"]),
            (&run.envelope["outcome"], &run.envelope["usage"]["calls"])
        );
        assert_eq!(posts(), approved, "{steps:?}");
    });
}
