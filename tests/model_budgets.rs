//! A model call reserves the most that it can cost, so no run passes its token or money budget.

use crate::support::*;

const PRICE: &str = "price = { input = 10, output = 100, cached_input = 1 }\n";

/// Counts one token for each byte of message, and always uses its whole cap.
fn greedy() -> Server {
    Server::start(|request, _| {
        let mut response = chat(&calls([("list", json!({}))]), "length");
        response["usage"] = json!({ "prompt_tokens": request.json()["messages"].to_string().len(), "completion_tokens": request.json()["max_tokens"] });
        Reply::ok(response)
    })
}

fn used(run: &Run, what: &str) -> f64 {
    run.envelope["usage"][what].as_f64().unwrap()
}

#[test]
fn a_server_that_uses_its_whole_cap_never_passes_the_token_budget() {
    for budget in [100, 2500, 9000, 20_000, 50_000] {
        let server = greedy();
        let run = server.home().ask(&format!("tools: read\nruntime_policy: {{ token_budget: {budget} }}"), &[]);
        assert_eq!(run.ending(), "budget_exhausted tokens token_budget");
        let counted = server
            .requests()
            .iter()
            .map(|request| {
                request.json()["messages"].to_string().len() as f64 + request.json()["max_tokens"].as_f64().unwrap()
            })
            .sum::<f64>();
        assert!(counted <= budget.into() && counted == used(&run, "tokens"), "{counted} of {budget}");
        assert_eq!(server.lines().is_empty(), budget == 100);
    }
}

#[test]
fn nor_the_money_budget_whoever_sets_it() {
    let server = greedy();
    for (limits, policy) in
        [("", "usd_budget: 1.5"), ("[limits]\nusd_budget = 1.5", "usd_budget: 9"), ("[limits]\nusd_budget = 1.5", "")]
    {
        let run = Home::new(&(server.as_route("default") + PRICE + limits))
            .ask(&format!("tools: read\nruntime_policy: {{ {policy} }}"), &[]);
        assert_eq!(run.ending(), "budget_exhausted usd usd_budget");
        assert!((1.4..=1.5).contains(&used(&run, "usd")), "{}", run.envelope);
    }
}

#[test]
fn a_money_budget_on_a_model_with_no_price_is_refused() {
    let home = greedy().home();
    home.write("a.agent.md", "---\nruntime_policy: { usd_budget: 1 }\n---\n");
    assert_has(home.remit(&["run", "a.agent.md", "Go."]).refusal(), "the model `default` has no price");
}

#[test]
fn cached_tokens_are_priced_as_such() {
    let mut response = chat(&says("Done."), "stop");
    response["usage"]["prompt_tokens_details"] = json!({ "cached_tokens": 80 });
    let server = Server::start(move |_, _| Reply::ok(&response));
    let run = Home::new(&(server.as_route("default") + PRICE)).ask("", &[]);
    assert_eq!((used(&run, "tokens"), used(&run, "usd")), (110.0, 0.00128));
}

#[test]
fn absent_usage_is_the_whole_reservation_and_never_zero() {
    for usage in [
        Value::Null,
        json!({ "prompt_tokens": 0, "completion_tokens": 0 }),
        json!({ "prompt_tokens": 5 }),
        json!({ "prompt_tokens": 5, "completion_tokens": 0 }),
    ] {
        let server =
            Server::start(move |_, _| Reply::ok(json!({ "choices": [{ "message": says("Done.") }], "usage": usage })));
        let run = server.home().ask("", &[]);
        assert!(used(&run, "tokens") > 8192.0 && run.turns()[0]["estimated"] == true);
    }
}

#[test]
fn a_server_that_ignores_its_cap_ends_the_run() {
    let server = Server::start(|_, _| {
        Reply::ok(
            json!({ "choices": [{ "message": says("Done.") }], "usage": { "prompt_tokens": 1, "completion_tokens": u64::MAX } }),
        )
    });
    assert_eq!(server.home().ask("", &[]).ending(), "budget_exhausted tokens token_budget");
}

