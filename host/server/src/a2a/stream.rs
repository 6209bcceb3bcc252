//! Sends a task, and then what becomes of it, as server-sent events. Hanging up does not cancel it.

use std::time::Duration;

use a2a::{A2AError, JsonRpcId, JsonRpcResponse, StreamResponse, TaskArtifactUpdateEvent, TaskStatusUpdateEvent};
use anyhow::Result;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use remit_service::edge::PeerTask;
use serde_json::json;

use super::{Door, task};
use crate::problem::told;

/// How long a stream goes without showing its token again.
const RECHECK: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(250);

pub(super) fn follow(door: Door, id: JsonRpcId, mut first: PeerTask, is_over: fn(&PeerTask) -> bool) -> Response {
    let mut opening = vec![Ok(StreamResponse::Task(task::outline(&first)))];
    if is_over(&first) {
        opening.extend(updates(&mut first).map(Ok));
    }
    let rest = stream::unfold(Some((door, first)), move |state| async move {
        let (door, last) = state.filter(|(_, last)| !is_over(last))?;
        Some(match next(&door, &last).await.transpose()? {
            Ok(mut now) => (Vec::from_iter(updates(&mut now).map(Ok)), Some((door, now))),
            Err(error) => (vec![Err(error)], None),
        })
    });
    let event = move |item: Result<StreamResponse>| {
        Event::default().json_data(match item {
            Ok(event) => JsonRpcResponse::success(id.clone(), json!(event)),
            Err(error) => JsonRpcResponse::error(id.clone(), cut_short(&error).into()),
        })
    };
    let events = stream::iter([opening]).chain(rest).flat_map(stream::iter).map(event);
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response()
}

fn cut_short(error: &anyhow::Error) -> A2AError {
    A2AError::internal(told(error, "an A2A stream").map_or_else(String::from, |refusal| refusal.detail))
}

/// The task, once it stands otherwise than `last`. `None` where this node is stopping.
async fn next(door: &Door, last: &PeerTask) -> Result<Option<PeerTask>> {
    loop {
        let Ok(goes_on) = tokio::time::timeout(RECHECK, door.enter().await?.changes(last)).await else { continue };
        let goes_on = goes_on?;
        // Entered again, so that a token revoked or a profile tightened meanwhile applies.
        let now = door.enter().await?.task(&last.id).await?;
        if (&now.ending, &now.question) != (&last.ending, &last.question) {
            return Ok(Some(now));
        } else if !goes_on {
            return Ok(None);
        }
        tokio::time::sleep(PAUSE).await;
    }
}

fn updates(now: &mut PeerTask) -> impl Iterator<Item = StreamResponse> + use<> {
    let (task_id, context_id) = (now.id.clone(), now.origin.context.clone());
    let artifact = task::artifact(now).map(|artifact| TaskArtifactUpdateEvent {
        task_id: task_id.clone(),
        context_id: context_id.clone(),
        artifact,
        append: None,
        last_chunk: Some(true),
        metadata: None,
    });
    let status =
        TaskStatusUpdateEvent { task_id, context_id, status: task::status(now), metadata: task::outline(now).metadata };
    artifact.map(StreamResponse::ArtifactUpdate).into_iter().chain([StreamResponse::StatusUpdate(status)])
}
