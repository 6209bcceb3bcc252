//! The one form in which guests talk to every model.

use std::collections::{HashMap, HashSet};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::failure::Failure;

/// The most calls in one reply.
const MAX_CALLS: usize = 1000;

/// What the host needs to know of a request before it reserves for it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequestOutline {
    messages: Vec<IgnoredAny>,
    #[serde(default)]
    tools: Vec<IgnoredAny>,
    /// The guest's own cap on the reply.
    pub max_output_tokens: Option<u64>,
    /// How many steps to go along the agent's upgrade chain.
    #[serde(default)]
    pub upgrade: usize,
}

/// What a guest asks of a model.
#[derive(Debug, Deserialize)]
pub(super) struct ModelRequest {
    pub messages: Vec<Message>,
    #[serde(default)]
    pub tools: Vec<ToolDefinition>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    System,
    User,
    #[default]
    Assistant,
    Tool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Message {
    pub role: Role,
    #[serde(default)]
    pub content: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    #[serde(default, skip_serializing)]
    pub tool_call_id: String,
    #[serde(default, skip_serializing)]
    pub is_error: bool,
    /// What the provider must be given back untouched, such as thinking.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw: Option<Raw>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Raw {
    /// The route that it came from. No other can use it.
    pub route: String,
    pub value: Value,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ToolCall {
    pub id: String,
    pub name: String,
    /// What the model wrote, which may not be JSON.
    pub arguments: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ToolDefinition {
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub parameters: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Finish {
    Stop,
    ToolCalls,
    Length,
    Refusal,
    ContextWindow,
}

/// What a call used. `cached` and `cache_write` are parts of `input`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[allow(missing_docs, reason = "each is a count of tokens")]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cached: u64,
    pub cache_write: u64,
}

/// A provider's response, in the one form.
pub(super) struct Parsed {
    pub message: Message,
    pub finish: Finish,
    pub tokens: Option<Tokens>,
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Failure> {
    serde_json::from_str(json).map_err(|error| Failure::invalid(format!("this is not a model request: {error}")))
}

impl ModelRequest {
    pub fn parse(json: &str) -> Result<Self, Failure> {
        let mut request: Self = parse(json)?;
        request.separate_ids();
        Ok(request)
    }

    /// Some servers use one id in every turn, or odd characters, which other providers refuse.
    /// What an id becomes depends only on what came before it, so the transcript still only grows.
    fn separate_ids(&mut self) {
        let (mut seen, mut renamed) = (HashSet::new(), HashMap::new());
        for (position, message) in self.messages.iter_mut().enumerate() {
            if message.role == Role::Assistant {
                renamed.clear();
            }
            for (index, call) in message.tool_calls.iter_mut().enumerate() {
                let is_plain = call.id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
                if !(seen.insert(call.id.clone()) && is_plain) && message.raw.is_none() {
                    let id = format!("d{position:06}{index:02}");
                    renamed.insert(std::mem::replace(&mut call.id, id.clone()), id);
                }
            }
            if let Some(id) = renamed.get(&message.tool_call_id) {
                message.tool_call_id.clone_from(id);
            }
        }
    }
}

impl RequestOutline {
    /// Reads a guest's request, but not into its messages.
    pub fn parse(json: &str) -> Result<Self, Failure> {
        let outline: Self = parse(json)?;
        if outline.messages.is_empty() { Err(Failure::invalid("a model request needs a message")) } else { Ok(outline) }
    }

    /// A rough measure of difficulty from 0 to 1, for a request of `bytes`: half is its size, and
    /// a quarter each its tools and its messages.
    pub fn complexity(&self, bytes: usize) -> f64 {
        let share = |count: usize, midpoint: usize| count as f64 / (count + midpoint) as f64;
        let score =
            0.5 * share(bytes, 32_000) + 0.25 * share(self.tools.len(), 8) + 0.25 * share(self.messages.len(), 16);
        (score * 1000.0).round() / 1000.0
    }
}

/// The offsets at which each message of a request or a reply starts and ends.
pub fn message_bounds(json: &[u8]) -> Vec<usize> {
    #[derive(Deserialize)]
    struct Messages<'a> {
        #[serde(default, borrow)]
        messages: Vec<&'a RawValue>,
        message: Option<&'a RawValue>,
    }
    let Ok(Messages { messages, message }) = serde_json::from_slice(json) else { return Vec::new() };
    let bounds = |message: &RawValue| {
        let start = message.get().as_ptr().addr() - json.as_ptr().addr();
        [start, start + message.get().len()]
    };
    if messages.is_empty() {
        message.into_iter().flat_map(bounds).collect()
    } else {
        messages.into_iter().flat_map(bounds).collect()
    }
}

impl Message {
    pub fn raw_for(&self, route: &str) -> Option<&Value> {
        self.raw.as_ref().filter(|raw| raw.route == route).map(|raw| &raw.value)
    }

    /// Adds a call as some server sent it. An id that is missing or repeated is replaced, in place,
    /// by one made from `call`, the number of the host call. `None` where the reply has too many.
    pub fn push_call(&mut self, call: u32, id: &mut Value, name: &Value, arguments: &Value) -> Option<()> {
        if self.tool_calls.len() == MAX_CALLS {
            return None;
        }
        if id.as_str().is_none_or(|id| id.is_empty() || self.tool_calls.iter().any(|other| other.id == id)) {
            // Nine letters and digits, which is all that Mistral accepts.
            *id = format!("c{call:06}{:02}", self.tool_calls.len()).into();
        }
        let arguments = match arguments {
            Value::String(text) => text.clone(),
            Value::Null => "{}".into(),
            other => other.to_string(),
        };
        self.tool_calls.push(ToolCall { id: text(id).into(), name: text(name).into(), arguments });
        Some(())
    }
}

impl ToolCall {
    /// The arguments to send back. Servers refuse a transcript in which they are not an object.
    pub fn object(&self) -> Value {
        serde_json::from_str(&self.arguments).ok().filter(Value::is_object).unwrap_or(json!({}))
    }
}

impl Tokens {
    /// From a `usage` whose details are parts of its input.
    pub(super) fn read(usage: &Value, input: &str, output: &str) -> Option<Self> {
        let detail = |name: &str| usage[format!("{input}_details")][name].as_u64().unwrap_or_default();
        let (input, output) = (usage[input].as_u64()?, usage[output].as_u64()?);
        // Some servers count reasoning in the total alone.
        let output = output.max(usage["total_tokens"].as_u64().unwrap_or_default().saturating_sub(input));
        Some(Self { input, output, cached: detail("cached_tokens"), cache_write: detail("cache_write_tokens") })
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn list(value: &mut Value) -> Vec<Value> {
    value.as_array_mut().map(std::mem::take).unwrap_or_default()
}
