//! The requests that wait for a person. `{decision}` is a request's id, or its run's where that has only one.

use axum::extract::Query;
use axum::{Extension, Json};
use remit_journal::decision::Verdict;
use remit_service::access::{Member, Page, Paging, Permission};
use remit_service::runs::{Answer as Word, OpenRequest, ShownEnvelope};
use utoipa_axum::routes;

use super::Id;
use super::runs::{Started, started};
use crate::problem::Answer;
use crate::table::Table;

pub(super) fn add(table: &mut Table) {
    table.project(Permission::Read, routes!(list_decisions));
    table.project(Permission::Approve, routes!(approve));
    table.project(Permission::Approve, routes!(decline));
}

/// Lists the open requests, the newest run first. `limit` counts runs.
#[utoipa::path(get, path = "/decisions", params(Paging), responses((status = OK, body = Page<OpenRequest>)))]
async fn list_decisions(member: Extension<Member>, paging: Query<Paging>) -> Answer<Json<Page<OpenRequest>>> {
    Ok(Json(member.decisions(&paging).await?))
}

/// Says yes, and goes on with the run. One of high or critical risk cannot be approved by its caller.
#[utoipa::path(
    post, path = "/decisions/{decision}/approve", request_body = Word,
    responses((status = OK, body = ShownEnvelope), (status = ACCEPTED, body = ShownEnvelope))
)]
async fn approve(member: Extension<Member>, Id(id): Id, Json(word): Json<Word>) -> Answer<Started> {
    Ok(started(member.decide(&id, Verdict::Approved, word).await?))
}

/// Says no, and goes on with the run.
#[utoipa::path(
    post, path = "/decisions/{decision}/decline", request_body = Word,
    responses((status = OK, body = ShownEnvelope), (status = ACCEPTED, body = ShownEnvelope))
)]
async fn decline(member: Extension<Member>, Id(id): Id, Json(word): Json<Word>) -> Answer<Started> {
    Ok(started(member.decide(&id, Verdict::Declined, word).await?))
}
