//! Finds real credentials in text that would be sent to a model. Placeholders pass.

use std::collections::HashSet;

use serde_json::Value;

/// What the diagnostic for a secret says, and no other.
pub const FOUND: &str = "holds what looks like";

/// Each kind's name, its prefixes, and the least length of what follows one.
const TOKENS: [(&str, &[&str], usize); 13] = [
    ("a Remit token", &["remit_"], 64),
    ("an Anthropic or OpenAI key", &["sk-"], 40),
    ("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], 36),
    ("a GitHub token", &["github_pat_"], 80),
    ("a GitLab token", &["glpat-"], 20),
    ("an AWS access key", &["AKIA", "ASIA"], 16),
    ("a Google API key", &["AIza"], 35),
    ("a Slack token", &["xoxb-", "xoxp-", "xoxa-", "xapp-"], 40),
    ("a Stripe key", &["sk_live_", "rk_live_"], 24),
    ("a Hugging Face token", &["hf_"], 34),
    ("an npm token", &["npm_"], 36),
    ("a PyPI token", &["pypi-AgE"], 60),
    ("a Groq key", &["gsk_"], 48),
];

/// The first secret in `text`: what it is, and its line, counted from 1.
pub fn find(text: &str) -> Option<(&'static str, usize)> {
    let mut follows_key_header = false;
    // In JSON, the lines of a key are on one line, with `\n` between them.
    let mut lines = text.lines().zip(1..).flat_map(|(line, number)| line.split("\\n").map(move |part| (part, number)));
    lines.find_map(|(line, number)| {
        let is_key = follows_key_header && line.trim().len() >= 60 && is_random(line.trim());
        follows_key_header = line.contains("-----BEGIN ") && line.contains("PRIVATE KEY");
        let words = line.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '_'));
        let kind = words.filter(|word| word.len() >= 20).find_map(token).or(is_key.then_some("a private key"));
        kind.or_else(|| has_password(line).then_some("a password in a URL")).map(|kind| (kind, number))
    })
}

/// What the first secret among the strings and keys of `value` is.
pub fn find_in(value: &Value) -> Option<&'static str> {
    let kind = |text: &str| find(text).map(|(kind, _)| kind);
    match value {
        Value::String(text) => kind(text),
        Value::Array(items) => items.iter().find_map(find_in),
        Value::Object(entries) => entries.iter().find_map(|(key, value)| kind(key).or_else(|| find_in(value))),
        _ => None,
    }
}

fn has_password(line: &str) -> bool {
    let authorities = line.split("://").skip(1).filter_map(|rest| rest.split(['/', ' ']).next());
    authorities.filter_map(|authority| authority.rsplit_once('@')?.0.split_once(':')).any(|(_, password)| {
        is_random(password)
            && password.contains(|c: char| c.is_ascii_digit())
            && !password.contains(['$', '<', '{', '['])
    })
}

fn token(word: &str) -> Option<&'static str> {
    let fits = |prefix: &&str, length: usize| {
        word.strip_prefix(prefix).is_some_and(|rest| {
            rest.len() >= length && is_random(rest) && !(prefix.ends_with('_') && rest.split('_').count() > 2)
        })
    };
    TOKENS
        .iter()
        .find(|(_, prefixes, length)| prefixes.iter().any(|prefix| fits(prefix, *length)))
        .map(|(kind, ..)| *kind)
}

/// Whether `text` looks generated, unlike words joined by hyphens, `xxxx` or `...EXAMPLE`.
fn is_random(text: &str) -> bool {
    let lower = text.to_lowercase();
    let longest_run = text.split(['-', '_', ' ']).map(str::len).max().unwrap_or_default();
    longest_run >= 12
        && text.bytes().collect::<HashSet<_>>().len() >= 9
        && !["example", "xxxxx", "your", "placeholder", "redacted"].iter().any(|mark| lower.contains(mark))
}
