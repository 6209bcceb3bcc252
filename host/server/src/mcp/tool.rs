//! An agent as a tool. MCP's arguments and results are objects, so a contract for anything else is wrapped in one.

use anyhow::{Result, ensure};
use remit_definition::spec::SideEffectClass;
use remit_definition::{Agent, Capability};
use remit_journal::{Envelope, Outcome};
use remit_service::access::Refusal;
use remit_service::edge::takes_context;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, MetaObject, Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::failure;

/// The key in a result's `_meta` that holds the run's envelope.
const ENVELOPE: &str = "remit/run";

pub(super) struct Shape<'a> {
    agent: &'a Agent,
    input: Option<&'a Value>,
    output: Option<&'a Value>,
}

fn is_object(schema: &Value) -> bool {
    schema["type"] == "object"
}

pub(super) fn object(value: Value) -> JsonObject {
    if let Value::Object(entries) = value { entries } else { JsonObject::new() }
}

/// The schema of an object with these properties, each with whether it is required.
fn wrapped<'a>(properties: impl IntoIterator<Item = (&'a str, Value, bool)>) -> JsonObject {
    let (mut whole, mut required) = (json!({ "type": "object", "properties": {} }), Vec::new());
    for (name, schema, is_required) in properties {
        let mut schema = if schema == false { object(json!({ "not": {} })) } else { object(schema) };
        if let Some(dialect) = schema.shift_remove("$schema") {
            whole["$schema"] = dialect;
        }
        whole["properties"][name] = schema.into();
        rebase(&mut whole["properties"][name], name);
        required.extend(is_required.then_some(name));
    }
    whole["required"] = required.into();
    object(whole)
}

/// Keeps a schema's references to its own parts true, once it is the property `name` of another.
fn rebase(schema: &mut Value, name: &str) {
    match schema {
        Value::Object(entries) if !entries.get("$id").is_some_and(Value::is_string) => {
            for (key, value) in entries {
                match value.as_str().and_then(|target| target.strip_prefix('#')).filter(|_| key == "$ref") {
                    Some(path) if path.is_empty() || path.starts_with('/') => {
                        *value = format!("#/properties/{name}{path}").into()
                    }
                    _ => rebase(value, name),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rebase(item, name)),
        _ => {}
    }
}

/// Drops the annotations that would have clients copy arguments into headers, which nothing here compares.
fn without_headers(mut schema: JsonObject) -> JsonObject {
    schema.shift_remove("x-mcp-header");
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(JsonObject::values_mut).filter_map(Value::as_object_mut) {
        *property = without_headers(std::mem::take(property));
    }
    schema
}

impl<'a> Shape<'a> {
    pub fn of(agent: &'a Agent) -> Self {
        let contracts = &agent.definition().contracts;
        let [input, output] = [&contracts.accepted_inputs_schema, &contracts.output_schema]
            .map(|field| field.as_ref().and_then(|field| agent.manifest().schema(field)));
        Self { agent, input, output }
    }

    /// The argument that holds the input. With none, the arguments are the input.
    fn holder(&self) -> Option<&'static str> {
        let is_prompted = self.agent.definition().code.is_none();
        match self.input {
            Some(schema) if is_object(schema) && !takes_context(self.agent) => None,
            schema if is_prompted && schema.is_none_or(|schema| schema["type"] == "string") => Some("goal"),
            _ => Some("input"),
        }
    }

    fn arguments(&self) -> JsonObject {
        let (manifest, definition) = (self.agent.manifest(), self.agent.definition());
        let Some(name) = self.holder() else { return object(self.input.cloned().unwrap_or_default()) };
        let (input, is_required) = match self.input {
            Some(schema) => (schema.clone(), true),
            None if name == "goal" => {
                (json!({ "type": "string", "description": "What the agent should do" }), manifest.opening.is_none())
            }
            None => (json!({ "description": "The agent's input: any JSON" }), false),
        };
        let contract =
            definition.contracts.context_requirements_schema.as_ref().and_then(|field| manifest.schema(field));
        let placeholders = || {
            let names = definition.prompt_policy.placeholders.iter();
            wrapped(names.map(|name| (name.as_str(), json!({ "type": "string" }), true))).into()
        };
        let context =
            takes_context(self.agent).then(|| ("context", contract.cloned().unwrap_or_else(placeholders), true));
        wrapped([(name, input, is_required)].into_iter().chain(context))
    }

    pub fn tool(&self) -> Tool {
        let (id, definition) = (self.agent.id(), self.agent.definition());
        let description = definition.purpose.mission.clone().unwrap_or_else(|| format!("Runs the agent {id}."));
        let only_reads = !definition.authority().can_execute
            && self.agent.grants().iter().all(|grant| match &grant.capability {
                Capability::Agent(_) | Capability::Memory(..) => false,
                other => other.tool().is_none_or(|tool| tool.class == SideEffectClass::None),
            });
        let mut tool = Tool::new(id.to_owned(), description, without_headers(self.arguments()))
            .annotate(ToolAnnotations::new().read_only(only_reads));
        tool.title.clone_from(&definition.name);
        tool.output_schema = self.output.map(|schema| match is_object(schema) {
            true => object(schema.clone()).into(),
            false => wrapped([("result", schema.clone(), true)]).into(),
        });
        tool
    }

    /// The input and the context that `arguments` stand for.
    pub fn request(&self, mut arguments: JsonObject) -> Result<(Value, Value)> {
        let Some(name) = self.holder() else { return Ok((arguments.into(), json!({}))) };
        let context =
            takes_context(self.agent).then(|| arguments.shift_remove("context")).flatten().unwrap_or(json!({}));
        let input = match arguments.shift_remove(name) {
            // Code with no contract takes any object as it is.
            None if name == "input" && self.input.is_none() => return Ok((arguments.into(), context)),
            input => input.unwrap_or(json!({})),
        };
        let stray = arguments.keys().next().map(|stray| format!("this tool takes `{name}`, and no `{stray:.100}`"));
        ensure!(stray.is_none(), Refusal::invalid("bad_task", stray.unwrap_or_default()));
        Ok((input, context))
    }

    /// Only a completed run has structured content, since that must match the tool's output schema.
    pub fn result(&self, envelope: &Envelope) -> CallToolResult {
        let mut result = match &envelope.result {
            Some(json) => {
                let value = serde_json::from_str::<Value>(json.get()).ok();
                let text = value.as_ref().and_then(Value::as_str).unwrap_or(json.get());
                let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
                let is_bare = |value: &Value| value.is_object() && self.output.is_none_or(is_object);
                result.structured_content =
                    value.map(|value| if is_bare(&value) { value } else { json!({ "result": value }) });
                result
            }
            None => failure(explain(envelope)),
        };
        let mut summary = object(json!(envelope));
        summary.shift_remove("result");
        result.meta = Some(MetaObject(object(json!({ ENVELOPE: summary }))));
        result
    }
}

/// Why a run has no result.
fn explain(Envelope { run, ending, decision, message, .. }: &Envelope) -> String {
    let why = message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
    match (ending.outcome, decision) {
        (Outcome::Waiting, Some(decision)) => format!(
            "{run} is waiting for a person to answer {decision}{why}. You cannot answer it. Do not start it again: \
             once they have, remit_get_run gives its result."
        ),
        (Outcome::Waiting | Outcome::Running, _) => format!("{run} is under way. remit_get_run gives its result."),
        _ => format!("{run} ended as {ending}{why}"),
    }
}
