//! Calls an HTTP operation, repeating it only where that cannot repeat an effect.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use remit_definition::spec::SideEffectClass;
use reqwest::Url;
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use super::config::ToolConfig;
use super::route::Route;
use super::{CallTerms, Operation};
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
        operation: &Arc<Operation>,
        route: &Route,
        arguments: &str,
        terms: CallTerms<'_>,
    ) -> Result<impl Future<Output = Result<String, Failure>> + use<>, Failure> {
        let (url, body) = route.fill(&self.endpoint, arguments)?;
        let mut headers = self.headers.clone();
        if operation.class != SideEffectClass::None {
            let (run, call) = terms.call;
            headers.insert("idempotency-key", format!("{run}-{call}").parse().expect("run ids are ASCII"));
        }
        let limit = self.limit.min(terms.limit);
        let request = Request { method: route.method.clone(), url, headers, body: body.map(Into::into), limit };
        let (server, operation, retries) = (self.clone(), operation.clone(), terms.retries);
        Ok(async move { conclude(&operation, server.exchange(&operation, &request, retries).await, limit) })
    }

    async fn exchange(&self, operation: &Operation, request: &Request, retries: u32) -> Result<Response, Lost> {
        let mut attempt = 0;
        loop {
            let exchange = match operation.class {
                SideEffectClass::None => self.endpoint.fetch(request).await,
                _ => self.endpoint.send(request).await,
            };
            let is_safe = operation.repeatable || matches!(exchange, Err(Lost::NotSent(_)));
            match retry::delay(&exchange, attempt).filter(|_| is_safe && attempt < retries) {
                Some(delay) => tokio::time::sleep(delay).await,
                None => return exchange,
            }
            attempt += 1;
        }
    }
}

fn conclude(operation: &Operation, exchange: Result<Response, Lost>, limit: u64) -> Result<String, Failure> {
    let response = exchange.map_err(|lost| match lost {
        Lost::NotSent(cause) => Failure::error("unreachable", format!("the server cannot be reached: {cause}")),
        Lost::NoReply { timed_out: true, .. } => {
            operation.unusable("timeout", "the server did not answer in time".into())
        }
        Lost::NoReply { cause, .. } => operation.unusable("no_reply", format!("the reply was lost: {cause}")),
        Lost::TooLarge(status) => {
            operation.unusable("too_large", format!("the reply ({status}) is larger than {} KiB", limit >> 10))
        }
    })?;
    let not_followed = || format!("the server answered {}, and the redirect was not followed", response.status);
    match response.status.as_u16() {
        200..=299 if response.body.trim().is_empty() => Ok("null".into()),
        200..=299 if check_json(&response.body).is_ok() => Ok(response.body),
        200..=299 => Ok(serde_json::Value::from(response.body).to_string()),
        // These often follow a write that was made, or come from a proxy that lost track of one.
        301..=303 => Err(operation.unusable("redirect_refused", not_followed())),
        502 | 504 if !operation.repeatable => Err(Failure::Unknown(response.summary())),
        307 | 308 => Err(Failure::error("redirect_refused", not_followed())),
        status => Err(Failure::error(format!("http_{status}"), response.summary())),
    }
}
