//! A2A 1.0 over JSON-RPC, at `/a2a/{project}/{agent}/{endpoint}`. A task is a run.

mod card;
mod message;
mod methods;
mod stream;
mod task;

use a2a::{A2AError, JsonRpcId, JsonRpcRequest, JsonRpcResponse, SVC_PARAM_VERSION, VERSION, error_code};
use axum::extract::{Path, Query, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use remit_service::access::{Access, Refusal};
use remit_service::edge::{Address, Endpoint};
use serde_json::Value;

use crate::guard::{bearer, read_body};
use crate::problem::Answer;
use methods::Reply;

const BASE: &str = "/a2a/{project}/{agent}/{endpoint}";

/// The way in, which a stream takes again before it sends more.
struct Door {
    access: Access,
    address: Address,
    token: String,
}

impl Door {
    async fn enter(&self) -> anyhow::Result<Endpoint> {
        self.access.authenticate(&self.token).await?.enter_endpoint(&self.address).await
    }
}

pub(crate) fn router(access: Access) -> Router {
    let calls = [BASE.to_owned(), format!("{BASE}/")]
        .into_iter()
        .fold(Router::new(), |router, path| router.route(&path, post(call)));
    calls.route(&format!("{BASE}{}", card::PATH), get(card::show)).with_state(access)
}

async fn call(State(access): State<Access>, Path(address): Path<Address>, request: Request) -> Answer<Response> {
    let (parts, body) = request.into_parts();
    let door = Door { access, address, token: bearer(&parts).into() };
    let endpoint = door.enter().await?;
    let (id, request) = read(&parts, &read_body(&parts, body).await?);
    // A peer that hangs up must not leave a change half made, such as a message that is claimed for no run.
    let replied = tokio::spawn(async move { methods::dispatch(&endpoint, request?).await }).await?;
    let response = match replied {
        Ok(Reply::Once(result)) => JsonRpcResponse::success(id, result),
        Ok(Reply::Stream(task, is_over)) => return Ok(stream::follow(door, id, *task, is_over)),
        Err(error) => JsonRpcResponse::error(id, protocol_error(error)?.into()),
    };
    Ok(Json(response).into_response())
}

/// The request, and the id to answer it under.
fn read(parts: &Parts, body: &[u8]) -> (JsonRpcId, Result<JsonRpcRequest, A2AError>) {
    let json = serde_json::from_slice::<Value>(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body));
    let id = json.as_ref().ok().and_then(|json| serde_json::from_value(json.get("id")?.clone()).ok());
    let header = |name| parts.headers.get(name).and_then(|value| value.to_str().ok());
    let check = || {
        let media_type = header(CONTENT_TYPE.as_str()).unwrap_or_default().split(';').next().unwrap_or_default().trim();
        if !["application/json", "application/a2a+json"].iter().any(|json| media_type.eq_ignore_ascii_case(json)) {
            return Err(A2AError::new(error_code::CONTENT_TYPE_NOT_SUPPORTED, "send `Content-Type: application/json`"));
        }
        let json = json.map_err(|cause| A2AError::parse_error(format!("this is not JSON: {cause}")))?;
        let is_whole = json["jsonrpc"] == "2.0" && id.is_some();
        let request = serde_json::from_value::<JsonRpcRequest>(json).ok().filter(|_| is_whole);
        let malformed =
            || A2AError::invalid_request("a request is one object, with `jsonrpc: \"2.0\"`, an `id` and a `method`");
        let request = request.ok_or_else(malformed)?;
        let query = Query::<Vec<(String, String)>>::try_from_uri(&parts.uri).map(|query| query.0).unwrap_or_default();
        let in_query = query.iter().find(|(name, _)| name.eq_ignore_ascii_case(SVC_PARAM_VERSION));
        let version = header(SVC_PARAM_VERSION).or(in_query.map(|(_, version)| version.as_str())).unwrap_or_default();
        if !version.trim().split('.').take(2).eq(VERSION.split('.')) {
            let detail = format!("this endpoint speaks only A2A {VERSION}; send `{SVC_PARAM_VERSION}: {VERSION}`");
            return Err(A2AError::new(error_code::VERSION_NOT_SUPPORTED, detail));
        }
        Ok(request)
    };
    let request = check();
    (id.unwrap_or(JsonRpcId::Null), request)
}

/// The protocol's own error for `error`. One that it has none for, such as a limit, is left to HTTP.
fn protocol_error(error: anyhow::Error) -> anyhow::Result<A2AError> {
    let Some(Refusal { code, detail, .. }) = error.downcast_ref() else { return error.downcast() };
    let code = match *code {
        "task_not_found" => error_code::TASK_NOT_FOUND,
        "run_ended" => error_code::TASK_NOT_CANCELABLE,
        "not_asked" => error_code::UNSUPPORTED_OPERATION,
        "bad_task" => error_code::INVALID_PARAMS,
        _ => return Err(error),
    };
    Ok(A2AError::new(code, detail))
}