#[test]
fn what_a_server_has_counted_is_not_reserved_by_its_bytes_again() {
    let server = Server::model([calls([("list", json!({}))]), says("Done.")]);
    let run = server.home().ask(&format!("tools: read\ninstructions: {}", "word ".repeat(4000)), &[]);
    let reserved: Vec<_> = run
        .of_kind("core.call.intent.v1")
        .iter()
        .map(|intent| intent["body"]["reserved"][0].as_u64().unwrap() - 8192)
        .collect();
    assert!(reserved[0] > 20_000 && reserved[1] < 1000, "{reserved:?}");
}

#[test]
fn every_attempt_is_a_ledger_row_with_its_own_durable_reservation() {
    let server = Server::start(|request, _| match request.index {
        0 => Reply::status(429, "slow down").header("retry-after-ms", "1"),
        1 => Reply::Drop,
        _ => Reply::ok(chat(&says("Done."), "stop")),
    });
    let home = server.home();
    let run = home.ask("", &[]);
    let rows: Vec<_> = run
        .turns()
        .iter()
        .map(|turn| json!([turn["turn"], turn["error"], turn["output_tokens"], turn["routing_mode"]]))
        .collect();
    assert_eq!(
        rows,
        [json!([1, "http_429", 0, "fixed"]), json!([1, "no_reply", 8192, "fixed"]), json!([1, null, 10, "fixed"])]
    );
    assert_eq!(run.of_kind("core.call.intent.v1").len(), 3);
    let three_rows = "CREATE TEMP TABLE expected (n BIGINT CHECK (n = 3)); INSERT INTO expected
        SELECT count(*) FROM ledger WHERE agent = 'a' AND model = 'default-model' AND routing_mode = 'fixed' AND complexity_score BETWEEN 0.01 AND 1";
    home.sql(three_rows).unwrap();
}

#[test]
fn code_calls_the_model_under_the_same_budget() {
    let server = Server::model([says("Paris.")]);
    let home = server.home();
    home.remit(&["new", "asker", "--rust"]).expect(0);
    home.write(
        "asker/asker.agent.yaml",
        "code: rust\ninstructions: Be brief.\nruntime_policy: { token_budget: 10000 }",
    );
    let source = r#"remit::agent!(run);
        fn run(at_once: usize) -> remit::Result<String> {
            let request = remit::json!({ "messages": [{ "role": "user", "content": "Hello" }], "max_output_tokens": 4000 });
            remit::wait_all((0..at_once).map(|_| model::start::<remit::Value>(&request)));
            Ok(model::ask("The capital of France?")?)
        }"#;
    home.write("asker/src/lib.rs", source);
    let run = |at_once| home.finished(home.remit(&["run", "asker", "--json", "--input", at_once]));
    assert_eq!((run("2").result(), server.last().said("system")), (&json!("Paris."), vec!["Be brief.".into()]));
    let crowded = run("5");
    assert!(crowded.ending() == "budget_exhausted tokens token_budget" && used(&crowded, "tokens") <= 10_000.0);
}

#[test]
fn tokens_that_are_written_to_a_cache_have_their_own_price_and_a_key_its_own_header() {
    let server = Server::start(|_, _| {
        let (mut response, written) = (chat(&says("Done."), "stop"), json!({ "cache_write_tokens": 100 }));
        response["usage"] = json!({ "prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": written });
        Reply::ok(response)
    });
    let settings =
        "price = { input = 10, output = 100, cache_write = 20 }\napi_key_env = 'KEY'\napi_key_header = 'api-key'";
    let mut home = Home::new(&(server.as_route("default") + settings));
    home.env.push(("KEY", "s3cret-key".into()));
    assert_eq!(used(&home.ask("", &[]), "usd"), 0.003);
    assert_eq!(server.last().headers["api-key"], "s3cret-key");
}
