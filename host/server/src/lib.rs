//! The HTTP API, as an adapter over `remit-service`.
//!
//! Each resource adds its operations to one table, from which the router, its guards and the
//! OpenAPI document all derive.

pub mod console;
mod document;
mod guard;
mod problem;
mod resources;
mod table;

use axum::Router;
use axum::middleware::map_response;
use remit_service::access::Access;

/// The whole API. A request with a [`Principal`](remit_service::access::Principal) among its
/// extensions, which only this process can put there, needs no token.
pub fn router(access: Access) -> Router {
    let mut table = table::Table::new(access.clone());
    resources::add_all(&mut table);
    table.into_router().layer(map_response(problem::normalise)).merge(console::router(access))
}
