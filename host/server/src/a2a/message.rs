//! Reads a peer's message as a request for a run.

use a2a::{A2AError, Part, PartContent, Role, SendMessageRequest, error_code};
use remit_definition::Agent;
use remit_service::edge::TaskRequest;
use serde::Deserialize;
use serde_json::{Map, Value};

pub(super) const TEXT: &str = "text/plain";
pub(super) const JSON: &str = "application/json";
/// Up to this, a double holds every whole number.
const MAX_EXACT: f64 = (1_u64 << 53) as f64;

/// The keys of `metadata` that mean something here.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    task_type: Option<String>,
    contract_version: Option<String>,
    correlation_id: Option<String>,
    lineage: Vec<String>,
    context: Map<String, Value>,
}

pub(super) fn read(
    agent: &Agent,
    SendMessageRequest { message, metadata, .. }: SendMessageRequest,
) -> Result<TaskRequest, A2AError> {
    if message.role != Role::User || message.parts.is_empty() {
        return Err(A2AError::invalid_params("a message has the role `ROLE_USER`, and at least one part"));
    }
    let mut keys = Value::Object(metadata.into_iter().chain(message.metadata).flatten().collect());
    restore_integers(&mut keys);
    let unfit = |cause| A2AError::invalid_params(format!("in `metadata`: {:.300}", format!("{cause}")));
    let Metadata { task_type, contract_version, correlation_id, lineage, context } =
        serde_json::from_value(keys).map_err(unfit)?;
    Ok(TaskRequest {
        message: message.message_id,
        task: message.task_id.filter(|id| !id.is_empty()),
        context_id: message.context_id.filter(|id| !id.is_empty()),
        correlation: correlation_id,
        input: input(agent, message.parts)?,
        lineage,
        task_type,
        contract_version,
        context,
    })
}

/// One data part is the input itself. Anything else is text, which is read as JSON where the agent wants no text.
fn input(agent: &Agent, parts: Vec<Part>) -> Result<Value, A2AError> {
    let is_alone = parts.len() == 1;
    let mut texts = Vec::new();
    for part in parts {
        match part.content {
            PartContent::Text(text) => texts.push(text),
            PartContent::Data(mut data) => {
                restore_integers(&mut data);
                if is_alone {
                    return Ok(data);
                }
                texts.push(data.to_string());
            }
            PartContent::Raw(_) | PartContent::Url(_) => {
                return Err(A2AError::new(
                    error_code::CONTENT_TYPE_NOT_SUPPORTED,
                    "send text or data parts, and no files",
                ));
            }
        }
    }
    let (text, definition) = (texts.join("\n\n"), agent.definition());
    let wants_text =
        match definition.contracts.accepted_inputs_schema.as_ref().and_then(|field| agent.manifest().schema(field)) {
            Some(schema) => schema["type"] == "string",
            None => definition.code.is_none(),
        };
    let json = || serde_json::from_str(&text).ok().filter(|json: &Value| json.is_object() || json.is_array());
    Ok((!wants_text).then(json).flatten().unwrap_or(Value::String(text)))
}

/// Protobuf has only doubles, so some clients send 3 as 3.0, which typed code refuses.
fn restore_integers(value: &mut Value) {
    match value {
        Value::Object(entries) => entries.values_mut().for_each(restore_integers),
        Value::Array(items) => items.iter_mut().for_each(restore_integers),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|double| double.fract() == 0.0 && double.abs() <= MAX_EXACT) {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}
