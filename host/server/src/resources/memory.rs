//! Memory. `{memory}` is the id of a record or a proposal.

use axum::extract::{DefaultBodyLimit, Query};
use axum::{Extension, Json};
use remit_service::access::{Member, Page, Paging, Permission};
use remit_service::memory::{Backfilled, Forgotten, Import, Imported, Listing, Removed, Search, Shown, Whose};
use utoipa_axum::router::UtoipaMethodRouterExt;
use utoipa_axum::routes;

use super::{Id, Reason};
use crate::problem::Answer;
use crate::table::Table;

const MAX_IMPORT_BYTES: usize = 64 << 20;

pub(super) fn add(table: &mut Table) {
    table.project(Permission::Read, routes!(list_memory));
    table.project(Permission::Read, routes!(search_memory));
    let import = routes!(import_memory).layer(DefaultBodyLimit::max(MAX_IMPORT_BYTES));
    for route in [import, routes!(embed_memory), routes!(commit_memory), routes!(reject_memory)] {
        table.project(Permission::Curate, route);
    }
    table.project(Permission::Forget, routes!(forget_memory));
    table.project(Permission::Forget, routes!(forget_subject));
    table.project(Permission::Run, routes!(end_session));
}

/// Lists records or proposals, the latest first. Someone who may not name a subject sees their own.
#[utoipa::path(get, path = "/memory", params(Whose, Listing, Paging), responses((status = OK, body = Page<Shown>)))]
async fn list_memory(
    member: Extension<Member>,
    Query(whose): Query<Whose>,
    Query(listing): Query<Listing>,
    paging: Query<Paging>,
) -> Answer<Json<Page<Shown>>> {
    Ok(Json(member.memories(whose, listing, &paging).await?))
}

/// Gives the best matches of each searched tier.
#[utoipa::path(get, path = "/memory/search", params(Whose, Search), responses((status = OK, body = Page<Shown>)))]
async fn search_memory(
    member: Extension<Member>,
    Query(whose): Query<Whose>,
    Query(search): Query<Search>,
) -> Answer<Json<Page<Shown>>> {
    Ok(Json(Page { items: member.search_memory(whose, search).await?, next: None }))
}

/// Imports records, all or none.
#[utoipa::path(post, path = "/memory", request_body = Import, responses((status = OK, body = Imported)))]
async fn import_memory(member: Extension<Member>, Json(import): Json<Import>) -> Answer<Json<Imported>> {
    Ok(Json(member.import_memory(import).await?))
}

/// Gives a vector to each searched record that lacks one.
#[utoipa::path(post, path = "/memory/embed", responses((status = OK, body = Backfilled)))]
async fn embed_memory(member: Extension<Member>) -> Answer<Json<Backfilled>> {
    Ok(Json(member.embed_memory().await?))
}

/// Commits a proposal.
#[utoipa::path(post, path = "/memory/{memory}/commit", responses((status = OK, body = Shown)))]
async fn commit_memory(member: Extension<Member>, Id(id): Id) -> Answer<Json<Shown>> {
    Ok(Json(member.commit_memory(id.trim()).await?))
}

/// Turns a proposal down.
#[utoipa::path(post, path = "/memory/{memory}/reject", request_body = Reason, responses((status = OK, body = Shown)))]
async fn reject_memory(member: Extension<Member>, Id(id): Id, Json(body): Json<Reason>) -> Answer<Json<Shown>> {
    Ok(Json(member.reject_memory(id.trim(), body.reason).await?))
}

/// Forgets a record, and erases the runs that held it.
#[utoipa::path(post, path = "/memory/{memory}/forget", responses((status = OK, body = Forgotten)))]
async fn forget_memory(member: Extension<Member>, Id(id): Id) -> Answer<Json<Forgotten>> {
    Ok(Json(member.forget_memory(id.trim()).await?))
}

/// Forgets everything about a subject, and erases the runs that used memory about it.
#[utoipa::path(post, path = "/memory/forget", request_body = Whose, responses((status = OK, body = Forgotten)))]
async fn forget_subject(member: Extension<Member>, Json(whose): Json<Whose>) -> Answer<Json<Forgotten>> {
    Ok(Json(member.forget_subject(whose).await?))
}

/// Removes a session's working memory.
#[utoipa::path(post, path = "/memory/end-session", request_body = Whose, responses((status = OK, body = Removed)))]
async fn end_session(member: Extension<Member>, Json(whose): Json<Whose>) -> Answer<Json<Removed>> {
    Ok(Json(member.end_session(whose).await?))
}
