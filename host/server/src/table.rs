//! The route table. An operation cannot be added without saying who may call it.

use std::mem::take;

use axum::Router;
use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use remit_service::access::{Access, Permission};
use utoipa::openapi::Paths;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use crate::document;
use crate::guard::{Rule, guard};

pub(crate) struct Table {
    pub access: Access,
    router: OpenApiRouter,
}

impl Table {
    pub fn new(access: Access) -> Self {
        Self { access, router: OpenApiRouter::with_openapi(document::base()) }
    }

    /// Adds an operation under `/v1/projects/{project}`, for the members who have `permission`.
    pub fn project(&mut self, permission: Permission, route: UtoipaMethodRouter) {
        self.add("/v1/projects/{project}", Rule::Project(permission), route);
    }

    /// Adds an operation under `/v1`, for the members of the token's own project who have `permission`.
    pub fn own(&mut self, permission: Permission, route: UtoipaMethodRouter) {
        self.add("/v1", Rule::Own(permission), route);
    }

    /// Adds an operation under `/v1/instance`, for the instance's owner.
    pub fn instance(&mut self, route: UtoipaMethodRouter) {
        self.add("/v1/instance", Rule::Instance, route);
    }

    /// Adds an operation in both places, to act on a project or on the instance's own scope.
    pub fn both(&mut self, permission: Permission, route: UtoipaMethodRouter) {
        self.project(permission, route.clone());
        self.instance(route);
    }

    /// Adds an operation under `/v1`, for anyone with a token.
    pub fn authenticated(&mut self, route: UtoipaMethodRouter) {
        self.add("/v1", Rule::Token, route);
    }

    /// Adds an operation that needs no token.
    pub fn open(&mut self, route: UtoipaMethodRouter) {
        self.router = take(&mut self.router).routes(route);
    }

    fn add(&mut self, prefix: &str, rule: Rule, (schemas, relative, handler): UtoipaMethodRouter) {
        let mut paths = Paths::new();
        for (path, mut item) in relative.paths {
            let path = format!("{prefix}{path}");
            document::complete(&path, rule, &mut item);
            paths.paths.insert(path, item);
        }
        self.open((schemas, paths, handler.route_layer(from_fn_with_state((self.access.clone(), rule), guard))));
    }

    pub fn into_router(self) -> Router {
        let (router, document) = self.router.split_for_parts();
        let document = Bytes::from(document.to_json().expect("the document is plain data"));
        router.route("/openapi.json", get(async || ([(CONTENT_TYPE, "application/json")], document)))
    }
}
