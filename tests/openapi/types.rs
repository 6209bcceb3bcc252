//! A Rust agent gets types from its tools' schemas, and a schema's text never becomes code.

use super::*;

const CODE: &str = "x\"*/ \\\r\n}}} compile_error!(\"injected\"); /* ``` #[cfg(any())] \u{202e}$crate";

/// A project that is granted `operations` of the tool `api`.
fn project(home: &Home, name: &str, operations: &str, source: &str) {
    home.remit(&["new", name, "--rust"]).expect(0);
    let grant = format!("{{ tool_id: api, operation_scope: [{operations}], side_effect_class: none }}");
    home.write(&format!("{name}/{name}.agent.yaml"), format!("code: rust\ntool_permissions: [{grant}]"));
    // Without serde, whose derive the types do not need.
    let manifest = format!("{name}/Cargo.toml");
    let kept: Vec<_> =
        home.read(&manifest).lines().filter(|line| !line.starts_with("serde")).map(String::from).collect();
    home.write(&manifest, kept.join("\n"));
    home.write(&format!("{name}/src/lib.rs"), format!("#![deny(warnings)]\nremit::agent!(run);\n{source}"));
}

#[test]
fn an_imported_operation_is_called_with_types_and_a_wrong_call_does_not_compile() {
    let order = json!({ "required": ["id", "state"], "properties": {
        "id": { "type": "integer" },
        "lineCount": { "type": "integer", "format": "int32", "description": "How many lines it has." },
        "state": { "type": "string", "enum": ["open", "on-hold"] },
        "replaces": named("Order"),
    } });
    let parameters = json!([
        { "name": "id", "in": "path", "schema": { "type": "integer" } },
        { "name": "type", "in": "query", "schema": { "enum": ["short", "full"] } },
    ]);
    let get =
        json!({ "operationId": "getOrder", "parameters": parameters, "responses": { "200": content(named("Order")) } });
    let api = document(json!({ "/orders/{id}": { "get": get }, "/ping": { "get": {} } }), json!({ "Order": order }));
    let server = Server::start(|_, _| {
        Reply::ok(
            r#"{"id": 123456789012345678901234567, "lineCount": 2.0, "state": "\"3.0, lost", "new": [1],
                "replaces": {"id": -1, "state": "on-hold"}}"#,
        )
    });
    let home = Home::new("");
    let draft = home.import(api.to_string(), &["--base-url", &server.url]).expect(0).stdout;
    home.write(CONFIG, draft.replace("# side_effect_class = \"external-write\"", "side_effect_class = 'none'"));
    let source = r#"use tools::api::get_order::{self, Args, State, Type};
        fn run(id: i128) -> remit::Result<remit::Value> {
            let order = get_order::call(&Args { id, type_: Some(Type::Full) })?;
            let earlier = get_order::start(&Args { id: order.id, ..Default::default() }).wait()?.replaces.unwrap();
            let untyped = get_order::call::<remit::Value>(&remit::json!({ "id": 1 }))?;
            let count: Option<i64> = order.line_count;
            Ok(remit::json!([count, order.state.as_str(), earlier.state == State::OnHold, earlier, untyped["new"]]))
        }"#;
    project(&home, "typed", "get-order, get-ping", source);
    let result = home.remit(&["run", "typed", "--input", "7"]).expect(0).json();
    assert_eq!(result, json!([2, "\"3.0, lost", true, { "id": -1, "state": "on-hold" }, [1]]));
    assert_eq!(server.lines(), ["GET /orders/7?type=full", "GET /orders/123456789012345678901234567", "GET /orders/1"]);
    assert_has(home.read("typed/.remit/grants.rs"), "/// How many lines it has.");

    let good = home.read("typed/src/lib.rs");
    let wrong = good.replace("type_:", "kind:").replace("order.line_count", "order.lines");
    home.write("typed/src/lib.rs", wrong.replace("get_order::start", "tools::api::get_ping::start"));
    let errors = home.remit(&["build", "typed"]).expect(2).stderr;
    for error in ["has no field named `kind`", "no field `lines`", "is not a request of this operation"] {
        assert_has(&errors, error);
    }

    home.write("typed/src/lib.rs", good.replace(", State, Type", ""));
    home.write(CONFIG, "");
    assert_has(
        home.remit(&["build", "typed"]).expect(2).stderr,
        "the config that `remit build` read has no schema for it",
    );
}

