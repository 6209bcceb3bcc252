//! Each budget ends a guest that abuses it, with a sealed journal, while its neighbour completes.

use crate::support::*;

fn limited(policy: Value, steps: Value) -> Run {
    Home::new(ECHO_API).run_beside(probe(json!({ "runtime_policy": policy })), steps)
}

fn rate_limited(limit: &str) -> Vec<u8> {
    probe(
        json!({ "tool_permissions": [{ "tool_id": "api", "operation_scope": ["get", "post"], "rate_limits": Vec::from_iter(limit.split(", ")) }] }),
    )
}

#[test]
fn an_endless_loop_runs_out_of_fuel() {
    let run = limited(json!({ "fuel_budget": 30_000_000 }), json!([{ "log": "before" }, "spin"]));
    assert_eq!(run.ending(), "budget_exhausted fuel fuel_budget");
    assert_eq!(run.statuses(), ["ok"]);
}

#[test]
fn an_endless_loop_with_fuel_to_spare_runs_out_of_time_and_shares_its_thread() {
    let run = limited(json!({ "fuel_budget": u64::MAX, "latency_budget_ms": 2000 }), json!(["spin"]));
    assert_eq!(run.ending(), "budget_exhausted wall_clock latency_budget_ms");
}

#[test]
fn a_loop_in_a_start_function_is_under_budget_too() {
    let agent = wat_agent(
        json!({ "runtime_policy": { "fuel_budget": 100_000 } }),
        "(func $spin (loop br 0)) (start $spin)",
        "",
    );
    assert_eq!(Home::new("").run_beside(agent, json!({})).ending(), "budget_exhausted fuel fuel_budget");
}

#[test]
fn the_task_timeout_applies_where_it_is_shorter() {
    let agent = probe(json!({ "task_surface": { "task_timeout_ms": 200 } }));
    let run = Home::new(ECHO_API).run(agent, json!([{ "sleep": u64::MAX }]));
    assert_eq!(run.ending(), "budget_exhausted wall_clock latency_budget_ms");
    assert_eq!(run.statuses(), ["dropped"]);
}

#[test]
fn memory_is_summed_over_all_memories() {
    let grow = |second_pages: u32| {
        let body = format!(
            "(drop (memory.grow $main (i32.const 100))) (drop (memory.grow $second (i32.const {second_pages})))"
        );
        let agent = wat_agent(json!({ "runtime_policy": { "memory_budget_mb": 10 } }), "(memory $second 1)", &body);
        Home::new("").run_beside(agent, json!({})).ending()
    };
    assert_eq!(grow(50), "completed");
    assert_eq!(grow(100), "budget_exhausted memory memory_budget_mb");
}

#[test]
fn tables_count_as_memory() {
    let grow = |megabytes: u32, elements: u32| {
        let body =
            ["$a", "$b"].map(|table| format!("(drop (table.grow {table} (ref.null func) (i32.const {elements})))"));
        let definition = json!({ "runtime_policy": { "memory_budget_mb": megabytes } });
        Home::new("")
            .run_beside(wat_agent(definition, "(table $a 0 funcref) (table $b 0 funcref)", &body.concat()), json!({}))
            .ending()
    };
    assert_eq!(grow(2, 90_000), "completed");
    assert_eq!(grow(1, 90_000), "budget_exhausted memory memory_budget_mb");
    assert_eq!(grow(256, 1_000_000), "budget_exhausted memory table_elements");
}

#[test]
fn growth_past_a_guests_own_maximum_fails_as_wasm_says_and_costs_nothing() {
    let body = "(local $n i32) (loop (if (i32.ne (memory.grow $small (i32.const 8)) (i32.const -1)) (then unreachable))
                (br_if 0 (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 100))))";
    let agent = wat_agent(json!({ "runtime_policy": { "memory_budget_mb": 1 } }), "(memory $small 1 2)", body);
    assert_eq!(Home::new("").run(agent, json!({})).ending(), "completed");
}

