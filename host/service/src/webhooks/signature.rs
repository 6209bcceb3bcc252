//! The headers of Standard Webhooks.

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use remit_journal::Time;
use reqwest::header::{HeaderMap, HeaderName};
use sha2::Sha256;

const MIN_KEY_BYTES: usize = 24;

/// Signs `body` as of now with each of `secrets`, of which there are two while one replaces the other.
pub(super) fn headers(secrets: &str, id: &str, body: &str) -> Result<HeaderMap> {
    let timestamp = (Time::now().0 / 1_000_000).to_string();
    let sign = |secret: &str| {
        let key = BASE64.decode(secret.trim_prefix("whsec_")).ok();
        let key = key.filter(|key| key.len() >= MIN_KEY_BYTES);
        let key = key.with_context(|| format!("a secret is `whsec_` and at least {MIN_KEY_BYTES} bytes in base64"))?;
        let mac = Hmac::<Sha256>::new_from_slice(&key)?.chain_update(format!("{id}.{timestamp}.")).chain_update(body);
        anyhow::Ok(format!("v1,{}", BASE64.encode(mac.finalize().into_bytes())))
    };
    let signatures = secrets.split_whitespace().map(sign).collect::<Result<Vec<_>>>()?.join(" ");
    let headers = [("webhook-id", id), ("webhook-timestamp", &timestamp), ("webhook-signature", &signatures)];
    headers.into_iter().map(|(name, value)| Ok((HeaderName::from_static(name), value.parse()?))).collect()
}
