//! What a model needs to play an agent, on this instance and in this run.

use remit_connect::Failure;
use remit_definition::Capability;
use remit_definition::spec::{Mount, SideEffectClass, ValidatorPhase};
use remit_journal::Reason;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::gate::{Gate, Reply};
use crate::link::{Link, Target};

#[derive(Serialize)]
struct Brief<'a> {
    system: String,
    opening: Option<String>,
    tools: Vec<Value>,
    mounts: Vec<Value>,
    output_schemas: Vec<&'a Value>,
    wants_text: bool,
    retries: u64,
    /// Named as in a model request, so that the journal shares each message with those requests.
    messages: &'a [Box<RawValue>],
}

pub(super) fn brief(gate: &Gate) -> Reply {
    let (agent, links) = (&gate.agent.agent, &gate.agent.links);
    let (manifest, definition) = (agent.manifest(), agent.definition());
    if let Some(file) = &manifest.missing_tailoring {
        let message = format!(
            "this agent's Workflow needs tailoring: write `{file}` beside its definition, or leave that file empty to proceed generically"
        );
        return Err(Failure::error(Reason::PreconditionFailed.as_str(), message));
    }
    let context = serde_json::from_str(&gate.setting.context).unwrap_or_default();
    let unfilled = |cause| Failure::error(Reason::InputInvalid.as_str(), cause);

    let slot_of = |capability| links.iter().position(|link| link.grant.capability == capability);
    let mounts = [Mount::Workspace, Mount::Working].into_iter().filter_map(|mount| {
        let (read, write) = (slot_of(Capability::ReadFiles(mount))?, slot_of(Capability::WriteFiles(mount)));
        Some(json!({ "is_scratch": mount == Mount::Working, "read": read, "write": write, "search": !definition.disallows("search") }))
    });
    let contracts = &definition.contracts;
    let output = contracts.output_schema.as_ref().and_then(|field| manifest.schema(field));
    let validators = contracts.validators.iter().filter(|validator| validator.phase == ValidatorPhase::Output);
    let brief = Brief {
        system: manifest.system_prompt(&context).map_err(unfilled)?,
        opening: manifest.opening.as_ref().map(|text| manifest.fill(text, &context)).transpose().map_err(unfilled)?,
        tools: links.iter().enumerate().filter_map(|(slot, link)| tool(slot, link)).collect(),
        mounts: mounts.collect(),
        output_schemas: output
            .into_iter()
            .chain(validators.filter_map(|validator| manifest.schema(&validator.schema)))
            .collect(),
        wants_text: output.is_none_or(|schema| schema["type"] == "string"),
        retries: agent.output_retries(),
        messages: &gate.setting.history,
    };
    Ok(serde_json::to_vec(&brief).expect("a brief serialises"))
}

/// An operation as a model is offered it. One that would always be refused is not offered.
fn tool(slot: usize, link: &Link) -> Option<Value> {
    let (description, parameters) = match (&link.target, &link.refusal) {
        (Target::Operation(operation), None) => (
            operation.description.clone().unwrap_or_default(),
            operation.input_schema.clone().unwrap_or(json!({ "type": "object", "properties": {} })),
        ),
        (Target::Shell(shell), None) => shell.describe(),
        (_, None) if link.grant.capability == Capability::Decision => {
            let parameters = json!({ "type": "object", "properties": { "question": { "type": "string" } }, "required": ["question"] });
            return Some(
                json!({ "slot": slot, "name": "ask_person", "description": "Ask a person, and wait for the answer.", "parameters": parameters, "is_write": true }),
            );
        }
        _ => return None,
    };
    let [_, tool, operation] = link.grant.parts();
    let (name, is_write) = (format!("{tool}_{operation}").replace('-', "_"), link.class != SideEffectClass::None);
    Some(
        json!({ "slot": slot, "name": name, "description": description, "parameters": parameters, "is_write": is_write }),
    )
}
