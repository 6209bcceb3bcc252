//! Posts JSON to an address of the operator's.

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, Url};
use serde::Deserialize;

/// A `url` in the config. Its path may be a secret, so nothing shows it.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Outlet {
    url: Url,
    /// Made on first use, since loading the system's roots takes longer than a short run.
    client: OnceLock<Client>,
}

impl PartialEq for Outlet {
    fn eq(&self, other: &Self) -> bool {
        self.url == other.url
    }
}

impl TryFrom<String> for Outlet {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("`url` is not an address such as https://example.com/path")?;
        match url.username().is_empty() && url.password().is_none() {
            true => Ok(Self { url, client: OnceLock::new() }),
            false => Err("`url` holds a credential, which belongs in a variable or a file"),
        }
    }
}

impl Outlet {
    fn client(&self) -> Result<&Client> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let client = remit_connect::client_for(&self.url).build()?;
        Ok(self.client.get_or_init(|| client))
    }

    /// Sends `body` once. Any answer but a success is an error, and no answer's body is read.
    pub async fn post(&self, headers: HeaderMap, body: String, timeout: Duration) -> Result<()> {
        let request = self.client()?.post(self.url.clone()).headers(headers).header(CONTENT_TYPE, "application/json");
        let response = request.timeout(timeout).body(body).send().await;
        let status = response.map_err(|error| anyhow!(error.without_url()))?.status();
        ensure!(status.is_success(), "the receiver answered {status}");
        Ok(())
    }
}
