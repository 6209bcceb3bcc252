//! Several nodes on one PostgreSQL, while nodes and the database fail.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::served::*;
use crate::stores::cluster::Cluster;
use crate::support::*;

const EFFECTS: usize = 4;
const DAILY_RUNS: usize = 12;

fn on(cluster: &Cluster, config: &str) -> Served {
    Served::enabled(Home::with_database(config, Some(Database::copy(&cluster.url, "template0"))))
}

/// Asks one node after another for the run `key`, until one accepts it or a cap refuses it.
fn insist(nodes: &[&Node; 3], first: usize, token: &str, key: &str, agent: &str) -> Option<String> {
    let steps = (0..=EFFECTS).flat_map(|n| [json!({ "post": { "of": key, "n": n } }), json!({ "sleep": 150 })]);
    let new = json!({ "agent": agent, "input": Vec::from_iter(steps) });
    for node in nodes.iter().cycle().skip(first) {
        match node.start_once(token, key, &new) {
            Ok(answer) if answer.status < 300 => return Some(answer.field(answer.status, "run")),
            Ok(answer) if answer.text.contains("daily_cap") || answer.text.contains("kill_switch") => break,
            Ok(answer) => assert!([429, 503].contains(&answer.status), "{answer:?}"),
            Err(_) => {}
        }
    }
    None
}

#[test]
#[ignore = "needs PostgreSQL: make test-postgres"]
fn no_run_is_lost_and_no_effect_repeats_while_nodes_and_the_database_fail() {
    let api = Server::start(|request, _| {
        (std::thread::sleep(std::time::Duration::from_millis(50)), Reply::ok(&request.body)).1
    });
    let cluster = Cluster::start();
    let served = on(
        &cluster,
        &format!("{}\n[limits]\nmax_tool_hops = {EFFECTS}\n[tiers.capped]\ndaily.runs = {DAILY_RUNS}", api.as_api("")),
    );
    let (killed, frozen) = (Node::start(&served.home), Node::start(&served.home));
    let (nodes, owner) = ([&served.node, &killed, &frozen], &served.owner);
    let capped = served.token("acme", "ada", "operator");
    served.call(owner, &format!("PUT {ACME}/members/ada/tier"), json!({ "tier": "capped" })).expect(200);
    served.upload(ACME, probe(json!({}))).expect(201);
    served.upload(ACME, probe(json!({ "agent_id": "sleeper" }))).expect(201);
    let sleep = json!({ "agent": "sleeper", "input": [{ "sleep": 500_000 }, { "post": { "of": "sleeper" } }] });
    let sleepers = nodes.map(|node| node.post(owner, &format!("{ACME}/runs"), sleep.clone()).field(202, "run"));

    let (is_over, asked) = (AtomicBool::new(false), AtomicUsize::new(0));
    let client = |first: usize, token: &str| {
        let mut accepted = Vec::new();
        while !is_over.load(SeqCst) {
            let key = format!("k{}", asked.fetch_add(1, SeqCst));
            accepted.extend(insist(&nodes, first, token, &key, "probe").map(|run| (run, key)));
            std::thread::sleep(std::time::Duration::from_millis(if first < 3 { 300 } else { 1000 }));
        }
        accepted
    };
    let resumes = |run: &str| {
        served.column(&format!("{ACME}/runs/{run}/records"), "kind").contains(&remit_journal::kind::RESUME.into())
    };
    let accepted: [Vec<_>; 6] = std::thread::scope(|scope| {
        let clients = scope.spawn(|| at_once(|n| client(n, if n < 3 { owner } else { &capped })));
        let faults = scope.spawn(|| {
            let some_more = || api.wait_for(api.requests().len() + 40);
            some_more();
            killed.signal("KILL");
            frozen.signal("STOP");
            until(|| sleepers[1..].iter().all(|run| resumes(run)));
            frozen.signal("CONT");
            some_more();
            cluster.order("restart").expect(0);
            some_more();
            until(|| asked.load(SeqCst) > 100);
        });
        let faults = faults.join();
        is_over.store(true, SeqCst);
        frozen.signal("CONT");
        faults.and(clients.join()).unwrap()
    });
    assert_eq!(accepted[3..].concat().len(), DAILY_RUNS);

    let late = frozen.post(owner, &format!("{ACME}/runs"), sleep.clone()).field(202, "run");
    served.post(owner, &format!("{ACME}/switches/on"), json!({ "agent": "sleeper" })).expect(200);
    assert!(sleepers.iter().chain([&late]).all(|run| served.settled(run)["outcome"] == "cancelled"));
    frozen.post(owner, &format!("{ACME}/runs"), sleep).problem(409, "kill_switch");

    let endings = BTreeMap::from_iter(accepted.concat().into_iter().map(|(run, key)| (key, served.settled(&run))));
    let effects = Vec::from_iter(api.requests().into_iter().map(|request| request.body));
    assert_eq!(HashSet::<&String>::from_iter(&effects).len(), effects.len(), "an effect was repeated");
    assert!(!effects.concat().contains("sleeper"));
    for (key, envelope) in &endings {
        let made = effects.iter().filter(|effect| effect.contains(&format!("\"{key}\""))).count();
        match envelope["outcome"].as_str().unwrap() {
            "waiting" => assert!(
                made <= EFFECTS && envelope["message"].as_str().unwrap().contains("may have taken effect"),
                "{envelope}"
            ),
            _ => assert_eq!((&envelope["limit"], made), (&json!("max_tool_hops"), EFFECTS), "{envelope}"),
        }
    }
    let stored = served
        .remit(owner, &["runs", "--agent", "probe", "--project", "acme", "-n", "9999", "--json"])
        .expect(0)
        .json();
    assert_eq!(stored.as_array().unwrap().len(), endings.len(), "a key gave two runs");
    served.home.remit(&["verify"]).expect(0);
}

#[test]
#[ignore = "needs PostgreSQL: make test-postgres"]
fn a_database_that_is_down_is_said_to_be_unavailable() {
    let cluster = Cluster::start();
    let mut served = on(&cluster, "");
    served.home.is_altered = true.into();
    served.upload(ACME, wat_agent(json!({}), "", "")).expect(201);
    let (runs, new) = (format!("{ACME}/runs"), json!({ "agent": "handmade" }));
    served.post(&served.owner, &runs, new.clone()).expect(202);
    cluster.order("stop").expect(0);
    let answers: [Answer; 8] =
        at_once(
            |n| if n < 2 { served.get(&served.owner, &runs) } else { served.post(&served.owner, &runs, new.clone()) },
        );
    for answer in answers {
        assert_eq!(answer.expect(503)["status"], 503);
        assert!(answer.headers.contains_key("retry-after"));
    }
}
