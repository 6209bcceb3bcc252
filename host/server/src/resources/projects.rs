//! Projects.

use axum::body::Body;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use remit_service::access::{Member, NewProject, Page, Paging, Permission, ProjectChange, ProjectInfo};
use utoipa_axum::routes;

use super::{Binary, Created, created};
use crate::problem::Answer;
use crate::table::Table;

pub(super) fn add(table: &mut Table) {
    table.instance(routes!(list_projects));
    table.instance(routes!(create_project));
    table.project(Permission::Read, routes!(show_project));
    table.project(Permission::Instance, routes!(change_project));
    table.project(Permission::Instance, routes!(export_project));
    table.project(Permission::Instance, routes!(erase_project));
}

/// Lists the projects, by name.
#[utoipa::path(get, path = "/projects", params(Paging), responses((status = OK, body = Page<ProjectInfo>)))]
async fn list_projects(member: Extension<Member>, paging: Query<Paging>) -> Answer<Json<Page<ProjectInfo>>> {
    Ok(Json(member.projects(&paging).await?))
}

/// Creates a project, with its first agents.
#[utoipa::path(post, path = "/projects", request_body = NewProject, responses((status = CREATED, body = ProjectInfo)))]
async fn create_project(member: Extension<Member>, Json(new): Json<NewProject>) -> Answer<Created<ProjectInfo>> {
    Ok(created(member.create_project(new).await?))
}

/// Shows the project.
#[utoipa::path(get, path = "", responses((status = OK, body = ProjectInfo)))]
async fn show_project(member: Extension<Member>) -> Answer<Json<ProjectInfo>> {
    Ok(Json(member.project_info().await?))
}

/// Enables or disables tools and models, sets the tier, suspends or resumes.
#[utoipa::path(patch, path = "", request_body = ProjectChange, responses((status = OK, body = ProjectInfo)))]
async fn change_project(member: Extension<Member>, Json(change): Json<ProjectChange>) -> Answer<Json<ProjectInfo>> {
    Ok(Json(member.change_project(change).await?))
}

/// Streams all of the project as a tar archive, whose last entry is `complete.json`.
#[utoipa::path(get, path = "/export", responses((status = OK, body = Binary, content_type = "application/x-tar")))]
async fn export_project(member: Extension<Member>) -> Answer<Response> {
    Ok(([(CONTENT_TYPE, "application/x-tar")], Body::from_stream(member.export_project().await?)).into_response())
}

/// Erases a suspended project for good. Its records stay, without their payloads.
#[utoipa::path(post, path = "/erase", responses((status = NO_CONTENT, description = "Done")))]
async fn erase_project(member: Extension<Member>) -> Answer<StatusCode> {
    Ok(member.erase_project().await.map(|()| StatusCode::NO_CONTENT)?)
}
