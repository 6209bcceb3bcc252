//! The API's resources, a file for each. Their paths are relative to where the table puts them.

mod agents;
mod commands;
mod decisions;
mod files;
mod members;
mod memory;
mod metrics;
mod operations;
mod projects;
mod prompts;
mod runs;
mod status;
mod threads;
mod tokens;
mod trust;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::table::Table;
pub(crate) use runs::lines;

pub(crate) fn add_all(table: &mut Table) {
    for add in [
        status::add,
        metrics::add,
        projects::add,
        members::add,
        tokens::add,
        commands::add,
        agents::add,
        prompts::add,
        memory::add,
        files::add,
        runs::add,
        decisions::add,
        threads::add,
        trust::add,
        operations::add,
    ] {
        add(table);
    }
}

/// The last parameter of the path, whatever prefix the route is under.
pub(crate) struct Id(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = PathRejection;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, PathRejection> {
        let Path(mut parameters) = Path::<Vec<String>>::from_request_parts(parts, state).await?;
        Ok(Self(parameters.pop().unwrap_or_default()))
    }
}

/// The bytes of a file.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
struct Binary(#[expect(dead_code, reason = "only its schema is used")] Vec<u8>);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Reason {
    /// Why.
    reason: Option<String>,
}

type Created<T> = (StatusCode, Json<T>);

fn created<T>(value: T) -> Created<T> {
    (StatusCode::CREATED, Json(value))
}
