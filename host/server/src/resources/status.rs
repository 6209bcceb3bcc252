//! Whether the instance is up, and who is asking.

use axum::{Extension, Json};
use remit_service::access::{Access, Identity, Principal, Refusal, RefusalKind};
use utoipa_axum::router::UtoipaMethodRouterExt;
use utoipa_axum::routes;

use crate::problem::Answer;
use crate::table::Table;

pub(super) fn add(table: &mut Table) {
    table.open(routes!(health).layer(Extension(table.access.clone())));
    table.authenticated(routes!(me));
}

/// Says whether this node takes new runs.
#[utoipa::path(
    get, path = "/healthz",
    responses((status = OK, body = String, content_type = "text/plain"), (status = SERVICE_UNAVAILABLE, description = "It is stopping"))
)]
async fn health(access: Extension<Access>) -> Answer<&'static str> {
    match access.instance().load().is_draining {
        true => Err(Refusal::new(RefusalKind::Unavailable, "draining", "this node is stopping").into()),
        false => Ok("ok"),
    }
}

/// Says whose the token is, and what they may do.
#[utoipa::path(get, path = "/me", responses((status = OK, body = Identity)))]
async fn me(principal: Extension<Principal>) -> Json<Identity> {
    Json(principal.identity())
}
