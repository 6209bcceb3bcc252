//! What a model needs to play an agent, on this instance and in this run.

use remit_connect::Failure;
use remit_definition::Capability;
use remit_definition::spec::{Definition, Mount, SideEffectClass, ValidatorPhase};
use remit_journal::Reason;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::memory;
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
    let mounts = Mount::ALL.iter().filter_map(|&mount| {
        let (read, write) = (slot_of(Capability::ReadFiles(mount))?, slot_of(Capability::WriteFiles(mount)));
        let (prefix, place) = match mount {
            Mount::Workspace => (String::new(), "the workspace".into()),
            Mount::Working => ("scratch_".into(), "your scratch space".into()),
            tier => (format!("{tier}_"), format!("the {tier} reference documents")),
        };
        Some(json!({ "prefix": prefix, "place": place, "read": read, "write": write, "search": !definition.disallows("search") }))
    });
    let contracts = &definition.contracts;
    let output = contracts.output_schema.as_ref().and_then(|field| manifest.schema(field));
    let validators = contracts.validators.iter().filter(|validator| validator.phase == ValidatorPhase::Output);
    let brief = Brief {
        system: manifest.system_prompt(&context).map_err(unfilled)?,
        opening: manifest.opening.as_ref().map(|text| manifest.fill(text, &context)).transpose().map_err(unfilled)?,
        tools: links.iter().enumerate().filter_map(|(slot, link)| tool(slot, link, definition)).collect(),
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
fn tool(slot: usize, link: &Link, definition: &Definition) -> Option<Value> {
    let [_, tool, operation] = link.grant.parts();
    let name = format!("{tool}_{operation}").replace('-', "_");
    let (name, (description, parameters)) = match (&link.target, &link.grant.capability) {
        _ if link.refusal.is_some() => return None,
        (Target::Operation(operation), _) => {
            let parameters = operation.input_schema.clone().unwrap_or(json!({ "type": "object", "properties": {} }));
            (name, (operation.description.clone().unwrap_or_default(), parameters))
        }
        (Target::Shell(shell), _) => (name, shell.describe()),
        (_, Capability::Memory(action, _)) => {
            let (name, description, parameters) = memory::describe(*action, definition.memory_profile.recall_scope)?;
            (name, (description.into(), parameters))
        }
        (_, Capability::Decision) => {
            let parameters = json!({ "type": "object", "properties": { "question": { "type": "string" } }, "required": ["question"] });
            ("ask_person".into(), ("Ask a person, and wait for the answer.".into(), parameters))
        }
        _ => return None,
    };
    let is_write = link.class != SideEffectClass::None || link.grant.capability == Capability::Decision;
    Some(
        json!({ "slot": slot, "name": name, "description": description, "parameters": parameters, "is_write": is_write }),
    )
}
