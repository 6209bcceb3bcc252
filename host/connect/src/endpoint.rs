//! One origin that the operator has named, and one exchange with it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::{Certificate, Client, Method, StatusCode, Url, redirect};

use crate::credential::{Credential, read_secret};
use crate::failure::Failure;
use crate::oauth::{OAuthConfig, TokenSource};

/// Escapes all but the characters that mean nothing anywhere in a URL.
pub(crate) const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CREDENTIAL_HEADERS: [&str; 5] = ["authorization", "proxy-authorization", "cookie", "api-key", "x-api-key"];
const MAX_REDIRECTS: usize = 5;

pub(crate) struct Endpoint {
    base: Url,
    client: Client,
    key: Option<Arc<Credential>>,
    tokens: Option<Box<TokenSource>>,
    timeout: Duration,
    never_echoes: bool,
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

impl Lost {
    pub const TIMED_OUT: Self = Self::NoReply { timed_out: true, cause: String::new() };

    /// What went wrong, for a message that says itself what was being done.
    pub fn cause(self) -> String {
        match self {
            Self::NotSent(cause) | Self::NoReply { timed_out: false, cause } => cause,
            other => Failure::from(other).message().into(),
        }
    }

    /// Whether a write could have been made all the same.
    pub fn leaves_doubt(&self) -> bool {
        !matches!(self, Self::NotSent(_))
    }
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
    oauth: Option<OAuthConfig>,
    /// The authorities to trust besides the system's.
    roots: Vec<Certificate>,
    never_echoes: bool,
}

impl Service {
    /// The service at `base`, which is the value of the key `name`, with no credential.
    pub fn named(name: &str, base: &str, fixed: &BTreeMap<String, String>) -> Result<Self> {
        let base =
            Url::parse(base.trim()).with_context(|| format!("`{name}` is not a URL such as https://example.com"))?;
        ensure!(matches!(base.scheme(), "http" | "https"), "`{name}` must start with http:// or https://");
        ensure!(
            base.username().is_empty() && base.password().is_none(),
            "`{name}` holds a credential; use `api_key_env`"
        );
        ensure!(base.fragment().is_none(), "`{name}` cannot have a fragment");
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.5"))]);
        for (name, value) in fixed {
            let name: HeaderName = name.parse().with_context(|| format!("`{name}` is not a header name"))?;
            ensure!(
                !CREDENTIAL_HEADERS.contains(&name.as_str()),
                "`headers` holds a credential; use `api_key_env`, which keeps it from agents"
            );
            headers.insert(&name, value.parse().with_context(|| format!("the header `{name}` has an invalid value"))?);
        }
        Ok(Self { base, headers, key: None, oauth: None, roots: Vec::new(), never_echoes: false })
    }

    /// The same, with the credential in `key_env`, sent in `key_header`.
    pub fn with_key(self, key_env: Option<&str>, key_header: Option<&str>) -> Result<Self> {
        ensure!(key_header.is_none() || key_env.is_some(), "`api_key_header` needs `api_key_env`");
        Ok(Self { key: key_env.map(|name| (name.into(), key_header.map(Into::into))), ..self })
    }

    pub fn with_oauth(self, oauth: Option<&OAuthConfig>) -> Result<Self> {
        ensure!(oauth.is_none() || self.key.is_none(), "it has both `oauth` and `api_key_env`; keep one");
        oauth.map(OAuthConfig::service).transpose()?;
        Ok(Self { oauth: oauth.cloned(), ..self })
    }

    /// For a server whose good answers would hold a short credential only by chance: a model's text, or a new token.
    pub fn never_echoing(self) -> Self {
        Self { never_echoes: true, ..self }
    }

    pub fn trusting(self, roots: Vec<Certificate>) -> Self {
        Self { roots, ..self }
    }

    /// Reads the credential. Opens no connection.
    pub fn connect(self, timeout_ms: u64) -> Result<Endpoint> {
        let key = self.key.map(|(name, header)| Credential::new(&read_secret(&name)?, header.as_deref()).map(Arc::new));
        let tokens = self.oauth.map(|oauth| oauth.connect(&self.roots, timeout_ms).map(Box::new));
        let timeout = Duration::from_millis(timeout_ms);
        let client = client_for(&self.base).default_headers(self.headers).tls_certs_merge(self.roots);
        let client = client.connect_timeout(CONNECT_TIMEOUT.min(timeout));
        Ok(Endpoint {
            base: self.base,
            client: client.build()?,
            key: key.transpose()?,
            tokens: tokens.transpose()?,
            timeout,
            never_echoes: self.never_echoes,
        })
    }
}

impl Request {
    /// A request whose body, if it has one, is JSON.
    pub fn new(method: Method, url: Url, body: Option<String>, limit: u64) -> Self {
        let headers = body.iter().map(|_| (CONTENT_TYPE, HeaderValue::from_static("application/json"))).collect();
        Self { method, url, headers, body, limit }
    }

