//! Finds real credentials in text that would be sent to a model. Placeholders pass.

use std::collections::HashSet;

/// Each kind's name, its prefixes, and the least length of what follows one.
const TOKENS: [(&str, &[&str], usize); 12] = [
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
pub(crate) fn find(text: &str) -> Option<(&'static str, usize)> {
    let mut follows_key_header = false;
    // In JSON, the lines of a key are on one line, with `\n` between them.
    let mut lines = text.lines().zip(1..).flat_map(|(line, number)| line.split("\\n").map(move |part| (part, number)));
    lines.find_map(|(line, number)| {
        let is_key = follows_key_header && line.trim().len() >= 60 && is_random(line.trim());
        follows_key_header = line.contains("-----BEGIN ") && line.contains("PRIVATE KEY");
        let words = line.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '_'));
        let kind = words.filter(|word| word.len() >= 20).find_map(token).or(is_key.then_some("a private key"));
        kind.map(|kind| (kind, number))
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
