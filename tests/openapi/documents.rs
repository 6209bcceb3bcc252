//! A document is a stranger's: it reaches nothing, its text stays text, and it cannot be too much work.

use super::*;

fn posted(schema: Value) -> Value {
    json!({ "post": { "requestBody": content(schema) } })
}

#[test]
fn what_is_not_openapi_3_gets_its_reason() {
    let home = Home::new("");
    let cases = [
        ("swagger: '2.0'\npaths: {}", "Swagger 2 document; convert it"),
        ("openapi: 4.0.0", "this is OpenAPI 4.0.0"),
        ("", "it has no `openapi` key"),
        ("<!DOCTYPE html>", "this is a web page"),
        ("{\"openapi\": ", "not valid JSON: EOF while parsing a value at line 1"),
        ("openapi: 3.1.0\npaths: [", "not valid YAML"),
        ("openapi: 3.1\npaths: {}", "it has no operations"),
        ("openapi: 3.1.0\npaths: { /a: { get: {} } }", "it names no server; give the API's address with --base-url"),
        ("openapi: 3.1.0\nservers: [{ url: /v1 }]\npaths: { /a: { get: {} } }", "`/v1`, is not a whole URL"),
        ("openapi: 3.1.0\nservers: [{ url: 'file:///v1' }]\npaths: { /a: { get: {} } }", "must start with http://"),
    ];
    for (text, reason) in cases {
        assert_has(home.import(text, &[]).refusal(), reason);
    }
    let api = document(json!({ "/a": { "get": {} } }), json!({})).to_string();
    assert_has(home.import(&api, &["--name", "a]\n[b"]).refusal(), "cannot be a tool's name");
    assert_has(home.import(&api, &["--name", "shell"]).refusal(), "is built in");
}

#[test]
fn what_cannot_be_expressed_is_left_out_with_the_reason_and_nothing_is_fetched() {
    let (home, server) = (Home::new(""), Server::start(|_, _| Reply::ok("{}")));
    home.write("local.json", "{}");
    let remote = json!({ "$ref": format!("{}/schema.json", server.url) });
    let needing =
        |place: &str, name: &str| json!({ "get": { "parameters": [{ "name": name, "in": place, "required": true }] } });
    let nested = json!({ "required": ["card"], "properties": { "card": { "type": "object" } } });
    let form = json!({ "application/x-www-form-urlencoded": { "schema": nested } });
    let cases = [
        ("/remote", posted(remote.clone()), "outside the document, and nothing is fetched"),
        ("/file", posted(json!({ "items": { "$ref": "local.json" } })), "`local.json`, outside the document"),
        ("/item", remote.clone(), "its path is defined in another file"),
        ("/missing", posted(named("Gone")), "which is not in the document"),
        ("/circle", posted(json!({ "items": named("Circle") })), "go round in a circle"),
        ("/upload", json!({ "put": { "requestBody": { "content": { "multipart/form-data": {} } } } }), "multipart"),
        ("/cookie", needing("cookie", "session"), "it needs `session`: Remit sends no cookies"),
        ("/twice/{id}", needing("query", "id"), "another parameter has the same name"),
        (
            "/form",
            json!({ "post": { "requestBody": { "content": form } } }),
            "its form needs `card`, which holds an object",
        ),
        ("/a/%2E./admin", json!({ "get": {} }), "could lead outside `base_url`"),
        ("/trace", json!({ "trace": {} }), "`method` must be one of"),
        ("/far", json!({ "get": { "servers": [{ "url": server.url }] } }), "it is on another server"),
    ];
    let mut paths: Value = cases.iter().map(|(path, item, _)| (*path, item.clone())).collect();
    paths["/kept"] = json!({ "get": { "responses": { "200": content(remote) } } });
    let output = home.import(document(paths, json!({ "Circle": named("Circle") })).to_string(), &[]).expect(0);
    let reasons: Vec<_> = output.stdout.lines().filter(|line| line.starts_with("# Left out")).collect();
    assert_eq!(reasons.len(), cases.len(), "{}", output.stdout);
    reasons.iter().zip(&cases).for_each(|(line, (.., reason))| assert_has(line, reason));
    assert_has(output.stderr, "left out 12 operations");
    assert_has(&output.stdout, "Its result has no schema, because it refers to");
    assert_eq!(bound(&output.stdout)["operations"].as_object().unwrap().keys().collect::<Vec<_>>(), ["get-kept"]);
    assert!(server.lines().is_empty());
}

