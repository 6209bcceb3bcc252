//! Language models: one attempt at one request, in any of three wire formats.

mod anthropic;
mod chat;
mod config;
mod embedding;
mod message;
mod responses;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use reqwest::Method;
use serde::Serialize;
use serde_json::Value;

use crate::endpoint::{Endpoint, Lost, Request, Response};
use crate::failure::Failure;
use crate::retry;
use config::{Api, CapParameter};
pub use config::{ModelConfig, Price};
pub use embedding::{Embedded, Vector, embedded_part};
use message::{Finish, Message, ModelRequest, Parsed};
pub use message::{RequestOutline, Tokens, message_bounds};

const DEFAULT_TIMEOUT_MS: u64 = 600_000;
const DEFAULT_OUTPUT_TOKENS: u64 = 8192;
/// How servers say that a request does not fit the model.
const CONTEXT_FULL: [&str; 6] = [
    "context_length_exceeded",
    "context length",
    "context size",
    "context window",
    "prompt is too long",
    "request_too_large",
];

/// A model that is ready to be called.
pub struct Model {
    /// Its name in the config, or on the command line.
    pub route: String,
    /// Its name at its provider.
    pub name: String,
    /// The most that one reply may hold.
    pub max_output_tokens: u64,
    /// What it costs.
    pub price: Option<Price>,
    config: ModelConfig,
    endpoint: Endpoint,
}

/// What the calling run allows one attempt.
#[derive(Debug, Clone, Copy)]
pub struct Attempt {
    /// The number of the host call.
    pub call: u32,
    /// How many attempts at this model came before it.
    pub earlier: u32,
    /// The most tokens of output.
    pub cap: u64,
    /// The most bytes of reply.
    pub limit: u64,
}

/// What an attempt is to be charged.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Bill {
    /// What the server counted.
    Counted(Tokens),
    /// Nothing: the request never left, or was turned away.
    Refused,
    /// The server failed and may have read the input, but there is no output.
    Input,
    /// Anything up to the cap.
    Unknown,
}

/// How an attempt ended.
#[derive(Debug)]
pub struct Answer {
    /// The reply as JSON, or why there is none.
    pub reply: Result<String, Failure>,
    /// What it is to be charged.
    pub bill: Bill,
    /// How long to wait before another attempt, where one could help.
    pub retry: Option<Duration>,
}

#[derive(Serialize)]
struct Reply<'a> {
    message: Message,
    finish: Finish,
    model: &'a str,
    usage: Option<Tokens>,
}

impl ModelConfig {
    /// Reads the key. Opens no connection.
    pub fn bind(&self, route: &str) -> Result<Model> {
        Ok(Model {
            route: route.into(),
            name: self.model.clone(),
            max_output_tokens: self.max_output_tokens.unwrap_or(DEFAULT_OUTPUT_TOKENS),
            price: self
                .price
                .map(|price| if self.api == Api::Anthropic { price.with_anthropics_cache_rate() } else { price }),
            endpoint: self.service()?.connect(self.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS))?,
            config: self.clone(),
        })
    }
}

impl Model {
    /// Prepares one attempt. Only polling the future sends it, but it is encoded at once, in the
    /// time that the caller spends on syncing its intent.
    pub fn prepare(self: &Arc<Self>, request: String, attempt: Attempt) -> impl Future<Output = Answer> + use<> {
        let (model, encoder) = (self.clone(), self.clone());
        let encoded = tokio::spawn(async move {
            tokio::task::yield_now().await;
            ModelRequest::parse(&request).map(|request| encoder.encode(&request, attempt))
        });
        async move {
            match encoded.await.unwrap_or_else(|error| Err(Failure::invalid(error.to_string()))) {
                Ok(request) => model.answer(model.endpoint.send(&request).await, attempt),
                Err(failure) => Answer { reply: Err(failure), bill: Bill::Refused, retry: None },
            }
        }
    }

