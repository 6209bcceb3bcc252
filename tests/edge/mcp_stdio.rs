//! `remit mcp`.

use super::clients::*;
use crate::shared::served::{held_back, until};
use crate::support::*;

const PROBE: [&str; 3] = ["agent.wasm", "--workspace", "work"];

fn probing(config: &str) -> Home {
    let home = Home::new(config);
    home.write("agent.wasm", probe(json!({})));
    home
}

fn outcomes(home: &Home) -> Vec<Value> {
    home.remit(&["runs", "--json"])
        .expect(0)
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(|run| run["outcome"].clone())
        .collect()
}

#[test]
fn a_markdown_agent_takes_a_goal_in_every_revision() {
    let model = Server::model([says("Bonjour")]);
    let home = model.home();
    home.write("agents/greeter.agent.md", "---\ndescription: Greets.\n---\nGreet.");
    for (name, keys) in
        [("inner", "user-invocable: false"), ("shy", "interop: { mcp_profile: None }"), ("old", "status: retired")]
    {
        home.write(&format!("agents/{name}.agent.md"), format!("---\n{keys}\n---\nWork."));
    }
    for revision in [CURRENT, PREVIOUS, "2025-06-18", "2025-03-26", "2024-11-05"] {
        let mut client = Stdio::start(&home, revision, &["agents", "agents/greeter.agent.md"]);
        let listed = client.ask("tools/list", json!({}));
        assert_eq!(names(&listed), ["greeter", "remit_get_run", "remit_cancel_run"]);
        let tool = &listed["result"]["tools"][0];
        assert_eq!((&tool["description"], &tool["inputSchema"]["required"]), (&json!("Greets."), &json!(["goal"])));
        assert_eq!(tool["annotations"]["readOnlyHint"], true);

        let result = client.call("greeter", json!({ "goal": "In French" }))["result"].take();
        assert_eq!((&result["content"][0]["text"], &result["isError"]), (&json!("Bonjour"), &json!(false)));
        assert_eq!(result["_meta"]["remit/run"]["outcome"], "completed");
        assert_eq!(model.last().said("user"), ["In French"]);
        for hidden in ["inner", "shy", "old", "absent"] {
            assert_eq!(client.call(hidden, json!({ "goal": "Go" }))["error"]["code"], -32602);
        }
        assert_has(client.close(), "`shy` is not offered");
    }
}

