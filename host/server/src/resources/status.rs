//! Whether the instance is up, and who is asking.

use axum::{Extension, Json};
use remit_service::access::{Identity, Principal};
use utoipa_axum::routes;

use crate::table::Table;

pub(super) fn add(table: &mut Table) {
    table.open(routes!(health));
    table.authenticated(routes!(me));
}

/// Answers while this node is serving.
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = String, content_type = "text/plain")))]
async fn health() -> &'static str {
    "ok"
}

/// Says whose the token is, and what they may do.
#[utoipa::path(get, path = "/me", responses((status = OK, body = Identity)))]
async fn me(principal: Extension<Principal>) -> Json<Identity> {
    Json(principal.identity())
}
