//! A secret that is added to requests on the way out, and removed from replies on the way in.

use anyhow::{Context, Result};
use percent_encoding::utf8_percent_encode;
use remit_definition::read_text;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};

use crate::endpoint::COMPONENT;

const REDACTED: &str = "[redacted]";
/// Anything shorter is a stand-in, such as the `x` that local servers accept, and removing it
/// from replies would corrupt them.
const MIN_SECRET_BYTES: usize = 8;

/// Reads the variable `source`, or where that is an absolute path, the file.
pub fn read_secret(source: &str) -> Result<String> {
    let is_file = source.starts_with('/');
    let secret =
        if is_file { std::fs::File::open(source).and_then(read_text).ok() } else { std::env::var(source).ok() };
    let secret = secret.map(|secret| secret.trim().to_owned());
    let remedy = if is_file { "put it in the file" } else { "set the environment variable" };
    secret.filter(|secret| !secret.is_empty()).with_context(|| format!("its credential is missing; {remedy} {source}"))
}

/// Secrets as they are, inside JSON strings, and inside a URL. Has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default)]
pub(crate) struct Scrubber(Vec<String>);

impl Scrubber {
    pub fn add(&mut self, secret: &str) {
        let escaped = |text: &str| {
            let quoted = serde_json::Value::from(text).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        // In `Basic dXNlcg==`, the part after the scheme is the secret. A key may be shown a line at a time.
        let parts = [secret].into_iter().chain(secret.lines()).chain(secret.rsplit(' ').next());
        // The text of a reply is often JSON again.
        let spell = |part: &str| {
            [escaped(&escaped(part)), escaped(part), part.into(), utf8_percent_encode(part, COMPONENT).to_string()]
        };
        for spelling in parts.flat_map(spell) {
            if spelling.len() >= MIN_SECRET_BYTES && !self.0.contains(&spelling) {
                self.0.push(spelling);
            }
        }
    }

    /// `reply` without the secrets, which some servers repeat in errors and echoes.
    pub fn scrub(&self, reply: String) -> String {
        let holds = |text: &str| self.0.iter().any(|spelling| text.contains(spelling));
        // JSON can spell any character as an escape; writing it out again undoes that.
        let has_escapes = !self.0.is_empty() && reply.contains('\\');
        let plain = has_escapes.then(|| serde_json::from_str::<serde_json::Value>(&reply).ok()).flatten();
        let text = plain.map(|value| value.to_string()).filter(|text| holds(text)).unwrap_or(reply);
        match holds(&text) {
            true => self.0.iter().fold(text, |text, spelling| text.replace(spelling, REDACTED)),
            false => text,
        }
    }
}

pub(crate) struct Credential {
    pub header: HeaderName,
    pub value: HeaderValue,
    pub secrets: Scrubber,
}

impl Credential {
    /// `secret`, to be sent as `header`, or else as a bearer token.
    pub fn new(secret: &str, header: Option<&str>) -> Result<Self> {
        let (header, value) = match header {
            Some(header) => (header.parse().context("`api_key_header` is not a header name")?, secret.to_owned()),
            None => (AUTHORIZATION, format!("Bearer {secret}")),
        };
        let mut value: HeaderValue = value.parse().context("its credential cannot be sent in a header")?;
        value.set_sensitive(true);
        let mut secrets = Scrubber::default();
        secrets.add(secret);
        Ok(Self { header, value, secrets })
    }
}
