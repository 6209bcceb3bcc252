//! Published agents. `{agent}` is a version's id, or a key for its active version.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Query};
use axum::{Extension, Json};
use remit_build::MAX_COMPONENT_BYTES;
use remit_service::access::{Member, Page, Paging, Permission, Refusal};
use remit_service::evaluation::TestedComponent;
use remit_service::registry::{DefinitionText, Discovery, Entry, Kind, Source};
use utoipa_axum::router::UtoipaMethodRouterExt;
use utoipa_axum::routes;

use super::{Binary, Created, Id, created};
use crate::problem::Answer;
use crate::table::Table;

pub(super) fn add(table: &mut Table) {
    let upload = routes!(publish_component).layer(DefaultBodyLimit::max(MAX_COMPONENT_BYTES as usize));
    for route in [routes!(list_agents), routes!(show_agent), routes!(agent_history)] {
        table.both(Permission::Read, route);
    }
    for route in [routes!(publish_definition), upload, routes!(archive_agent), routes!(activate_agent)] {
        table.both(Permission::ManageAgents, route);
    }
}

/// Lists the active agents by key: the project's own, and the instance's that they do not shadow.
#[utoipa::path(get, path = "/agents", params(Discovery, Paging), responses((status = OK, body = Page<Entry>)))]
async fn list_agents(
    member: Extension<Member>,
    wanted: Query<Discovery>,
    paging: Query<Paging>,
) -> Answer<Json<Page<Entry>>> {
    Ok(Json(member.entries(Kind::Agent, &wanted, &paging).await?))
}

/// Builds and publishes a Markdown or YAML definition.
#[utoipa::path(post, path = "/agents", request_body = DefinitionText, responses((status = CREATED, body = Entry)))]
async fn publish_definition(member: Extension<Member>, Json(text): Json<DefinitionText>) -> Answer<Created<Entry>> {
    Ok(created(member.publish_agent(Source::Text(text)).await?))
}

/// Publishes a built component: alone, or as JSON with the suites that its definition names.
#[utoipa::path(
    post,
    path = "/components",
    request_body(content((Binary = "application/octet-stream"), (TestedComponent = "application/json"))),
    responses((status = CREATED, body = Entry))
)]
async fn publish_component(member: Extension<Member>, bytes: Bytes) -> Answer<Created<Entry>> {
    // No component starts as a JSON object does.
    let built = match bytes.trim_ascii_start().starts_with(b"{") {
        true => serde_json::from_slice(&bytes).map_err(|cause| {
            anyhow::anyhow!(Refusal::invalid("invalid_component", format!("{:.500}", cause.to_string())))
        })?,
        false => TestedComponent { component: bytes.into(), files: Default::default() },
    };
    Ok(created(member.publish_agent(Source::Component(built)).await?))
}

/// Shows a version.
#[utoipa::path(get, path = "/agents/{agent}", responses((status = OK, body = Entry)))]
async fn show_agent(member: Extension<Member>, Id(agent): Id) -> Answer<Json<Entry>> {
    Ok(Json(member.entry(Kind::Agent, &agent).await?))
}

/// Lists every version of the agent, newest first.
#[utoipa::path(get, path = "/agents/{agent}/versions", params(Paging), responses((status = OK, body = Page<Entry>)))]
async fn agent_history(member: Extension<Member>, Id(agent): Id, paging: Query<Paging>) -> Answer<Json<Page<Entry>>> {
    Ok(Json(member.history(Kind::Agent, &agent, &paging).await?))
}

/// Archives a version, so that no new run uses it.
#[utoipa::path(post, path = "/agents/{agent}/archive", responses((status = OK, body = Entry)))]
async fn archive_agent(member: Extension<Member>, Id(agent): Id) -> Answer<Json<Entry>> {
    Ok(Json(member.archive(Kind::Agent, &agent).await?))
}

/// Makes a version the agent's active one.
#[utoipa::path(post, path = "/agents/{agent}/activate", responses((status = OK, body = Entry)))]
async fn activate_agent(member: Extension<Member>, Id(agent): Id) -> Answer<Json<Entry>> {
    Ok(Json(member.activate(Kind::Agent, &agent).await?))
}
