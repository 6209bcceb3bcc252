//! The tools that the model is offered, and the calls that it makes to them.

use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::conversation::Call;
use crate::files::{FileTool, Mount};
use crate::guardrail::Guardrail;
use crate::remit::agent::types::Failure;
use crate::remit::agent::{context, operation};
use crate::{Stop, blocked, select};

const REASONS: [&str; 6] = [
    "tool_unavailable",
    "ambiguous_goal",
    "precondition_failed",
    "decision_required",
    "input_invalid",
    "internal_error",
];
const MAX_NAME_BYTES: usize = 60;

/// A granted operation, as the brief gives it.
#[derive(Deserialize)]
pub struct Operation {
    slot: u32,
    name: String,
    description: String,
    parameters: Value,
    is_write: bool,
    #[serde(default)]
    hands_over: bool,
}

enum Action {
    Block,
    Handover(u32),
    File(Rc<Mount>, FileTool),
    /// Where `wrapped`, the operation takes something other than an object, as the field `value`.
    Operation {
        slot: u32,
        is_write: bool,
        wrapped: bool,
    },
}

struct Tool {
    name: String,
    description: String,
    parameters: Value,
    action: Action,
}

/// Why a call has no result.
pub enum Setback {
    /// The model is told, and may try something else.
    Error(String),
    Stop(Stop),
}

impl From<Failure> for Setback {
    fn from(Failure { code, message, .. }: Failure) -> Self {
        match code.as_str() {
            "expired" => Self::Stop(blocked("decision_required", message)),
            "not_permitted" | "unavailable" => Self::Stop(blocked("tool_unavailable", message)),
            _ => Self::Error(message),
        }
    }
}

pub struct Toolbox {
    tools: Vec<Tool>,
    guardrail: Guardrail,
}

impl Toolbox {
    pub fn new(operations: Vec<Operation>, mounts: Vec<Mount>) -> Self {
        let mut toolbox = Self { tools: Vec::new(), guardrail: Guardrail::default() };
        for mount in mounts.into_iter().map(Rc::new) {
            for tool in mount.tools() {
                let (name, description, parameters) = mount.describe(tool);
                toolbox.add(&name, description, parameters, Action::File(mount.clone(), tool));
            }
        }
        let reason = json!({ "type": "string", "enum": REASONS });
        let parameters = object(json!({ "reason": reason, "message": { "type": "string" } }), &["reason", "message"]);
        toolbox.add(
            "blocked",
            "If you cannot do the task, stop with this rather than guess. Say what would let you go on.".into(),
            parameters,
            Action::Block,
        );
        for Operation { slot, name, description, parameters, is_write, hands_over } in operations {
            let wrapped = parameters["type"] != "object";
            let parameters = if wrapped { object(json!({ "value": parameters }), &["value"]) } else { parameters };
            let action =
                if hands_over { Action::Handover(slot) } else { Action::Operation { slot, is_write, wrapped } };
            toolbox.add(&name, description, parameters, action);
        }
        toolbox
    }

    /// Adds a tool under a name that every provider accepts, and that no other tool has.
    fn add(&mut self, name: &str, description: String, parameters: Value, action: Action) {
        let mut name = name[..name.len().min(MAX_NAME_BYTES)].to_owned();
        if self.find(&name).is_some() {
            name += &format!("_{}", self.tools.len());
        }
        self.tools.push(Tool { name, description, parameters, action });
    }

    fn find(&self, name: &str) -> Option<&Action> {
        self.tools.iter().find(|tool| tool.name.eq_ignore_ascii_case(name.trim())).map(|tool| &tool.action)
    }

    pub fn definitions(&self) -> Value {
        self.tools
            .iter()
            .map(|tool| json!({ "name": tool.name, "description": tool.description, "parameters": tool.parameters }))
            .collect()
    }

    /// The slot of the agent that `call` hands over to, if it does.
    pub fn heir(&self, call: &Call) -> Option<u32> {
        if let Action::Handover(slot) = self.find(&call.name)? { Some(*slot) } else { None }
    }

