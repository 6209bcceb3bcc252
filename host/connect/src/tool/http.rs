//! Calls an HTTP operation, repeating it only where that cannot repeat an effect.

use std::sync::Arc;

use super::CallTerms;
use super::route::Route;
use crate::endpoint::{Endpoint, Lost, Response};
use crate::failure::Failure;
use crate::json::check_json;
use crate::retry;

/// An HTTP tool with its credential and connections.
pub(super) struct Server {
    pub endpoint: Endpoint,
    pub limit: u64,
}

impl Server {
    pub fn prepare(
        self: &Arc<Self>,
        route: &Route,
        arguments: &str,
        is_idempotent: bool,
        terms: CallTerms<'_>,
    ) -> Result<impl Future<Output = Result<String, Failure>> + use<>, Failure> {
        let CallTerms { call: (run, call), is_write, retries, limit, .. } = terms;
        let mut request = route.fill(&self.endpoint, arguments, self.limit.min(limit))?;
        if is_write {
            request.headers.insert(
                "idempotency-key",
                remit_journal::decision::correlation(run, call).parse().expect("run ids are ASCII"),
            );
        }
        let server = self.clone();
        Ok(async move {
            let mut may_have_acted = false;
            let mut attempt = 0;
            let exchange = loop {
                let exchange = if is_write {
                    server.endpoint.send(&request).await
                } else {
                    server.endpoint.fetch(&request, |url| url.origin() == request.url.origin()).await
                };
                may_have_acted |= is_write && leaves_doubt(&exchange);
                let is_safe = !is_write || is_idempotent || matches!(exchange, Err(Lost::NotSent(_)));
                match retry::delay(&exchange, attempt).filter(|_| is_safe && attempt < retries) {
                    Some(delay) => tokio::time::sleep(delay).await,
                    None => break exchange,
                }
                attempt += 1;
            };
            // Even an idempotent write is left to a person: the guest's own retry would have a new key.
            result(exchange).map_err(|failure| failure.in_doubt_if(may_have_acted))
        })
    }
}

/// Whether a write could have been made although `exchange` does not say so. A redirect often
/// follows one that was, and a server or a proxy can fail after it has passed one on.
pub(super) fn leaves_doubt(exchange: &Result<Response, Lost>) -> bool {
    match exchange {
        Ok(response) => {
            let status = response.status.as_u16();
            matches!(status, 301..=303 | 500..) && !is_turned_away(status, response.headers.contains_key("retry-after"))
        }
        Err(lost) => lost.leaves_doubt(),
    }
}

/// Whether `status` says that nothing was tried. A proxy's 503 may mean that it lost the reply, and then names no time.
pub(super) fn is_turned_away(status: u16, has_retry_after: bool) -> bool {
    matches!(status, 429 | 501 | 529) || status == 503 && has_retry_after
}

fn result(exchange: Result<Response, Lost>) -> Result<String, Failure> {
    let response = exchange?;
    match response.status.as_u16() {
        200..=299 if response.body.trim().is_empty() => Ok("null".into()),
        200..=299 if check_json(&response.body).is_ok() => Ok(response.body),
        200..=299 => Ok(serde_json::Value::from(response.body).to_string()),
        _ => Err(response.failure()),
    }
}
