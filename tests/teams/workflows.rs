//! A workflow is a component that imports what its steps name, and nothing else.

use super::*;

impl Home {
    fn workflow(&self, text: &str, input: Value) -> Run {
        self.write("flow.workflow.yaml", text);
        self.run_file("flow.workflow.yaml", input, &[])
    }
}

#[test]
fn a_workflow_with_no_agent_branches_retries_asks_and_writes() {
    // The two reads are answered only once both have come, and the next fails once.
    let server = Server::start(|request, server| match request.index {
        0 | 1 => (server.wait_for(2), Reply::ok(json!({ "price": 20, "note": "{{ input }}" }))).1,
        2 => Reply::status(404, "not yet"),
        _ => Reply::ok(json!({ "sent": request.body, "price": 1, "note": "" })),
    });
    let home = Home::new(&server.as_api(""));
    let text = r#"
steps:
  - { id: left, tool: api/get, with: { id: a } }
  - { id: right, needs: [], tool: api/get, with: { id: "b{{ input.count }}" } }
  - { id: again, needs: [left, right], tool: api/get, with: { id: c }, retries: 1 }
  - { id: skipped, if: input.count > 5, write: api/post }
  - { id: sure, approval: "Pay {{ steps.left.price + steps.right.price }}?" }
  - { id: pay, write: api/post, with: { total: "{{ steps.left.price * input.count }}", note: "{{ steps.left.note }}" } }
output: ["{{ steps.pay.sent }}", "{{ steps.skipped }}", "{{ steps.sure.by }}"]
"#;
    let waiting = home.workflow(&format!("\u{feff}{}", text.replace('\n', "\r\n")), json!({ "count": 3 }));
    assert_has(home.remit(&["decisions"]).stdout, "Pay 40?");
    let sent = json!({ "note": "{{ input }}", "total": 60 }).to_string();
    assert_eq!(
        *home.go_on(&["approve", waiting.decision()]).result(),
        json!([sent, null, "did:remit:operator:tester"])
    );
    let imports = json!(["remit:agent/context", "remit:agent/decision", "tool:api/get", "tool:api/post"]);
    assert_eq!(home.remit(&["inspect", "flow.workflow.yaml", "--json"]).json()["imports"], imports);

    let declined = home.go_on(&["decline", home.workflow(text, json!({ "count": 1 })).decision(), "--reason", "no"]);
    assert_eq!(declined.message(), "the step `sure`: did:remit:operator:tester declined: no");
    assert_eq!(server.lines().iter().filter(|line| line.starts_with("POST")).count(), 1);
    assert_eq!(home.workflow(text, json!({})).ending(), "blocked input_invalid");

    home.write("bolder.workflow.yaml", text.replace("id: sure,", "id: sure, if: false,"));
    assert_has(home.remit(&["diff", "flow.workflow.yaml", "bolder.workflow.yaml"]).expect(1).stdout, "steps");
}

