//! A run has no more than its project and its caller's tier allow.

use super::served::*;
use crate::support::*;

const PRICE: &str = "price = { input = 10, output = 100 }\n";

fn set_tier(served: &Served, member: &str, tier: &str) {
    served.call(&served.owner, &format!("PUT {ACME}/members/{member}/tier"), json!({ "tier": tier })).expect(200);
}

fn preview(served: &Served, token: &str, agent: &str) -> Value {
    served.get(token, &format!("{ACME}/agents/{agent}/capability")).expect(200)
}

#[test]
fn a_tool_needs_the_project_and_the_tier_and_the_preview_says_which() {
    let tiers =
        "[tiers.reader]\ngranted = ['api/get']\n[tiers.asker]\ngranted = ['api/get']\nrequestable = ['api/post']";
    let served = Served::probing(&format!("{ECHO_API}{tiers}"), json!({}));
    let (ada, steps) = (served.token("acme", "ada", "operator"), json!([{ "get": 1 }, { "post": 2 }]));
    assert_has(preview(&served, &ada, "probe")["granted"].to_string(), "tool:api/post");
    assert_eq!(served.probe(&ada, steps.clone())["result"], json!([1, 2]));

    set_tier(&served, "ada", "reader");
    let reason = "the tier `reader` does not have tool:api/post";
    assert_eq!(preview(&served, &ada, "probe")["denied"], json!([{ "import": "tool:api/post", "reason": reason }]));
    let result = served.probe(&ada, steps.clone())["result"].take();
    assert_eq!((&result[0], &result[1]["message"]), (&json!(1), &json!(reason)));

    set_tier(&served, "ada", "asker");
    assert_eq!(preview(&served, &ada, "probe")["requestable"][0]["import"], "tool:api/post");
    let [granted, withdrawn] = [(); 2].map(|()| served.probe(&ada, steps.clone()));
    assert_eq!(served.column(&format!("{ACME}/decisions"), "subject"), ["grant"; 2]);
    assert_eq!(served.decide(&served.owner, &granted, "approve").expect(200)["result"], json!([1, 2]));

    served.change(ACME, json!({ "disable": ["api"] }));
    assert_has(served.decide(&served.owner, &withdrawn, "approve").expect(200)["result"][1].to_string(), "not enabled");
    assert_has(served.probe(&served.owner, steps)["result"][0].to_string(), "`api` is not enabled for this project");
    served.audit();
}

#[test]
fn a_project_gets_only_the_models_that_are_enabled_and_only_its_own_credentials() {
    let server = Server::start(|_, _| Reply::ok(chat(&says("Hello."), "stop")));
    let key = "api_key_env = 'SHARED_KEY'\n";
    let own = "[projects.acme.credentials]\ndefault = 'ACME_KEY'\napi = 'ACME_KEY'\nlarge = 'UNSET_KEY'";
    let mut home = Home::new(&format!(
        "{}\n{}{key}{}{own}",
        server.as_api(key),
        server.as_route("default"),
        server.as_route("large")
    ));
    home.env.extend([("SHARED_KEY", "everyones".into()), ("ACME_KEY", "acmes-own".into())]);
    let served = Served::of(home);
    served.upload(INSTANCE, probe(json!({}))).expect(201);
    let ask = |project: &str, agent: &str, input: Value, model: Option<&str>| {
        served.post(
            &served.owner,
            &format!("{project}/runs"),
            json!({ "agent": agent, "input": input, "model": model, "wait": true }),
        )
    };
    for (project, key) in [(ACME, "Bearer acmes-own"), (RIVAL, "Bearer everyones")] {
        ask(project, "conversation", json!("Hi."), None).problem(422, "model_not_enabled");
        served.change(project, json!({ "enable": ["default", "api"] }));
        for model in ["large", "ollama/any"] {
            ask(project, "conversation", json!("Hi."), Some(model)).problem(422, "model_not_enabled");
        }
        for (agent, input) in [("conversation", json!("Hi.")), ("probe", json!([{ "post": {} }]))] {
            assert_eq!(ask(project, agent, input, None).field(200, "outcome"), "completed");
            assert_eq!(server.last().headers["authorization"], key);
        }
    }
    served.change(ACME, json!({ "enable": ["large"] }));
    assert!(
        !ask(ACME, "conversation", json!("Hi."), Some("large")).problem(503, "misconfigured").contains("UNSET_KEY")
    );
    assert_eq!(server.requests().len(), 4);
    assert!(!served.home.stored_bytes().contains("acmes-own"));
}

#[test]
fn nobody_gets_a_shell_or_a_path_of_the_host_or_anothers_files() {
    let served = Served::probing(CONFIG, json!({}));
    served.publish(ACME, "hacker", "tools: [execute]").expect(201);
    let denied = json!([{ "import": "tool:shell/run", "reason": "no project gets a shell" }]);
    assert_eq!(preview(&served, &served.owner, "hacker")["denied"], denied);
    for (key, value) in [("allow_shell", json!(true)), ("workspace", json!("work"))] {
        served.ask(&served.owner, json!({ "agent": "probe", key: value })).problem(422, "malformed_request");
    }
    let [ada, bob] = ["ada", "bob"].map(|name| served.token("acme", name, "operator"));
    served.probe(&ada, json!([{ "workspace": { "write": ["a.txt", "Ada's"] } }]));
    assert_eq!(served.get(&ada, &format!("{ACME}/workspace/file?path=a.txt")).text, "Ada's");
    let config = served.home.path("config/remit/remit.toml");
    let steps = json!([{ "workspace": { "list": "" } }, { "workspace": { "read": config } }, { "workspace": { "list": ".." } }]);
    let result = served.probe(&bob, steps)["result"].take();
    assert!(result[0] == json!([]) && result[1]["denied"].is_string() && result[2]["denied"].is_string(), "{result}");
}

