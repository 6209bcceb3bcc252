//! Published prompts. `{prompt}` is a version's id, or a key for its active version.

use axum::extract::Query;
use axum::{Extension, Json};
use remit_service::access::{Member, Page, Paging, Permission};
use remit_service::registry::{Discovery, Entry, Kind, NewPrompt};
use utoipa_axum::routes;

use super::{Created, Id, created};
use crate::problem::Answer;
use crate::table::Table;

pub(super) fn add(table: &mut Table) {
    for route in [routes!(list_prompts), routes!(show_prompt), routes!(prompt_history)] {
        table.both(Permission::Read, route);
    }
    for route in [routes!(publish_prompt), routes!(archive_prompt), routes!(activate_prompt)] {
        table.both(Permission::ManagePrompts, route);
    }
}

/// Lists the active prompts by key: the project's own, and the instance's that they do not shadow.
#[utoipa::path(get, path = "/prompts", params(Paging), responses((status = OK, body = Page<Entry>)))]
async fn list_prompts(member: Extension<Member>, paging: Query<Paging>) -> Answer<Json<Page<Entry>>> {
    Ok(Json(member.entries(Kind::Prompt, &Discovery::default(), &paging).await?))
}

/// Publishes the next version of a prompt. Agents keep the version that they pinned.
#[utoipa::path(post, path = "/prompts", request_body = NewPrompt, responses((status = CREATED, body = Entry)))]
async fn publish_prompt(member: Extension<Member>, Json(new): Json<NewPrompt>) -> Answer<Created<Entry>> {
    Ok(created(member.publish_prompt(new).await?))
}

/// Shows a version.
#[utoipa::path(get, path = "/prompts/{prompt}", responses((status = OK, body = Entry)))]
async fn show_prompt(member: Extension<Member>, Id(prompt): Id) -> Answer<Json<Entry>> {
    Ok(Json(member.entry(Kind::Prompt, &prompt).await?))
}

/// Lists every version of the prompt, newest first.
#[utoipa::path(get, path = "/prompts/{prompt}/versions", params(Paging), responses((status = OK, body = Page<Entry>)))]
async fn prompt_history(member: Extension<Member>, Id(prompt): Id, paging: Query<Paging>) -> Answer<Json<Page<Entry>>> {
    Ok(Json(member.history(Kind::Prompt, &prompt, &paging).await?))
}

/// Archives a version, unless an active agent pins it.
#[utoipa::path(post, path = "/prompts/{prompt}/archive", responses((status = OK, body = Entry)))]
async fn archive_prompt(member: Extension<Member>, Id(prompt): Id) -> Answer<Json<Entry>> {
    Ok(Json(member.archive(Kind::Prompt, &prompt).await?))
}

/// Makes a version the prompt's active one.
#[utoipa::path(post, path = "/prompts/{prompt}/activate", responses((status = OK, body = Entry)))]
async fn activate_prompt(member: Extension<Member>, Id(prompt): Id) -> Answer<Json<Entry>> {
    Ok(Json(member.activate(Kind::Prompt, &prompt).await?))
}
