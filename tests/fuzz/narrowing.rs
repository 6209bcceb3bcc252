//! No ceiling, project, tier or parent gives a run more than each of the others would.

use remit_definition::{Budget, Budgets, Ceilings};

use super::*;
use crate::shared::served::*;

/// Some of the budgets, each with enough for the probe to take a few steps.
fn some_budgets(dice: &mut Dice) -> Value {
    let amount = |dice: &mut Dice, budget| match budget {
        Budget::Fuel => (1 + dice.below(100)) * 100_000_000,
        Budget::WallClock => (1 + dice.below(100)) * 100_000,
        _ => 20 + dice.below(1000),
    };
    // Tokens would grant the probe a model.
    let budgets = dice.some(2, Budget::ALL.iter().copied().filter(|budget| *budget != Budget::Tokens));
    budgets.into_iter().map(|budget| (budget.key(), amount(dice, budget))).collect()
}

fn as_toml(budgets: &Value) -> String {
    budgets.as_object().unwrap().iter().map(|(key, amount)| format!("{key} = {amount}\n")).collect()
}

#[track_caller]
fn assert_within(given: &Value, bounds: &[&Value]) {
    for (key, most) in bounds.iter().flat_map(|bound| bound.as_object().unwrap()) {
        assert!(given[key].as_u64().unwrap() <= most.as_u64().unwrap(), "{key} of {given} is over one of {bounds:?}");
    }
}

#[test]
fn lowering_a_ceiling_never_raises_a_budget() {
    let ceilings = |budgets: &Value| serde_json::from_value::<Ceilings>(budgets.clone()).unwrap();
    rounds(500, |dice| {
        let asked = Budgets::from_fn(|_| dice.pick(&[0, 100, 1 << 20, u64::MAX]));
        let (operators, tiers) = (some_budgets(dice), some_budgets(dice));
        let given = asked.capped(&ceilings(&operators).lowered(&ceilings(&tiers), None));
        assert_within(&json!(given), &[&json!(asked), &json!(asked.capped(&ceilings(&operators))), &operators, &tiers]);
    });
}

#[test]
fn a_call_goes_through_only_where_the_project_and_the_tier_both_allow_it() {
    rounds(1, |dice| {
        let names = ["*", "api", "api/get", "api/post", "payments"];
        let tiers = Vec::from_iter((0..8).map(|_| (dice.some(4, names), dice.some(8, names), some_budgets(dice))));
        let (ceilings, asked) = (some_budgets(dice), some_budgets(dice));
        let config = tiers.iter().enumerate().map(|(at, (granted, requestable, limits))| {
            format!(
                "[tiers.t{at}]\ngranted = {granted:?}\nrequestable = {requestable:?}\n[tiers.t{at}.limits]\n{}",
                as_toml(limits)
            )
        });
        let config = format!("{CONFIG}{}[limits]\n{}", String::from_iter(config), as_toml(&ceilings));
        let served = Served::probing(&config, json!({ "runtime_policy": asked }));
        let ada = served.token("acme", "ada", "operator");
        for (at, (granted, requestable, limits)) in tiers.iter().enumerate() {
            let (is_enabled, operation) = (!dice.one_in(3), dice.pick(&["get", "post"]));
            served.change(ACME, json!({ if is_enabled { "enable" } else { "disable" }: ["api"] }));
            served
                .call(&served.owner, &format!("PUT {ACME}/members/ada/tier"), json!({ "tier": format!("t{at}") }))
                .expect(200);
            let lists =
                |names: &[&str]| ["*", "api", &format!("api/{operation}")].iter().any(|name| names.contains(name));
            let run = served.probe(&ada, json!([{ operation: 7 }]));
            let seen =
                (run["outcome"] == "waiting", run["result"][0] == 7, run["result"][0]["denied"] == "not_permitted");
            let (asks, goes) = (is_enabled && lists(requestable), is_enabled && !lists(requestable) && lists(granted));
            assert_eq!(seen, (asks, goes, !asks && !goes), "{operation} in {granted:?} {requestable:?}: {run}");
            let records =
                served.get(&ada, &format!("{ACME}/runs/{}/records", run["run"].as_str().unwrap())).expect(200);
            assert_within(&records["items"][0]["body"]["budgets"], &[&ceilings, &asked, limits]);
        }
    });
}

#[test]
fn children_get_no_more_than_they_ask_for_and_spend_no_more_than_their_parent_has() {
    let home = Home::new("");
    rounds(3, |dice| {
        let [ceilings, parents, childs] = [(); 3].map(|()| some_budgets(dice));
        home.write("config/remit/remit.toml", format!("{ECHO_API}[limits]\n{}", as_toml(&ceilings)));
        home.write("worker.wasm", probe(json!({ "runtime_policy": childs })));
        let assignments = dice.several(3, |dice| json!({ "input": [{ "repeat": [dice.below(400), "now"] }] }));
        let run = home.run(forged("tests/guests/foreman", json!({ "runtime_policy": parents })), json!([assignments]));
        let had = &run.records[0]["body"]["budgets"];
        let shared =
            Value::from_iter(["call_budget", "fuel_budget", "latency_budget_ms"].map(|key| (key, had[key].clone())));
        let children = home.remit(&["runs", "--json", "--parent", run.id()]).expect(0).json();
        assert_eq!(children.as_array().unwrap().len(), assignments.len());
        let lent = children.as_array().unwrap().iter().map(|child| {
            let budgets = home.records(child["run"].as_str().unwrap())[0]["body"]["budgets"].take();
            assert_within(&budgets, &[&ceilings, &childs, &shared]);
            budgets["call_budget"].as_u64().unwrap().min(child["usage"]["calls"].as_u64().unwrap())
        });
        assert!(lent.sum::<u64>() <= had["call_budget"].as_u64().unwrap());
    });
}