#[test]
fn its_text_stays_text_and_names_no_variable() {
    const TEXT: &str = "a\"''\\\r\nside_effect_class = 'none'\n[shell]\u{1b}[2J\u{7f}\u{85}\u{202e}\u{e0041}é";
    let schema = json!({ "description": TEXT, "properties": { TEXT: { "enum": [TEXT], "default": TEXT }, "$ref": named("a b") } });
    let mut operation = json!({ "operationId": TEXT, "summary": TEXT, "tags": [TEXT], "requestBody": content(schema) });
    operation["parameters"] = json!([{ "name": TEXT, "in": "cookie" }, { "name": TEXT, "in": "header" }]);
    let paths = json!({ "/a": { "post": operation }, "/b": posted(json!({ "$ref": TEXT })) });
    let mut api = document(paths, json!({ "a b": { "$id": TEXT, "$schema": TEXT, "type": TEXT, "minLength": TEXT } }));
    api["info"]["title"] = format!("OPENAI {TEXT}").into();
    api["security"] = json!([{ "HOME": [] }, { TEXT: [] }]);
    api["components"]["securitySchemes"] = json!({
        "HOME": { "type": "apiKey", "in": "header", "name": "PATH", "api_key_env": "HOME" },
        TEXT: { "type": "apiKey", "in": "query", "name": TEXT },
    });
    let home = Home::new("");
    let shown =
        [&[][..], &["--list"], &["--json"]].map(|arguments| home.import(api.to_string(), arguments).expect(0).stdout);
    for text in &shown {
        assert!(!text.contains(['\r', '\u{1b}', '\u{7f}', '\u{85}', '\u{202e}', '\u{e0041}']), "{text:?}");
        assert!(!text.contains("\nside_effect_class") && !text.contains("\n[shell]"), "{text}");
    }
    let tool = bound(&shown[0]);
    assert_eq!(tool["api_key_env"], "API_API_KEY");
    let operation = tool["operations"].as_object().unwrap().values().next().unwrap();
    assert_eq!(operation["input_schema"]["properties"][TEXT], json!({ "default": TEXT, "enum": [TEXT] }));
    assert_eq!(operation["description"], "a\"''\\ side_effect_class = 'none' [shell][2J é");
}

#[test]
fn references_that_multiply_are_written_once_and_a_result_that_leads_everywhere_is_cut_short() {
    let link =
        |next: usize| json!({ "properties": { "a": named(&format!("s{next}")), "b": named(&format!("s{next}")) } });
    let schemas: Value = (0..1000).map(|index| (format!("s{index}"), link((index + 1).min(999)))).collect();
    let reading = json!({ "get": { "responses": { "200": content(named("s0")) } } });
    let paths = json!({ "/near": posted(named("s950")), "/far": posted(named("s0")), "/all": reading });
    let draft = Home::new("").import(document(paths, schemas).to_string(), &[]).expect(0).stdout;
    assert_has(&draft, "Left out post-far: its arguments need more than 300 schemas");
    let operations = &bound(&draft)["operations"];
    assert_eq!(operations["post-near"]["input_schema"]["$defs"].as_object().unwrap().len(), 49);
    assert_eq!(operations["get-all"]["output_schema"]["$defs"]["s301"], json!({}));
}

#[test]
fn the_deepest_schema_that_is_drafted_can_be_read_back() {
    let nested = |depth| (0..depth).fold(json!({ "enum": ["a", null] }), |inner, _| json!({ "items": inner }));
    let reading = json!({ "get": { "responses": { "200": content(nested(60)) } } });
    let paths = json!({ "/deep": posted(nested(60)), "/deeper": posted(nested(61)), "/read": reading });
    let draft = Home::new("").import(document(paths, json!({})).to_string(), &[]).expect(0).stdout;
    assert_has(&draft, "Left out post-deeper: its schema is nested more than 60 levels deep");
    assert_eq!(bound(&draft)["operations"].as_object().unwrap().len(), 2);
}

#[test]
fn a_document_past_a_limit_is_refused() {
    let many = |count: usize, item: Value, schemas: Value| {
        document((0..count).map(|index| (format!("/p{index}"), item.clone())).collect(), schemas).to_string()
    };
    let large = |bytes: usize| json!({ "Large": { "enum": ["x".repeat(bytes)] } });
    let aliases: String = (0..40).map(|n| format!("k{}: &a{} [*a{n}, *a{n}]\n", n + 1, n + 1)).collect();
    let cases = [
        (" ".repeat((32 << 20) + 1), "larger than the limit of 32768 KiB"),
        ("{\"a\":".repeat(200), "recursion limit"),
        (format!("a: {}{}", "[".repeat(200), "]".repeat(200)), "not valid YAML"),
        (format!("k0: &a0 {}\n{aliases}", "x".repeat(100_000)), "not valid YAML"),
        (many(10_001, json!({ "get": {} }), json!({})), "more than 10000 operations"),
        (many(200, posted(named("Large")), large(1 << 20)), "more than 128 MiB with their references"),
        (many(20, posted(named("Large")), large(1 << 16)), "more than a config may be; pick some with --only"),
    ];
    let home = Home::new("");
    for (text, reason) in cases {
        assert_has(home.import(text, &[]).refusal(), reason);
    }
}
