//! Conversations.

use axum::extract::Query;
use axum::{Extension, Json};
use remit_service::access::{Member, Page, Paging, Permission};
use remit_service::runs::{Message, NewMessage, ThreadInfo};
use utoipa_axum::routes;

use super::{Created, Id, created};
use crate::problem::Answer;
use crate::table::Table;

pub(super) fn add(table: &mut Table) {
    table.project(Permission::Read, routes!(list_threads));
    table.project(Permission::Read, routes!(list_messages));
    table.project(Permission::Run, routes!(open_thread));
    table.project(Permission::Run, routes!(post_message));
}

/// Lists the threads, oldest first.
#[utoipa::path(get, path = "/threads", params(Paging), responses((status = OK, body = Page<ThreadInfo>)))]
async fn list_threads(member: Extension<Member>, paging: Query<Paging>) -> Answer<Json<Page<ThreadInfo>>> {
    Ok(Json(member.threads(&paging).await?))
}

/// Opens a thread with its first message. Gives that, and the handoff if it makes one.
#[utoipa::path(post, path = "/threads", request_body = NewMessage, responses((status = CREATED, body = Page<Message>)))]
async fn open_thread(member: Extension<Member>, Json(new): Json<NewMessage>) -> Answer<Created<Page<Message>>> {
    Ok(created(Page { items: member.post(None, new).await?, next: None }))
}

/// Lists a thread's messages and handoffs, in order.
#[utoipa::path(get, path = "/threads/{thread}/messages", params(Paging), responses((status = OK, body = Page<Message>)))]
async fn list_messages(
    member: Extension<Member>,
    Id(thread): Id,
    paging: Query<Paging>,
) -> Answer<Json<Page<Message>>> {
    Ok(Json(member.messages(&thread, &paging).await?))
}

/// Adds a message. One that starts with `@agent` hands off to a run, as the caller.
#[utoipa::path(post, path = "/threads/{thread}/messages", request_body = NewMessage, responses((status = CREATED, body = Page<Message>)))]
async fn post_message(
    member: Extension<Member>,
    Id(thread): Id,
    Json(new): Json<NewMessage>,
) -> Answer<Created<Page<Message>>> {
    Ok(created(Page { items: member.post(Some(&thread), new).await?, next: None }))
}
