//! One origin that the operator has named, and one exchange with it.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Client, Method, StatusCode, Url, redirect};

use crate::credential::Credential;
use crate::failure::Failure;

/// Escapes all but the characters that mean nothing anywhere in a URL.
pub(crate) const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;

pub(crate) struct Endpoint {
    base: Url,
    client: Client,
    credential: Option<Credential>,
    timeout: Duration,
}

#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Arc<str>>,
    /// The most bytes of reply to take.
    pub limit: u64,
}

#[derive(Debug)]
pub(crate) struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Without the credential.
    pub body: String,
}

/// Why an exchange gave no whole response.
#[derive(Debug)]
pub(crate) enum Lost {
    /// The request never left.
    NotSent(String),
    /// The request may have arrived.
    NoReply {
        timed_out: bool,
        cause: String,
    },
    /// The reply is longer than this many bytes.
    TooLarge(u64),
    NotText,
}

impl From<Lost> for Failure {
    fn from(lost: Lost) -> Self {
        match lost {
            Lost::NotSent(cause) => Self::error("unreachable", format!("the server cannot be reached: {cause}")),
            Lost::NoReply { timed_out: true, .. } => Self::error("timeout", "the server did not answer in time"),
            Lost::NoReply { cause, .. } => Self::error("no_reply", format!("the reply was lost: {cause}")),
            Lost::TooLarge(limit) => Self::error("too_large", format!("the reply is larger than {} KiB", limit >> 10)),
            Lost::NotText => Self::error("not_text", "the reply is not UTF-8 text"),
        }
    }
}

/// Checks an operator's `base_url`.
pub(crate) fn parse_base(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).context("`base_url` is not a URL such as https://example.com")?;
    ensure!(matches!(url.scheme(), "http" | "https"), "`base_url` must start with http:// or https://");
    ensure!(url.username().is_empty() && url.password().is_none(), "`base_url` holds a credential; use `api_key_env`");
    ensure!(url.fragment().is_none(), "`base_url` cannot have a fragment");
    Ok(url)
}

impl Endpoint {
    pub fn new(base: Url, credential: Option<Credential>, timeout: Duration) -> Result<Self> {
        let mut client = Client::builder()
            .user_agent(concat!("remit/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT.min(timeout));
        if base.scheme() == "http" {
            // Loading the system's roots takes longer than the rest of a short run.
            client = client.tls_certs_only([]);
        }
        Ok(Self { base, client: client.build()?, credential, timeout })
    }

    /// The base URL with `path`, which is escaped already, added to it.
    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{}", self.base.path().trim_end_matches('/'), path.trim_start_matches('/')));
        url
    }

    /// Sends `request` once, and follows no redirect.
    pub async fn send(&self, request: &Request) -> Result<Response, Lost> {
        let mut builder = self.client.request(request.method.clone(), request.url.clone()).timeout(self.timeout);
        builder = builder.headers(request.headers.clone());
        if let Some(credential) = &self.credential {
            builder = builder.header(&credential.header, &credential.value);
        }
        if let Some(body) = &request.body {
            builder = builder.header("content-type", "application/json").body(body.to_string());
        }
        let mut response = builder.send().await.map_err(lost)?;
        let (status, mut body) = (response.status(), Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(lost)? {
            if (body.len() + chunk.len()) as u64 > request.limit {
                return Err(Lost::TooLarge(request.limit));
            }
            body.extend_from_slice(&chunk);
        }
        let body = String::from_utf8_lossy(&body);
        if status.is_success() && matches!(body, Cow::Owned(_)) {
            return Err(Lost::NotText);
        }
        let body = body.trim_start_matches('\u{feff}').to_owned();
        let body = match &self.credential {
            Some(credential) => credential.scrub(body),
            None => body,
        };
        Ok(Response { status, headers: std::mem::take(response.headers_mut()), body })
    }

    /// Sends a request that changes nothing, following redirects within this origin.
    pub async fn fetch(&self, request: &Request) -> Result<Response, Lost> {
        let mut request = request.clone();
        let mut response = self.send(&request).await?;
        for _ in 0..MAX_REDIRECTS {
            let Some(url) = response.redirect(&request.url).filter(|url| url.origin() == self.base.origin()) else {
                break;
            };
            if !matches!(response.status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT) {
                (request.method, request.body) = (Method::GET, None);
            }
            request.url = url;
            response = self.send(&request).await?;
        }
        Ok(response)
    }
}

impl Response {
    /// Where this response to a request for `from` redirects to.
    pub fn redirect(&self, from: &Url) -> Option<Url> {
        let location = self.headers.get(LOCATION).filter(|_| self.status.is_redirection())?;
        from.join(location.to_str().ok()?).ok()
    }

    /// This response as an error, with the start of its body.
    pub fn failure(&self) -> Failure {
        let (status, body) = (self.status, self.body.trim());
        if status.is_redirection() {
            return Failure::error(
                "redirect_refused",
                format!("the server answered {status}, and the redirect was not followed"),
            );
        }
        let separator = if body.is_empty() { "" } else { ": " };
        let message = format!("the server answered {status}{separator}{}", &body[..body.floor_char_boundary(2000)]);
        Failure::error(format!("http_{}", status.as_u16()), message)
    }
}

fn lost(error: reqwest::Error) -> Lost {
    let (never_left, timed_out) = (error.is_connect() || error.is_builder(), error.is_timeout());
    let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
    if never_left { Lost::NotSent(cause) } else { Lost::NoReply { timed_out, cause } }
}
