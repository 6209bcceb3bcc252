//! The transcript. It only grows, and the model's own messages go back to it byte for byte:
//! providers bind thinking to what came before, and the journal stores each message once.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::remit::agent::{context, model};
use crate::{Stop, blocked};

const MAX_RESULT_BYTES: usize = 30_000;

/// A call that the model asks for.
#[derive(Deserialize)]
pub struct Call {
    id: String,
    pub name: String,
    /// What the model wrote, which may not be JSON.
    pub arguments: String,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    Length,
    Refusal,
    ContextWindow,
    #[serde(other)]
    Stop,
}

pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    pub finish: Finish,
}

#[derive(Deserialize)]
struct Message {
    #[serde(default)]
    content: String,
    #[serde(default)]
    tool_calls: Vec<Call>,
}

pub struct Conversation {
    /// The request so far, left open after its last message.
    request: String,
}

impl Conversation {
    /// Begins with `system`, or else goes on from `history`.
    pub fn new(tools: Value, system: &str, history: Vec<Box<RawValue>>) -> Self {
        let mut conversation = Self { request: format!(r#"{{"tools":{tools},"messages":["#) };
        if history.is_empty() && !system.trim().is_empty() {
            conversation.push(&json!({ "role": "system", "content": system.trim() }).to_string());
        }
        history.iter().for_each(|message| conversation.push(message.get()));
        let last = history.last().and_then(|message| serde_json::from_str::<Message>(message.get()).ok());
        for call in last.iter().flat_map(|message| &message.tool_calls) {
            conversation.report(call, &Err("The earlier run ended here. Check whether this call was made.".into()));
        }
        conversation
    }

    fn push(&mut self, message: &str) {
        let separator = if self.request.ends_with('[') { "" } else { "," };
        self.request.extend([separator, message]);
    }

    pub fn say(&mut self, text: &str) {
        self.push(&json!({ "role": "user", "content": text }).to_string());
    }

    pub fn report(&mut self, call: &Call, result: &Result<String, String>) {
        let (Ok(text) | Err(text)) = result;
        self.push(
            &json!({ "role": "tool", "tool_call_id": call.id, "content": cut(text), "is_error": result.is_err() })
                .to_string(),
        );
    }

    /// What the person and the model have said, a line each. As JSON, so that nobody's words can pass for another's line.
    pub fn quoted(&self) -> String {
        let request: Value = serde_json::from_str(&format!("{}]}}", self.request)).expect("the request is well formed");
        let line = |message: &Value| {
            let role = message["role"].as_str().filter(|role| ["user", "assistant"].contains(role))?;
            message["content"]
                .as_str()
                .filter(|text| !text.is_empty())
                .map(|_| format!("{role}: {}\n", message["content"]))
        };
        request["messages"].as_array().into_iter().flatten().filter_map(line).collect()
    }

    /// Takes a turn, on the model that is `upgrade` steps along the agent's chain.
    pub fn ask(&mut self, upgrade: u32) -> Result<Reply, Stop> {
        #[derive(Deserialize)]
        struct Response<'a> {
            #[serde(borrow)]
            message: &'a RawValue,
            finish: Finish,
        }

        let open = self.request.len();
        self.request += &format!(r#"],"upgrade":{upgrade}}}"#);
        let ticket = model::start(&self.request);
        self.request.truncate(open);
        let full = |detail: &str| {
            blocked(
                "precondition_failed",
                format!("the conversation does not fit the model's context window; narrow the task{detail}"),
            )
        };
        let response = context::wait(&[ticket]).reply.map_err(|failure| match failure.code.as_str() {
            "context_window" => full(&format!(" ({})", failure.message)),
            _ => blocked("internal_error", format!("the model failed: {}", failure.message)),
        })?;
        let Response { message, finish } = serde_json::from_str(&response).expect("the host's reply is well formed");
        self.push(message.get());
        let Message { content, tool_calls } =
            serde_json::from_str(message.get()).expect("the host's message is well formed");
        match finish {
            Finish::ContextWindow => Err(full("")),
            Finish::Refusal => {
                Err(blocked("precondition_failed", format!("the model declined the task. {content}").trim()))
            }
            finish => Ok(Reply { text: content, calls: tool_calls, finish }),
        }
    }
}

/// Keeps both ends of a long result: a command's verdict is usually at the end.
fn cut(text: &str) -> String {
    if text.len() <= MAX_RESULT_BYTES {
        return text.to_owned();
    }
    let (head, tail) =
        (text.floor_char_boundary(MAX_RESULT_BYTES / 2), text.ceil_char_boundary(text.len() - MAX_RESULT_BYTES / 2));
    format!(
        "{}\n[... truncated: {} bytes cut here. Ask for a smaller part to see them ...]\n{}",
        &text[..head],
        tail - head,
        &text[tail..]
    )
}
