//! A draft, pasted as it is, calls the API as its document says, and assumes nothing about what that changes.

use super::*;

const ORDERS: &str = r##"
openapi: 3.0.3
info: { title: Orders, version: 1.0 }
servers:
  - url: https://{region}.orders.invalid/v1
    variables: { region: { default: eu } }
security: [{ key: [] }]
paths:
  /orders/{id}:
    parameters:
      - { name: id, in: path, required: true, schema: { type: integer, minimum: 0, exclusiveMinimum: true } }
      - { name: X-Key, in: header, schema: { type: string } }
    get:
      operationId: get
      tags: [Reading]
      parameters:
        - { name: tag, in: query, schema: { type: array, items: { type: string, enum: [on, no] } } }
        - { name: by, in: query, style: deepObject, schema: { properties: { name: { type: string } } } }
        - { name: X-Tenant, in: header, schema: { type: string } }
        - { name: session, in: cookie, schema: { type: string } }
      responses:
        200: &order
          content: { application/json: { schema: { $ref: '#/components/schemas/Order' } } }
  /orders:
    post:
      operationId: post
      requestBody:
        content: { application/json; charset=utf-8: { schema: { $ref: '#/components/schemas/Order' } } }
      responses: { 201: *order, 204: { description: Queued } }
components:
  securitySchemes:
    key: { type: apiKey, in: header, name: X-Key }
  schemas:
    Order:
      type: object
      additionalProperties: false
      required: [id, state]
      properties:
        id: { type: integer, readOnly: true }
        state: { type: string, enum: [open, sent, null], nullable: true }
        note: { type: string, nullable: true, default: null, maxLength: 5, pattern: '^(?!x)' }
        parts: { type: array, items: { $ref: '#/components/schemas/Order' } }
"##;

/// A home with the draft of `document` as its config, and `post` approved in advance.
fn pasted(document: impl AsRef<[u8]>, server: &Server, arguments: &[&str]) -> Home {
    let home = Home::new("");
    let draft = home.import(document, &[&["--base-url", &server.url], arguments].concat()).expect(0).stdout;
    let draft = draft.replace("operations.post]", "operations.post]\napproval_tier = 'none'");
    home.write(CONFIG, draft.replace("operations.get]", "operations.get]\nside_effect_class = 'none'"));
    home
}

/// A document with the probe's two operations, of which `post` is at `path`.
fn posting(path: &str, mut post: Value) -> Value {
    post["operationId"] = "post".into();
    document(json!({ path: { "post": post }, "/ping": { "get": { "operationId": "get" } } }), json!({}))
}

