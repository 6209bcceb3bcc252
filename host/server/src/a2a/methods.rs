//! The protocol's methods.

use a2a::methods::*;
use a2a::{
    A2AError, CancelTaskRequest, GetTaskRequest, JsonRpcRequest, ListTasksRequest, ListTasksResponse,
    SendMessageRequest, SendMessageResponse, SubscribeToTaskRequest, Task, TaskState,
};
use anyhow::{Result, bail, ensure};
use heck::ToLowerCamelCase;
use remit_journal::Time;
use remit_service::edge::{Endpoint, PeerTask, TaskFilter};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{message, task};

const DEFAULT_PAGE: i32 = 50;
const MAX_PAGE: i32 = 100;
/// A page ends early with the task that takes it past this.
const FULL_PAGE_BYTES: usize = 4 << 20;

pub(super) enum Reply {
    Once(Value),
    /// This task, and then what becomes of it, until the function says that the stream is over.
    Stream(Box<PeerTask>, fn(&PeerTask) -> bool),
}

/// Protobuf's JSON lets a field have its own name, such as `task_id`. What is free-form keeps its keys.
fn camel_case(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            for (key, mut value) in std::mem::take(fields) {
                if !["data", "metadata"].contains(&key.as_str()) {
                    camel_case(&mut value);
                }
                fields.insert(key.to_lower_camel_case(), value);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(camel_case),
        _ => {}
    }
}

fn read<T: DeserializeOwned>(params: Option<Value>) -> Result<T, A2AError> {
    let mut params = params.unwrap_or(json!({}));
    camel_case(&mut params);
    let lengths = [&params["historyLength"], &params["configuration"]["historyLength"]];
    if lengths.iter().any(|length| length.as_i64().is_some_and(i64::is_negative)) {
        return Err(A2AError::invalid_params("`historyLength` cannot be negative"));
    }
    serde_json::from_value(params).map_err(|cause| A2AError::invalid_params(format!("{:.300}", cause.to_string())))
}

pub(super) async fn dispatch(
    endpoint: &Endpoint,
    JsonRpcRequest { method, params, .. }: JsonRpcRequest,
) -> Result<Reply> {
    Ok(Reply::Once(match method.as_str() {
        SEND_MESSAGE => {
            let request: SendMessageRequest = read(params)?;
            let length = request.configuration.as_ref().and_then(|configuration| configuration.history_length);
            let sent = send(endpoint, request, true).await?;
            json!(match task::reply(&sent) {
                Some(message) => SendMessageResponse::Message(message),
                None => SendMessageResponse::Task(with_history(endpoint, sent, length).await?),
            })
        }
        SEND_STREAMING_MESSAGE => {
            let is_peers_turn = |now: &PeerTask| has_ended(now) || now.question.is_some();
            return Ok(Reply::Stream(send(endpoint, read(params)?, false).await?.into(), is_peers_turn));
        }
        GET_TASK => {
            let GetTaskRequest { id, history_length, .. } = read(params)?;
            json!(with_history(endpoint, endpoint.task(&id).await?, history_length).await?)
        }
        CANCEL_TASK => json!(task::whole(endpoint.cancel(&read::<CancelTaskRequest>(params)?.id).await?)),
        LIST_TASKS => json!(list(endpoint, read(params)?).await?),
        SUBSCRIBE_TO_TASK => {
            let found = endpoint.task(&read::<SubscribeToTaskRequest>(params)?.id).await?;
            ensure!(!has_ended(&found), A2AError::unsupported_operation("this task has ended"));
            return Ok(Reply::Stream(found.into(), has_ended));
        }
        CREATE_PUSH_CONFIG | GET_PUSH_CONFIG | LIST_PUSH_CONFIGS | DELETE_PUSH_CONFIG => {
            bail!(A2AError::push_notification_not_supported())
        }
        GET_EXTENDED_AGENT_CARD => bail!(A2AError::unsupported_operation("there is no extended card")),
        _ => bail!(A2AError::method_not_found(&format!("{method:.100}"))),
    }))
}

fn has_ended(found: &PeerTask) -> bool {
    task::state(found).is_terminal()
}

/// A history takes reading the whole run, so it is given only where it is asked for.
async fn with_history(endpoint: &Endpoint, found: PeerTask, length: Option<i32>) -> Result<Task> {
    let Some(most) = length.filter(|most| *most > 0) else { return Ok(task::whole(found)) };
    let turns = endpoint.history(&found.id, most as usize).await?;
    Ok(Task {
        history: Some(turns.into_iter().map(|turn| task::message(&found, turn)).collect()),
        ..task::whole(found)
    })
}

async fn send(endpoint: &Endpoint, request: SendMessageRequest, may_block: bool) -> Result<PeerTask> {
    let configuration = request.configuration.as_ref();
    let pushes = configuration.is_some_and(|configuration| configuration.task_push_notification_config.is_some());
    ensure!(!pushes, A2AError::push_notification_not_supported());
    let wait = may_block && configuration.is_none_or(|configuration| configuration.return_immediately != Some(true));
    endpoint.send(message::read(endpoint.agent(), request)?, wait).await
}

async fn list(endpoint: &Endpoint, request: ListTasksRequest) -> Result<ListTasksResponse> {
    let size = request.page_size.unwrap_or(DEFAULT_PAGE);
    ensure!((1..=MAX_PAGE).contains(&size), A2AError::invalid_params(format!("`pageSize` is from 1 to {MAX_PAGE}")));
    let [context, token] = [request.context_id, request.page_token].map(|text| text.filter(|text| !text.is_empty()));
    let is_plain = [&context, &token].into_iter().flatten().all(|text| !text.contains(char::is_control));
    ensure!(is_plain, A2AError::invalid_params("`contextId` and `pageToken` hold no control characters"));
    let place = |token: String| {
        let place = token.split_once('.').and_then(|(time, id)| Some((Time(time.parse().ok()?), id.to_owned())));
        place.ok_or_else(|| A2AError::invalid_params("`pageToken` is not the `nextPageToken` of an earlier page"))
    };
    let mut wanted = request.status.filter(|state| *state != TaskState::Unspecified);
    let is_asking = match wanted {
        Some(TaskState::InputRequired | TaskState::AuthRequired) if endpoint.profile().peer_answers_questions => {
            Some(wanted.replace(TaskState::AuthRequired) == Some(TaskState::InputRequired))
        }
        _ => None,
    };
    let filter = TaskFilter {
        context,
        outcomes: wanted.as_ref().map(task::outcomes),
        is_asking,
        since: request.status_timestamp_after.map(|time| Time(time.timestamp_micros())),
        after: token.map(place).transpose()?,
        limit: size as u32 + 1,
    };
    let (found, count) = endpoint.list(&filter).await?;
    let (mut found, mut tasks, mut bytes, mut next) = (found.into_iter(), Vec::new(), 0, String::new());
    while tasks.len() < size as usize
        && bytes < FULL_PAGE_BYTES
        && let Some(task) = found.next()
    {
        next = format!("{}.{}", task.updated_at.0, task.id);
        let task = if request.include_artifacts == Some(true) { endpoint.task(&task.id).await? } else { task };
        bytes += serde_json::to_vec(tasks.push_mut(with_history(endpoint, task, request.history_length).await?))?.len();
    }
    Ok(ListTasksResponse {
        tasks,
        next_page_token: found.next().map(|_| next).unwrap_or_default(),
        page_size: size,
        total_size: count.try_into().unwrap_or(i32::MAX),
    })
}
