//! Turns `output_fields`, the short way to describe a result, into a JSON Schema.

use serde_json::{Map, Value, json};

use crate::diagnostic::Diagnostic;
use crate::spec::Contracts;

const MAX_LIST_LEVELS: usize = 8;

pub(crate) fn expand(contracts: &mut Contracts, found: &mut Vec<Diagnostic>) {
    const KEY: &str = "contracts/output_fields";
    let Some(fields) = contracts.output_fields.take() else { return };
    if contracts.output_schema.is_some() {
        return found.push(
            Diagnostic::error("the result has both `output_fields` and `output_schema`").help("keep one").key(KEY),
        );
    }
    match object(&fields) {
        Ok(schema) => contracts.output_schema = Some(schema),
        Err(cause) => found.push(
            Diagnostic::error(cause)
                .help(
                    "write `name: TYPE`, with string, integer, number, boolean, object, `TYPE[]` or a list of choices",
                )
                .key(KEY),
        ),
    }
}

/// A name that ends in `?` is optional.
fn object(fields: &Value) -> Result<Value, String> {
    let fields = fields.as_object().ok_or("`output_fields` maps each name to its type")?;
    let properties = fields.iter().map(|(name, kind)| Ok((name.trim_end_matches('?').to_owned(), schema(kind)?)));
    let properties = properties.collect::<Result<Map<_, _>, String>>()?;
    let required: Vec<_> = fields.keys().filter(|name| !name.ends_with('?')).collect();
    Ok(json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false }))
}

fn schema(kind: &Value) -> Result<Value, String> {
    let name = match kind {
        Value::Array(choices) => return Ok(json!({ "enum": choices })),
        Value::Object(schema) if schema.contains_key("type") => return Ok(kind.clone()),
        Value::Object(_) => return object(kind),
        _ => kind.as_str().unwrap_or_default().trim().to_lowercase(),
    };
    let item = name.trim_end_matches("[]");
    let levels = (name.len() - item.len()) / "[]".len();
    match item.trim() {
        _ if levels > MAX_LIST_LEVELS => Err(format!("a type has at most {MAX_LIST_LEVELS} levels of `[]`")),
        item @ ("string" | "integer" | "number" | "boolean" | "object" | "array") => {
            Ok((0..levels).fold(json!({ "type": item }), |items, _| json!({ "type": "array", "items": items })))
        }
        _ => Err(format!("{kind} is not a type")),
    }
}
