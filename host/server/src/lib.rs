//! The HTTP API, MCP and A2A, as adapters over `remit-service`.
//!
//! Each resource adds its operations to one table, from which the router, its guards and the
//! OpenAPI document all derive.

mod a2a;
pub mod console;
mod document;
mod guard;
mod mcp;
mod problem;
mod resources;
mod table;

use axum::Router;
use axum::middleware::map_response;
use remit_service::access::Access;

pub use mcp::serve_mcp;

/// The whole API. A request with a [`Principal`](remit_service::access::Principal) among its
/// extensions, which only this process can put there, needs no token.
pub fn router(access: Access) -> Router {
    let mut table = table::Table::new(access.clone());
    resources::add_all(&mut table);
    let api = table.into_router().merge(a2a::router(access.clone())).layer(map_response(problem::normalise));
    // The router that is merged last answers for paths that none has.
    console::router(access.clone()).merge(mcp::router(access)).merge(api)
}
