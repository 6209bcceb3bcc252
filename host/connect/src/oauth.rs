//! OAuth client credentials: fetches an access token, and keeps it for as long as it is good.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use percent_encoding::utf8_percent_encode;
use reqwest::{Certificate, Method};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;

use crate::credential::{Credential, Scrubber, read_secret};
use crate::endpoint::{COMPONENT, Endpoint, Lost, Request, Service};

const MAX_REPLY_BYTES: u64 = 64 << 10;
/// How long a token is kept where its server does not say, and the most where it does.
const LIFETIME: Duration = Duration::from_secs(3600);

/// A tool's `oauth` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OAuthConfig {
    token_url: String,
    client_id: Option<String>,
    pub client_id_env: Option<String>,
    pub client_secret_env: String,
    #[serde(default)]
    scopes: Vec<String>,
    /// More fields of the request, such as `audience`.
    #[serde(default)]
    parameters: BTreeMap<String, String>,
    /// For a server that does not take HTTP Basic authentication.
    #[serde(default)]
    secret_in_body: bool,
}

impl OAuthConfig {
    pub fn service(&self) -> Result<Service> {
        ensure!(
            self.client_id.is_some() || self.client_id_env.is_some(),
            "`oauth` needs `client_id` or `client_id_env`"
        );
        Service::named("token_url", &self.token_url, &BTreeMap::new())
    }

    /// Reads the client's secret. Opens no connection.
    pub fn connect(&self, roots: &[Certificate], timeout_ms: u64) -> Result<TokenSource> {
        let id = self.client_id_env.as_deref().map(read_secret).transpose()?.or(self.client_id.clone());
        let (id, secret) = (id.unwrap_or_default(), read_secret(&self.client_secret_env)?);
        let pair = [&id, &secret].map(|part| utf8_percent_encode(part, COMPONENT).to_string()).join(":");
        let basic = format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(pair));
        let mut credential = Credential::new(&basic, Some("authorization"))?;
        credential.secrets.add(&secret);
        let secrets = credential.secrets.clone();

        let scope = self.scopes.join(" ");
        let mut fields = vec![("grant_type", "client_credentials")];
        fields.extend((!scope.is_empty()).then_some(("scope", scope.as_str())));
        fields.extend(self.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        if self.secret_in_body {
            fields.extend([("client_id", id.as_str()), ("client_secret", secret.as_str())]);
        }
        let mut endpoint = self.service()?.never_echoing().trusting(roots.to_vec()).connect(timeout_ms)?;
        if !self.secret_in_body {
            endpoint = endpoint.with_key(credential);
        }
        let mut request = Request::new(Method::POST, endpoint.base().clone(), None, MAX_REPLY_BYTES);
        request.set_form(fields);
        Ok(TokenSource { endpoint, request, secrets, token: Mutex::default() })
    }
}

pub(crate) struct TokenSource {
    endpoint: Endpoint,
    request: Request,
    secrets: Scrubber,
    /// With the time from which it is too near its end to use.
    token: Mutex<Option<(Arc<Credential>, Instant)>>,
}

impl TokenSource {
    /// The token to send now. Calls that find none share one request for it.
    pub async fn token(&self) -> Result<Arc<Credential>, Lost> {
        let mut kept = self.token.lock().await;
        if let Some((token, _)) = kept.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return Ok(token.clone());
        }
        let refused = |error| Lost::NotSent(self.secrets.scrub(format!("no OAuth token was issued: {error:#}")));
        Ok(kept.insert(self.fetch().await.map_err(refused)?).0.clone())
    }

    /// Drops `refused`, unless it has been replaced already.
    pub async fn forget(&self, refused: &Arc<Credential>) {
        self.token.lock().await.take_if(|(token, _)| Arc::ptr_eq(token, refused));
    }

    async fn fetch(&self) -> Result<(Arc<Credential>, Instant)> {
        let asked = Instant::now();
        let reply = match self.endpoint.exchange(&self.request, self.endpoint.key()).await {
            Ok(response) if response.status.is_success() => serde_json::from_str(&response.body).unwrap_or(Value::Null),
            Ok(response) => bail!("{}", response.failure().message()),
            Err(lost) => bail!("{}", lost.cause()),
        };
        let token = reply["access_token"].as_str().context("the reply has no `access_token`")?;
        let seconds = reply["expires_in"].as_u64().or_else(|| reply["expires_in"].as_str()?.parse().ok());
        let lifetime = seconds.map_or(LIFETIME, Duration::from_secs).min(LIFETIME);
        Ok((Credential::new(token, None)?.into(), asked + lifetime.mul_f64(0.9)))
    }
}
