//! The headers of Standard Webhooks.

use anyhow::{Context, Result};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use remit_journal::Time;
use reqwest::header::{HeaderMap, HeaderName};

const MIN_KEY_BYTES: usize = 24;

/// Signs `body` as of now with each of `secrets`, of which there are two while one replaces the other.
pub(super) fn headers(secrets: &str, id: &str, body: &str) -> Result<HeaderMap> {
    let timestamp = (Time::now().0 / 1_000_000).to_string();
    let signed = format!("{id}.{timestamp}.{body}");
    let sign = |secret: &str| {
        let key = BASE64.decode(secret.trim_prefix("whsec_")).ok();
        let key = key.filter(|key| key.len() >= MIN_KEY_BYTES);
        let key = key.with_context(|| format!("a secret is `whsec_` and at least {MIN_KEY_BYTES} bytes in base64"))?;
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), signed.as_bytes());
        anyhow::Ok(format!("v1,{}", BASE64.encode(tag)))
    };
    let signatures = secrets.split_whitespace().map(sign).collect::<Result<Vec<_>>>()?.join(" ");
    let headers = [("webhook-id", id), ("webhook-timestamp", &timestamp), ("webhook-signature", &signatures)];
    headers.into_iter().map(|(name, value)| Ok((HeaderName::from_static(name), value.parse()?))).collect()
}
