//! A secret that is added to requests on the way out, and removed from replies on the way in.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use percent_encoding::utf8_percent_encode;
use regex::{Captures, Regex};
use remit_definition::read_text;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use serde_json::{Number, Value};

use crate::endpoint::COMPONENT;
use crate::json::check_json;

const REDACTED: &str = "[redacted]";
/// A shorter secret could be part of any word, so it is removed only where it stands as a word of its own.
const DISTINCTIVE_BYTES: usize = 8;
const STRING: &str = r#""(?:[^"\\]|\\.)*""#;
const SCHEMES: [&str; 6] = ["apikey", "api-key", "basic", "bearer", "key", "token"];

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
    /// Those that could come back as JSON numbers.
    numbers: Vec<String>,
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
        // A short last word is a secret of its own only after a known scheme. A passphrase's may be any word.
        let schemed = secret.split_once(' ').filter(|(scheme, _)| SCHEMES.contains(&scheme.to_lowercase().as_str()));
        let bare = schemed.map_or(secret, |(_, rest)| rest);
        self.numbers.extend(bare.parse::<Number>().is_ok().then(|| bare.into()));
        if bare.len() < DISTINCTIVE_BYTES {
            // An escape ends a word too, though it ends in a letter or a digit.
            let word = format!(
                r"(?-u)(\b{{start-half}}|\\[nrt]|%[[:xdigit:]]{{2}})(?u:{})\b{{end-half}}",
                regex::escape(bare)
            );
            self.words.push(Regex::new(&word).expect("it is short, and escaped"));
        }
    }

    /// `reply` without the secrets, which some servers repeat in errors and echoes.
    pub fn scrub(&self, reply: String) -> String {
        static JSON_STRING: LazyLock<Regex> = LazyLock::new(|| Regex::new(STRING).expect("it is valid"));
        let reply = self.scrub_distinctive(self.with_numbers_quoted(reply));
        if self.words.is_empty() {
            return reply;
        }
        if check_json(&reply).is_err() {
            return self.blotted(&reply).unwrap_or(reply);
        }
        // Only within its strings, so that it stays JSON.
        let within = |literal: &Captures<'_>| {
            let blotted = match serde_json::from_str::<String>(&literal[0]) {
                Ok(text) => self.blotted(&text).map(|text| Value::from(text).to_string()),
                // It has half of a surrogate pair.
                Err(_) => self.blotted(&literal[0]),
            };
            blotted.unwrap_or_else(|| literal[0].to_owned())
        };
        JSON_STRING.replace_all(&reply, within).into_owned()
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

    /// `reply` with a string for each JSON number that is a secret, so that it stays JSON when they are removed.
    fn with_numbers_quoted(&self, reply: String) -> String {
        static LITERAL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&format!("{STRING}|[-+.0-9eE]+")).expect("it is valid"));
        if !self.numbers.iter().any(|number| reply.contains(number)) || check_json(&reply).is_err() {
            return reply;
        }
        let is_within = |literal: &str, number: &str| {
            literal == number
                || number.len() >= DISTINCTIVE_BYTES && !literal.starts_with('"') && literal.contains(number)
        };
        let quoted = |literal: &Captures<'_>| match self.numbers.iter().any(|number| is_within(&literal[0], number)) {
            true => format!("\"{}\"", &literal[0]),
            false => literal[0].to_owned(),
        };
        LITERAL.replace_all(&reply, quoted).into_owned()
    }

    /// `text` without the short ones, if it has any.
    fn blotted(&self, text: &str) -> Option<String> {
        let blot = |text: String, word: &Regex| word.replace_all(&text, format!("${{1}}{REDACTED}")).into_owned();
        self.words.iter().any(|word| word.is_match(text)).then(|| self.words.iter().fold(text.into(), blot))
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