#[test]
fn a_model_step_answers_under_a_schema_or_under_an_agent_that_may_only_read() {
    let server = Server::model([
        says(r#"{"mood": 1}"#),
        says("Here it is:\n```json\n{\"mood\": \"calm\"}\n```"),
        says("Dear Ada"),
    ]);
    let home = Home::new(&(server.as_route("default") + ECHO_API));
    home.write("schemas/mood.json", r#"{ "type": "object", "properties": { "mood": { "type": "string" } } }"#);
    home.write("writer.agent.md", "---\ntools: [api]\n---\nYou write letters.");
    let text = r#"
steps:
  - { id: read, model: "How does {{ input }} feel?", output_schema_ref: "schema://mood", retries: 1 }
  - { id: reply, model: "Write to someone {{ steps.read.mood }}", agent_ref: writer }
"#;
    assert_eq!(home.workflow(text, json!("Ada")).result(), "Dear Ada");
    assert_has(&server.requests()[1].said("user")[1], "not accepted");
    assert_eq!(server.last().said("user"), ["Write to someone calm"]);
    assert_eq!(server.last().tool_names(), ["blocked", "api_get"]);
}

#[test]
fn an_agent_takes_a_step_only_in_its_role_with_its_actions_and_threshold() {
    let home = Home::new(ECHO_API);
    let role = json!({ "workflow_id": "flow", "role": "clerk", "allowed_actions": ["file", "api/post"], "confidence_threshold": 0.8 });
    home.write("clerk.wasm", probe(json!({ "workflow_roles": [role] })));
    let step = |keys: &str| format!("steps: [{{ id: work, agent: clerk, {keys}, with: \"{{{{ input }}}}\" }}]");
    for (keys, cause) in [("role: boss", "no role `boss`"), ("role: clerk, action: shred", "and not `shred`")] {
        home.write("flow.workflow.yaml", step(keys));
        assert_has(home.remit(&["check", "flow.workflow.yaml"]).expect(1).stderr, cause);
        assert_has(home.remit(&["run", "flow.workflow.yaml"]).refusal(), cause);
    }
    let steps =
        |confidence| json!([{ "post": 1 }, { "workspace": { "write": ["a", "b"] } }, { "confidence": confidence }]);
    let run = home.workflow(&step("role: Clerk, action: file"), steps(0.9));
    assert_eq!((&run.result()[0], &run.result()[1]["denied"]), (&json!(1), &json!("not_permitted")));
    for unsure in [steps(0.5), json!([])] {
        let waiting = home.workflow(&step("role: clerk"), unsure);
        assert_has(waiting.message(), "below 0.8");
        assert_eq!(home.go_on(&["decline", waiting.decision()]).ending(), "blocked precondition_failed");
    }
}

#[test]
fn a_mistake_in_a_workflow_is_named_where_it_is() {
    let home = Home::new(ECHO_API);
    let long = format!("{{ id: b, approval: \"{{{{ 1{} }}}}\" }}", "+1".repeat(100_000));
    for (step, cause) in [
        ("{ id: a, tool: api/get }", "an earlier step has this id"),
        ("{ id: b-c, tool: api/get }", "letters, digits and underscores"),
        ("{ id: b, tool: api/post }", "use `write`"),
        ("{ id: b, tool: api }", "TOOL/OPERATION"),
        ("{ id: b, tool: api/get, model: Hi }", "does one thing"),
        ("{ id: b, agent: x }", "in a role"),
        ("{ id: b, needs: [c], tool: api/get }", "no earlier step"),
        ("{ id: b, needs: [], tool: api/get, if: steps.a }", "add it to `needs`"),
        ("{ id: b, approval: \"{{ inputs }}\" }", "there is no `inputs`"),
        ("{ id: b, approval: \"{{ 1 + }}\" }", "not valid Jinja"),
        ("{ id: b, tool: api/get, if: \"{{ input.n }} < 1\" }", "always true"),
        ("{ id: b, tool: api/get, retrys: 1 }", "`retries`"),
        ("{ id: b, tool: api/get, retries: 6 }", "0 to 5"),
        (&long, "at most 200 tokens"),
    ] {
        home.write("flow.workflow.yaml", format!("steps:\n- {{ id: a, tool: api/get }}\n- {step}\n"));
        let errors = home.remit(&["check", "flow.workflow.yaml"]).expect(1).stderr;
        assert!(errors.contains(cause) && errors.contains("flow.workflow.yaml:3"), "{errors:.2000}");
    }
    home.write("flow.workflow.yaml", "files: { workspace: read }\nsteps: [{ id: a, tool: api/get }]");
    assert_has(home.remit(&["check", "flow.workflow.yaml"]).expect(1).stderr, "exactly what its steps name");
}

#[test]
fn a_step_is_not_retried_once_anything_below_it_has_had_an_effect() {
    // The other branch fails only when the first has written, and is about to wait for a person.
    let server = Server::start(|request, server| {
        (server.wait_for(2), Reply::status(if request.body.is_empty() { 404 } else { 200 }, 1)).1
    });
    let home = Home::new(&server.as_api(""));
    let role = |above: &str| {
        format!("workflow_roles: [{{ workflow_id: {above}, role: any, allowed_actions: [post, delegate] }}]")
    };
    let leaf = "steps: [{ id: pay, write: api/post, with: { n: 1 } }, { id: ask, approval: More? }]";
    home.write("leaf.workflow.yaml", format!("{}\n{leaf}", role("middle")));
    let middle = "runtime_policy: { max_tool_hops: 1 }\nsteps: [{ id: a, agent: leaf, role: any }, { id: b, needs: [], tool: api/get, with: { id: 1 }, retries: 1 }]";
    home.write("middle.workflow.yaml", format!("{}\n{middle}", role("flow")));
    let run = home.workflow("steps: [{ id: all, agent: middle, role: any, retries: 2 }]", json!({}));
    assert_has(run.message(), "it had made changes by then");
    assert_eq!(server.lines().iter().filter(|line| line.starts_with("POST")).count(), 1);
}

#[test]
fn null_is_under_no_limit() {
    let home = Home::new(ECHO_API);
    let text = r#"steps: [{ id: pay, if: "input.total <= 5 and input.day < '2027-02' and input.note != '<'", write: api/post, with: 1 }]"#;
    let run = |total| home.workflow(text, json!({ "total": total, "day": "2027-01", "note": null }));
    assert_eq!([run(json!(5)).result(), run(json!(5.5)).result()], [&json!(1), &Value::Null]);
    assert_has(run(Value::Null).message(), "only two numbers or two texts can be ordered");
}

#[test]
fn another_class_of_task_or_another_approver_widens() {
    let home = Home::new(ECHO_API);
    let with = |class: &str, approvers: Value| {
        let role = json!({ "workflow_id": "flow", "role": "clerk", "task_class": class });
        probe(json!({ "workflow_roles": [role], "authority": { "approval_requirements": approvers } }))
    };
    home.write("old.wasm", with("purchase", json!(["finance"])));
    for new in [with("quote", json!(["finance"])), with("purchase", json!(["finance", "interns"]))] {
        home.write("new.wasm", new);
        home.remit(&["diff", "old.wasm", "new.wasm"]).expect(1);
    }
    home.write("clerk.wasm", probe(json!({ "workflow_roles": [{ "workflow_id": "flow", "role": "clerk" }] })));
    for class in ["purchase", "quote"] {
        home.write(
            &format!("{class}.workflow.yaml"),
            format!("workflow_id: flow\nsteps: [{{ id: a, agent: clerk, role: clerk, task: {class} }}]"),
        );
    }
    assert_has(
        home.remit(&["diff", "purchase.workflow.yaml", "quote.workflow.yaml"]).expect(1).stdout,
        "as clerk for quote",
    );
}

#[test]
fn checking_finds_a_misspelt_operation() {
    let home = Home::new(ECHO_API);
    home.write("flow.workflow.yaml", "steps: [{ id: look, tool: api/gte }]");
    assert_has(home.remit(&["check", "flow.workflow.yaml"]).stderr, "`api` has no operation `gte`");
}

#[test]
fn only_like_values_are_ordered() {
    let home = Home::new(ECHO_API);
    let whole = "{{ input.day > '2027-01-01' and input.n <= 100 }}";
    for text in [whole, "{{ input.n is lt(100) }}", "<b>{% if input.day > '2027' and input.n < 100 %}small{% endif %}"]
    {
        let flow = json!({ "steps": [{ "id": "look", "tool": "api/get", "with": text }] }).to_string();
        let run = |n: Value| home.workflow(&flow, json!({ "day": "2027-01-08", "n": n }));
        assert!([json!(true), json!("<b>small")].contains(run(json!(5.5)).result()));
        for unlike in [json!("5"), Value::Null] {
            assert_has(run(unlike).message(), "only two numbers or two texts can be ordered");
        }
    }
    let run = |n: Value| {
        home.workflow("steps: [{ id: look, tool: api/get, with: '{{ input.n | float < 100 }}' }]", json!({ "n": n }))
    };
    assert_eq!(*run(json!("5")).result(), true);
    assert_has(run(Value::Null).message(), "a number is missing");
    let defaulted = "steps: [{ id: look, tool: api/get, with: '{{ none | int(default=7) }}' }]";
    assert_eq!(*home.workflow(defaulted, json!({})).result(), 7);
}

#[test]
fn a_guards_charge_is_not_refused_for_what_a_call_under_way_has_only_reserved() {
    let model = Server::model([says(r#"{"decision": "allow"}"#)]);
    let home = Home::new(ECHO_API);
    home.guard_with(&model);
    let flow = "runtime_policy: { token_budget: 3000 }\nsteps: [{ id: ask, model: Why? }, { id: act, needs: [], write: api/post }]";
    let run = home.workflow(flow, json!({}));
    assert_eq!((run.ending().as_str(), &run.envelope["usage"]["tokens"]), ("completed", &json!(220)));
}

#[test]
fn false_is_no_number_on_either_side_of_an_operator() {
    let home = Home::new(ECHO_API);
    for (text, of_five) in [
        ("{{ input.n < 100 }}", json!(true)),
        ("{{100>=input.n}}", json!(true)),
        ("{{ input.n * 3 < 100 }}", json!(true)),
        ("{{ (3 * input.n) - -1 }}", json!(16)),
        ("{{ input.n | float + 0.5 }}", json!(5.5)),
        ("{{ [(9 > [input.n, 1 < 2][0])][-1] if 0 <= {'in': 1}.in|abs else false }}", json!(true)),
        ("{{ 1 is not gt -1 or 2 ** input.n == 32 }}", json!(true)),
        ("1 + {% for x in [1, 9] if x > input.n -%} {{ x // 2 ~ '%' -}} {% endfor %} < 2", json!("1 + 4% < 2")),
    ] {
        let flow = json!({ "steps": [{ "id": "look", "tool": "api/get", "with": text }] }).to_string();
        assert_eq!(*home.workflow(&flow, json!({ "n": 5 })).result(), of_five, "{text}");
        assert_has(home.workflow(&flow, json!({ "n": false })).message(), "is not a number");
    }
}
