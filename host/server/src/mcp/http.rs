//! `/mcp`. No node keeps anything of a client between its requests, so any node can take any of them.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use futures_util::{StreamExt, stream};
use remit_service::access::{Access, Member, Permission};
use rmcp::RoleServer;
use rmcp::model::{ProtocolVersion, RequestId};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use tokio::time::timeout;

use super::Handler;
use crate::guard::{MAX_RUN_BYTES, bearer, read_body};
use crate::problem::Answer;

const SESSION: &str = "mcp-session-id";
const EVENT_STREAM: &str = "text/event-stream";
/// A page whose name has been rebound to this host has none of these origins, and no token either.
const ORIGINS: [&str; 3] = ["http://localhost:*", "http://127.0.0.1:*", "http://[::1]:*"];
/// The longest that an answer is silent, since proxies cut off those that are.
const SILENCE: Duration = Duration::from_secs(5);
const WITHDRAWAL_POLL: Duration = Duration::from_millis(500);

/// A client of a revision before 2026-07-28, which cancels by a notification and not by hanging up.
pub(super) struct Legacy {
    member: Member,
    /// It only keeps one client's request ids apart from another's.
    session: Option<String>,
}

/// What must be known of a message before rmcp reads it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Glance {
    method: String,
    params: Cancellation,
}

#[derive(Default, Deserialize)]
struct Cancellation {
    #[serde(rename = "requestId")]
    request: Option<RequestId>,
}

pub(super) fn is_legacy(context: &RequestContext<RoleServer>) -> bool {
    context.protocol_version().is_none_or(|version| version.as_str() < ProtocolVersion::V_2026_07_28.as_str())
}

impl Legacy {
    fn name(&self, request: &RequestId) -> Option<String> {
        Some(serde_json::json!([self.session.as_ref()?, request]).to_string())
    }

    /// Resolves once the client has cancelled `request`, at any node.
    pub async fn withdrawn(&self, request: &RequestId) {
        let Some(name) = self.name(request) else { return std::future::pending().await };
        loop {
            tokio::time::sleep(WITHDRAWAL_POLL).await;
            if self.member.has_withdrawn(&name).await.unwrap_or(false) {
                return;
            }
        }
    }
}

pub(crate) fn router(access: Access) -> Router {
    Router::new().route("/mcp", any(answer)).route("/mcp/", any(answer)).with_state(access)
}

async fn answer(State(access): State<Access>, request: Request) -> Answer<Response> {
    let (parts, body) = request.into_parts();
    let member = access.authenticate(bearer(&parts)).await?.enter_own().await?;
    member.require(Permission::Run)?;
    let bytes = read_body(&parts, body).await?;
    let glance: Glance = serde_json::from_slice(&bytes).unwrap_or_default();
    let session = parts.headers.get(SESSION).and_then(|value| value.to_str().ok()).map(String::from);
    let legacy = || Legacy { member: member.clone(), session: session.clone() };
    let withdrawn = glance.params.request.filter(|_| glance.method == "notifications/cancelled");
    let withdrawn = withdrawn.and_then(|request| legacy().name(&request));

    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_sse_keep_alive(Some(SILENCE))
        .with_max_request_body_bytes(MAX_RUN_BYTES)
        .disable_allowed_hosts()
        .with_allowed_origins(ORIGINS);
    let handler = Arc::new(Handler { roster: member.clone(), legacy: Some(legacy()) });
    let service =
        StreamableHttpService::new(move || Ok(handler.clone()), Arc::new(NeverSessionManager::default()), config);
    let mut answering =
        Box::pin(async move { service.handle(Request::from_parts(parts, Body::from(bytes))).await.map(Body::new) });
    let Ok(mut response) = timeout(SILENCE, &mut answering).await else { return Ok(keep_alive(answering)) };
    if response.status().is_success() {
        if let Some(request) = withdrawn {
            member.withdraw(&request).await?;
        } else if glance.method == "initialize" {
            response.headers_mut().insert(SESSION, ulid::Ulid::generate().to_string().parse()?);
        }
    }
    Ok(response)
}

/// An event stream of comments, and then of the answer.
fn keep_alive(answering: impl Future<Output = Response> + Unpin + Send + 'static) -> Response {
    let comment = || Body::from(":\n\n");
    let pieces = stream::unfold(Some(answering), move |answering| async move {
        let mut answering = answering?;
        let Ok(response) = timeout(SILENCE, &mut answering).await else { return Some((comment(), Some(answering))) };
        if response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == EVENT_STREAM) {
            return Some((response.into_body(), None));
        }
        let json = to_bytes(response.into_body(), usize::MAX).await.ok()?;
        Some((Body::from([b"data: ", &json[..], b"\n\n"].concat()), None))
    });
    let bytes = stream::iter([comment()]).chain(pieces).flat_map(Body::into_data_stream);
    let headers = [("content-type", EVENT_STREAM), ("cache-control", "no-cache"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(bytes)).into_response()
}
