//! Authenticates a request, enters its project and checks its permission, before anything else
//! of it is read. Handlers find the result among the request's extensions.

use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH};
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use percent_encoding::percent_decode_str;
use remit_service::access::{Access, Hold, Member, Permission, Principal, Refusal, RefusalKind};

use crate::problem::Answer;

const MAX_ADDRESS_BYTES: usize = 4096;
/// An input and a context of the default `payload_budget_kb` each.
pub(crate) const MAX_RUN_BYTES: usize = 17 << 20;

/// Who may call an operation.
#[derive(Clone, Copy)]
pub(crate) enum Rule {
    /// Anyone with a token. The handler gets a `Principal`.
    Token,
    /// The members of the path's project who have this permission. The handler gets a `Member`.
    Project(Permission),
    /// The same, in the project that the token is for.
    Own(Permission),
    /// The instance's owner. The handler gets a `Member` of the instance's own scope.
    Instance,
}

pub(crate) async fn guard(
    State((access, rule)): State<(Access, Rule)>,
    request: Request,
    next: Next,
) -> Answer<Response> {
    let (mut parts, body) = request.into_parts();
    let principal = match parts.extensions.remove::<Principal>() {
        Some(principal) => principal,
        None => access.authenticate(bearer(&parts)).await?,
    };
    match rule {
        Rule::Token => drop(parts.extensions.insert(principal)),
        Rule::Instance => drop(parts.extensions.insert(principal.enter_instance()?)),
        Rule::Project(permission) | Rule::Own(permission) => {
            let name = percent_decode_str(parts.uri.path().split('/').nth(3).unwrap_or_default()).decode_utf8_lossy();
            let member = if matches!(rule, Rule::Own(_)) {
                principal.enter_own().await?
            } else {
                principal.enter(&name).await?
            };
            member.require(permission)?;
            parts.extensions.insert(member);
        }
    }
    let address = parts.uri.path_and_query().map_or_default(|address| address.as_str());
    if address.len() > MAX_ADDRESS_BYTES || address.contains("%00") {
        let detail = format!("a path and its query are at most {MAX_ADDRESS_BYTES} bytes, none of them NUL");
        return Err(Refusal::invalid("bad_address", detail).into());
    }
    if parts.method.is_safe() {
        return read(parts.extensions.get().cloned(), next, Request::from_parts(parts, body)).await;
    }
    // A caller who hangs up must not leave a change half made, such as a key that is claimed for no run.
    Ok(tokio::spawn(next.run(Request::from_parts(parts, body))).await?)
}

/// Answers a request that changes nothing. A large answer has a place in `member`'s project until it is sent.
pub(crate) async fn read(member: Option<Member>, next: Next, request: Request) -> Answer<Response> {
    let response = next.run(request).await;
    let (size, Some(member)) = (response.body().size_hint().lower(), member) else { return Ok(response) };
    let Some(hold) = member.hold_for(size)? else { return Ok(response) };
    let (head, body) = response.into_parts();
    // The connection drops a body once it has been handed the bytes, and those only when it has sent them.
    let unsent = Unsent { bytes: to_bytes(body, usize::MAX).await.map_err(anyhow::Error::from)?, _hold: hold };
    Ok(Response::from_parts(head, Bytes::from_owner(unsent).into()))
}

struct Unsent {
    bytes: Bytes,
    _hold: Hold,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

pub(crate) fn bearer(parts: &Parts) -> &str {
    let header = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or_default(|(_, token)| token)
}

/// The body of a request that may start a run. One that says it is too large is not read.
pub(crate) async fn read_body(parts: &Parts, body: Body) -> Result<Bytes, Refusal> {
    let detail = || format!("a request is at most {} MiB, and must arrive whole", MAX_RUN_BYTES >> 20);
    let too_large = || Refusal::new(RefusalKind::TooLarge, "body_too_large", detail());
    let length = parts.headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
    if length > Some(MAX_RUN_BYTES) {
        Err(too_large())
    } else {
        to_bytes(body, MAX_RUN_BYTES).await.map_err(|_| too_large())
    }
}
