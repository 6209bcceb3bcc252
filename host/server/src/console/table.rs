//! The console's routes. None can be made without saying who may use it.

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodRouter, get, post};
use remit_service::access::{Access, Permission};

/// What the path of each project's page starts with.
pub(super) const PROJECTS: &str = "/p/";
const MAX_FORM_BYTES: usize = 2 << 20;

/// Who may use a route.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rule {
    /// Anyone.
    Open,
    /// Anyone who has signed in.
    Session,
    /// The members of the path's project who have this permission.
    Project(Permission),
}

/// A page, or what a form is sent to.
pub struct Route {
    /// `GET` for a page, and `POST` for a change.
    pub method: Method,
    /// Its whole path, with parameters in braces.
    pub path: String,
    /// Who may use it.
    pub rule: Rule,
    pub(super) most_bytes: usize,
    pub(super) handler: MethodRouter<Access>,
}

impl Route {
    fn new(method: Method, rule: Rule, path: &str, handler: MethodRouter<Access>) -> Self {
        let path = if matches!(rule, Rule::Project(_)) { format!("{PROJECTS}{{project}}{path}") } else { path.into() };
        Self { method, path, rule, most_bytes: MAX_FORM_BYTES, handler }
    }

    /// The same route, for a form of up to `most_bytes`.
    pub(super) fn taking(self, most_bytes: usize) -> Self {
        Self { most_bytes, ..self }
    }
}

impl From<Permission> for Rule {
    fn from(permission: Permission) -> Self {
        Self::Project(permission)
    }
}

/// Shows something. Under a permission, `path` is relative to the project.
pub(super) fn page<T: 'static>(rule: impl Into<Rule>, path: &str, handler: impl Handler<T, Access>) -> Route {
    Route::new(Method::GET, rule.into(), path, get(handler))
}

/// Takes a form, which must come from one of the console's own pages.
pub(super) fn change<T: 'static>(rule: impl Into<Rule>, path: &str, handler: impl Handler<T, Access>) -> Route {
    Route::new(Method::POST, rule.into(), path, post(handler))
}
