//! A secret that is added to requests on the way out, and removed from replies on the way in.

use anyhow::{Context, Result};
use percent_encoding::utf8_percent_encode;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};

use crate::endpoint::COMPONENT;

const REDACTED: &str = "[redacted]";
/// Anything shorter is a stand-in, such as the `x` that local servers accept, and removing it
/// from replies would corrupt them.
const MIN_SECRET_BYTES: usize = 8;

/// Has no `Debug`, so that it cannot reach a log.
pub(crate) struct Credential {
    pub header: HeaderName,
    pub value: HeaderValue,
    /// The secret as it is, inside a JSON string, and inside a URL.
    spellings: Vec<String>,
}

impl Credential {
    /// Reads the variable `name`, or where that is an absolute path, the file. It is sent as `header`, or else as a bearer token.
    pub fn from_env(name: &str, header: Option<&str>) -> Result<Self> {
        let is_file = name.starts_with('/');
        let secret = if is_file { std::fs::read_to_string(name).ok() } else { std::env::var(name).ok() };
        let secret = secret.filter(|secret| !secret.trim().is_empty());
        let remedy = if is_file { "put it in the file" } else { "set the environment variable" };
        let secret = secret.with_context(|| format!("its credential is missing; {remedy} {name}"))?;
        let secret = secret.trim();
        let (header, value) = match header {
            Some(header) => (header.parse().context("`api_key_header` is not a header name")?, secret.to_owned()),
            None => (AUTHORIZATION, format!("Bearer {secret}")),
        };
        let mut value: HeaderValue = value.parse().with_context(|| format!("{name} cannot be sent in a header"))?;
        value.set_sensitive(true);

        let in_json = serde_json::to_string(secret)?;
        let mut spellings = vec![in_json[1..in_json.len() - 1].to_owned(), secret.to_owned()];
        spellings.push(utf8_percent_encode(secret, COMPONENT).to_string());
        // In `Basic dXNlcg==`, the part after the scheme is the secret.
        spellings.extend(secret.rsplit(' ').next().map(str::to_owned));
        spellings.retain(|spelling| spelling.len() >= MIN_SECRET_BYTES);
        spellings.dedup();
        Ok(Self { header, value, spellings })
    }

    /// `reply` without the secret, which some servers repeat in errors and echoes.
    pub fn scrub(&self, reply: String) -> String {
        let holds = |text: &str| self.spellings.iter().any(|spelling| text.contains(spelling));
        // JSON can spell any character as an escape; writing it out again undoes that.
        let plain = reply.contains('\\').then(|| serde_json::from_str::<serde_json::Value>(&reply).ok()).flatten();
        let text = plain.map(|value| value.to_string()).filter(|text| holds(text)).unwrap_or(reply);
        match holds(&text) {
            true => self.spellings.iter().fold(text, |text, spelling| text.replace(spelling, REDACTED)),
            false => text,
        }
    }
}
