//! The protocol's methods.

use a2a::methods::*;
use a2a::{
    A2AError, CancelTaskRequest, GetTaskRequest, JsonRpcRequest, ListTasksRequest, ListTasksResponse,
    SendMessageRequest, SendMessageResponse, SubscribeToTaskRequest, TaskState,
};
use anyhow::{Result, bail, ensure};
use remit_journal::Time;
use remit_service::edge::{Endpoint, PeerTask, TaskFilter};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{message, task};

const DEFAULT_PAGE: i32 = 50;
const MAX_PAGE: i32 = 100;

pub(super) enum Reply {
    Once(Value),
    /// This task, and then what becomes of it.
    Stream(Box<PeerTask>),
}

fn read<T: DeserializeOwned>(params: Option<Value>) -> Result<T, A2AError> {
    let params = params.unwrap_or(json!({}));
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
        SEND_MESSAGE => json!(SendMessageResponse::Task(task::whole(send(endpoint, read(params)?, true).await?))),
        SEND_STREAMING_MESSAGE => return Ok(Reply::Stream(send(endpoint, read(params)?, false).await?.into())),
        GET_TASK => json!(task::whole(endpoint.task(&read::<GetTaskRequest>(params)?.id).await?)),
        CANCEL_TASK => json!(task::whole(endpoint.cancel(&read::<CancelTaskRequest>(params)?.id).await?)),
        LIST_TASKS => json!(list(endpoint, read(params)?).await?),
        SUBSCRIBE_TO_TASK => {
            let found = endpoint.task(&read::<SubscribeToTaskRequest>(params)?.id).await?;
            ensure!(!task::state(&found.ending).is_terminal(), A2AError::unsupported_operation("this task has ended"));
            return Ok(Reply::Stream(found.into()));
        }
        CREATE_PUSH_CONFIG | GET_PUSH_CONFIG | LIST_PUSH_CONFIGS | DELETE_PUSH_CONFIG => {
            bail!(A2AError::push_notification_not_supported())
        }
        GET_EXTENDED_AGENT_CARD => bail!(A2AError::unsupported_operation("there is no extended card")),
        _ => bail!(A2AError::method_not_found(&format!("{method:.100}"))),
    }))
}

async fn send(endpoint: &Endpoint, request: SendMessageRequest, may_block: bool) -> Result<PeerTask> {
    let configuration = request.configuration.as_ref();
    let pushes = configuration.is_some_and(|configuration| configuration.task_push_notification_config.is_some());
    ensure!(!pushes, A2AError::push_notification_not_supported());
    if let Some(id) = request.message.task_id.as_ref().filter(|id| !id.is_empty()) {
        let context = endpoint.task(id).await?.origin.context;
        let is_consistent = request.message.context_id.is_none_or(|named| named.is_empty() || named == context);
        ensure!(is_consistent, A2AError::invalid_params("the `contextId` is not that of the task"));
        bail!(A2AError::unsupported_operation(
            "a task takes one message, and only a person here can answer what it waits for; send a new task in its context"
        ));
    }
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
    let filter = TaskFilter {
        context,
        outcomes: request.status.filter(|state| *state != TaskState::Unspecified).map(|state| task::outcomes(&state)),
        since: request.status_timestamp_after.map(|time| Time(time.timestamp_micros())),
        after: token.map(place).transpose()?,
        limit: size as u32 + 1,
    };
    let (mut tasks, count) = endpoint.list(&filter, request.include_artifacts == Some(true)).await?;
    let has_more = tasks.len() > size as usize;
    tasks.truncate(size as usize);
    let next = tasks.last().filter(|_| has_more).map(|last| format!("{}.{}", last.updated_at.0, last.id));
    Ok(ListTasksResponse {
        tasks: tasks.into_iter().map(task::whole).collect(),
        next_page_token: next.unwrap_or_default(),
        page_size: size,
        total_size: count.try_into().unwrap_or(i32::MAX),
    })
}