    fn encode(&self, request: &ModelRequest, attempt: Attempt) -> Request {
        let base = self.endpoint.url("");
        let is_openai = base.host_str().is_some_and(|host| host == "api.openai.com" || host.ends_with(".azure.com"));
        let (path, mut body, cap) = match (self.config.api, self.config.cap_parameter) {
            (Api::OpenaiResponses, _) => {
                ("responses", responses::request(request, &self.route, self.reasons()), "max_output_tokens")
            }
            (Api::Anthropic, _) => {
                let path = if base.path().ends_with("/v1/") { "messages" } else { "v1/messages" };
                (path, anthropic::request(request, &self.route), "max_tokens")
            }
            // OpenAI's reasoning models refuse `max_tokens`, and Ollama ignores the other name.
            (Api::OpenaiChat | Api::OpenaiEmbeddings, parameter) => {
                let is_new =
                    parameter.map_or(is_openai, |parameter| matches!(parameter, CapParameter::MaxCompletionTokens));
                (
                    "chat/completions",
                    chat::request(request, &self.route),
                    if is_new { "max_completion_tokens" } else { "max_tokens" },
                )
            }
        };
        for (key, value) in self
            .config
            .options
            .clone()
            .into_iter()
            .chain([("model".into(), self.name.as_str().into()), (cap.into(), attempt.cap.into())])
        {
            body[key] = value;
        }
        let body = serde_json::to_string(&body).expect("JSON values serialise");
        Request::new(Method::POST, self.endpoint.url(path), Some(body), attempt.limit)
    }

    /// OpenAI's models from before reasoning refuse a request that asks for it.
    fn reasons(&self) -> bool {
        !["gpt-3", "gpt-4", "chatgpt-", "ft:gpt-4"].iter().any(|family| self.name.starts_with(family))
            && !self.name.contains("-chat")
    }

    fn answer(&self, exchange: Result<Response, Lost>, attempt: Attempt) -> Answer {
        let retry = retry::delay(&exchange, attempt.earlier);
        let (failure, bill, retry) = match exchange {
            Err(lost @ Lost::NotSent(_)) => (lost.into(), Bill::Refused, retry),
            Err(lost) => (lost.into(), Bill::Unknown, retry),
            Ok(response) if response.status.is_success() => match self.read(&response.body, attempt.call) {
                Some(answer) => return answer,
                None => (
                    Failure::error(
                        "invalid_result",
                        format!("the server's answer holds no reply: {}", response.excerpt()),
                    ),
                    Bill::Unknown,
                    None,
                ),
            },
            Ok(response) => {
                let (status, body) = (response.status.as_u16(), response.body.to_lowercase());
                let bill = match status {
                    ..500 | 503 | 529 => Bill::Refused,
                    502 | 504 => Bill::Unknown,
                    _ => Bill::Input,
                };
                if status != 429 && CONTEXT_FULL.iter().any(|mark| body.contains(mark)) {
                    (Failure::error("context_window", response.failure().message()), bill, None)
                } else {
                    let is_out_of_credit =
                        body.contains("enforced_spend_limit_reached") || body.contains("insufficient_quota");
                    let retry = retry.or((status == 409).then(|| retry::backoff(attempt.earlier)));
                    (response.failure(), bill, retry.filter(|_| !is_out_of_credit))
                }
            }
        };
        Answer { reply: Err(failure), bill, retry }
    }

    fn read(&self, body: &str, call: u32) -> Option<Answer> {
        let body = serde_json::from_str(body).ok().filter(Value::is_object)?;
        let Parsed { message, finish, tokens } = match self.config.api {
            Api::OpenaiChat | Api::OpenaiEmbeddings => chat::response(body, &self.route, call),
            Api::OpenaiResponses => responses::response(body, &self.route, call),
            Api::Anthropic => anthropic::response(body, &self.route, call),
        }?;
        // Servers get the finish reason wrong both ways, so the calls themselves decide.
        let finish = if finish == Finish::Stop && !message.tool_calls.is_empty() { Finish::ToolCalls } else { finish };
        let is_silent = message.content.is_empty() && message.tool_calls.is_empty();
        let usage = tokens.filter(|tokens| tokens.input > 0 && (tokens.output > 0 || is_silent));
        let reply = serde_json::to_string(&Reply { message, finish, model: &self.name, usage }).ok()?;
        Some(Answer { reply: Ok(reply), bill: usage.map_or(Bill::Unknown, Bill::Counted), retry: None })
    }
}