#[test]
fn a_large_allocation_meets_the_default_memory_budget() {
    assert_eq!(
        limited(json!({}), json!([{ "allocate": 1 << 30 }])).ending(),
        "budget_exhausted memory memory_budget_mb"
    );
}

#[test]
fn deep_recursion_fails_the_run_and_not_the_host() {
    let agent = wat_agent(json!({}), "(func $down call $down)", "call $down");
    let run = Home::new("").run_beside(agent, json!({}));
    assert_eq!((run.ending().as_str(), run.message()), ("failed", "the agent overflowed its stack"));
    assert_eq!(limited(json!({}), json!(["recurse"])).ending(), "failed");
}

#[test]
fn a_huge_argument_ends_the_run_and_is_not_stored() {
    let just_over =
        limited(json!({ "payload_budget_kb": 16 }), json!([{ "get_bytes": 16_000 }, { "get_bytes": 17_000 }]));
    assert_eq!(just_over.ending(), "budget_exhausted storage payload_budget_kb");
    assert_eq!(just_over.statuses(), ["ok", "denied budget_exhausted"]);
    assert_eq!(just_over.calls()[1]["payloads"].get("request"), None);
    assert_eq!(
        limited(json!({}), json!([{ "get_bytes": 40 << 20 }])).ending(),
        "budget_exhausted storage payload_budget_kb"
    );
}

#[test]
fn a_huge_result_ends_the_run() {
    let steps = Value::from(vec!["random"; 20]);
    assert_eq!(
        limited(json!({ "payload_budget_kb": 1 }), steps).ending(),
        "budget_exhausted storage payload_budget_kb"
    );
}

#[test]
fn a_flood_of_denied_calls_is_recorded_and_then_stopped() {
    let run = limited(json!({ "call_budget": 500 }), json!([{ "repeat": [u32::MAX, { "emit": "undeclared" }] }]));
    assert_eq!(run.ending(), "budget_exhausted calls call_budget");
    assert_eq!(run.statuses(), [vec!["denied undeclared_event"; 500], vec!["denied budget_exhausted"]].concat());
}

#[test]
fn a_flood_of_calls_that_are_never_waited_for_is_stopped() {
    let run = limited(
        json!({ "call_budget": 50 }),
        json!([{ "repeat": [u32::MAX, { "forget": { "gets": [1], "posts": [] } }] }]),
    );
    assert_eq!(run.ending(), "budget_exhausted calls call_budget");
}

#[test]
fn tool_hops_count_tool_calls_alone() {
    let run = limited(json!({ "max_tool_hops": 2 }), json!([{ "get": 1 }, "now", { "post": 1 }, "now", { "post": 2 }]));
    assert_eq!(run.ending(), "budget_exhausted calls max_tool_hops");
    assert_eq!(run.statuses(), ["ok", "ok", "ok", "ok", "denied budget_exhausted"]);
}

#[test]
fn the_journal_has_a_size() {
    let run = limited(json!({ "journal_budget_mb": 1 }), json!([{ "repeat": [u32::MAX, "random"] }]));
    assert_eq!(run.ending(), "budget_exhausted storage journal_budget_mb");
}

#[test]
fn queued_requests_count_against_the_journal() {
    let hoard = json!({ "forget": { "gets": ["x".repeat(100_000)], "posts": [] } });
    let run = limited(json!({ "journal_budget_mb": 1 }), json!([{ "repeat": [u32::MAX, hoard] }]));
    assert_eq!((run.ending().as_str(), run.calls().len()), ("budget_exhausted storage journal_budget_mb", 11));
}

#[test]
fn a_rate_limit_covers_an_entrys_operations_across_runs_and_processes() {
    let home = Home::new(ECHO_API);
    home.run(rate_limited("3/hour"), json!([{ "get": 1 }, { "post": 1 }])).result();
    let second = home.run_beside(rate_limited("3/hour"), json!([{ "get": 1 }, { "get": 1 }]));
    assert_eq!(second.ending(), "budget_exhausted calls rate_limits");
    assert_eq!(second.statuses(), ["ok", "denied budget_exhausted"]);
}

