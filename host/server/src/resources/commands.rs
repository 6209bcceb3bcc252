//! The history of changes.

use axum::extract::Query;
use axum::{Extension, Json};
use remit_service::access::{Member, Page, Paging, Permission};
use remit_service::command::ShownRecord;
use utoipa_axum::routes;

use crate::problem::Answer;
use crate::table::Table;

pub(super) fn add(table: &mut Table) {
    table.both(Permission::Read, routes!(list_commands));
}

/// Lists the record of each change, oldest first.
#[utoipa::path(get, path = "/commands", params(Paging), responses((status = OK, body = Page<ShownRecord>)))]
async fn list_commands(member: Extension<Member>, paging: Query<Paging>) -> Answer<Json<Page<ShownRecord>>> {
    Ok(Json(member.commands(&paging).await?))
}
