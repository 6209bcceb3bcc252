//! Reviews of runs, and the trust that comes of them.

use axum::extract::Query;
use axum::{Extension, Json};
use remit_service::access::{Member, Page, Permission};
use remit_service::trust::{NewReview, Trust, TrustQuery};
use utoipa_axum::routes;

use super::Id;
use crate::problem::Answer;
use crate::table::Table;

pub(super) fn add(table: &mut Table) {
    table.project(Permission::Approve, routes!(review_run));
    table.project(Permission::Read, routes!(list_trust));
}

/// Says whether a run's work was good, in place of the caller's earlier word. Gives the trust that follows.
#[utoipa::path(post, path = "/runs/{run}/review", request_body = NewReview, responses((status = OK, body = Trust)))]
async fn review_run(member: Extension<Member>, Id(run): Id, Json(review): Json<NewReview>) -> Answer<Json<Trust>> {
    Ok(Json(member.review(&run, review).await?))
}

/// Gives the trust of each actor in each domain.
#[utoipa::path(get, path = "/trust", params(TrustQuery), responses((status = OK, body = Page<Trust>)))]
async fn list_trust(member: Extension<Member>, Query(query): Query<TrustQuery>) -> Answer<Json<Page<Trust>>> {
    Ok(Json(Page { items: member.trust(query).await?, next: None }))
}
