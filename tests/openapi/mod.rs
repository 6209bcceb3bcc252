//! A company's own API: from its OpenAPI document to a tool, and from a tool's schemas to Rust types.

mod documents;
mod importing;
mod types;

use crate::support::*;

const CONFIG: &str = "config/remit/remit.toml";

/// A document with `paths` and the named `schemas`, whose server is never called.
fn document(paths: Value, schemas: Value) -> Value {
    json!({
        "openapi": "3.0.3",
        "info": { "title": "Parts" },
        "servers": [{ "url": "https://parts.invalid/v1" }],
        "paths": paths,
        "components": { "schemas": schemas },
    })
}

fn content(schema: Value) -> Value {
    json!({ "required": true, "content": { "application/json": { "schema": schema } } })
}

fn named(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

impl Home {
    fn import(&self, document: impl AsRef<[u8]>, arguments: &[&str]) -> Output {
        self.write("api.txt", document);
        self.remit(&[&["tools", "import", "api.txt"], arguments].concat())
    }
}

/// The one tool in `draft`, once `remit tools` has loaded it and its schemas have compiled.
fn bound(draft: &str) -> Value {
    let home = Home::new(draft);
    let config: Value = toml::from_str(draft).unwrap_or_else(|error| panic!("{error}\n{draft}"));
    home.remit(&["tools"]).expect(0);
    let tool = config["tools"].as_object().unwrap().values().next().unwrap();
    let operations = tool["operations"].as_object().unwrap().values();
    for schema in operations.flat_map(|it| [it.get("input_schema"), it.get("output_schema")]).flatten() {
        remit_definition::Contract::new(schema).unwrap();
    }
    tool.clone()
}
