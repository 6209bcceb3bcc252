//! Checks a request's session, permission and origin before its handler sees it, and makes a page of any failure.

use askama::Template;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{self, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use percent_encoding::percent_decode_str;
use remit_service::access::{Access, Refusal, RefusalKind};
use serde_json::Value;

use super::cookie;
use super::show::{Text, html};
use super::table::{PROJECTS, Rule};
use super::visit::Visit;
use crate::problem::{Answer, normalise};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Template)]
#[template(path = "problem.html")]
struct Problem<'a> {
    status: StatusCode,
    detail: &'a str,
    back: String,
}

impl Problem<'_> {
    fn heading(&self) -> &str {
        match self.status.as_u16() {
            403 => "That is not allowed",
            404 => "There is nothing here",
            500.. => "Something went wrong",
            _ => "That could not be done",
        }
    }
}

pub(super) async fn guard(
    State((access, rule, most_bytes)): State<(Access, Rule, usize)>,
    request: Request,
    next: Next,
) -> Response {
    let (parts, body) = request.into_parts();
    let wanted = parts.uri.path_and_query().map(|address| address.to_string());
    let wanted = wanted.filter(|address| parts.method.is_safe() && address.starts_with(PROJECTS));
    let referrer = parts.headers.get(header::REFERER).and_then(|address| address.to_str().ok()?.parse().ok());
    let back = referrer.and_then(|address: axum::http::Uri| Some(address.path_and_query()?.to_string()));
    let response = admit(access, rule, most_bytes, (parts, body), next).await.into_response();
    let is_page = response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    match response.status() {
        status if status.as_u16() < 400 || is_page => response,
        StatusCode::UNAUTHORIZED => {
            let next = wanted.map(|address| format!("?next={}", address.encoded())).unwrap_or_default();
            Redirect::to(&format!("/sign-in{next}")).into_response()
        }
        status => {
            let said = to_bytes(normalise(response).await.into_body(), usize::MAX).await.unwrap_or_default();
            let said: Value = serde_json::from_slice(&said).unwrap_or_default();
            let (detail, back) = (said["detail"].as_str().unwrap_or_default(), local(back.as_deref()).into());
            (status, html(Problem { status, detail, back })).into_response()
        }
    }
}

async fn admit(access: Access, rule: Rule, most_bytes: usize, request: (Parts, Body), next: Next) -> Answer<Response> {
    let (mut parts, body) = request;
    let secret = cookie::secret(&parts.headers).to_owned();
    match rule {
        Rule::Open => {}
        Rule::Session => drop(parts.extensions.insert(access.session(&secret).await?)),
        Rule::Project(permission) => {
            let name = percent_decode_str(parts.uri.path().split('/').nth(2).unwrap_or_default()).decode_utf8_lossy();
            let member = access.session(&secret).await?.enter(&name).await?;
            member.require(permission)?;
            parts.extensions.insert(member.clone());
            let visit = Visit::new(member, &parts, cookie::seal(&secret)).await?;
            parts.extensions.insert(visit);
        }
    }
    if parts.method.is_safe() {
        return crate::guard::read(parts.extensions.remove(), next, Request::from_parts(parts, body)).await;
    }
    let forged = Refusal::forbidden("forged_form", "this form is not from your session; load its page again");
    if cookie::is_foreign(&parts.headers) {
        return Err(forged.into());
    }
    let too_large = format!("this form takes at most {} MiB", most_bytes >> 20);
    let form = to_bytes(body, most_bytes).await;
    let form = form.map_err(|_| Refusal::new(RefusalKind::TooLarge, "body_too_large", too_large))?;
    if rule != Rule::Open && !cookie::is_sealed(&form, &secret) {
        return Err(forged.into());
    }
    // Someone who closes the tab must not leave a change half made.
    Ok(tokio::spawn(next.run(Request::from_parts(parts, form.into()))).await?)
}

/// `address` if it is that of a project's page, which no other site's can be. Otherwise, the first page.
pub(super) fn local(address: Option<&str>) -> &str {
    address
        .filter(|address| address.starts_with(PROJECTS) && address.bytes().all(|byte| byte.is_ascii_graphic()))
        .unwrap_or("/")
}

/// Has the browser run nothing but the console's own files, and neither keep a page nor frame it.
pub(super) async fn harden(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("cache-control", "no-store"),
        ("x-frame-options", "DENY"),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
