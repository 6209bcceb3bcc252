//! Every error, as `application/problem+json`.

use axum::Json;
use axum::body::to_bytes;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use remit_service::access::{Refusal, RefusalKind};
use serde::Serialize;
use utoipa::ToSchema;

pub(crate) const MEDIA_TYPE: &str = "application/problem+json";
const UNAVAILABLE_SECONDS: u64 = 5;
const MAX_REJECTION_BYTES: usize = 4096;

/// Why a request failed.
#[derive(Serialize, ToSchema)]
pub(crate) struct Problem {
    /// The name of the status.
    title: &'static str,
    status: u16,
    /// The cause, for programs.
    code: String,
    /// The cause, for people.
    detail: String,
}

/// What a handler gives. `?` turns a [`Refusal`] into its status, and anything else into a 500.
pub(crate) type Answer<T> = Result<T, Failure>;

pub(crate) struct Failure(anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

/// What a caller is told of `error`: its refusal, or else only where to look, once the failure of `what` is logged.
pub(crate) fn told(error: &anyhow::Error, what: &str) -> Result<Refusal, &'static str> {
    Refusal::of(error).ok_or_else(|| {
        tracing::error!("{what} failed: {error:#}");
        "the instance's log has the cause"
    })
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Refusal { kind, code, detail } = match told(&self.0, "a request") {
            Ok(refusal) => refusal,
            Err(detail) => return problem(StatusCode::INTERNAL_SERVER_ERROR, "internal_error", detail),
        };
        let (status, header) = match kind {
            RefusalKind::Unauthenticated => {
                (StatusCode::UNAUTHORIZED, Some([(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))]))
            }
            RefusalKind::Forbidden => (StatusCode::FORBIDDEN, None),
            RefusalKind::NotFound => (StatusCode::NOT_FOUND, None),
            RefusalKind::Conflict => (StatusCode::CONFLICT, None),
            RefusalKind::Invalid => (StatusCode::UNPROCESSABLE_ENTITY, None),
            RefusalKind::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, None),
            RefusalKind::Busy { retry_after } => {
                (StatusCode::TOO_MANY_REQUESTS, Some([(RETRY_AFTER, retry_after.as_secs().max(1).into())]))
            }
            RefusalKind::Unavailable => {
                (StatusCode::SERVICE_UNAVAILABLE, Some([(RETRY_AFTER, UNAVAILABLE_SECONDS.into())]))
            }
        };
        (header, problem(status, code, &detail)).into_response()
    }
}

fn problem(status: StatusCode, code: &str, detail: &str) -> Response {
    let title = status.canonical_reason().unwrap_or_default();
    let body = Problem { title, status: status.as_u16(), code: code.into(), detail: detail.into() };
    (status, [(CONTENT_TYPE, MEDIA_TYPE)], Json(body)).into_response()
}

/// Rewrites what the router and axum's own extractors reject, so that handlers can use those as they are.
pub(crate) async fn normalise(response: Response) -> Response {
    let status = response.status();
    if status.as_u16() < 400 || response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == MEDIA_TYPE) {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let said = to_bytes(body, MAX_REJECTION_BYTES).await.unwrap_or_else(|_| "this request is malformed".into());
    let said = String::from_utf8_lossy(&said);
    let (code, detail) = match status {
        StatusCode::NOT_FOUND => ("no_such_route", "there is no such route; /openapi.json lists them"),
        StatusCode::METHOD_NOT_ALLOWED => ("method_not_allowed", "`Allow` lists the methods of this route"),
        StatusCode::PAYLOAD_TOO_LARGE => ("body_too_large", "the body is larger than this route takes"),
        _ if status.is_server_error() => return Failure(anyhow::anyhow!("{said}")).into_response(),
        _ => ("malformed_request", &*said),
    };
    parts.headers.remove(CONTENT_LENGTH);
    parts.headers.remove(CONTENT_TYPE);
    (parts.headers, problem(status, code, detail)).into_response()
}
