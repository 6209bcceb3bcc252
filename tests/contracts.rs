//! What enters and leaves a run is checked against the agent's contracts.

use crate::support::*;

fn under(contracts: Value, steps: Value, context: &str) -> Run {
    Home::new(ECHO_API).run_with(
        probe(json!({ "contracts": contracts })),
        steps,
        &["--workspace", "work", "--context", context],
    )
}

#[test]
fn input_that_breaks_its_contract_never_reaches_the_guest() {
    let run = under(json!({ "accepted_inputs_schema": { "items": { "const": "now" } } }), json!(["now", "spin"]), "{}");
    assert_eq!(run.ending(), "blocked input_invalid");
    assert_has(run.message(), "at /1");
    assert_eq!(run.envelope["usage"]["fuel"], 0);
    assert_eq!(run.of_kind("core.work.coercion.v1")[0]["body"]["reason"], "input_invalid");
}

#[test]
fn input_that_does_not_fit_the_agents_type_is_blocked() {
    let run = under(json!({}), json!({ "not": "a list" }), "{}");
    assert_eq!(run.ending(), "blocked input_invalid");
    assert_has(run.message(), "expected a sequence");
}

#[test]
fn context_is_checked_and_handed_over() {
    let contracts = json!({ "context_requirements_schema": { "required": ["tenant"] } });
    assert_has(
        under(contracts.clone(), json!([]), "{}").message(),
        r#"the context breaks its contract: "tenant" is a required"#,
    );
    assert_eq!(under(contracts, json!(["context"]), r#"{"tenant":"a"}"#).result(), &json!([{ "tenant": "a" }]));
}

#[test]
fn a_result_that_breaks_its_contract_is_withheld() {
    let run = under(json!({ "output_schema": { "maxItems": 0 } }), json!(["now"]), "{}");
    assert_eq!((run.ending().as_str(), &run.envelope["result"]), ("failed", &Value::Null));
    assert_has(run.message(), "the result breaks its contract");
}

#[test]
fn confidence_is_checked() {
    let sure = |contracts: Value, confidence: f64| under(contracts, json!([{ "confidence": confidence }]), "{}");
    assert_eq!(sure(json!({}), 0.9).envelope["quality"], json!({ "confidence": 0.9 }));
    assert_has(sure(json!({}), 90.0).message(), "not a number from 0 to 1");
    let percent = json!({ "confidence_schema": { "type": "number", "minimum": 1, "maximum": 100 } });
    sure(percent.clone(), 90.0).result();
    assert_has(sure(percent.clone(), 0.9).message(), "the confidence breaks its contract");
    assert_has(under(percent, json!([]), "{}").message(), "has no confidence");
}

#[test]
fn only_declared_events_are_emitted() {
    let run = under(json!({}), json!([{ "emit": "probed" }, { "emit": "other" }]), "{}");
    assert_eq!(run.statuses(), ["ok", "denied undeclared_event"]);
    assert_eq!(run.calls()[0]["payloads"], json!({ "request": "probed", "data": r#"{"n":1}"# }));
}

#[test]
fn an_agent_can_block_with_a_reason() {
    let run = under(json!({}), json!(["block"]), "{}");
    assert_eq!((run.ending().as_str(), run.message()), ("blocked ambiguous_goal", "this or that?"));
    assert_eq!(run.of_kind("core.work.coercion.v1")[0]["payloads"]["message"], "this or that?");
}

#[test]
fn a_guest_cannot_claim_an_outcome_that_is_the_hosts_to_give() {
    let stop = r#"(data (i32.const 200) "\01\00\00\00\00\01\00\00\09") (data (i32.const 256) "cancelled")"#;
    let run = Home::new("").run(wat_agent(json!({}), stop, "(return (i32.const 200))"), json!({}));
    assert_eq!(run.ending(), "failed");
    assert_has(run.message(), "not its to give");
}

#[test]
fn a_result_that_is_not_json_fails_the_run() {
    let run = Home::new("").run(wat_agent(json!({}), "", "(i32.store8 (i32.const 64) (i32.const 33))"), json!({}));
    assert_has(run.message(), "the result is not valid JSON");
}

#[test]
fn a_tools_arguments_and_result_are_checked_against_the_operators_schemas() {
    let schemas = r#"side_effect_class = "none", input_schema = "number.json", output_schema = { maximum = 5 }"#;
    let home = Home::new(&ECHO_API.replace(r#"side_effect_class = "none""#, schemas));
    home.write("config/remit/number.json", "\u{feff}{\"type\": \"number\"}");
    let run = home.run(probe(json!({})), json!([{ "get": 1 }, { "get": "one" }, { "get": 9 }]));
    assert_eq!(run.statuses(), ["ok", "denied invalid_arguments", "error invalid_result"]);
}

#[test]
fn references_work_and_cannot_make_a_check_take_for_ever() {
    let tree = json!({ "$ref": "#/$defs/list", "$defs": { "list": { "type": "array", "items": { "$ref": "#/$defs/list" } } } });
    let tree = remit_definition::Contract::new(&tree).unwrap();
    assert_eq!(tree.check(&json!(vec![json!([[], [[]]]); 50_000])), Ok(()));
    assert_has(tree.check(&json!([[1]])).unwrap_err(), "at /0/0");

    for (combinator, draft) in [
        ("allOf", "https://json-schema.org/draft/2020-12/schema"),
        ("anyOf", "http://json-schema.org/draft-07/schema#"),
    ] {
        let link = |next: u32| json!({ "$ref": format!("#/definitions/{next}") });
        let mut levels: Value = (0..60)
            .map(|level| (level.to_string(), json!({ combinator: [link(level + 1), link(level + 1)] })))
            .collect();
        levels["60"] = json!({ "type": "string" });
        let schema = json!({ "$schema": draft, "definitions": levels, "allOf": [link(0)] });
        assert_eq!(under(json!({ "output_schema": schema }), json!([{ "post": 1 }]), "{}").ending(), "failed");
    }
}
