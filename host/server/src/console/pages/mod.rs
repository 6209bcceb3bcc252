//! The console's pages, a file for each part. Each has its routes first, and its template is in `templates/`.

mod agents;
mod authority;
mod decisions;
mod entrance;
mod launch;
mod memory;
mod operations;
mod prompts;
mod publish;
mod registry;
mod run;
mod runs;
mod tokens;

use super::table::Route;

/// What handlers and templates have in scope.
mod prelude {
    pub(super) use askama::Template;
    pub(super) use axum::Form;
    pub(super) use axum::extract::Query;
    pub(super) use axum::response::{IntoResponse, Redirect, Response};
    pub(super) use remit_service::access::{Page, Paging, Permission, Refusal};
    pub(super) use serde::Deserialize;

    pub(super) use crate::console::show::{Coloured, Number, Standing, Text, When, html, refused};
    pub(super) use crate::console::table::{Route, change, page};
    pub(super) use crate::console::visit::Visit;
    pub(super) use crate::problem::Answer;
    pub(super) use crate::resources::Id;

    /// Where a page of a list starts.
    #[derive(Deserialize)]
    pub(super) struct Cursor {
        pub after: Option<String>,
    }

    impl Cursor {
        pub fn of(&self, limit: u32) -> Paging {
            Paging { limit: Some(limit), after: self.after.as_ref().and_then(Text::given) }
        }
    }
}

pub(super) fn all() -> impl Iterator<Item = Route> {
    let parts = [
        entrance::routes,
        runs::routes,
        decisions::routes,
        run::routes,
        launch::routes,
        agents::routes,
        prompts::routes,
        publish::routes,
        authority::routes,
        memory::routes,
        operations::routes,
        tokens::routes,
    ];
    parts.into_iter().flat_map(|routes| routes())
}
