//! The caller's own workspace, and each memory tier's reference documents.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Query};
use axum::http::StatusCode;
use axum::{Extension, Json};
use remit_service::access::{Member, Permission};
use remit_service::files::{Files, MAX_FILE_BYTES};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::UtoipaMethodRouterExt;
use utoipa_axum::routes;

use super::{Binary, Id};
use crate::problem::Answer;
use crate::table::Table;

pub(super) fn add(table: &mut Table) {
    for route in [routes!(list_files), routes!(read_file), routes!(list_documents), routes!(read_document)] {
        table.project(Permission::Read, route);
    }
    let limit = DefaultBodyLimit::max(MAX_FILE_BYTES as usize);
    table.project(Permission::Run, routes!(write_file, remove_file).layer(limit));
    table.project(Permission::Curate, routes!(write_document, remove_document).layer(limit));
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Folder {
    /// The directory, if not the top.
    path: Option<String>,
    /// Lists what matches this at any depth.
    glob: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct File {
    /// Relative to the mount.
    path: String,
}

/// Lists the caller's workspace.
#[utoipa::path(get, path = "/workspace", params(Folder), responses((status = OK, body = Files)))]
async fn list_files(member: Extension<Member>, Query(folder): Query<Folder>) -> Answer<Json<Files>> {
    Ok(Json(member.shelf(None)?.list(folder.path.unwrap_or_default(), folder.glob).await?))
}

/// Reads a file of the caller's workspace.
#[utoipa::path(get, path = "/workspace/file", params(File), responses((status = OK, body = Binary, content_type = "application/octet-stream")))]
async fn read_file(member: Extension<Member>, Query(file): Query<File>) -> Answer<Vec<u8>> {
    Ok(member.shelf(None)?.read(file.path).await?)
}

/// Creates or replaces a file of the caller's workspace.
#[utoipa::path(
    put, path = "/workspace/file", params(File),
    request_body(content = Binary, content_type = "application/octet-stream"), responses((status = NO_CONTENT, description = "Done"))
)]
async fn write_file(member: Extension<Member>, Query(file): Query<File>, contents: Bytes) -> Answer<StatusCode> {
    Ok(member.shelf(None)?.change(file.path, Some(contents.into())).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// Removes a file or an empty directory of the caller's workspace.
#[utoipa::path(delete, path = "/workspace/file", params(File), responses((status = NO_CONTENT, description = "Done")))]
async fn remove_file(member: Extension<Member>, Query(file): Query<File>) -> Answer<StatusCode> {
    Ok(member.shelf(None)?.change(file.path, None).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// Lists a tier's reference documents.
#[utoipa::path(get, path = "/documents/{tier}", params(Folder), responses((status = OK, body = Files)))]
async fn list_documents(member: Extension<Member>, Id(tier): Id, Query(folder): Query<Folder>) -> Answer<Json<Files>> {
    Ok(Json(member.shelf(Some(&tier))?.list(folder.path.unwrap_or_default(), folder.glob).await?))
}

/// Reads a reference document.
#[utoipa::path(get, path = "/documents/{tier}/file", params(File), responses((status = OK, body = Binary, content_type = "application/octet-stream")))]
async fn read_document(member: Extension<Member>, Id(tier): Id, Query(file): Query<File>) -> Answer<Vec<u8>> {
    Ok(member.shelf(Some(&tier))?.read(file.path).await?)
}

/// Creates or replaces a reference document.
#[utoipa::path(
    put, path = "/documents/{tier}/file", params(File),
    request_body(content = Binary, content_type = "application/octet-stream"), responses((status = NO_CONTENT, description = "Done"))
)]
async fn write_document(
    member: Extension<Member>,
    Id(tier): Id,
    Query(file): Query<File>,
    contents: Bytes,
) -> Answer<StatusCode> {
    Ok(member.shelf(Some(&tier))?.change(file.path, Some(contents.into())).await.map(|()| StatusCode::NO_CONTENT)?)
}

/// Removes a reference document.
#[utoipa::path(delete, path = "/documents/{tier}/file", params(File), responses((status = NO_CONTENT, description = "Done")))]
async fn remove_document(member: Extension<Member>, Id(tier): Id, Query(file): Query<File>) -> Answer<StatusCode> {
    Ok(member.shelf(Some(&tier))?.change(file.path, None).await.map(|()| StatusCode::NO_CONTENT)?)
}
