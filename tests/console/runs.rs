//! Lists of runs, one run's page, and the totals.

use super::visitor::*;
use crate::shared::served::*;
use crate::support::*;

fn id(envelope: &Value) -> String {
    envelope["run"].as_str().unwrap().into()
}

fn listed(visitor: &Visitor, query: &str) -> Vec<String> {
    between(&visitor.html(&format!("/runs?{query}")), r#"class="name" id=""#, "\"").map(String::from).collect()
}

#[test]
fn the_list_is_filtered_and_paged_across_agents() {
    let served = Served::probing(CONFIG, json!({ "authority": { "governance_class": "hitl-required" } }));
    served.upload(ACME, wat_agent(json!({}), "", "")).expect(201);
    let ada = Visitor::with_role(&served, "read_only");
    let [failed, waiting] =
        [json!([{ "panic": "no" }]), json!([{ "post": 1 }])].map(|steps| id(&served.probe(&served.owner, steps)));
    for n in 0..60 {
        served
            .ask(&served.owner, json!({ "agent": (["probe", "handmade"][n % 2]), "input": [], "wait": true }))
            .expect(200);
    }
    let filters =
        ["", "agent=probe", "outcome=completed", "agent=handmade&outcome=completed", "agent=handmade&outcome=failed"];
    for query in filters {
        let mut all = listed(&ada, query);
        all.extend(all.last().map(|last| listed(&ada, &format!("{query}&after={last}"))).unwrap_or_default());
        assert_eq!(all, served.column(&format!("{ACME}/runs?{query}"), "run"), "{query}");
    }
    assert_has(ada.html("/runs?outcome=completed"), "?outcome=completed&#38;after=run_");
    assert_eq!([listed(&ada, "outcome=Failed&agent="), listed(&ada, "outcome=waiting")], [[failed.clone()], [waiting]]);
    for (query, count) in
        [("from=2020-01-01&to=2200-01-01", 50), ("to=2020-01-01", 0), ("from=2200-01-01", 0), ("outcome=running", 0)]
    {
        assert_eq!(listed(&ada, query).len(), count, "{query}");
    }
    assert_eq!(ada.get(&format!("/p/acme/runs?id=+{failed}")).location(), format!("/p/acme/runs/{failed}"));
    assert_has(ada.get("/p/acme/runs?from=soon").page(422), "Write a time such as");
}

#[test]
fn a_run_of_ten_thousand_records_is_paged_and_verified() {
    let served = Served::probing(CONFIG, json!({ "runtime_policy": { "call_budget": 20_000 } }));
    // A text this long is stored once, in the first record that has it.
    let shared = "again ".repeat(30);
    let steps = json!([{ "log": shared }, { "repeat": [9_996, { "log": "step" }] }, { "log": shared }]);
    let (run, ada) = (id(&served.probe(&served.owner, steps)), Visitor::with_role(&served, "admin"));
    for (query, first, has) in
        [("", 0, "again again"), ("?from=5100", 5000, "step"), ("?from=99999", 9800, "(open the record to see)")]
    {
        let html = ada.html(&format!("/runs/{run}{query}"));
        let clocks = between(&html, "<li id=\"r", "\"").map(|clock| clock.parse::<u64>().unwrap());
        assert_eq!(Vec::from_iter(clocks), Vec::from_iter(first..first + 200));
        assert_has(words(between(&html, "class=\"timeline\"", "</ol>").next().unwrap()), has);
        assert_has(words(&html), "The chain verifies. 10,000 records");
        assert_has(words(&html), "Calls 9,998 / 20k");
        assert_eq!([html.contains("rel=\"prev\""), html.contains("rel=\"next\"")], [first > 0, first < 9800]);
    }
    assert_has(ada.read(&format!("/runs/{run}/records/9998")), shared.trim());
    assert_eq!(served.settled(&run)["result"], json!([null, null, null]));
    ada.get(&format!("/p/acme/runs/{run}/records/10000")).page(404);
}

#[test]
fn the_page_of_a_long_run_links_to_a_result_that_would_take_the_whole_run_to_find() {
    let (served, text) = (Served::probing(CONFIG, json!({})), "again ".repeat(30));
    // What it logs first is its very result, which is then not stored again.
    let steps = json!([{ "log": json!([null, null, text]).to_string() }, { "repeat": [1_100, { "log": "step" }] }, { "get": text }]);
    let (run, ada) = (id(&served.probe(&served.owner, steps)), Visitor::with_role(&served, "admin"));
    assert_has(ada.html(&format!("/runs/{run}")), &format!("/runs/{run}/records/1103\">Open its outcome"));
    assert_has(ada.read(&format!("/runs/{run}/records/1103")), text.trim());
}

#[test]
fn a_late_page_of_a_long_conversation_verifies_and_its_records_are_whole() {
    let model = Server::start(|request, _| {
        let many = calls::<250>(std::array::from_fn(|n| ("api_get", json!({ "n": request.index * 250 + n }))));
        Reply::ok(chat(&if request.index < 9 { many } else { says("Done.") }, "stop"))
    });
    let served = Served::enabled(Home::new(&(model.as_route("default") + ECHO_API)));
    served
        .publish(ACME, "busy", "version: 1.0.0\ntools: [api/get]\nruntime_policy: { max_tool_hops: 9000 }")
        .expect(201);
    let run =
        served.ask(&served.owner, json!({ "agent": "busy", "input": "The goal.", "wait": true })).field(200, "run");
    let ada = Visitor::with_role(&served, "admin");
    let clock: u64 =
        between(&ada.html(&format!("/runs/{run}?from=99999")), "<li id=\"r", "\"").last().unwrap().parse().unwrap();
    let page = ada.read(&format!("/runs/{run}?from={}", clock - 3));
    assert!(
        clock > 2200 && page.contains("remit:agent/model, reserving") && page.contains("The chain verifies"),
        "{page}"
    );
    assert_has(ada.read(&format!("/runs/{run}/records/{}", clock - 3)), "The goal.");
}

#[test]
fn an_altered_record_is_reported_on_every_page_of_its_run_and_never_shown() {
    let served = Served::probing(CONFIG, json!({}));
    let run = id(&served.probe(&served.owner, json!([{ "repeat": [300, { "log": "step" }] }])));
    served.home.drop_triggers(&["records_are_append_only"]);
    served
        .home
        .sql(&format!(
            "UPDATE records SET body = replace(body, 'log', 'forged') WHERE thread = '{run}' AND clock = 250"
        ))
        .unwrap();
    let ada = Visitor::with_role(&served, "admin");
    for query in ["", "?from=250"] {
        let page = ada.read(&format!("/runs/{run}{query}"));
        assert_has(&page, &format!("The chain does not verify. {run}: record 250 does not match its id"));
        assert!(!page.contains("forged"));
    }
    ada.get(&format!("/p/acme/runs/{run}/records/250")).page(409);
    assert_has(ada.submit(&format!("/p/acme/runs/{run}/replay"), &[]).page(200), "diverged");
}

#[test]
fn payloads_are_for_the_caller_and_for_roles_that_may_export() {
    let served = Served::probing(CONFIG, json!({}));
    let token = served.token("acme", "ada", "operator");
    let run = id(&served.probe(&token, json!([{ "log": "private" }, { "get": "public" }])));
    let others = ["reviewer", "operator", "read_only"].map(|role| Visitor::with_role(&served, role));
    for (visitor, may_see) in [Visitor::new(&served, &token)].iter().chain(&others).zip([true, true, false, false]) {
        let pages = ["", "/records/0", "/records/1"].map(|rest| visitor.read(&format!("/runs/{run}{rest}")));
        assert!(pages.iter().all(|page| page.contains("private") == may_see), "{pages:?}");
        assert_eq!((pages[0].contains("public"), pages[0].contains("(withheld)")), (true, !may_see));
    }
}

#[test]
fn a_run_is_cancelled_exported_replayed_and_reviewed() {
    let served = Served::probing(CONFIG, json!({}));
    let run = format!("/runs/{}", served.begin(&served.owner, json!([{ "get": 1 }, { "sleep": 500_000 }])));
    let ada = Visitor::with_role(&served, "manager");
    until(|| ada.read(&run).contains("ok #1 tool:api/get"));
    assert_has(ada.html(&run), "data-live");
    assert_has(ada.act(&format!("{run}/cancel"), &[]), "told to stop");
    assert_eq!(served.settled("last")["outcome"], "cancelled");
    assert!(!ada.html(&run).contains("data-live"));
    served.home.write("run.jsonl", ada.submit(&format!("/p/acme{run}/export"), &[]).text);
    served.home.remit(&["verify", "run.jsonl"]).expect(0);
    assert_has(ada.submit(&format!("/p/acme{run}/replay"), &[]).page(200), "stopped as recorded: cancelled");
    ada.act(&format!("{run}/review"), &[("approved", "true")]);
    assert_has(ada.read("/agents/probe"), "general 0.21 from 1 run");
    assert_eq!(
        served.column(&format!("{ACME}/commands?limit=500"), "body/command").split_off(8),
        ["cancel_run", "export_run", "review_run"]
    );
}

#[test]
fn totals_count_each_run_once_whichever_nodes_look_and_not_what_it_delegated() {
    let model = Server::start(|request, _| {
        let delegates = request.said("system")[0].contains("boss") && request.said("tool").is_empty();
        let message = match delegates {
            true => calls([(
                request.tool_names().iter().find(|name| name.contains("helper")).unwrap(),
                json!({ "input": "Help." }),
            )]),
            false => says("Done."),
        };
        Reply::ok(chat(&message, "stop"))
    });
    let served = Served::enabled(Home::new(&(model.as_route("default") + "price = { input = 1000, output = 0 }")));
    served.publish(ACME, "helper", "version: 1.0.0").expect(201);
    let boss =
        json!({ "name": "boss.agent.md", "text": "---\nversion: 1.0.0\nagents: [helper]\n---\nYou are the boss." });
    served.post(&served.owner, &format!("{ACME}/agents"), boss).expect(201);
    let (ada, other) = (Visitor::with_role(&served, "admin"), Node::start(&served.home));
    assert_has(ada.read("/operations"), "No run has ended");
    assert_has(ada.read("/agents/boss"), "2 grants never used");
    for round in 1..=2 {
        let run = served.ask(&served.owner, json!({ "agent": "boss", "input": "Go.", "wait": true })).field(200, "run");
        let look =
            |n: usize| Visitor { url: [&served.url, &other.url][n % 2].clone(), ..ada.clone() }.read("/operations");
        at_once::<6, _>(look);
        for span in ["24h", "30d", "90d"] {
            let page = ada.read(&format!("/operations?last={span}"));
            assert_has(
                &page,
                &format!("Runs {} Completed 100% Tokens {} Spend $0.{}0", 2 * round, 330 * round, 3 * round),
            );
            assert_has(&page, &format!("boss {round} 100% 0 {} $0.{}0 helper {round}", 220 * round, 2 * round));
        }
        for part in
            ["agent:helper", "Child runs helper 1.0.0 completed", "Tokens 330 / 1M", "Turns 2 / 50", "Spend $0.30"]
        {
            assert_has(ada.read(&format!("/runs/{run}")), part);
        }
    }
    let bars = words(between(&ada.html("/runs/last"), "id=\"bars\"", "</ol>").next().unwrap());
    assert_eq!(
        [bars.matches("remit:agent/model").count(), bars.matches("agent:helper").count(), bars.matches("open").count()],
        [2, 1, 0]
    );
    assert!(!ada.read("/agents/boss").contains("never used"));
    assert_has(Visitor::new(&served, &served.owner).get("/p/rival/operations").page(200), "No run has ended");
}