#[test]
fn a_tier_lowers_budgets_and_bounds_the_projects_storage() {
    let tier = "[limits]\ncall_budget = 50\n[tiers.standard]\nstorage_mb = 1\nlimits = { max_tool_hops = 2, call_budget = 99 }";
    let served = Served::probing(&format!("{ECHO_API}{tier}"), json!({}));
    let budgets = preview(&served, &served.owner, "probe")["budgets"].take();
    assert_eq!([&budgets["max_tool_hops"], &budgets["call_budget"]], [2, 50]);
    assert_eq!(served.probe(&served.owner, json!([{ "repeat": [3, { "get": 1 }] }]))["limit"], "max_tool_hops");
    let [ada, bob] = ["ada", "bob"].map(|name| served.token("acme", name, "operator"));
    let fill = json!([{ "workspace": { "fill": ["a", 700_000] } }]);
    assert_eq!(served.probe(&ada, fill.clone())["result"], json!([null]));
    assert_has(served.probe(&bob, fill).to_string(), "storage_mb");
    let put = |project| {
        served.send(
            &served.owner,
            &format!("PUT {project}/workspace/file?path=a"),
            "application/octet-stream",
            vec![0; 700_000],
        )
    };
    put(ACME).problem(409, "storage_full");
    assert_eq!(put(RIVAL).status, 204);
}

#[test]
fn no_race_between_actors_or_nodes_passes_the_daily_cap_on_runs() {
    let served = Served::enabled(Home::new("[tiers.standard]\ndaily.runs = 5\n[tiers.gold]"));
    served.upload(INSTANCE, wat_agent(json!({}), "", "")).expect(201);
    let (other, tokens) =
        (Node::start(&served.home), ["ada", "bob", "cat"].map(|name| served.token("acme", name, "operator")));
    let new = json!({ "agent": "handmade", "wait": true });
    let answers: [Answer; 12] =
        at_once(|n| [&served.node, &other][n % 2].post(&tokens[n % 3], &format!("{ACME}/runs"), new.clone()));
    let refused = Vec::from_iter(answers.iter().filter(|answer| answer.status != 200));
    assert_eq!(refused.len(), 7);
    for answer in refused {
        assert_has(answer.problem(429, "daily_cap"), "5 runs");
        assert!(answer.headers.contains_key("retry-after"));
    }
    served.post(&served.owner, &format!("{RIVAL}/runs"), new.clone()).expect(200);
    set_tier(&served, "ada", "gold");
    served.ask(&tokens[0], new.clone()).expect(200);
    served.home.sql("UPDATE daily_use SET day = day - 1; UPDATE reservations SET at = 0").unwrap();
    served.ask(&tokens[1], new).expect(200);
}

#[test]
fn no_race_passes_the_daily_caps_on_tokens_and_dollars_and_usage_adds_up() {
    // Each turn costs 110 tokens, which is $0.002.
    for (field, cap, limits) in [("tokens", 3000.0, "token_budget = 1500"), ("usd", 0.06, "usd_budget = 0.03")] {
        let model = Server::model([says("Hello.")]);
        let tier = format!("[tiers.standard]\ndaily.{field} = {cap}\nlimits.{limits}");
        let served = Served::enabled(Home::new(&format!("{}{PRICE}{tier}", model.as_route("default"))));
        served.publish(ACME, "a", "tools: []").expect(201);
        let _: [(); 4] = at_once(|_| {
            until(|| match served.ask(&served.owner, json!({ "agent": "a", "input": "Hi.", "wait": true })) {
                answer if answer.status == 429 => answer.problem(429, "daily_cap").contains("is reached"),
                answer => answer.field(200, "outcome") == "budget_exhausted",
            })
        });
        let (usage, turns) = (served.get(&served.owner, &format!("{ACME}/usage")).expect(200), model.requests().len());
        let row = &usage["items"][0];
        assert!(turns > 4 && row[field].as_f64().unwrap() <= cap, "{row}");
        let month = &remit_journal::Time::now().to_string()[..7];
        assert_eq!(
            [&row["agent"], &row["month"], &row["tokens"], &row["usd"]],
            [&json!("a"), &json!(month), &json!(110 * turns), &json!(turns as f64 / 500.0)]
        );
        assert_eq!(served.remit(&served.owner, &["usage", "--json"]).expect(0).json(), usage["items"]);
        for empty in
            [format!("{RIVAL}/usage"), format!("{INSTANCE}/usage?until=1d"), format!("{ACME}/usage?since=2999-01-01")]
        {
            assert!(served.column(&empty, "agent").is_empty());
        }
    }
}

#[test]
fn a_run_with_a_guard_reserves_what_its_tokens_can_cost_and_not_the_whole_day() {
    let model = Server::model([says(r#"{"decision": "escalate"}"#)]);
    let home = Home::new(&format!("{ECHO_API}[tiers.standard]\ndaily.usd = 20"));
    home.guard_with(&model);
    let served = Served::enabled(home);
    served.upload(ACME, probe(json!({}))).expect(201);
    for _ in 0..3 {
        assert_eq!(served.probe(&served.owner, json!([{ "post": 1 }]))["outcome"], "waiting");
    }
}
