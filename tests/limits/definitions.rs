//! Definitions, with their schemas, prompts and steps.

use super::*;

fn check(name: &str, text: impl ToString) -> Output {
    let home = Home::with_database("", None);
    home.write(name, text.to_string());
    home.write("schemas/large.json", json!({ "description": "x".repeat(900_000) }).to_string());
    home.capped(&["check", name])
}

#[track_caller]
fn assert_refused(name: &str, text: impl ToString, cause: &str) {
    assert_has(check(name, text).expect(1).stderr, cause);
}

fn names(count: usize) -> String {
    many(count, |number| format!("n{number}x, "))
}

fn patterns(count: usize) -> Value {
    json!({ "allOf": many::<_, Value>(count, |number| json!({ "pattern": format!("a{number}") })) })
}

#[test]
fn yaml_cannot_grow_by_aliases_or_nest_without_end() {
    let aliases: String = many(30, |level| format!("a{}: &a{0} [*a{level}, *a{level}, *a{level}]\n", level + 1));
    assert_refused("a.yaml", format!("a0: &a0 x\n{aliases}"), "not valid YAML");
    let copies: String = many(9, |number| format!("b{number}: &b{number} x\nc{number}: [*a, *a, *a, *a, *a, *a]\n"));
    assert_refused("a.yaml", format!("a: &a {}\n{copies}", "x".repeat(500_000)), "not valid YAML");
    for opening in ["[", "{a: ", "- "] {
        assert_refused("a.yaml", opening.repeat(100_000), "not valid YAML");
    }
}

#[test]
fn lists_that_are_compared_with_each_other_have_limits() {
    let limits = "1/min, ".repeat(50_000);
    let classes = json!({ "autonomous_task_classes": names(40_000), "approval_required_task_classes": names(40_000) });
    for (definition, cause) in [
        (json!({ "task_surface": classes }), "80000 entries in lists, and an agent may have 4000"),
        (json!({ "tool_permissions": [{ "tool_id": "a", "operation_scope": names(50_000) }] }), "may have 400"),
        (json!({ "tool_permissions": [{ "tool_id": "a", "rate_limits": limits }] }), "rate limits in one entry"),
        (json!({ "tools": names(50_000) }), "names in `tools`, and an agent may have 1000"),
        (json!({ "disallowedTools": "a ".repeat(50_000) }), "names in `disallowedTools`"),
        (json!({ "description": "x".repeat(200_000) }), "bytes besides instructions and schemas"),
    ] {
        assert_refused("a.yaml", definition, cause);
    }
    let duties = format!("---\nprompt_policy: {{ disabled_duties: '1' }}\n---\n## Duties\n{}", "- a\n".repeat(1001));
    assert_refused("a.md", duties, "duties to choose from");
}

#[test]
fn schemas_and_their_patterns_have_limits() {
    let validators =
        |count, schema: Value| json!({ "validators": vec![json!({ "name": "a", "schema": schema }); count] });
    for (contracts, cause) in [
        (json!({ "output_fields": { "a": format!("string{}", "[]".repeat(20_000)) } }), "at most 8 levels of `[]`"),
        (json!({ "output_schema": patterns(201) }), "201 patterns in schemas"),
        (json!({ "output_schema": { "pattern": "((a{999}){999}){999}" } }), "not a valid JSON Schema"),
        (validators(3, patterns(100)), "300 patterns in schemas"),
        (validators(501, json!({})), "501 schemas"),
        (validators(400, json!("schema://large")), "bytes of schemas"),
    ] {
        assert_refused("a.yaml", json!({ "contracts": contracts }), cause);
    }
    assert_has(remit_definition::Contract::new(&patterns(501)).unwrap_err(), "more than 500 different patterns");
}

#[test]
fn a_long_chain_of_references_does_not_overflow_the_stack() {
    let link = |next: usize| json!({ "$ref": format!("#/$defs/{next}"), "maxProperties": 9 });
    let mut links: Value = many(6000, |number| (number.to_string(), link(number + 1)));
    links["6000"] = json!({ "type": "object" });
    let schema = json!({ "$defs": links, "$ref": "#/$defs/0" });
    let home = Home::new("");
    home.write("agent.wasm", wat_agent(json!({ "contracts": { "accepted_inputs_schema": schema } }), "", ""));
    assert_has(home.capped(&["run", "agent.wasm", "--json"]).expect(1).stdout, "too many steps");
}

#[test]
fn a_workflow_and_its_expressions_have_limits() {
    let one = |id: &str, text: String| json!([{ "id": id, "approval": text }]);
    for (steps, cause) in [
        (many(201, |number| json!({ "id": format!("s{number}"), "approval": "?" })), "1 to 200 `steps`"),
        (one(&"s".repeat(400_000), "?".into()), "at most 128 bytes"),
        (one("s", format!("{{{{ {}1 }}}}", "-".repeat(100_000))), "at most 200 tokens"),
        (one("s", "{% if 1 %}".repeat(50_000)), "and a text 2000"),
    ] {
        assert_refused("a.workflow.yaml", json!({ "steps": steps }), cause);
    }
}

#[test]
fn a_prompt_has_limits_before_and_after_it_is_filled() {
    assert_refused("a.md", "x".repeat(200_001), "`max_chars`");
    let home = Server::model([says("Done.")]).home();
    home.write("a.agent.md", format!("---\nprompt_policy: {{ placeholders: a }}\n---\n{}", "{{a}}".repeat(30_000)));
    home.write("context.json", json!({ "a": "x".repeat(1 << 20) }).to_string());
    let run = home.capped(&["run", "a.agent.md", "Go.", "--json", "--context", "@context.json"]).expect(1);
    assert_has(run.stdout, "the prompt is over 16 MiB");
}

#[test]
fn a_file_with_thousands_of_faults_shows_a_hundred() {
    let steps: Value = many(200, |_| json!({ "id": "-", "needs": "absent", "retries": 9 }));
    let shown = check("a.workflow.yaml", format!("{:#}", json!({ "steps": steps }))).expect(1).stderr;
    assert_has(&shown, "more findings are not shown");
    assert_eq!(shown.matches("error: ").count(), 101);
}

#[test]
fn what_is_just_below_the_limits_is_accepted() {
    let numbers: String = many(999, |number| format!("{}, ", number + 2));
    let duties: String = many(1000, |number| format!("- Duty {number}: {}\n", "work ".repeat(100)));
    check("a.md", format!("---\nprompt_policy: {{ disabled_duties: '{numbers}' }}\n---\n## Duties\n{duties}"))
        .expect(0);
    let entry =
        |number| json!({ "tool_id": format!("t{number}"), "operation_scope": "a", "rate_limits": "1/s, 9/min" });
    let definition =
        json!({ "tool_permissions": many::<_, Value>(398, entry), "contracts": { "output_schema": patterns(200) } });
    check("a.yaml", definition).expect(0);
    let step = |number| json!({ "id": format!("s{number}"), "approval": "{{ input.a + 1 }}".repeat(20) });
    check("a.workflow.yaml", json!({ "steps": many::<_, Value>(200, step) })).expect(0);
}
