//! What a model needs to play an agent, or the runner a workflow, on this instance and in this run.

use remit_connect::Failure;
use remit_definition::spec::{Mount, SideEffectClass, ValidatorPhase};
use remit_definition::workflow::{Step, Workflow};
use remit_definition::{Agent, Capability};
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

    if let Some(workflow) = &manifest.workflow {
        return Ok(plan(gate, workflow, manifest.system_prompt(&context).map_err(unfilled)?).to_string().into());
    }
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
        tools: links
            .iter()
            .enumerate()
            .filter_map(|(slot, link)| tool(gate, slot, link))
            .chain(handover(gate))
            .collect(),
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
fn tool(gate: &Gate, slot: usize, link: &Link) -> Option<Value> {
    let definition = gate.agent.agent.definition();
    let [_, tool, operation] = link.grant.parts();
    let name = format!("{tool}_{operation}").replace('-', "_");
    let (name, (description, parameters)) = match (&link.target, &link.grant.capability) {
        _ if link.refusal.is_some() || gate.out_of_role(link).is_some() => return None,
        (Target::Agent(name), _) => {
            let member = gate.setting.team.as_ref().and_then(|team| team.member(name));
            // Under test, a stub plays it.
            let stand_in = || gate.agent.stubs.as_ref().map(|_| (String::new(), json!({ "type": "object" })));
            (format!("ask_{}", tool.replace('-', "_")), member.map(|(agent, _)| colleague(agent)).or_else(stand_in)?)
        }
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

/// What another agent is for, and the assignment that it takes.
fn colleague(agent: &Agent) -> (String, Value) {
    let definition = agent.definition();
    let schema = definition.contracts.accepted_inputs_schema.as_ref().and_then(|field| agent.manifest().schema(field));
    let text =
        json!({ "type": "string", "description": "All that it needs to know, since it cannot see this conversation" });
    let mut properties =
        json!({ "input": schema.cloned().unwrap_or(if definition.code.is_none() { text } else { json!({}) }) });
    if let classes @ [_, ..] = definition.task_surface.supported_task_classes.as_slice() {
        properties["task"] = json!({ "type": "string", "enum": classes });
    }
    let mission = definition.purpose.mission.as_deref().unwrap_or_default();
    let description = format!("Hand a task to the agent {}, and get its result. {mission}", agent.id());
    (description.trim().into(), json!({ "type": "object", "properties": properties, "required": ["input"] }))
}

fn handover(gate: &Gate) -> Option<Value> {
    let heir = gate.agent.agent.definition().handover.as_ref()?;
    let slot = gate.agent.links.iter().position(|link| link.grant.capability == Capability::Agent(heir.clone()))?;
    let mut offered = tool(gate, slot, &gate.agent.links[slot])?;
    offered["name"] = "hand_over".into();
    offered["description"] =
        format!("Pass this conversation on to the agent {heir}, which answers in your place.").into();
    offered["parameters"] =
        json!({ "type": "object", "properties": { "note": { "type": "string" } }, "required": ["note"] });
    offered["hands_over"] = true.into();
    Some(offered)
}

/// Each step as it was written, with its schema and the grants that it goes through.
fn plan(gate: &Gate, Workflow { steps, output }: &Workflow, system: String) -> Value {
    let slot_of =
        |is_it: &dyn Fn(&Capability) -> bool| gate.agent.links.iter().position(|link| is_it(&link.grant.capability));
    let planned = |step: &Step| {
        let agents =
            step.agents().map(|name| slot_of(&|each| matches!(each, Capability::Agent(other) if other == name)));
        let other = slot_of(&|each| match each {
            Capability::Tool(grant) => step.operation() == Some((&grant.tool, &grant.operation)),
            each => *each == Capability::Decision && step.approval.is_some(),
        });
        let mut planned = json!(step);
        planned["slots"] = agents.chain([other]).flatten().collect();
        planned["output_schema_ref"] =
            json!(step.output_schema_ref.as_ref().and_then(|field| gate.agent.agent.manifest().schema(field)));
        planned
    };
    json!({ "system": system, "steps": steps.iter().map(planned).collect::<Value>(), "output": output })
}
