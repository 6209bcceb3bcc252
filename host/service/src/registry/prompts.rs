//! Publishing prompts.

use anyhow::{Result, bail, ensure};
use remit_definition::{read_text, secrets};
use remit_journal::Digest;
use serde::Deserialize;
use utoipa::ToSchema;

use super::entry::folded;
use super::{About, Draft, Entry, Kind, PromptFacts};
use crate::access::{Member, Permission, Refusal, RefusalKind};
use crate::command::Command;

const MAX_KEY_BYTES: usize = 200;

/// The next version of a prompt.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPrompt {
    /// What follows `prompt://` in a reference to it.
    #[schema(pattern = r"^\s*[A-Za-z0-9][A-Za-z0-9._@+/-]{0,199}\s*$")]
    pub key: String,
    /// Its text.
    #[schema(min_length = 1)]
    pub content: String,
    /// The `{{names}}` in it that a run's context fills in. An agent that uses it must declare them too.
    #[serde(default)]
    pub placeholders: Vec<String>,
}

pub(super) fn secret(kind: &str, place: &str) -> Refusal {
    let detail = format!("{place} holds a secret-like string, {kind}; revoke it and write a placeholder");
    Refusal::invalid("secret_like_string", detail)
}

impl Member {
    /// Publishes a prompt. The version before is archived, and agents that pin it keep it.
    pub async fn publish_prompt(&self, NewPrompt { key, content, placeholders }: NewPrompt) -> Result<Entry> {
        self.require(Permission::ManagePrompts)?;
        let is_key = |key: &str| {
            key.len() <= MAX_KEY_BYTES
                && key.starts_with(|c: char| c.is_ascii_alphanumeric())
                && key.chars().all(|c| c.is_ascii_alphanumeric() || "._@+/-".contains(c))
        };
        let rule =
            format!("a key is up to {MAX_KEY_BYTES} letters, digits and `._@+/-`, and starts with a letter or digit");
        ensure!(is_key(key.trim()), Refusal::invalid("bad_key", rule));

        let limits = self.instance().config().prompts;
        let too_large = |detail| Refusal::new(RefusalKind::TooLarge, "prompt_too_large", detail);
        let content = read_text(content.as_bytes()).map_err(|error| too_large(error.to_string()))?.trim().to_owned();
        ensure!(
            content.chars().count() <= limits.max_chars && placeholders.len() <= limits.max_placeholders,
            too_large(format!(
                "a prompt has at most {} characters and {} placeholders",
                limits.max_chars, limits.max_placeholders
            ))
        );
        ensure!(
            !content.is_empty() && !content.contains('\0'),
            Refusal::invalid("bad_prompt", "a prompt is some text, with no NUL")
        );
        if let Some((kind, line)) = secrets::find(&content) {
            bail!(secret(kind, &format!("line {line} of the prompt")));
        }
        let used = || content.split("{{").skip(1).filter_map(|piece| Some(piece.split_once("}}")?.0.trim()));
        if let Some(unused) = placeholders.iter().find(|name| !used().any(|used| used == *name)) {
            bail!(Refusal::invalid("placeholder_unused", format!("the prompt has no {{{{{unused:.100}}}}}")));
        }

        let (digest, about) = (Digest::of(content.as_bytes()), About::Prompt(PromptFacts { content, placeholders }));
        let draft = Draft { kind: Kind::Prompt, key: folded(&key), version: None, digest, about, package: None };
        self.change_entry(Kind::Prompt, Command::Publish(draft)).await
    }
}
