//! Policy allows, blocks or escalates each call, and whatever goes wrong with it fails closed.

use remit_build::Package;
use remit_runtime::Proposal;
use remit_service::{Caller, Config, Instance, LOCAL_PROJECT, Launch, Options};

use crate::shared::served::*;
use crate::support::*;

const SPENDING: &str = r#"
@id("small") permit (principal == Agent::"probe", action == Action::"tool:api/post", resource);
@id("large") @escalate forbid (principal, action == Action::"tool:api/post", resource)
when { context.decimals.amount.greaterThan(decimal("100.0")) };
@id("huge") forbid (principal, action == Action::"tool:api/post", resource)
when { context.decimals.amount.greaterThan(decimal("1000.0")) };
@id("secret") forbid (principal, action == Action::"files:workspace/read", resource)
when { context.arguments.path like "secret*" };
"#;

fn home_with(pack: &str) -> Home {
    let home =
        Home::new(&(ECHO_API.replace(r#", approval_tier = "none""#, "") + "[policy.packs]\nspending = 'p.cedar'"));
    home.write("config/remit/p.cedar", pack);
    home
}

/// The decision and the rule of the last ruling in `run`.
fn ruling(run: &Run) -> String {
    let policy = run.records.iter().map(|record| &record["body"]["policy"]).rfind(|policy| policy.is_object()).unwrap();
    format!("{} {}", policy["decision"].as_str().unwrap(), policy["rule"].as_str().unwrap())
}

#[test]
fn amounts_are_compared_as_decimals_and_one_that_cannot_be_is_escalated() {
    let home = home_with(&format!("\u{feff}{}", SPENDING.replace('\n', "\r\n")));
    for (arguments, ending, expected) in [
        (json!({ "amount": 100 }), "completed", "allow small"),
        (json!({ "amount": "99.99" }), "completed", "allow small"),
        (json!({ "amount": 100.01 }), "waiting", "escalate large"),
        (json!({ "amount": 1000.5 }), "completed", "block huge"),
        (json!({ "amount": 1e30 }), "waiting", "escalate large (failed to evaluate)"),
        (json!({}), "waiting", "escalate large (failed to evaluate)"),
    ] {
        let run = home.run(probe(json!({})), json!([{ "post": arguments }]));
        assert_eq!((run.ending().as_str(), ruling(&run).as_str()), (ending, expected), "{arguments}");
        assert_eq!(run.of_kind("core.call.intent.v1").len(), usize::from(expected.starts_with("allow")));
    }
}

#[test]
fn one_callers_ruling_is_never_anothers() {
    let home = home_with(r#"forbid (principal, action, resource) when { context.actor == "did:remit:tenant:eve" };"#);
    let outcomes = block_on(async {
        let instance = Instance::open(home.locations(), Config::load(&home.locations()).unwrap(), 1).await.unwrap();
        let (project, mut outcomes) = (instance.store().project(LOCAL_PROJECT), Vec::new());
        let agent =
            instance.admit(&project, Package::read(probe(json!({}))).unwrap(), &Options::default()).await.unwrap();
        for tenant in ["ada", "eve", "eve", "ada"] {
            let launch =
                Launch { input: json!([{ "get": 1 }]).to_string(), ..Launch::new(Caller::Tenant(tenant.into())) };
            let envelope = instance.run(&project, &agent, instance.task(&project, &agent, launch).unwrap()).await;
            outcomes.push(envelope.unwrap().result.unwrap().get().contains("blocked_by_policy"));
        }
        instance.close().await;
        outcomes
    });
    assert_eq!(outcomes, [false, true, true, false]);
}

#[test]
fn a_call_that_was_blocked_is_no_use_of_its_grant() {
    let home = home_with(SPENDING);
    home.run(probe(json!({})), json!([{ "get": 1 }, { "post": { "amount": 5000 } }]));
    let unused = home.remit(&["unused", "probe"]).expect(0).stdout;
    assert!(unused.contains("tool:api/post") && !unused.contains("tool:api/get"), "{unused}");
}

#[test]
fn a_rule_on_a_path_holds_however_the_path_is_spelt() {
    let home = home_with(SPENDING);
    home.write("work/secret.txt", "s");
    home.write("work/open.txt", "o");
    let reads = ["secret.txt", "./secret.txt", "open.txt"].map(|path| json!({ "workspace": { "read": path } }));
    let blocked = "denied blocked_by_policy";
    assert_eq!(home.run(probe(json!({})), json!(reads)).statuses(), [blocked, blocked, "ok"]);
}

#[test]
fn a_search_shows_nothing_of_a_file_that_policy_would_not_let_be_read_unasked() {
    let ask = r#"@escalate forbid (principal, action, resource) when { context.arguments has path && context.arguments.path like "*.hr" };"#;
    let home = home_with(&format!("{SPENDING}{ask}"));
    for name in ["secret.txt", "secrets/a.txt", "open.txt", "open.hr", "staff.hr/a.hr"] {
        home.write(&format!("work/{name}"), "text");
    }
    let search = |path| home.run(probe(json!({})), json!([{ "workspace": { "search": [path, "text", null] } }]));
    assert_eq!(*search(".").result(), json!([["open.txt:1:text"]]));
    assert_eq!(*home.go_on(&["approve", search("staff.hr").decision()]).result(), json!([["staff.hr/a.hr:1:text"]]));
}

#[test]
fn a_pack_that_could_not_mean_what_it_says_is_refused() {
    for (pack, cause) in [
        ("\npermit (principal, action, resource)", "line 2"),
        (r#"forbid (principal, action == Action::"tool:api/pots", resource);"#, "did you mean `tool:api/post`"),
        ("forbid (principal, action, resource) when { context.argument.x };", "did you mean `arguments`"),
        ("@escalte forbid (principal, action, resource);", "did you mean `escalate`"),
    ] {
        let home = home_with(pack);
        home.write("agent.wasm", wat_agent(json!({}), "", ""));
        assert_has(home.remit(&["run", "agent.wasm"]).refusal(), cause);
    }
}

#[test]
fn policy_is_checked_again_before_an_approved_call() {
    let home = home_with(SPENDING);
    let run = home.run(probe(json!({})), json!([{ "post": { "amount": 500 } }]));
    home.write("config/remit/p.cedar", SPENDING.replace("1000.0", "200.0"));
    assert_eq!(home.go_on(&["approve", run.decision()]).statuses(), ["denied blocked_by_policy"]);
}

#[test]
fn an_effect_leads_back_to_its_agent_its_rule_and_its_approver() {
    let home = home_with(SPENDING);
    home.run(wat_agent(json!({}), "", ""), json!({}));
    let run = home.run(probe(json!({})), json!([{ "post": { "amount": 500, "order": "PO-17" } }]));
    let run = home.go_on(&["approve", run.decision(), "--reason", "agreed"]);
    let effect = &home.remit(&["why", "PO-17", "--json"]).expect(0).json()[0];
    assert_eq!(
        json!([
            effect["agent"],
            effect["version"],
            effect["status"],
            effect["policy"]["rule"],
            effect["answers"][0]["reason"]
        ]),
        json!(["probe", "1.0.0", "ok", "large", "agreed"])
    );
    assert_eq!(effect["policy"]["digest"], json!(remit_journal::Digest::of(SPENDING.as_bytes())));
    assert_has(effect["answers"][0]["by"].as_str().unwrap(), "tester");

    let correlation = effect["correlation"].as_str().unwrap();
    for (filter, count) in [
        (["--correlation", correlation], 1),
        (["--tool", "api/post"], 1),
        (["--tool", "api/get"], 0),
        (["--version", "1.0.0"], 1),
        (["--actor", "tester"], 2),
        (["--actor", "nobody"], 0),
        (["--outcome", "completed"], 2),
        (["--outcome", "waiting"], 0),
        (["--since", "1h"], 2),
        (["--until", "1h"], 0),
    ] {
        let runs = home.remit(&[&["runs", "--json"], &filter[..]].concat()).expect(0).json();
        assert_eq!(runs.as_array().unwrap().len(), count, "{filter:?}");
    }
    assert_has(home.remit(&["log", "--correlation", correlation, "--json"]).expect(0).stdout, run.id());
    let unused = home.remit(&["unused", "probe"]).expect(0).stdout;
    assert!(unused.contains("tool:api/get") && !unused.contains("tool:api/post"), "{unused}");
}

/// A home whose guard is the example's, with these `rules`.
pub fn guarded(rules: Value) -> Home {
    let guard = built("example-agents/policy-guard");
    let digest = remit_journal::Digest::of(&guard);
    let home =
        Home::new(&format!("{ECHO_API}[policy.guard]\ncomponent = 'g.wasm'\ndigest = '{digest}'\ncontext = 'r.json'"));
    home.write("config/remit/g.wasm", guard);
    home.write("config/remit/r.json", json!({ "rules": rules }).to_string());
    home
}

fn up_to_ten_cents() -> Value {
    json!([{ "id": "r", "action": "tool:api/post", "agents": ["probe"], "escalate_above_cents": 10, "block_above_cents": 20 }])
}

/// Such a run needs a turn among the heavy guests for each step, and then so does its guard.
#[test]
fn a_server_gets_the_guards_answer_for_a_run_that_computes_at_length() {
    let served = Served::enabled(guarded(up_to_ten_cents()));
    served.upload(ACME, probe(json!({}))).expect(201);
    let round = [json!({ "repeat": [500_000, "nan"] }), json!({ "post": { "amount_cents": 1 } })];
    let steps = Value::from_iter(round.iter().cycle().take(20).cloned());
    for envelope in at_once::<4, _>(|_| served.probe(&served.owner, steps.clone())) {
        assert_eq!(envelope["outcome"], "completed", "{envelope}");
    }
}

#[test]
fn a_guard_judges_each_effect_and_its_failure_escalates() {
    let home = guarded(up_to_ten_cents());
    let post = |cents: u32| home.run(probe(json!({})), json!([{ "post": { "amount_cents": cents } }]));
    assert_eq!([10, 11, 21].map(|cents| ruling(&post(cents))), ["allow r", "escalate r", "block r"]);
    let namesake = probe(json!({ "agent_id": "policy-guard" }));
    assert_has(ruling(&home.run(namesake, json!([{ "post": { "amount_cents": 21 } }]))), "block");
    home.write("config/remit/r.json", "[]");
    let run = post(1);
    assert_eq!(
        (run.ending().as_str(), ruling(&run).as_str()),
        ("waiting", "escalate the guard gave no decision, ending as blocked (input_invalid)")
    );
    assert_eq!(home.go_on(&["decline", "last"]).statuses(), ["denied declined"]);
    home.remit(&["verify"]).expect(0);
    home.write("config/remit/g.wasm", probe(json!({})));
    assert_has(home.remit(&["run", "agent.wasm"]).refusal(), "not the one in remit.toml");
}

#[test]
fn a_run_pays_for_its_guard_and_cannot_leave_it_too_little_to_say_no() {
    let model = Server::model([says(r#"{"decision": "escalate"}"#), says(r#"{"decision": "block"}"#)]);
    let home = home_with(SPENDING);
    home.guard_with(&model);
    let post = |amount: u32| json!({ "post": { "amount": amount } });

    // Each judgement takes 110 tokens, and an approved call is judged again. One that a pack blocks is not judged.
    let waiting = home.run(probe(json!({})), json!([post(5000), post(1)]));
    let run = home.go_on(&["approve", waiting.decision()]);
    assert_eq!([&waiting, &run].map(|run| &run.envelope["usage"]["tokens"]), [110, 220]);
    assert_eq!(run.statuses(), ["denied blocked_by_policy"; 2]);
    assert_has(home.remit(&["log", run.id()]).expect(0).stdout, "took 110 tokens");

    let poor = home.run(probe(json!({ "runtime_policy": { "token_budget": 0 } })), json!([post(1)]));
    assert_eq!((poor.ending().as_str(), model.requests().len()), ("budget_exhausted tokens token_budget", 3));
}

#[test]
fn the_guard_is_not_asked_again_about_a_call_that_was_declined() {
    let (model, home) = (Server::model([says(r#"{"decision": "escalate"}"#)]), Home::new(ECHO_API));
    home.guard_with(&model);
    let run = home.go_on(&["decline", home.run(probe(json!({})), json!([{ "post": 1 }])).decision()]);
    assert_eq!((run.statuses(), model.requests().len()), (vec!["denied declined".into()], 1));
}

#[test]
fn drafting_and_recommending_need_their_flags() {
    for (act, flag) in [("draft", "can_draft"), ("recommend", "can_recommend")] {
        let home = Home::new(&ECHO_API.replace(r#""none" }"#, &format!(r#""none", act = "{act}" }}"#)));
        let get = |is_set| home.run(probe(json!({ "authority": { flag: is_set } })), json!([{ "get": 1 }])).statuses();
        assert_eq!([get(false), get(true)], [["denied not_permitted"], ["ok"]]);
    }
}

#[test]
fn a_write_must_be_among_those_declared() {
    let declaring = |writes| probe(json!({ "contracts": { "side_effect_declarations": writes } }));
    let (home, steps) = (Home::new(ECHO_API), json!([{ "post": 1 }]));
    assert_eq!(home.run(declaring(json!(["workspace/write"])), steps.clone()).statuses(), ["denied not_permitted"]);
    assert_eq!(home.run(declaring(json!(["workspace/write", "api/post"])), steps).statuses(), ["ok"]);
    home.write("agent.wasm", declaring(json!(["none"])));
    assert_has(home.remit(&["run", "agent.wasm", "--workspace", "work"]).expect(2).stderr, "is not declared");
}

#[test]
fn a_runs_task_and_workflow_decide_what_needs_a_person() {
    let home = home_with(r#"permit (principal, action, resource) when { context.workflow == "restock" };"#);
    let classes = json!({ "supported_task_classes": ["look", "buy"], "approval_required_task_classes": ["buy"] });
    let agent = probe(json!({ "task_surface": classes }));
    for (task, workflow, ending) in
        [("look", "restock", "completed"), ("buy", "restock", "waiting"), ("look", "other", "waiting")]
    {
        let arguments = ["--workspace", "work", "--task", task, "--workflow", workflow];
        assert_eq!(home.run_with(agent.clone(), json!([{ "post": 1 }]), &arguments).ending(), ending);
    }
    assert_has(
        home.remit(&["run", "agent.wasm", "--workspace", "work", "--task", "sell"]).refusal(),
        "supported_task_classes",
    );
}

#[test]
fn high_risk_needs_full_audit_and_mcp_needs_a_profile() {
    let home = Home::new(ECHO_API);
    let entry = |key: &str, value| json!([{ "tool_id": "api", "operation_scope": ["get", "post"], key: value }]);
    for (changes, cause) in [
        (
            json!({ "authority": { "risk_tier": "high" }, "tool_permissions": entry("audit_mode", "none") }),
            "audited in full",
        ),
        (
            json!({ "interop": { "mcp_profile": "none" }, "tool_permissions": entry("access_mode", "mcp") }),
            "`mcp_profile` is `none`",
        ),
    ] {
        home.write("agent.wasm", probe(changes));
        assert_has(home.remit(&["run", "agent.wasm", "--workspace", "work"]).expect(2).stderr, cause);
    }
}

#[test]
fn only_the_autonomous_classes_go_without_a_person_and_a_misspelt_one_is_refused() {
    let home = Home::new(ECHO_API);
    let surface = |key: &str, class: &str| {
        probe(json!({ "task_surface": { "supported_task_classes": ["look", "buy"], key: [class] } }))
    };
    for (task, ending) in [(&["--task", "look"][..], "completed"), (&["--task", "buy"], "waiting"), (&[], "waiting")] {
        let (agent, arguments) =
            (surface("autonomous_task_classes", "look"), [&["--workspace", "work"], task].concat());
        assert_eq!(home.run_with(agent, json!([{ "post": 1 }]), &arguments).ending(), ending, "{task:?}");
    }
    home.write("agent.wasm", surface("approval_required_task_classes", "buying"));
    assert_has(home.remit(&["run", "agent.wasm", "--workspace", "work"]).expect(2).stderr, "`buying` is not one");
}

#[test]
fn a_permit_can_be_held_to_one_project_and_rules_on_large_arguments() {
    for (project, ending) in [("local", "completed"), ("acme", "waiting")] {
        let condition = format!(r#"context.project == "{project}" && context.arguments.text like "x*""#);
        let home = home_with(&format!("permit (principal, action, resource) when {{ {condition} }};"));
        assert_eq!(home.run(probe(json!({})), json!([{ "post": { "text": "x".repeat(20_000) } }])).ending(), ending);
    }
}

#[test]
fn code_cannot_search_where_that_is_disallowed_nor_change_a_pack() {
    let home = home_with("");
    let steps =
        json!([{ "workspace": { "search": [".", "a", null] } }, { "workspace": { "write": ["p.cedar", "a"] } }]);
    let run = home.run_with(probe(json!({ "disallowedTools": ["search"] })), steps, &["--workspace", "config/remit"]);
    assert_eq!(run.statuses(), ["denied not_permitted", "denied protected"]);
}

#[test]
fn rules_that_cannot_be_evaluated_in_time_give_no_ruling() {
    let home = home_with(SPENDING);
    let (policy, package) =
        (Config::load(&home.locations()).unwrap().policy().unwrap(), Package::read(probe(json!({}))).unwrap());
    let grant = package.agent().grants().iter().find(|grant| grant.import == "tool:api/post").unwrap();
    let rules = policy.rules(package.agent(), package.digest(), grant).unwrap();
    let decide = || {
        let proposal = Proposal { arguments: json!({ "amount": 1 }), ..Proposal::default() };
        rules.clone().decide(proposal, 1 << 20)
    };
    // The only thread that could evaluate them is kept busy.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().max_blocking_threads(1).build().unwrap();
    runtime.block_on(async {
        assert_eq!(decide().await.unwrap()[0].rule, "small");
        let (_busy, until_done) = std::sync::mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || until_done.recv());
        assert!(decide().await.is_none());
    });
}
