//! Calls an HTTP operation, repeating it only where that cannot repeat an effect.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::CallTerms;
use super::config::ToolConfig;
use super::route::Route;
use crate::endpoint::{Endpoint, Lost, Request, Response, Service};
use crate::failure::Failure;
use crate::json::check_json;
use crate::retry;

const DEFAULT_TIMEOUT_MS: u64 = 30_000;
const DEFAULT_RESPONSE_KB: u64 = 4096;

/// An HTTP tool with its credential and connections.
pub(super) struct Server {
    endpoint: Endpoint,
    limit: u64,
}

pub(super) fn service(config: &ToolConfig) -> Result<Service> {
    let base = config.base_url.as_deref().context("it has no `base_url`")?;
    Service::new(base, &config.headers, config.api_key_env.as_deref(), config.api_key_header.as_deref())
}

impl Server {
    pub fn new(config: &ToolConfig) -> Result<Self> {
        Ok(Self {
            endpoint: service(config)?.connect(config.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS))?,
            limit: config.max_response_kb.unwrap_or(DEFAULT_RESPONSE_KB).saturating_mul(1024),
        })
    }

    pub fn prepare(
        self: &Arc<Self>,
        route: &Route,
        arguments: &str,
        is_idempotent: bool,
        terms: CallTerms<'_>,
    ) -> Result<impl Future<Output = Result<String, Failure>> + use<>, Failure> {
        let (url, body) = route.fill(&self.endpoint, arguments)?;
        let CallTerms { call: (run, call), is_write, retries, limit } = terms;
        let mut request = Request::new(route.method.clone(), url, body, self.limit.min(limit));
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
            result(exchange)
                .map_err(|failure| if may_have_acted { Failure::Unknown(failure.message().into()) } else { failure })
        })
    }
}

/// Whether a write could have been made although `exchange` does not say so. A redirect often
/// follows one that was, and a 502 or 504 comes from a proxy that has lost track of one.
fn leaves_doubt(exchange: &Result<Response, Lost>) -> bool {
    match exchange {
        Ok(response) => matches!(response.status.as_u16(), 301..=303 | 502 | 504),
        Err(lost) => !matches!(lost, Lost::NotSent(_)),
    }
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
