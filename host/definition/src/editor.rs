//! The JSON Schema that editors check definitions against.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

use crate::spec::Definition;

/// The schema of a `.agent.yaml` file, and of a `.agent.md` file's frontmatter.
pub fn json_schema() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(accept_short_forms));
    let mut schema = settings.into_generator().into_root_schema_for::<Definition>().to_value();
    schema["title"] = "Remit agent definition".into();
    schema["additionalProperties"] = true.into();
    let definitions = &mut schema["definitions"];
    for (name, alias) in [("RiskTier", "control-plane"), ("ApprovalTier", "hitl"), ("FileAccess", "read-write")] {
        if let Some(words) = definitions[name]["enum"].as_array_mut() {
            words.push(alias.into());
        }
    }
    for name in ["Purpose", "ModelRouting", "ToolPermission", "A2aProfile"] {
        definitions[name]["type"] = json!(["object", "string", "array"]);
    }
    schema
}

/// Widens each type to what the loader reads as it, and drops the noise of empty defaults.
fn accept_short_forms(schema: &mut Schema) {
    schema.remove("default");
    schema.remove("format");
    schema.remove("writeOnly");
    let is_word = schema.get("enum").is_some();
    let Some(types) = schema.get_mut("type") else { return };
    match types.get(0).unwrap_or(types).as_str() {
        Some("array") => *types = json!(["array", "string", "null"]),
        Some("string") if !is_word => *types = json!(["string", "number", "null"]),
        Some(number @ ("integer" | "number")) => {
            *types = json!([number, "string", "null"]);
            schema.insert("pattern".into(), "^(n/a|[0-9_.]+)$".into());
        }
        _ => {}
    }
}
