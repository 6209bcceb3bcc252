//! Prometheus metrics.

use axum::Extension;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use remit_service::access::Access;
use utoipa_axum::router::UtoipaMethodRouterExt;
use utoipa_axum::routes;

use crate::document;
use crate::guard::{Rule, bearer};
use crate::problem::Answer;
use crate::table::Table;

const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The token for metrics is no member's, so the service checks it in place of the guard.
pub(super) fn add(table: &mut Table) {
    let (schemas, mut paths, handler) = routes!(metrics).layer(Extension(table.access.clone()));
    paths.paths.iter_mut().for_each(|(path, item)| document::complete(path, Rule::Instance, item));
    table.open((schemas, paths, handler));
}

/// Gives this node's metrics. The token of `[telemetry.metrics]` may read them too.
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = String, content_type = "application/openmetrics-text")))]
async fn metrics(access: Extension<Access>, request: Parts) -> Answer<Response> {
    Ok(([(CONTENT_TYPE, MEDIA_TYPE)], access.metrics(bearer(&request)).await?).into_response())
}
