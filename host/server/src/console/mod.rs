//! The console.

use axum::Router;
use remit_service::access::Access;

pub(crate) fn router(_: Access) -> Router {
    Router::new()
}