    /// Makes a turn's calls in order. Operations that change nothing run beside their neighbours.
    /// Where the reply was `cut_off`, its last call may be half of what was meant, and is not made.
    pub fn run(&mut self, calls: &[Call], cut_off: bool) -> Result<Vec<Result<String, String>>, Stop> {
        let calls = &calls[..calls.len() - usize::from(cut_off)];
        if let Some(call) = calls.iter().find(|call| self.find(&call.name).is_none()) {
            return Err(blocked(
                "tool_unavailable",
                format!("the model asked for `{}`, which this run does not have", call.name),
            ));
        }
        let mut guardrail = std::mem::take(&mut self.guardrail);
        guardrail.next_turn();
        let calls: Vec<_> = calls.iter().filter_map(|call| Some((call, self.find(&call.name)?))).collect();
        let is_remote_read = |action: &Action| matches!(action, Action::Operation { is_write: false, .. });
        let mut results = Vec::new();
        for group in calls.chunk_by(|(_, left), (_, right)| is_remote_read(left) && is_remote_read(right)) {
            let begun: Vec<_> = group.iter().map(|(call, action)| begin(call, action)).collect();
            for ((call, action), begun) in group.iter().zip(begun) {
                let result = match begun.and_then(finish) {
                    Ok(text) => Ok(text),
                    Err(Setback::Error(message)) => Err(message),
                    Err(Setback::Stop(stop)) => return Err(stop),
                };
                let changes_things = matches!(
                    action,
                    Action::Operation { is_write: true, .. }
                        | Action::File(_, FileTool::Write | FileTool::Edit | FileTool::Remove)
                );
                guardrail.note(call, &result, changes_things)?;
                results.push(result);
            }
        }
        self.guardrail = guardrail;
        results.extend(cut_off.then(|| {
            Err("This call was cut off by the limit on output, and was not made. Work in smaller parts.".into())
        }));
        Ok(results)
    }
}

enum Begun {
    Done(String),
    Ticket(u32),
}

pub fn object(properties: Value, required: &[&str]) -> Value {
    json!({ "type": "object", "properties": properties, "required": required })
}

pub fn parse<'a, T: Deserialize<'a>>(arguments: &'a str) -> Result<T, Setback> {
    serde_json::from_str(arguments).map_err(|error| Setback::Error(format!("The arguments are not valid: {error}")))
}

fn begin(call: &Call, action: &Action) -> Result<Begun, Setback> {
    #[derive(Deserialize)]
    struct Block {
        reason: String,
        #[serde(default)]
        message: String,
    }
    #[derive(Deserialize)]
    struct Wrapped<'a> {
        #[serde(borrow)]
        value: &'a serde_json::value::RawValue,
    }

    let arguments = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
    match *action {
        Action::File(ref mount, tool) => mount.call(tool, arguments).map(Begun::Done),
        Action::Handover(_) => Err(Setback::Error("Hand over in a turn of its own, with no other call.".into())),
        Action::Block => Err(match parse(arguments)? {
            Block { reason, message } if REASONS.contains(&reason.as_str()) => Setback::Stop(blocked(&reason, message)),
            _ => Setback::Error(format!("The reason must be one of {}", REASONS.join(", "))),
        }),
        Action::Operation { slot, wrapped, .. } => {
            let arguments = if wrapped { parse::<Wrapped<'_>>(arguments)?.value.get() } else { arguments };
            select(slot);
            Ok(Begun::Ticket(operation::start(arguments)))
        }
    }
}

fn finish(begun: Begun) -> Result<String, Setback> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Command {
        exit_code: i32,
        output: String,
    }

    let json = match begun {
        Begun::Done(text) => return Ok(text),
        Begun::Ticket(ticket) => context::wait(&[ticket]).reply?,
    };
    // A model reads text more easily, and more cheaply, without JSON's escapes.
    match serde_json::from_str(&json).ok().filter(|_| json.starts_with('{')) {
        Some(Command { exit_code: 0, output }) => Ok(format!("{output}\n[exit code 0]")),
        Some(Command { exit_code, output }) => Err(Setback::Error(format!("{output}\n[exit code {exit_code}]"))),
        None => Ok(serde_json::from_str(&json).unwrap_or(json)),
    }
}
