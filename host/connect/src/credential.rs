//! A secret that is added to requests on the way out, and removed from replies on the way in.

use anyhow::{Context, Result};
use percent_encoding::utf8_percent_encode;
use regex::Regex;
use remit_definition::read_text;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use serde_json::Value;

use crate::endpoint::COMPONENT;

const REDACTED: &str = "[redacted]";
/// A shorter secret could be part of any word, so it is removed only where it stands as a word of its own.
const DISTINCTIVE_BYTES: usize = 8;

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
pub(crate) struct Scrubber {
    spellings: Vec<String>,
    /// Those that are too short to be distinctive.
    words: Vec<Regex>,
}

impl Scrubber {
    pub fn add(&mut self, secret: &str) {
        let escaped = |text: &str| {
            let quoted = Value::from(text).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        // In `Basic dXNlcg==`, the part after the scheme is the secret. A key may be shown a line at a time.
        let parts = [secret].into_iter().chain(secret.lines()).chain(secret.rsplit(' ').next());
        // The text of a reply is often JSON again.
        let spell = |part: &str| {
            [escaped(&escaped(part)), escaped(part), part.into(), utf8_percent_encode(part, COMPONENT).to_string()]
        };
        for spelling in parts.flat_map(spell) {
            if spelling.len() >= DISTINCTIVE_BYTES && !self.spellings.contains(&spelling) {
                self.spellings.push(spelling);
            }
        }
        let bare = secret.split_once(' ').map_or(secret, |(_, rest)| rest);
        if bare.len() < DISTINCTIVE_BYTES {
            let word = format!(r"(?-u:\b{{start-half}}){}(?-u:\b{{end-half}})", regex::escape(bare));
            self.words.push(Regex::new(&word).expect("it is short, and escaped"));
        }
    }

    /// `reply` without the secrets, which some servers repeat in errors and echoes.
    pub fn scrub(&self, reply: String) -> String {
        let mut reply = self.scrub_distinctive(reply);
        if self.words.is_empty() {
            return reply;
        }
        // In JSON, only within its strings, so that it stays JSON.
        match serde_json::from_str(&reply) {
            Ok(mut value) => {
                if self.blot_within(&mut value) {
                    reply = value.to_string();
                }
            }
            Err(_) => drop(self.blot(&mut reply)),
        }
        reply
    }

    /// The same, but leaving any that could be an ordinary word.
    pub fn scrub_distinctive(&self, reply: String) -> String {
        let holds = |text: &str| self.spellings.iter().any(|spelling| text.contains(spelling));
        // JSON can spell any character as an escape; writing it out again undoes that.
        let has_escapes = !self.spellings.is_empty() && reply.contains('\\');
        let plain = has_escapes.then(|| serde_json::from_str::<Value>(&reply).ok()).flatten();
        let text = plain.map(|value| value.to_string()).filter(|text| holds(text)).unwrap_or(reply);
        match holds(&text) {
            true => self.spellings.iter().fold(text, |text, spelling| text.replace(spelling, REDACTED)),
            false => text,
        }
    }

    /// Says whether `value` held any of the short ones.
    fn blot_within(&self, value: &mut Value) -> bool {
        let each = |held, part| self.blot_within(part) | held;
        match value {
            Value::String(text) => self.blot(text),
            Value::Array(items) => items.iter_mut().fold(false, each),
            Value::Object(fields) => fields.values_mut().fold(false, each),
            _ => false,
        }
    }

    fn blot(&self, text: &mut String) -> bool {
        let found = Vec::from_iter(self.words.iter().filter(|word| word.is_match(text)));
        found.iter().for_each(|word| *text = word.replace_all(text, REDACTED).into_owned());
        !found.is_empty()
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