#[test]
fn any_schema_gives_types_that_compile_and_keep_the_data() {
    let object = |properties: Value| json!({ "type": "object", "properties": properties });
    let to = |name: &str| json!({ "$ref": format!("#/$defs/{name}") });
    let maybe = |schema: Value| json!({ "anyOf": [schema, { "type": "null" }] });
    let odd =
        ["self", "Self", "type", "", "_", "+1", "-1", "a-b", "a_b", "aB", "注文", "map", "key", "extra", "call", CODE];
    let mut awkward = object(odd.map(|key| (key, json!({ "enum": odd, "description": CODE }))).into_iter().collect());
    awkward["additionalProperties"] = json!({ "type": "boolean" });
    let shadows =
        ["Vec", "Option", "String", "Result", "Box", "Args", "Output", "Some", "Ok", "Default", "T", "u64", "remit"];
    let mut schema = object(json!({
        "awkward": awkward,
        "shadows": object(shadows.map(|name| (name, object(json!({ "n": { "type": "number" } })))).into_iter().collect()),
        "tree": to("Tree"),
        "again": maybe(json!({ "$ref": "#" })),
        "both": { "allOf": [to("Tree"), object(json!({ "size": { "type": "integer", "format": "uint64" } }))] },
        "counts": { "type": "object", "additionalProperties": { "type": "array", "items": maybe(json!({ "type": "integer" })) } },
        "either": { "anyOf": [{ "type": "string" }, to("Tree")] },
        "mode": { "oneOf": [{ "const": "fast" }, { "const": "Other" }] },
        "pair": { "type": "array", "prefixItems": [{ "type": "string" }], "items": { "type": "integer" } },
        "lists": to("Lists"),
        "doubling": to("d0"),
        "cleared": { "type": ["string", "null"] },
        "closed": { "type": "object", "additionalProperties": false },
    }));
    schema["required"] = json!(["cleared"]);
    schema["description"] = CODE.into();
    schema["$defs"] =
        (0..30).map(|n| (format!("d{n}"), json!({ "allOf": vec![to(&format!("d{}", n + 1)); 2] }))).collect();
    schema["$defs"]["d30"] = json!({});
    schema["$defs"]["Lists"] = json!({ "type": "array", "items": to("Lists") });
    schema["$defs"]["Tree"] =
        object(json!({ "left": maybe(to("Tree")), "all": { "type": "array", "items": to("Tree") } }));
    let home = Home::new(
        r#"[tools.api]
        kind = "echo"
        operations.all = { side_effect_class = "none", input_schema = "all.json", output_schema = "all.json" }
        operations.list = { side_effect_class = "none", input_schema = { type = "array", items.type = "string" } }
        operations.count = { side_effect_class = "none", output_schema = { type = "integer" } }"#,
    );
    home.write("config/remit/all.json", schema.to_string());
    let source = r#"use tools::api::{all, count, list};
        fn run(args: all::Args) -> remit::Result<(all::Output, remit::Value, i128)> {
            let awkward = args.awkward.clone().unwrap();
            assert!(awkward.a_b.unwrap().as_str() == "a_b" && awkward.plus_1.is_some() && awkward.extra_2["more"]);
            assert!(args.both.as_ref().unwrap().size == Some(u64::MAX) && args.mode == Some(all::Mode::Fast));
            assert!(args.tree.as_ref().unwrap().left.is_some() && args.to_value()["either"] == "text");
            Ok((all::call(&args)?, list::call(&list::Args(vec!["a".into()]))?, count::call(&count::Args(3.into()))?))
        }"#;
    project(&home, "awkward", "all, list, count", source);
    let mut input = json!({
        "awkward": odd.map(|key| (key, key)).into_iter().collect::<Value>(),
        "shadows": shadows.map(|name| (name, json!({ "n": 0.5 }))).into_iter().collect::<Value>(),
        "tree": { "left": { "all": [{}] } },
        "again": { "cleared": "no" },
        "both": { "all": [], "size": u64::MAX },
        "counts": { "a": [1, null] },
        "either": "text",
        "mode": "fast",
        "pair": ["a", 1],
        "lists": [[[]]],
        "cleared": null,
        "closed": {},
    });
    input["awkward"]["more"] = true.into();
    let output = home.remit(&["run", "awkward", "--input", &input.to_string()]).expect(0);
    assert_eq!(output.json(), json!([input, ["a"], 3]));
}