#[test]
fn contracts_are_the_schemas_and_only_what_is_no_object_is_wrapped() {
    let model = Server::model([says(r#"{"total":3}"#), says("[1]")]);
    let home = model.home();
    let order = json!({ "type": "object", "properties": { "part": { "type": "string" } }, "required": ["part"] });
    let total = json!({ "type": "object", "properties": { "total": { "type": "integer" } } });
    let list = json!({ "type": "array", "items": { "$ref": "#/$defs/n" }, "$defs": { "n": { "type": "integer" } } });
    let define = |contracts: Value| json!({ "instructions": "Work.", "contracts": contracts }).to_string();
    let mut routed = order.clone();
    routed["properties"]["part"]["x-mcp-header"] = "Part".into();
    home.write("quote.agent.yaml", define(json!({ "accepted_inputs_schema": routed, "output_schema": total })));
    let contracts =
        json!({ "accepted_inputs_schema": list, "context_requirements_schema": order, "output_schema": list });
    home.write("sort.agent.yaml", define(contracts));
    let mut client = Stdio::start(&home, PREVIOUS, &["quote.agent.yaml", "sort.agent.yaml"]);
    let tools = client.ask("tools/list", json!({}))["result"]["tools"].take();
    assert_eq!((&tools[0]["inputSchema"], &tools[0]["outputSchema"]), (&order, &total));
    assert_eq!(client.call("quote", json!({ "part": "bolt" }))["result"]["structuredContent"], json!({ "total": 3 }));
    assert_has(complaint(&client.call("quote", json!({ "part": 1 }))), "at /part");

    let [arguments, results] =
        ["inputSchema", "outputSchema"].map(|key| remit_definition::Contract::new(&tools[1][key]).unwrap());
    let given = json!({ "input": [2], "context": { "part": "nut" } });
    arguments.check(&given).unwrap();
    arguments.check(&json!({ "input": ["2"], "context": given["context"] })).unwrap_err();
    let sorted = client.call("sort", given)["result"]["structuredContent"].take();
    assert_eq!((results.check(&sorted), &sorted), (Ok(()), &json!({ "result": [1] })));
    assert_has(complaint(&client.call("sort", json!({ "input": [2] }))), "the context breaks its contract");
    client.close();
}

#[test]
fn the_handshake_and_the_list_do_not_wait_for_a_build_whose_output_stays_off_the_protocol() {
    let mut home = Home::new(ECHO_API);
    home.copy_project("tests/guests/probe", "probe");
    home.write(
        "bin/cargo",
        "#!/bin/sh\necho noise\nuntil [ -e \"$GATE\" ]; do sleep 0.05; done\necho broken >&2\nexit 1\n",
    );
    std::fs::set_permissions(home.path("bin/cargo"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let [bin, gate, cargo] = ["bin", "gate", "bin/cargo"].map(|name| home.path(name).display().to_string());
    home.env.extend([("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap())), ("GATE", gate), ("CARGO", cargo)]);
    let mut client = Stdio::start(&home, PREVIOUS, &["probe", "--workspace", "work"]);
    assert_eq!(names(&client.ask("tools/list", json!({})))[0], "probe");
    home.write("gate", "");
    assert_has(complaint(&client.call("probe", json!({}))), "`probe` cannot run");
    assert_has(client.close(), "broken");
}

#[test]
fn a_run_reports_progress_and_is_cancelled_by_its_client_or_with_its_server() {
    let (api, _latch) = held_back(json!(1));
    let home = probing(&api.as_api(""));
    let mut client = Stdio::start(&home, CURRENT, &PROBE);
    let mut call = steps(json!([{ "get": { "id": "secret" } }]));
    call["_meta"] = json!({ "progressToken": "mine" });
    client.send(1, "tools/call", call);
    let mut last = 0.0;
    until(|| {
        let note = client.read()["params"].take();
        assert!(
            std::mem::replace(&mut last, note["progress"].as_f64().unwrap()) < last && note["progressToken"] == "mine"
        );
        assert!(!note.to_string().contains("secret"));
        note["message"].as_str().unwrap().ends_with(": tool:api/get")
    });
    client.send(2, "tools/call", steps(json!([{ "get": { "id": 2 } }])));
    api.wait_for(2);
    client.write(cancelled(1));
    until(|| outcomes(&home) == [Value::Null, json!("cancelled")]);
    client.close();
    assert_eq!(outcomes(&home), ["cancelled", "cancelled"]);
}

#[test]
fn a_run_that_waits_says_so_and_gives_its_result_once_a_person_has_answered() {
    let api = Server::start(|_, _| Reply::ok(7));
    let home = probing(&api.as_gated_api());
    let others = home.remit(&["run", "agent.wasm", "--json", "--tenant", "eve", "--input", "[]"]).expect(0).json();
    let mut client = Stdio::start(&home, PREVIOUS, &PROBE);
    let [first, second] = [(); 2].map(|()| client.ask("tools/call", steps(json!([{ "post": {} }]))));
    let [run, decision] = ["run", "decision"].map(|key| first["result"]["_meta"]["remit/run"][key].as_str().unwrap());
    assert_has(complaint(&first), &format!("{run} is waiting for a person to answer {decision}"));
    assert_eq!(
        client.call("remit_get_run", json!({ "run": run }))["result"]["structuredContent"]["outcome"],
        "waiting"
    );
    for key in ["approve", "allow_shell", "workspace", "task", "model"] {
        assert_has(complaint(&client.call("probe", json!({ "input": [{ "post": {} }], key: true }))), key);
    }
    for name in [others["run"].as_str().unwrap(), "last", &run[..12], "\0"] {
        assert_has(complaint(&client.call("remit_get_run", json!({ "run": name }))), "you have started no run");
    }
    let abandoned = json!({ "run": second["result"]["_meta"]["remit/run"]["run"] });
    assert_eq!(client.call("remit_cancel_run", abandoned)["result"]["structuredContent"]["outcome"], "cancelled");
    assert!(api.requests().is_empty());

    home.remit(&["approve", decision]).expect(0);
    assert_eq!(
        client.call("remit_get_run", json!({ "run": run }))["result"]["structuredContent"]["result"],
        json!([7])
    );
    client.close();
}

#[test]
fn an_agent_has_the_workspace_that_it_was_given_less_the_definitions_on_offer() {
    let home = probing(ECHO_API);
    home.write("work/other.agent.md", "Work.");
    let mut client = Stdio::start(&home, CURRENT, &[&PROBE[..], &["work/other.agent.md"]].concat());
    let write = |path| json!({ "workspace": { "write": [path, "new"] } });
    client.ask("tools/call", steps(json!([write("note.txt"), write("other.agent.md")])));
    assert_eq!([home.read("work/note.txt"), home.read("work/other.agent.md")], ["new", "Work."]);
    client.close();

    let mut client = Stdio::start(&home, CURRENT, &["agent.wasm"]);
    assert_has(complaint(&client.ask("tools/call", steps(json!([])))), "--workspace DIR");
    client.close();
}

#[test]
fn bad_lines_and_failed_runs_cost_only_their_own_call() {
    let home = probing(ECHO_API);
    let mut client = Stdio::start(&home, PREVIOUS, &PROBE);
    for line in ["{", "", "[]", &"x".repeat(17 << 20)] {
        client.write(line);
    }
    assert_has(complaint(&client.ask("tools/call", steps(json!([{ "panic": "oh no" }])))), "oh no");
    assert_has(
        complaint(&client.ask("tools/call", steps(json!(["block"])))),
        "blocked (ambiguous_goal): this or that?",
    );
    assert_has(complaint(&client.ask("tools/call", steps(json!("x".repeat(9 << 20))))), "payload_budget_kb");
    assert_eq!(client.ask("tools/list", json!({ "cursor": "x" }))["error"]["code"], -32602);
    assert_eq!(
        client.ask("tools/call", steps(json!([{ "get": 1 }])))["result"]["structuredContent"],
        json!({ "result": [1] })
    );
    client.close();
}

#[test]
fn what_cannot_be_served_is_refused_at_the_start() {
    let home = Home::new("");
    home.write("a/twin.agent.md", "Work.");
    home.write("b/twin.agent.md", "Work.");
    assert_has(home.remit(&["mcp", "a", "b"]).refusal(), "are both the agent `twin`");
    assert_has(home.remit(&["mcp", "absent.agent.md"]).refusal(), "absent.agent.md");
    assert_has(home.remit(&["mcp", "a", "--workspace", "absent"]).refusal(), "is not a directory");
    assert_has(home.remit(&["mcp", "a", "--project", "acme"]).refusal(), "/mcp");
    assert_eq!(home.remit(&["mcp", "a"]).expect(0).stdout, "");
}
