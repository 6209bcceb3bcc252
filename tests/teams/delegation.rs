//! A child is a run of its own, as the same caller, on a share of its parent's budget.

use super::*;

fn with_worker(config: &str, changes: Value) -> Home {
    let home = Home::new(config);
    home.write("worker.wasm", probe(changes));
    home
}

#[test]
fn an_orchestrator_that_cannot_execute_hands_work_to_one_that_can_and_that_is_shown() {
    let home = with_worker(ECHO_API, json!({}));
    let run =
        home.run(foreman(json!({})), json!([[doing(json!({ "post": 1 })), doing(json!("block")), { "task": "odd" }]]));
    assert_eq!(*run.result(), json!([[1], "blocked", "invalid_arguments"]));
    for child in home.children(run.id()) {
        assert_eq!((&child["agent"], &child["caller"]), (&json!("probe"), &run.records[0]["actor"]));
    }
    assert_has(
        home.remit(&["inspect", "agent.wasm"]).expect(0).stdout,
        "Through probe 1.0.0, it can\n  remit:agent/events",
    );

    home.write("before/agent.wasm", foreman(json!({})));
    home.write("before/worker.wasm", probe(json!({ "authority": { "governance_class": "hitl-required" } })));
    assert_has(
        home.remit(&["diff", "before/agent.wasm", "agent.wasm"]).expect(1).stdout,
        "through probe, governance_class",
    );

    std::fs::remove_file(home.path("worker.wasm")).unwrap();
    let alone = home.run(foreman(json!({})), json!([[{}]]));
    assert_eq!(*alone.result(), json!(["unavailable"]));
    assert_has(alone.progress, "cannot delegate to `worker`");
}

#[test]
fn a_hundred_children_run_at_once_and_spend_no_more_than_their_parent_had() {
    // Nobody is answered until all have asked. Then each would go on for ever.
    let server = Server::start(|_, server| {
        server.wait_for(100);
        Reply::ok(chat(&calls([("api_get", json!({}))]), "tool_calls"))
    });
    let config = format!("{}price = {{ input = 1, output = 1 }}\n{ECHO_API}", server.as_route("default"));
    let home = Home::new("");
    home.write("worker.agent.md", "---\ntools: [api/get]\n---\nWork.");
    for (budget, most) in [("token_budget", json!(120_000)), ("usd_budget", json!(0.12))] {
        let before = server.requests().len();
        home.write("config/remit/remit.toml", format!("{config}[limits]\n{budget} = {most}"));
        let run = home.run(foreman(json!({})), json!([vec![json!({ "input": "Go" }); 100]]));
        assert_eq!(*run.result(), json!(vec!["budget_exhausted"; 100]));
        let (spent, usage) = (110 * (server.requests().len() - before) as u64, &run.envelope["usage"]);
        assert!((11_000..=120_000).contains(&spent) && usage["tokens"] == spent, "{spent} {usage}");
        assert!((usage["usd"].as_f64().unwrap() - spent as f64 / 1e6).abs() < 1e-6, "{usage}");
    }
}

#[test]
fn what_a_child_leaves_goes_back_and_calls_are_shared_by_the_tree() {
    let home = with_worker(ECHO_API, json!({}));
    let thirty = [doing(json!({ "repeat": [30, "now"] }))];
    let run =
        home.run(foreman(json!({ "runtime_policy": { "call_budget": 100 } })), json!([thirty, thirty, thirty, thirty]));
    let results: Vec<_> = run.result().as_array().unwrap().iter().map(Value::as_str).collect();
    assert_eq!(results, [None, None, None, Some("budget_exhausted")]);
}