#[test]
fn a_pasted_draft_calls_the_api_with_its_schemas_inline_or_in_files() {
    for arguments in [&[][..], &["--schemas", "config/remit/schemas"], &["--schemas", "elsewhere"]] {
        let reply = json!({ "id": 7, "state": "added since", "parts": [{ "id": 8, "state": null }], "new": true });
        let answer = reply.clone();
        let server = Server::start(move |request, _| match request.index {
            0 => Reply::ok(&answer),
            1 => Reply::status(204, ""),
            _ => Reply::ok(r#"{"id": "seven"}"#),
        });
        let mut home = pasted(ORDERS, &server, arguments);
        home.env.push(("API_API_KEY", "a long secret".into()));
        let order = json!({ "note": null, "parts": [{ "state": null }], "state": "open" });
        let steps = json!([
            { "get": { "id": 7, "tag": ["on", "no"], "by[name]": "Ada", "X-Tenant": "north" } },
            { "post": order },
            { "get": { "id": 7 } },
            { "get": { "id": 0 } },
            { "get": { "id": 7, "X-Key": "mine" } },
            { "post": { "state": "open", "id": 1 } },
            { "post": { "state": "open", "parts": [{ "state": "lost" }] } },
            { "post": { "state": "open", "note": "too long" } },
        ]);
        let run = home.run(probe(json!({})), steps);
        assert_eq!(run.result().as_array().unwrap()[..2], [reply, Value::Null]);
        assert_eq!(run.statuses()[2], "error invalid_result");
        assert_eq!(run.statuses()[3..], ["denied invalid_arguments"; 5]);
        assert_eq!(server.lines(), ["GET /orders/7?by%5Bname%5D=Ada&tag=on&tag=no", "POST /orders", "GET /orders/7"]);
        let [get, post, _] = &server.requests()[..] else { unreachable!() };
        assert_eq!([&get.headers["x-tenant"], &get.headers["x-key"]], ["north", "a long secret"]);
        assert_eq!(post.body.parse::<Value>().unwrap(), order);
        assert_eq!(
            home.read(CONFIG).contains("\"schemas/api.get.output.json\""),
            home.path("config/remit/schemas").exists()
        );
    }
}

#[test]
fn no_operation_is_classified_whatever_its_document_says() {
    let home = Home::new("");
    let text = ORDERS.replace("tags: [Reading]", "side_effect_class: none\n      x-idempotent: true");
    let draft = home.import(text, &["--name", "order-desk"]).expect(0).stdout;
    assert_eq!(draft.matches("Decide: what does it change?").count(), 2);
    assert_has(&draft, "It can also take `session`, which is left out: Remit sends no cookies.");
    assert_eq!(home.read(CONFIG), "");
    let tool = bound(&draft);
    assert_eq!([&tool["base_url"], &tool["api_key_env"]], ["https://eu.orders.invalid/v1", "ORDER_DESK_API_KEY"]);
    let classes = serde_json::from_value::<remit_connect::ToolConfig>(tool).unwrap().classes();
    assert_eq!(json!(classes), json!({ "get": "external-write", "post": "external-write" }));
}

#[test]
fn lists_clashing_names_and_forms_are_sent_as_the_body() {
    let id = json!([{ "name": "id", "in": "path", "schema": { "type": "integer" } }]);
    let object = json!({ "type": "object", "properties": { "id": { "type": "string" } } });
    let form = json!({ "content": { "application/x-www-form-urlencoded": { "schema": object } } });
    let cases = [
        ("/a", json!({ "requestBody": content(json!({ "type": "array" })) }), json!({ "body": [1] }), "[1]"),
        (
            "/a/{id}",
            json!({ "parameters": id, "requestBody": content(object) }),
            json!({ "id": 1, "body": { "id": "x" } }),
            r#"{"id":"x"}"#,
        ),
        ("/a", json!({ "requestBody": form }), json!({ "id": "x&y" }), "id=x%26y"),
    ];
    for (path, operation, arguments, body) in cases {
        let server = Server::start(|_, _| Reply::ok("{}"));
        let home = pasted(posting(path, operation).to_string(), &server, &[]);
        assert_eq!(home.run(probe(json!({})), json!([{ "post": arguments }])).result(), &json!([{}]));
        assert_eq!(server.requests()[0].body, body);
    }
}

#[test]
fn a_delete_can_have_a_body() {
    let server = Server::start(|_, _| Reply::ok("{}"));
    let mut api = posting("/a", json!({ "requestBody": content(json!({ "properties": { "ids": {} } })) }));
    api["paths"]["/a"] = json!({ "delete": api["paths"]["/a"]["post"] });
    pasted(api.to_string(), &server, &[]).run(probe(json!({})), json!([{ "post": { "body": { "ids": [1] } } }]));
    assert_eq!([&server.lines()[0], &server.requests()[0].body], ["DELETE /a", r#"{"ids":[1]}"#]);
}

#[test]
fn client_credentials_are_drafted_with_the_scopes_of_the_picked_operations() {
    let server = Server::start(|request, _| match request.index {
        0 => Reply::ok(r#"{"access_token": "a short-lived token", "token_type": "Bearer", "expires_in": 600}"#),
        _ => Reply::ok("1"),
    });
    let mut api = posting("/a", json!({ "security": [{ "login": ["write"] }] }));
    api["security"] = json!([{ "login": ["read"] }]);
    api["paths"]["/admin"] = json!({ "delete": { "security": [{ "login": ["admin"] }] } });
    let flows = json!({ "clientCredentials": { "tokenUrl": "/token" } });
    api["components"]["securitySchemes"] = json!({ "login": { "type": "oauth2", "flows": flows } });
    let mut home = pasted(api.to_string(), &server, &["--only", "get,post"]);
    home.env.extend([("API_CLIENT_ID", "remit".into()), ("API_CLIENT_SECRET", "a long secret".into())]);
    assert_eq!(home.run(probe(json!({})), json!([{ "get": {} }])).result(), &json!([1]));
    assert_eq!(server.lines(), ["POST /token", "GET /ping"]);
    assert_has(&server.requests()[0].body, "scope=read%20write");
    assert_eq!(server.requests()[1].headers["authorization"], "Bearer a short-lived token");
}

#[test]
fn operations_are_picked_by_name_id_tag_or_path_and_keep_their_names() {
    let operation = |id: &str| json!({ "get": { "operationId": id, "tags": [id.len().to_string()] } });
    let paths = json!({
        "/a": operation("getOrder"), "/b": operation("get_order"), "/c": operation("getorder"),
        "/d": operation("2fa/check"), "/e/{id}": operation("注文"),
    });
    let (home, api) = (Home::new(""), document(paths, json!({})).to_string());
    let names = |arguments: &[&str]| -> Vec<String> {
        let listed = home.import(&api, &[&["--list", "--json"], arguments].concat()).expect(0).json();
        listed.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().to_owned()).collect()
    };
    assert_eq!(names(&[]), ["get-order", "get-order-2", "getorder-3", "n2fa-check", "get-e-id"]);
    assert_eq!(names(&["--only", "GET_ORDER, /e/*"]), ["get-order-2", "get-e-id"]);
    assert_eq!(names(&["--only", "9", "--only", "*-3"]), ["get-order-2", "getorder-3", "n2fa-check"]);
    assert_has(home.import(&api, &["--only", "get-ordr"]).refusal(), "did you mean `get-order`?");

    home.write(CONFIG, home.import(&api, &[]).expect(0).stdout);
    home.write("all.agent.md", "---\ndescription: Uses it all.\ntools: [api/*]\n---\nHelp.");
    home.remit(&["build", "all.agent.md"]).expect(0);
    assert_has(home.remit(&["inspect", "all.wasm"]).expect(0).stdout, "getorder-3");
}

#[test]
fn a_schema_file_that_differs_is_never_replaced() {
    let home = Home::new("");
    home.import(ORDERS, &["--schemas", "schemas"]).expect(0);
    home.import(ORDERS, &["--schemas", "schemas"]).expect(0);
    home.write("schemas/api.get.output.json", "{}");
    assert_has(home.import(ORDERS, &["--schemas", "schemas"]).refusal(), "api.get.output.json holds another schema");
    assert_eq!(home.read("schemas/api.get.output.json"), "{}");
}

#[test]
fn a_document_is_read_however_it_was_saved() {
    let home = Home::new("");
    let json = remit_definition::read_yaml::<Value>(
        ORDERS,
        remit_definition::YamlLimits { nodes: 999, depth: 32, bytes: 9999 },
    );
    let windows = format!("\u{feff}{}", ORDERS.replace('\n', "\r\n"));
    let plain = home.import(ORDERS, &[]).expect(0).stdout;
    let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), wide, format!("\u{feff} {:#}", json.unwrap()).into_bytes()] {
        assert_eq!(home.import(bytes, &[]).expect(0).stdout, plain);
    }
    let rounded = home.import(ORDERS.replace("minimum: 0", "minimum: -9223372036854776000"), &[]).expect(0).stdout;
    let id = &bound(&rounded)["operations"]["get"]["input_schema"]["properties"]["id"];
    assert_eq!(id["exclusiveMinimum"], i64::MIN as f64);
}
