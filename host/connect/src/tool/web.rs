//! Fetches a page from a host that the operator lists.

use std::sync::Arc;

use anyhow::{Result, ensure};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, Url};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::endpoint::{Endpoint, Request};
use crate::failure::Failure;

const TIMEOUT_MS: u64 = 30_000;
const MAX_PAGE_BYTES: u64 = 2 << 20;
const TEXT_WIDTH: usize = 200;

/// The operator's `[web]` settings.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebConfig {
    /// Each is `host`, `*.host` for its subdomains, or either with `:port`.
    pub hosts: Vec<String>,
}

pub(super) struct Web {
    config: WebConfig,
    endpoint: Endpoint,
}

impl WebConfig {
    /// Refuses an entry that could never match.
    pub fn check(&self) -> Result<()> {
        for host in &self.hosts {
            let bare = host.trim().trim_start_matches("*.");
            ensure!(
                !bare.contains(['/', '*', '@']) && Url::parse(&format!("http://{bare}")).is_ok(),
                "`{host}` is not a host; write `example.com` or `*.example.com`"
            );
        }
        Ok(())
    }

    fn allows(&self, url: &Url) -> bool {
        let name = url.host_str().unwrap_or_default();
        let with_port = url.port_or_known_default().map(|port| format!("{name}:{port}"));
        let places = Vec::from_iter(with_port.as_deref().into_iter().chain(url.port().is_none().then_some(name)));
        let is_plain =
            matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none();
        let lists = |host: String| {
            places.iter().any(|place| host.strip_prefix('*').map_or(host == *place, |domain| place.ends_with(domain)))
        };
        is_plain && self.hosts.iter().map(|host| host.trim().to_lowercase()).any(lists)
    }
}

impl Web {
    pub fn new(config: &WebConfig) -> Result<Self> {
        Ok(Self { config: config.clone(), endpoint: Endpoint::anywhere(TIMEOUT_MS)? })
    }

    pub fn description(&self) -> String {
        format!("Fetch a web page as text. Only these hosts can be reached: {}.", self.config.hosts.join(", "))
    }

    pub fn schema() -> Value {
        json!({ "type": "object", "properties": { "url": { "type": "string" } }, "required": ["url"] })
    }

    pub fn prepare(
        self: &Arc<Self>,
        arguments: &str,
        limit: u64,
    ) -> Result<impl Future<Output = Result<String, Failure>> + use<>, Failure> {
        let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
        let url = Url::parse(arguments["url"].as_str().unwrap_or_default())
            .map_err(|error| Failure::invalid(format!("`url`: {error}")))?;
        if !self.config.allows(&url) {
            return Err(Failure::denied("host_not_allowed", self.description()));
        }
        let (web, request) = (self.clone(), Request::new(Method::GET, url, None, MAX_PAGE_BYTES.min(limit)));
        Ok(async move {
            let response = web.endpoint.fetch(&request, |url| web.config.allows(url)).await?;
            if !response.status.is_success() {
                return Err(response.failure());
            }
            let is_html =
                response.headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
            let text = move || {
                if is_html {
                    html2text::from_read(response.body.as_bytes(), TEXT_WIDTH).ok()
                } else {
                    Some(response.body)
                }
            };
            let text = tokio::task::spawn_blocking(text).await.ok().flatten();
            text.map(|text| Value::from(text).to_string())
                .ok_or_else(|| Failure::error("not_text", "the page cannot be shown as text"))
        })
    }
}
