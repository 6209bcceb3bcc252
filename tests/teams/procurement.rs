//! The procurement example: who ordered, under which authority, and only once.

use std::collections::HashSet;
use std::time::Instant;

use super::*;

const EXAMPLE: &str = "example-agents/procurement";

fn erp() -> Server {
    Server::start(|request, _| match request.line.strip_prefix("GET /deliveries/") {
        Some(id) => {
            Reply::ok(json!({ "part": id, "quantity": 600, "unit_cents": 1200, "days_away": 9, "days_of_stock": 3 }))
        }
        None if request.body.is_empty() => {
            Reply::ok(json!([{ "supplier": "supplier-b", "unit_cents": 1500, "days": 2, "punctuality": 1 }]))
        }
        None => Reply::ok(json!({ "order": format!("PO-{}", request.json()["part"].as_str().unwrap()) })),
    })
}

fn home(erp: &Server) -> Home {
    let (guard, rules) = (built("example-agents/policy-guard"), repository("example-agents/policy-guard/rules.json"));
    let tools = std::fs::read_to_string(repository(EXAMPLE).join("remit.toml"))
        .unwrap()
        .replace("http://127.0.0.1:8470", &erp.url);
    let digest = remit_journal::Digest::of(&guard);
    let home = Home::new(&format!(
        "{tools}[policy]\nguard = {{ component = 'guard.wasm', digest = '{digest}', context = {rules:?} }}"
    ));
    home.write("config/remit/guard.wasm", guard);
    home.write("reorder.wasm", built(EXAMPLE));
    home.write("scout.wasm", built("example-agents/procurement/scout"));
    home.write("buyer.wasm", built("example-agents/procurement/buyer"));
    home
}

#[test]
fn after_the_buyer_is_republished_one_command_still_explains_the_old_order() {
    let mut home = home(&erp());
    let shop = |home: &Home, arguments: &[&str]| home.remit(&[arguments, &["--project", "shop", "--json"]].concat());
    home.remit(&["project", "create", "shop", "--enable", "erp"]).expect(0);
    for agent in ["scout.wasm", "buyer.wasm", "reorder.wasm"] {
        shop(&home, &["publish", agent]).expect(0);
    }
    let waiting = shop(&home, &["run", "reorder", "--input", r#"{"delivery": "17"}"#]).expect(3).json();
    home.env.push(("USER", "fay".into()));
    let done = shop(&home, &["approve", waiting["decision"].as_str().unwrap()]).expect(0).json();
    assert_eq!((&done["run"], &done["result"]["order"]["order"]), (&waiting["run"], &json!("PO-17")));

    let other =
        json!({ "version": "2.0.0", "authority": { "risk_tier": "critical", "governance_class": "hitl-required" } });
    home.write("buyer.wasm", forged("example-agents/procurement/buyer", other));
    shop(&home, &["publish", "buyer.wasm"]).expect(0);
    let why = shop(&home, &["why", "PO-17"]).expect(0).json();
    let facts = ["agent", "version", "authority/risk_tier", "policy/pack", "policy/rule", "delegated_by/0/agent"];
    let facts = facts.map(|fact| why.pointer(&format!("/0/{fact}")).unwrap().as_str().unwrap());
    assert_eq!(facts, ["buyer", "1.0.0", "medium", "policy-guard", "purchasing", "reorder"]);
    assert_has(why[0]["answers"][0]["by"].as_str().unwrap(), "fay");
    assert_eq!(why.as_array().unwrap().len(), 1);
}

#[test]
fn killing_the_process_anywhere_and_resuming_places_one_order() {
    let erp = erp();
    let home = home(&erp);
    let start = |story: usize| {
        home.spawn(&["run", "reorder.wasm", "--input", &json!({ "delivery": story.to_string() }).to_string()])
    };
    let wait = |child: std::process::Child| Output::from(child.wait_with_output().unwrap());
    // Kills are spread over the time that each half takes on this machine, once it is compiled.
    let halves = [0, 1].map(|story| {
        let started = Instant::now();
        wait(start(story)).expect(3);
        let first = started.elapsed();
        home.remit(&["approve", "last"]).expect(0);
        [first, started.elapsed() - first]
    });
    let kill = |mut child: std::process::Child, half: usize| {
        std::thread::sleep(halves[1][half].mul_f64(rand::random_range(0.3..1.1)));
        child.kill().and_then(|()| child.wait()).unwrap();
    };
    for story in 2..32 {
        kill(start(story), 0);
        home.remit(&["resume", "--all"]);
        kill(home.spawn(&["approve", "last"]), 1);
        home.remit(&["resume", "--all"]);
        home.remit(&["approve", "last"]);
    }
    let runs = home.remit(&["runs", "--json", "-n", "999", "--agent", "reorder"]).json();
    let runs = runs.as_array().unwrap();
    assert!(runs.iter().all(|run| run["outcome"] == "completed"), "{runs:?}");
    let posts = erp.requests().into_iter().filter(|request| !request.body.is_empty());
    let orders: HashSet<_> =
        posts.map(|post| (post.json()["part"].to_string(), post.headers["idempotency-key"].clone())).collect();
    assert_eq!(
        (orders.len(), orders.iter().map(|(part, _)| part).collect::<HashSet<_>>().len()),
        (runs.len(), runs.len())
    );
    let resumes = |run: &Value| {
        home.records(run["run"].as_str().unwrap())
            .iter()
            .filter(|record| record["kind"] == remit_journal::kind::RESUME)
            .count()
    };
    let recovered = runs.iter().filter(|run| resumes(run) > 1).count();
    println!("{} stories, {recovered} with a kill inside the workflow's own run", runs.len());
    assert!(recovered >= 3, "only {recovered} kills fell inside a run");
    home.remit(&["verify"]).expect(0);
}