#[test]
fn the_journals_of_a_tree_share_one_budget_across_a_resume() {
    let home = with_worker(&ECHO_API.replace(r#", approval_tier = "none""#, ""), json!({}));
    let (parent, noisy) =
        (foreman(json!({ "runtime_policy": { "journal_budget_mb": 2 } })), json!({ "repeat": [1500, "random"] }));
    let endless = home.run(parent.clone(), json!([vec![doing(json!({ "repeat": [u32::MAX, "random"] })); 2]]));
    for child in home.children(endless.id()) {
        assert_eq!(child["limit"], "journal_budget_mb");
    }
    let (noisy, gated) = ([doing(noisy)], [doing(json!({ "post": 1 }))]);
    let waiting = home.run(parent, json!([noisy, noisy, gated, noisy, noisy]));
    assert_eq!(home.go_on(&["approve", waiting.decision()]).ending(), "budget_exhausted storage journal_budget_mb");
}

#[test]
fn a_request_below_parks_the_tree_and_its_answer_finishes_it_on_the_pinned_version() {
    let server = Server::start(|request, _| Reply::ok(&request.body));
    let home = Home::new(&server.as_gated_api());
    home.write("middle/worker.wasm", probe(json!({})));
    home.write("middle/deputy.wasm", foreman(json!({ "agent_id": "deputy" })));
    std::os::unix::fs::symlink("middle/deputy.wasm", home.path("worker.wasm")).unwrap();
    let post = |n| doing(json!({ "post": { "n": n } }));
    let waiting =
        home.run(foreman(json!({})), json!([[{ "input": [[post(1), post(2)], [doing(json!({ "log": "" }))]] }]]));
    assert_has(waiting.message(), "deputy waits: this call needs approval");
    home.write("middle/worker.wasm", probe(json!({ "version": "2.0.0" })));

    let still = home.go_on(&["approve", waiting.decision()]);
    assert_eq!((still.id(), server.lines().len()), (waiting.id(), 1));
    let run = home.go_on(&["approve", waiting.id()]);
    assert_eq!((run.id(), run.result()), (waiting.id(), &json!([[[{ "n": 1 }], [{ "n": 2 }], [null]]])));
    assert_eq!(home.remit(&["runs", "--json", "--version", "2.0.0"]).json(), json!([]));
}

#[test]
fn a_child_inherits_the_approval_requirements_above_it() {
    let home = with_worker(&format!("{ECHO_API}[policy.roles]\nfinance = [\"fay\"]"), json!({}));
    let strict = foreman(json!({ "authority": { "approval_requirements": ["finance"] } }));
    let waiting = home.run(strict, json!([[doing(json!({ "post": 1 }))]]));
    assert_has(home.remit(&["approve", waiting.decision()]).refusal(), "only fay may answer");
    let mut home = home;
    home.env.push(("USER", "fay".into()));
    assert_eq!(*home.go_on(&["approve", waiting.decision()]).result(), json!([[1]]));
}

#[test]
fn cancelling_reaches_children_that_wait_and_children_that_run() {
    let server = Server::start(|_, _| Reply::Hang);
    let home = with_worker(&server.as_gated_api(), json!({}));
    let post = doing(json!({ "post": {} }));
    let waiting = home.run(foreman(json!({})), json!([[post]]));
    home.remit(&["cancel", waiting.id()]).expect(0);

    let running = home.start(&json!([[post, doing(json!({ "get": { "id": 1 } }))]]));
    server.wait_for(1);
    home.remit(&["cancel", "last"]).expect(0);
    assert_eq!(Output::from(running.wait_with_output().unwrap()).json()["outcome"], "cancelled");
    assert_eq!(home.outcomes(), vec!["cancelled"; 5]);
    assert_eq!(home.remit(&["decisions", "--json"]).json(), json!([]));
}

#[test]
fn a_parent_goes_on_without_a_child_that_was_cancelled() {
    let home = with_worker(&Server::start(|_, _| Reply::Hang).as_gated_api(), json!({}));
    let waiting = home.run(foreman(json!({})), json!([[doing(json!({ "post": {} }))]]));
    home.remit(&["cancel", home.children(waiting.id())[0]["run"].as_str().unwrap()]).expect(0);
    assert_eq!(*home.go_on(&["resume", "--all"]).result(), json!(["cancelled"]));
}

#[test]
fn a_parent_is_told_of_a_failed_childs_changes_and_never_of_a_doubtful_one() {
    let server = Server::start(|request, _| if request.index == 0 { Reply::ok(1) } else { Reply::Drop });
    let home = with_worker(&server.as_api(""), json!({}));
    let failing = json!([[{ "input": [{ "post": {} }, { "panic": "late" }] }]]);
    assert_eq!(*home.run(foreman(json!({})), failing.clone()).result(), json!(["partly_done"]));
    let waiting = home.run(foreman(json!({})), failing);
    let still = home.go_on(&["decline", waiting.decision()]);
    assert_has(still.message(), "agent:worker/invoke may have taken effect");
    assert_eq!(home.go_on(&["decline", still.decision()]).ending(), "blocked decision_required");
    assert_eq!(server.lines().len(), 2);
}

#[test]
fn a_parent_is_not_told_that_a_child_failed_when_its_effect_fails_on_being_sent_again() {
    let server =
        Server::start(|request, _| if request.index == 0 { Reply::Hang } else { Reply::status(409, "in use") });
    let home = with_worker(&server.as_api("").replace("approval_tier", "idempotent = true, approval_tier"), json!({}));
    home.write("agent.wasm", foreman(json!({})));
    let mut process = home.start(&json!([[doing(json!({ "post": {} }))]]));
    server.wait_for(1);
    process.kill().and_then(|()| process.wait()).unwrap();
    let waiting = home.go_on(&["resume", "last"]);
    assert_has(waiting.message(), "tool:api/post may have taken effect");
    assert_has(home.go_on(&["decline", waiting.decision()]).message(), "agent:worker/invoke may have taken effect");
    assert_eq!(server.lines().len(), 2);
}

#[test]
fn cycles_and_depth_are_bounded() {
    let home = Home::new("");
    home.write("worker.wasm", foreman(json!({})));
    assert_eq!(*home.run(foreman(json!({})), json!([[{}]])).result(), json!(["cycle"]));

    for level in 0..10 {
        home.write(&format!("{level}/self.wasm"), foreman(json!({ "agent_id": format!("level-{level}") })));
        let next = format!("../{}/self.wasm", level + 1);
        std::os::unix::fs::symlink(next, home.path(&format!("{level}/worker.wasm"))).unwrap();
    }
    let input = (0..9).fold(json!([]), |input, _| json!([[{ "input": input }]]));
    let expected = (0..9).fold(json!("too_deep"), |result, _| json!([result]));
    assert_eq!(*home.run_file("0/self.wasm", input, &[]).result(), expected);
}

#[test]
fn policy_can_forbid_delegating_and_a_handover_must_be_declared() {
    let home = with_worker(&format!("{ECHO_API}[policy]\npacks = {{ own = \"own.cedar\" }}"), json!({}));
    let rule =
        r#"forbid (principal, action == Action::"agent:worker/invoke", resource) when { context.arguments has task };"#;
    home.write("config/remit/own.cedar", rule);
    let run = home.run(foreman(json!({})), json!([[{ "task": "any" }, { "handover": true }, { "input": [] }]]));
    assert_eq!(*run.result(), json!(["blocked_by_policy", "not_permitted", []]));
}

#[test]
fn a_task_gets_the_schema_and_the_timeout_of_its_class() {
    let surface = json!({
        "supported_task_classes": ["quick", "empty", "slow"],
        "input_schema_per_class": { "empty": { "maxItems": 0 } },
        "timeout_ms_per_class": { "quick": 50 },
    });
    let (home, agent) = (Home::new(ECHO_API), probe(json!({ "task_surface": surface })));
    let ending = |class| {
        home.run_with(agent.clone(), json!([{ "sleep": 200 }]), &["--workspace", "work", "--task", class]).ending()
    };
    let expected = ["budget_exhausted wall_clock latency_budget_ms", "blocked input_invalid", "completed"];
    assert_eq!(["quick", "empty", "slow"].map(ending), expected);
}

#[test]
fn a_child_is_under_the_matrices_and_packs_above_it() {
    let home = with_worker(&format!("{ECHO_API}[policy.matrices.money]\n\"tool:api/*\" = [\"fay\"]"), json!({}));
    let under = |bindings, step| home.run(foreman(json!({ "policy_bindings": bindings })), json!([[doing(step)]]));
    for step in [json!({ "get": 1 }), json!({ "post": 1 })] {
        let waiting = under(json!({ "approval_matrix_id": "money" }), step);
        assert_has(home.remit(&["approve", waiting.decision()]).refusal(), "only fay may answer");
    }
    assert_has(under(json!({ "policy_pack_ids": ["absent"] }), json!({ "post": 1 })).message(), "missing pack absent");
}

#[test]
fn a_child_with_no_model_is_lent_what_its_guard_spends() {
    let model = Server::model([says(r#"{"decision": "allow"}"#)]);
    let home = with_worker(ECHO_API, json!({}));
    home.guard_with(&model);
    let run = home.run(foreman(json!({})), json!([[doing(json!({ "post": 1 }))]]));
    assert_eq!((run.result(), &run.envelope["usage"]["tokens"]), (&json!([[1]]), &json!(110)));
}