#[test]
fn processes_that_run_at_once_share_a_rate_limit_and_its_window_slides() {
    let server = Server::start(|_, server| (server.wait_for(4), Reply::ok(1)).1);
    let home = Home::new(&server.as_api(""));
    let entries = json!([
        { "tool_id": "api", "operation_scope": ["get"] },
        { "tool_id": "api", "operation_scope": ["post"], "rate_limits": ["5/hour"] },
    ]);
    home.write("agent.wasm", probe(json!({ "tool_permissions": entries })));
    let runs = [(); 4].map(|()| home.start(&json!([{ "get": { "id": 1 } }, { "repeat": [6, { "post": {} }] }])));
    for run in runs {
        assert_eq!(
            home.finished(run.wait_with_output().unwrap().into()).ending(),
            "budget_exhausted calls rate_limits"
        );
    }
    assert_eq!(server.lines().iter().filter(|line| line.starts_with("POST")).count(), 5);

    let slow = json!([{ "repeat": [2, { "post": {} }] }, { "sleep": 1001 }, { "repeat": [2, { "post": {} }] }]);
    home.run(rate_limited("2/s"), slow).result();
}

#[test]
fn a_call_that_one_rate_limit_refuses_counts_against_no_other() {
    let home = Home::new(ECHO_API);
    let made = || {
        home.run(rate_limited("3/hour, 1/min per run"), json!([{ "repeat": [2, { "get": 1 }] }])).statuses()[0] == "ok"
    };
    assert_eq!([(); 4].map(|()| made()), [true, true, true, false]);
}

#[test]
fn a_guest_may_have_as_many_tables_as_a_sandbox_allows() {
    Home::new(ECHO_API).run_beside(wat_agent(json!({}), &"(table 1 funcref)".repeat(8), ""), json!({})).result();
}

#[test]
fn a_rate_limit_per_run_starts_afresh_and_a_window_slides() {
    let home = Home::new(ECHO_API);
    for _ in 0..2 {
        let run = home.run(rate_limited("2 calls/hour per workflow"), json!([{ "repeat": [3, { "get": 1 }] }]));
        assert_eq!(run.statuses(), ["ok", "ok", "denied budget_exhausted"]);
    }
    home.run(rate_limited("1/s per run"), json!([{ "get": 1 }, { "sleep": 1001 }, { "get": 1 }])).result();
}

#[test]
fn a_guest_can_see_what_is_left() {
    let policy = json!({ "call_budget": 10, "max_tool_hops": 5, "fuel_budget": 50_000_000, "storage_budget_mb": 8 });
    let run = limited(policy, json!([{ "get": 1 }, { "working": { "fill": ["a", 1 << 20] } }, "budget"]));
    let left = |key: &str| run.result()[2][key].as_f64().unwrap();
    assert_eq!([left("call_budget"), left("max_tool_hops"), left("storage_budget_mb")], [7.0, 4.0, 7.0]);
    assert!((1.0..49_000_000.0).contains(&left("fuel_budget")));
}

#[test]
fn ctrl_c_cancels_a_spinning_guest() {
    use std::io::BufRead;
    let home = Home::new(ECHO_API);
    home.write("agent.wasm", probe(json!({ "runtime_policy": { "fuel_budget": u64::MAX } })));
    let mut child = home.spawn(&[
        "run",
        "agent.wasm",
        "--json",
        "--workspace",
        "work",
        "--input",
        r#"[{"log":"spinning"},"spin"]"#,
    ]);
    let mut progress = std::io::BufReader::new(child.stderr.take().unwrap()).lines();
    progress.find(|line| line.as_ref().unwrap().contains("spinning")).unwrap().unwrap();
    assert_eq!(home.remit(&["runs", "--json"]).json()[0].get("outcome"), None);
    home.command("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(home.finished(child.wait_with_output().unwrap().into()).ending(), "cancelled");
}
