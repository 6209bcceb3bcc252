//! The console: pages that the server draws, over the same service calls and permissions as the API.

mod assets;
mod chart;
mod cookie;
mod guard;
mod pages;
mod show;
mod table;
mod visit;
mod waterfall;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::{from_fn_with_state, map_response};
use remit_service::access::Access;

pub use table::{Route, Rule};

/// Every route of the console, with who may use it.
pub fn routes() -> Vec<Route> {
    pages::all().chain(assets::routes()).collect()
}

pub(crate) fn router(access: Access) -> Router {
    let guarded = |router: Router<Access>, Route { path, rule, most_bytes, handler, .. }| {
        let guard = from_fn_with_state((access.clone(), rule, most_bytes), guard::guard);
        // The guard has read the body, up to the route's own limit.
        let handler = handler.route_layer(DefaultBodyLimit::disable()).route_layer(guard);
        router.route(&path, handler.route_layer(map_response(guard::harden)))
    };
    routes().into_iter().fold(Router::new(), guarded).with_state(access)
}