    /// Makes its body a form of `fields`.
    pub fn set_form(&mut self, fields: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) {
        let escaped = |text: &str| utf8_percent_encode(text, COMPONENT).to_string();
        let fields = fields.into_iter().map(|(name, value)| escaped(name.as_ref()) + "=" + &escaped(value.as_ref()));
        self.body = Some(fields.collect::<Vec<_>>().join("&"));
        self.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
    }
}

impl Endpoint {
    /// For requests whose caller checks each URL. It has no credential, and no origin of its own.
    pub fn anywhere(timeout_ms: u64) -> Result<Self> {
        let headers = [("accept".into(), "text/*, application/json, */*;q=0.5".into())].into();
        Service::named("url", "https://invalid", &headers)?.connect(timeout_ms)
    }

    pub fn with_key(self, key: Credential) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    pub fn base(&self) -> &Url {
        &self.base
    }

    /// For a library that makes its own requests. It adds no credential.
    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn key(&self) -> Option<&Credential> {
        self.key.as_deref()
    }

    pub fn has_tokens(&self) -> bool {
        self.tokens.is_some()
    }

    /// The credential to send now.
    pub async fn credential(&self) -> Result<Option<Arc<Credential>>, Lost> {
        match &self.tokens {
            Some(tokens) => Box::pin(tokens.token()).await.map(Some),
            None => Ok(self.key.clone()),
        }
    }

    /// Takes note that the server has `refused` a credential, and says whether there may be a better one.
    pub async fn renew(&self, refused: Option<&Arc<Credential>>) -> bool {
        let Some((tokens, refused)) = self.tokens.as_ref().zip(refused) else { return false };
        tokens.forget(refused).await;
        true
    }

    /// The base URL with `path`, which is escaped already, added to it.
    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{}", self.base.path().trim_end_matches('/'), path.trim_start_matches('/')));
        url
    }

    /// Sends `request`, and follows no redirect. It is sent again only where its OAuth token was refused.
    pub async fn send(&self, request: &Request) -> Result<Response, Lost> {
        let mut may_renew = true;
        loop {
            let credential = self.credential().await?;
            let response = self.exchange(request, credential.as_deref()).await?;
            let is_refused = response.status == StatusCode::UNAUTHORIZED;
            if !(is_refused && std::mem::take(&mut may_renew) && self.renew(credential.as_ref()).await) {
                return Ok(response);
            }
        }
    }

    /// Sends `request` once, with `credential`.
    pub async fn exchange(&self, request: &Request, credential: Option<&Credential>) -> Result<Response, Lost> {
        let mut headers = request.headers.clone();
        headers.extend(credential.map(|credential| (credential.header.clone(), credential.value.clone())));
        let mut builder = self.client.request(request.method.clone(), request.url.clone());
        builder = builder.timeout(self.timeout).headers(headers);
        if let Some(body) = &request.body {
            builder = builder.body(body.clone());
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
        let body = match credential {
            Some(credential) if self.never_echoes && status.is_success() => credential.secrets.scrub_distinctive(body),
            Some(credential) => credential.secrets.scrub(body),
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
                request.headers.remove(CONTENT_TYPE);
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

pub(crate) fn lost(error: reqwest::Error) -> Lost {
    let (never_left, timed_out) = (error.is_connect() || error.is_builder(), error.is_timeout());
    let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
    if never_left { Lost::NotSent(cause) } else { Lost::NoReply { timed_out, cause } }
}

/// A client for `url`, which follows no redirect.
pub fn client_for(url: &Url) -> reqwest::ClientBuilder {
    let client = Client::builder().user_agent(concat!("remit/", env!("CARGO_PKG_VERSION")));
    let client = client.redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    // Loading the system's roots takes longer than the rest of a short run.
    if url.scheme() == "http" { client.tls_certs_only([]) } else { client }
}
