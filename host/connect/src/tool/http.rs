//! Calls an HTTP operation, repeating it only where that cannot repeat an effect.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use super::CallTerms;
use super::config::ToolConfig;
use super::route::Route;
use crate::credential::Credential;
use crate::endpoint::{Endpoint, Lost, Request, Response, parse_base};
use crate::failure::Failure;
use crate::json::check_json;
use crate::retry;

const DEFAULT_TIMEOUT_MS: u64 = 30_000;
const DEFAULT_RESPONSE_KB: u64 = 4096;

/// The checked settings of an HTTP tool.
pub(super) struct Service {
    base: Url,
    headers: HeaderMap,
}

/// An HTTP tool with its credential and connections.
pub(super) struct Server {
    endpoint: Endpoint,
    headers: HeaderMap,
    limit: u64,
}

impl Service {
    pub fn new(config: &ToolConfig) -> Result<Self> {
        let base = parse_base(config.base_url.as_deref().context("it has no `base_url`")?)?;
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.5"))]);
        for (name, value) in &config.headers {
            let name: HeaderName = name.parse().with_context(|| format!("`{name}` is not a header name"))?;
            ensure!(
                name != AUTHORIZATION,
                "`headers` holds a credential; use `api_key_env`, which keeps it from agents"
            );
            headers.insert(&name, value.parse().with_context(|| format!("the header `{name}` has an invalid value"))?);
        }
        ensure!(
            config.api_key_header.is_none() || config.api_key_env.is_some(),
            "`api_key_header` needs `api_key_env`"
        );
        Ok(Self { base, headers })
    }

    pub fn server(self, config: &ToolConfig) -> Result<Server> {
        let credential =
            config.api_key_env.as_ref().map(|name| Credential::from_env(name, config.api_key_header.as_deref()));
        let timeout = Duration::from_millis(config.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS));
        Ok(Server {
            endpoint: Endpoint::new(self.base, credential.transpose()?, timeout)?,
            headers: self.headers,
            limit: config.max_response_kb.unwrap_or(DEFAULT_RESPONSE_KB).saturating_mul(1024),
        })
    }
}

impl Server {
    pub fn prepare(
        self: &Arc<Self>,
        route: &Route,
        arguments: &str,
        is_idempotent: bool,
        terms: CallTerms<'_>,
    ) -> Result<impl Future<Output = Result<String, Failure>> + use<>, Failure> {
        let (url, body) = route.fill(&self.endpoint, arguments)?;
        let CallTerms { call: (run, call), is_write, retries, limit } = terms;
        let mut headers = self.headers.clone();
        if is_write {
            headers.insert("idempotency-key", format!("{run}-{call}").parse().expect("run ids are ASCII"));
        }
        let request = Request {
            method: route.method.clone(),
            url,
            headers,
            body: body.map(Into::into),
            limit: self.limit.min(limit),
        };
        let server = self.clone();
        Ok(async move {
            let mut may_have_acted = false;
            let mut attempt = 0;
            let exchange = loop {
                let exchange =
                    if is_write { server.endpoint.send(&request).await } else { server.endpoint.fetch(&request).await };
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
