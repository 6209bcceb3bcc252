//! A model as the operator writes it under `[models.NAME]`, or names it as `PROVIDER/NAME`.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::message::Tokens;
use crate::endpoint::Service;

/// Each provider's name, wire format, address and the prefix of its environment variables.
const PROVIDERS: [(&str, Api, &str, &str); 8] = [
    ("anthropic", Api::Anthropic, "https://api.anthropic.com", "ANTHROPIC"),
    ("deepseek", Api::OpenaiChat, "https://api.deepseek.com", "DEEPSEEK"),
    ("gemini", Api::OpenaiChat, "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI"),
    ("groq", Api::OpenaiChat, "https://api.groq.com/openai/v1", "GROQ"),
    ("mistral", Api::OpenaiChat, "https://api.mistral.ai/v1", "MISTRAL"),
    ("ollama", Api::OpenaiChat, "http://127.0.0.1:11434/v1", "OLLAMA"),
    ("openai", Api::OpenaiResponses, "https://api.openai.com/v1", "OPENAI"),
    ("openrouter", Api::OpenaiChat, "https://openrouter.ai/api/v1", "OPENROUTER"),
];

/// What `options` cannot set, because the budgets or the loop depend on it.
const RESERVED: &str = "model messages input system tools stream n max_tokens max_completion_tokens max_output_tokens previous_response_id";

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Api {
    #[default]
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
    OpenaiEmbeddings,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CapParameter {
    MaxTokens,
    MaxCompletionTokens,
}

/// One route to a model.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    pub(super) api: Api,
    pub(super) base_url: String,
    pub(super) model: String,
    /// The environment variable that holds the key.
    pub api_key_env: Option<String>,
    api_key_header: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    pub(super) timeout_ms: Option<u64>,
    pub(super) max_output_tokens: Option<u64>,
    pub(super) cap_parameter: Option<CapParameter>,
    pub(super) price: Option<Price>,
    /// More fields for every request, such as `temperature`.
    #[serde(default)]
    pub(super) options: Map<String, Value>,
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: f64,
    output: f64,
    cached_input: Option<f64>,
    pub(super) cache_write: Option<f64>,
}

impl Price {
    /// What `tokens` cost.
    pub fn of(&self, tokens: Tokens) -> f64 {
        let plain = tokens.input.saturating_sub(tokens.cached).saturating_sub(tokens.cache_write);
        let rates =
            [self.input, self.cached_input.unwrap_or(self.input), self.cache_write.unwrap_or(self.input), self.output];
        let counts = [plain, tokens.cached, tokens.cache_write, tokens.output];
        rates.iter().zip(counts).map(|(rate, count)| rate * count as f64).sum::<f64>() / 1e6
    }

    /// The most that so many tokens in and out can cost.
    pub fn most(&self, input: u64, output: u64) -> f64 {
        let rate = self.cached_input.into_iter().chain(self.cache_write).fold(self.input, f64::max);
        (rate * input as f64 + self.output * output as f64) / 1e6
    }

    /// How many tokens of output `usd` still pays for after `input`.
    pub fn output_within(&self, usd: f64, input: u64) -> u64 {
        match usd - self.most(input, 0) {
            ..0.0 => 0,
            _ if self.output == 0.0 => u64::MAX,
            left => (left * 1e6 / self.output) as u64,
        }
    }

    pub(super) fn with_anthropics_cache_rate(self) -> Self {
        Self { cache_write: self.cache_write.or(Some(self.input * 1.25)), ..self }
    }
}

impl ModelConfig {
    /// The names that `PROVIDER/NAME` can start with.
    pub fn providers() -> impl Iterator<Item = &'static str> {
        PROVIDERS.iter().map(|(name, ..)| *name)
    }

    /// The variables in which those providers' keys are usually kept.
    pub fn usual_key_variables() -> impl Iterator<Item = String> {
        PROVIDERS.iter().map(|(.., prefix)| format!("{prefix}_API_KEY"))
    }

    /// The model `PROVIDER/NAME`, reached as that provider's own tools would reach it.
    pub fn of_provider(name: &str) -> Option<Self> {
        let (provider, model) = name.split_once('/').filter(|(_, model)| !model.is_empty())?;
        let &(provider, api, address, prefix) =
            PROVIDERS.iter().find(|(name, ..)| name.eq_ignore_ascii_case(provider))?;
        let variable =
            |suffix: &str| std::env::var(format!("{prefix}_{suffix}")).ok().filter(|value| !value.trim().is_empty());
        let elsewhere = variable("BASE_URL");
        let needs_key = variable("API_KEY").is_some() || elsewhere.is_none() && provider != "ollama";
        Some(Self {
            // Servers that stand in for OpenAI all speak Chat Completions, and few speak Responses.
            api: if api == Api::OpenaiResponses && elsewhere.is_some() { Api::OpenaiChat } else { api },
            base_url: elsewhere.unwrap_or(address.into()),
            model: model.into(),
            api_key_env: needs_key.then(|| format!("{prefix}_API_KEY")),
            ..Self::default()
        })
    }

    /// The same route, with no key to read.
    pub fn without_key(&self) -> Self {
        Self { api_key_env: None, api_key_header: None, ..self.clone() }
    }

    /// A free route to nowhere, for a test whose config has none.
    pub fn stand_in() -> Self {
        let price = Price { input: 0.0, output: 0.0, cached_input: None, cache_write: None };
        Self { base_url: "http://model.invalid".into(), model: "stub".into(), price: Some(price), ..Self::default() }
    }

    /// Whether it makes vectors, and not replies.
    pub fn embeds(&self) -> bool {
        self.api == Api::OpenaiEmbeddings
    }

    /// Finds the mistakes that can be found without credentials.
    pub fn check(&self) -> Result<()> {
        if let Some(key) = self.options.keys().find(|key| RESERVED.split(' ').any(|reserved| reserved == *key)) {
            anyhow::bail!("`options` cannot set `{key}`; the cap on output is `max_output_tokens`");
        }
        let rates = self
            .price
            .iter()
            .flat_map(|price| [Some(price.input), Some(price.output), price.cached_input, price.cache_write]);
        ensure!(rates.flatten().all(|rate| rate.is_finite() && rate >= 0.0), "a price cannot be negative");
        ensure!(
            self.cap_parameter.is_none() || self.api == Api::OpenaiChat,
            "`cap_parameter` is only for `openai-chat`"
        );
        self.service().map(drop)
    }

    pub(super) fn service(&self) -> Result<Service> {
        let (mut headers, mut key_header) = (self.headers.clone(), self.api_key_header.as_deref());
        if self.api == Api::Anthropic {
            headers.entry("anthropic-version".into()).or_insert("2023-06-01".into());
            key_header = key_header.or(self.api_key_env.as_ref().map(|_| "x-api-key"));
        }
        Service::named("base_url", &self.base_url, &headers)?
            .never_echoing()
            .with_key(self.api_key_env.as_deref(), key_header)
    }
}
