//! Writes a run as a task.

use std::collections::HashMap;
use std::time::{Duration, UNIX_EPOCH};

use a2a::{Artifact, Message, Part, Role, Task, TaskState, TaskStatus};
use remit_journal::{Outcome, Reason};
use remit_service::edge::{PeerTask, Turn};
use serde::Deserialize;
use serde_json::{Value, json};

use super::message::{JSON, TEXT};

/// The only field of a result that gives the parts of its artifact, or of a message in place of its task.
const AS_PARTS: &str = "a2a_parts";
const AS_MESSAGE: &str = "a2a_message";

/// The state of each outcome. A run that waits for a person needs an authorization that its peer cannot give.
const STATES: [(Outcome, TaskState); 9] = [
    (Outcome::Running, TaskState::Working),
    (Outcome::Waiting, TaskState::AuthRequired),
    (Outcome::Completed, TaskState::Completed),
    (Outcome::Cancelled, TaskState::Canceled),
    (Outcome::Blocked, TaskState::Rejected),
    (Outcome::Failed, TaskState::Failed),
    (Outcome::MaxTurns, TaskState::Failed),
    (Outcome::BudgetExhausted, TaskState::Failed),
    (Outcome::GuardrailHalt, TaskState::Failed),
];

pub(super) fn state(PeerTask { ending, question, .. }: &PeerTask) -> TaskState {
    match STATES.into_iter().find(|(outcome, _)| *outcome == ending.outcome) {
        _ if question.is_some() => TaskState::InputRequired,
        Some((_, state)) if ending.reason != Some(Reason::InternalError) => state,
        _ => TaskState::Failed,
    }
}

/// The outcomes that have `wanted` as their state.
pub(super) fn outcomes(wanted: &TaskState) -> Vec<&'static str> {
    STATES.iter().filter(|(_, state)| state == wanted).map(|(outcome, _)| outcome.as_str()).collect()
}

fn part(content: Value) -> Part {
    match content {
        Value::String(text) => Part::text(text).with_media_type(TEXT),
        data => Part::data(data).with_media_type(JSON),
    }
}

pub(super) fn message(task: &PeerTask, Turn { id, is_peers, content }: Turn) -> Message {
    Message {
        message_id: id,
        context_id: Some(task.origin.context.clone()),
        task_id: Some(task.id.clone()),
        ..Message::new(if is_peers { Role::User } else { Role::Agent }, vec![part(content)])
    }
}

/// The host's own words about `task`.
fn notice(task: &PeerTask, text: String) -> Turn {
    Turn { id: format!("{}-{}", task.id, task.updated_at.0), is_peers: false, content: text.into() }
}

pub(super) fn status(task: &PeerTask) -> TaskStatus {
    let ending = &task.ending;
    let text = match (ending.outcome, &task.message) {
        (Outcome::Running | Outcome::Completed, _) => None,
        (Outcome::Waiting, _) => {
            Some("The task waits for a person on this side. Get it, or subscribe to it, for the result.".into())
        }
        (_, Some(message)) => Some(format!("The task ended as {ending}: {message}")),
        (_, None) => Some(format!("The task ended as {ending}.")),
    };
    let said = task.question.clone().or(text.map(|text| notice(task, text)));
    let at = UNIX_EPOCH + Duration::from_micros(task.updated_at.0.unsigned_abs());
    TaskStatus { state: state(task), message: said.map(|turn| message(task, turn)), timestamp: Some(at.into()) }
}

/// The parts that a result spells out, where `key` is its only field. Bytes that no pattern could check are left out.
fn spelt_out(task: &PeerTask, key: &str) -> Option<Vec<Part>> {
    let only = task.result.as_ref()?.as_object().filter(|fields| fields.len() == 1)?.get(key)?;
    let is_opaque = |part: &Value| task.has_patterns && part.get("raw").is_some();
    let read = |part| if is_opaque(part) { Some(Part::text("[redacted]")) } else { Part::deserialize(part).ok() };
    only.as_array().filter(|parts| !parts.is_empty())?.iter().map(read).collect()
}

/// The message that stands in for a finished task, where its agent asks for that.
pub(super) fn reply(task: &PeerTask) -> Option<Message> {
    let parts = spelt_out(task, AS_MESSAGE)?;
    Some(Message { parts, metadata: outline(task).metadata, ..message(task, notice(task, String::new())) })
}

/// Takes the task's result.
pub(super) fn artifact(task: &mut PeerTask) -> Option<Artifact> {
    let (spelt, result) = ([AS_PARTS, AS_MESSAGE].iter().find_map(|key| spelt_out(task, key)), task.result.take()?);
    let (artifact_id, name, parts) =
        ("result".into(), Some("result".into()), spelt.unwrap_or_else(|| vec![part(result)]));
    Some(Artifact { artifact_id, name, description: None, parts, metadata: None, extensions: None })
}

/// The task, without its result.
pub(super) fn outline(task: &PeerTask) -> Task {
    let origin = &task.origin;
    let metadata = [
        ("correlationId", json!(origin.correlation)),
        ("lineage", Vec::from_iter(origin.lineage.iter().chain([&task.id]).cloned()).into()),
        ("outcome", task.ending.outcome.as_str().into()),
    ];
    Task {
        id: task.id.clone(),
        context_id: origin.context.clone(),
        status: status(task),
        artifacts: None,
        history: None,
        metadata: Some(HashMap::from(metadata.map(|(key, value)| (key.to_owned(), value)))),
    }
}

pub(super) fn whole(mut task: PeerTask) -> Task {
    Task { artifacts: artifact(&mut task).map(|only| vec![only]), ..outline(&task) }
}
