//! Writes a run as a task.

use std::collections::HashMap;
use std::time::{Duration, UNIX_EPOCH};

use a2a::{Artifact, Message, Part, Role, Task, TaskState, TaskStatus};
use remit_journal::{Ending, Outcome, Reason};
use remit_service::edge::PeerTask;
use serde_json::{Value, json};

use super::message::{JSON, TEXT};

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

pub(super) fn state(ending: &Ending) -> TaskState {
    let found = STATES.into_iter().find(|(outcome, _)| *outcome == ending.outcome);
    found.filter(|_| ending.reason != Some(Reason::InternalError)).map_or(TaskState::Failed, |(_, state)| state)
}

/// The outcomes that have `wanted` as their state.
pub(super) fn outcomes(wanted: &TaskState) -> Vec<&'static str> {
    STATES.iter().filter(|(_, state)| state == wanted).map(|(outcome, _)| outcome.as_str()).collect()
}

pub(super) fn status(PeerTask { id, origin, ending, updated_at, message, .. }: &PeerTask) -> TaskStatus {
    let text = match (ending.outcome, message) {
        (Outcome::Running | Outcome::Completed, _) => None,
        (Outcome::Waiting, _) => {
            Some("The task waits for a person on this side. Get it, or subscribe to it, for the result.".into())
        }
        (_, Some(message)) => Some(format!("The task ended as {ending}: {message}")),
        (_, None) => Some(format!("The task ended as {ending}.")),
    };
    let said = |text| Message {
        message_id: format!("{id}-{}", updated_at.0),
        context_id: Some(origin.context.clone()),
        task_id: Some(id.clone()),
        ..Message::new(Role::Agent, vec![Part::text(text)])
    };
    let at = UNIX_EPOCH + Duration::from_micros(updated_at.0.unsigned_abs());
    TaskStatus { state: state(ending), message: text.map(said), timestamp: Some(at.into()) }
}

pub(super) fn artifact(result: Value) -> Artifact {
    let part = match result {
        Value::String(text) => Part::text(text).with_media_type(TEXT),
        data => Part::data(data).with_media_type(JSON),
    };
    let (artifact_id, name) = ("result".into(), Some("result".into()));
    Artifact { artifact_id, name, description: None, parts: vec![part], metadata: None, extensions: None }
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
    Task { artifacts: task.result.take().map(|result| vec![artifact(result)]), ..outline(&task) }
}
