//! One origin that the operator has named, and one exchange with it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderName, HeaderValue, LOCATION};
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
    pub body: Option<String>,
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

/// An origin's checked settings, before its credential is read.
pub(crate) struct Service {
    base: Url,
    headers: HeaderMap,
    /// The variable that holds the credential, and the header that carries it.
    key: Option<(String, Option<String>)>,
}

impl Service {
    pub fn new(
        base: &str,
        fixed: &BTreeMap<String, String>,
        key_env: Option<&str>,
        key_header: Option<&str>,
    ) -> Result<Self> {
        let base = Url::parse(base.trim()).context("`base_url` is not a URL such as https://example.com")?;
        ensure!(matches!(base.scheme(), "http" | "https"), "`base_url` must start with http:// or https://");
        ensure!(
            base.username().is_empty() && base.password().is_none(),
            "`base_url` holds a credential; use `api_key_env`"
        );
        ensure!(base.fragment().is_none(), "`base_url` cannot have a fragment");
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.5"))]);
        for (name, value) in fixed {
            let name: HeaderName = name.parse().with_context(|| format!("`{name}` is not a header name"))?;
            ensure!(
                name != AUTHORIZATION,
                "`headers` holds a credential; use `api_key_env`, which keeps it from agents"
            );
            headers.insert(&name, value.parse().with_context(|| format!("the header `{name}` has an invalid value"))?);
        }
        ensure!(key_header.is_none() || key_env.is_some(), "`api_key_header` needs `api_key_env`");
        Ok(Self { base, headers, key: key_env.map(|name| (name.into(), key_header.map(Into::into))) })
    }

    /// Reads the credential. Opens no connection.
    pub fn connect(self, timeout_ms: u64) -> Result<Endpoint> {
        let credential = self.key.map(|(name, header)| Credential::from_env(&name, header.as_deref())).transpose()?;
        let timeout = Duration::from_millis(timeout_ms);
        let mut client = Client::builder()
            .user_agent(concat!("remit/", env!("CARGO_PKG_VERSION")))
            .default_headers(self.headers)
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT.min(timeout));
        if self.base.scheme() == "http" {
            // Loading the system's roots takes longer than the rest of a short run.
            client = client.tls_certs_only([]);
        }
        Ok(Endpoint { base: self.base, client: client.build()?, credential, timeout })
    }
}

impl Request {
    pub fn new(method: Method, url: Url, body: Option<String>, limit: u64) -> Self {
        Self { method, url, headers: HeaderMap::new(), body, limit }
    }
}

impl Endpoint {
    /// For requests whose caller checks each URL. It has no credential, and no origin of its own.
    pub fn anywhere(timeout_ms: u64) -> Result<Self> {
        let headers = [("accept".into(), "text/*, application/json, */*;q=0.5".into())].into();
        Service::new("https://invalid", &headers, None, None)?.connect(timeout_ms)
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
            builder = builder.header("content-type", "application/json").body(body.clone());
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

    /// Sends a request that changes nothing, following the redirects that `allows`.
    pub async fn fetch(&self, request: &Request, allows: impl Fn(&Url) -> bool) -> Result<Response, Lost> {
        let mut request = request.clone();
        let mut response = self.send(&request).await?;
        for _ in 0..MAX_REDIRECTS {
            let Some(url) = response.redirect(&request.url).filter(&allows) else {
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

    pub fn excerpt(&self) -> &str {
        self.body[..self.body.floor_char_boundary(2000)].trim()
    }

    /// This response as an error, with the start of its body.
    pub fn failure(&self) -> Failure {
        let (status, body) = (self.status, self.excerpt());
        if status.is_redirection() {
            return Failure::error(
                "redirect_refused",
                format!("the server answered {status}, and the redirect was not followed"),
            );
        }
        let separator = if body.is_empty() { "" } else { ": " };
        let message = format!("the server answered {status}{separator}{body}");
        Failure::error(format!("http_{}", status.as_u16()), message)
    }
}

fn lost(error: reqwest::Error) -> Lost {
    let (never_left, timed_out) = (error.is_connect() || error.is_builder(), error.is_timeout());
    let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
    if never_left { Lost::NotSent(cause) } else { Lost::NoReply { timed_out, cause } }
}
