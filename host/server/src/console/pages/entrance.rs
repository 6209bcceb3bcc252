//! Signing in and out, and finding a project.

use axum::Extension;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use remit_service::access::{Access, Principal, ProjectInfo, RefusalKind, SESSION_SECONDS};

use super::prelude::*;
use crate::console::cookie;
use crate::console::guard::local;
use crate::console::table::{PROJECTS, Rule};

pub(super) fn routes() -> Vec<Route> {
    vec![
        page(Rule::Open, "/sign-in", async |Query(Token { next, .. })| html(SignIn { next, error: None })),
        change(Rule::Open, "/sign-in", sign_in),
        change(Rule::Session, "/sign-out", sign_out),
        page(Rule::Session, "/", home),
        page(Permission::Read, "", async |visit: Visit| Redirect::to(&format!("{}/runs", visit.base))),
    ]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Token {
    token: String,
    /// The page that was asked for.
    next: String,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn {
    next: String,
    error: Option<String>,
}

#[derive(Template)]
#[template(path = "projects.html")]
struct Projects {
    projects: Page<ProjectInfo>,
    seal: String,
}

async fn sign_in(
    access: State<Access>,
    headers: HeaderMap,
    Form(Token { token, next }): Form<Token>,
) -> Answer<Response> {
    match access.sign_in(token.trim_start_matches('\u{feff}')).await {
        Ok(secret) => {
            access.sign_out(cookie::secret(&headers)).await?;
            Ok((cookie::keep(&headers, &secret, SESSION_SECONDS), Redirect::to(local(Some(&next)))).into_response())
        }
        Err(error) if Refusal::of(&error).is_some_and(|refusal| refusal.kind == RefusalKind::Unauthenticated) => {
            let error = Some("that token is unknown, revoked or expired".into());
            Ok((StatusCode::UNAUTHORIZED, html(SignIn { next, error })?).into_response())
        }
        Err(error) => refused(error, |detail| SignIn { next, error: Some(detail) }),
    }
}

async fn sign_out(access: State<Access>, headers: HeaderMap) -> Answer<Response> {
    access.sign_out(cookie::secret(&headers)).await?;
    Ok((cookie::keep(&headers, "", 0), Redirect::to("/sign-in")).into_response())
}

/// A member has one project. The instance's owner picks.
async fn home(principal: Extension<Principal>, headers: HeaderMap, cursor: Query<Cursor>) -> Answer<Response> {
    if let Some(project) = principal.identity().project {
        return Ok(Redirect::to(&format!("{PROJECTS}{project}/runs")).into_response());
    }
    let projects = principal.enter_instance()?.projects(&cursor.of(100)).await?;
    html(Projects { projects, seal: cookie::seal(cookie::secret(&headers)) })
}
