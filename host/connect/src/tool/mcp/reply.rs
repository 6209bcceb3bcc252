//! What a server's answer to a call amounts to.

use rmcp::ServiceError;
use rmcp::model::{CallToolResponse, CallToolResult, ErrorCode};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use serde_json::{Value, json};

use super::connection::Connection;
use crate::endpoint::Lost;
use crate::failure::Failure;
use crate::tool::http::is_turned_away;

const MAX_MESSAGE_BYTES: usize = 8192;

pub(super) struct Reply<'a> {
    pub is_write: bool,
    /// Whether the tool has an output schema, so that its structured content is its result.
    pub has_schema: bool,
    pub limit: u64,
    pub connection: &'a Connection,
}

impl Reply<'_> {
    pub fn read(&self, answer: Result<CallToolResponse, ServiceError>) -> Result<String, Failure> {
        let lost = |lost: Lost| {
            let is_doubtful = lost.leaves_doubt();
            let failure = Failure::from(lost);
            self.error(failure.code(), failure.message().into()).in_doubt_if(self.is_write && is_doubtful)
        };
        match answer {
            Ok(CallToolResponse::Complete(result)) if result.is_error == Some(true) => {
                // Another Remit says so of a run that has not ended, and may yet have its effect.
                let run = result.meta.as_ref().and_then(|meta| meta.get("remit/run"));
                let goes_on = run.is_some_and(|run| run["outcome"] == "waiting" || run["outcome"] == "running");
                let message = match content(result, false) {
                    Value::String(text) => text,
                    other => other.to_string(),
                };
                Err(self.error("tool_error", message).in_doubt_if(self.is_write && goes_on))
            }
            Ok(CallToolResponse::Complete(result)) => {
                let json = self.connection.secrets.scrub(content(result, self.has_schema).to_string());
                if json.len() as u64 > self.limit { Err(lost(Lost::TooLarge(self.limit))) } else { Ok(json) }
            }
            Ok(CallToolResponse::InputRequired(_)) => {
                Err(self
                    .error("input_required", "the server asks for input, which only an agent's arguments give".into()))
            }
            Ok(_) => Err(lost(no_reply("the server made a task of it, which was not asked for"))),
            Err(ServiceError::McpError(error)) => {
                let failure =
                    self.error("server_error", format!("the server answered {}: {}", error.code.0, error.message));
                Err(failure.in_doubt_if(self.is_write && error.code == ErrorCode::INTERNAL_ERROR))
            }
            Err(error) if error.is_authorization_required() => {
                Err(self.error("http_401", "the server refused the credential".into()))
            }
            Err(ServiceError::Timeout { .. }) => Err(lost(Lost::TIMED_OUT)),
            Err(ServiceError::ResponseTooLarge { .. }) => Err(lost(Lost::TooLarge(self.limit))),
            Err(ServiceError::TransportClosed) => Err(lost(no_reply(self.connection.last_words()))),
            Err(ServiceError::TransportSend(error)) => Err(lost(of_transport(error))),
            Err(error) => Err(lost(no_reply(error))),
        }
    }

    fn error(&self, code: &str, message: String) -> Failure {
        let mut message = self.connection.secrets.scrub(message);
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Failure::error(code.to_owned(), message)
    }
}

pub(super) fn of_transport(error: DynamicTransportError) -> Lost {
    match error.error.downcast::<StreamableHttpError<reqwest::Error>>().map(|error| *error) {
        Ok(StreamableHttpError::Client(error)) => crate::endpoint::lost(error),
        Ok(StreamableHttpError::ResponseBodyTooLarge { max_size }) => Lost::TooLarge(max_size as u64),
        Ok(StreamableHttpError::HttpStatus(refusal))
            if is_turned_away(refusal.status, refusal.retry_after.is_some()) =>
        {
            Lost::NotSent(refusal.to_string())
        }
        Ok(StreamableHttpError::SessionExpired) => Lost::NotSent("its session has expired".into()),
        Ok(other) => no_reply(other),
        Err(other) => no_reply(other),
    }
}

fn no_reply(cause: impl ToString) -> Lost {
    Lost::NoReply { timed_out: false, cause: cause.to_string() }
}

/// The structured content where a schema promises it; text where there is nothing else; otherwise all of it.
fn content(CallToolResult { content, structured_content, .. }: CallToolResult, has_schema: bool) -> Value {
    let texts: Option<Vec<&str>> = content.iter().map(|block| Some(block.as_text()?.text.as_str())).collect();
    match (structured_content, texts) {
        (Some(structured), _) if has_schema => structured,
        (Some(structured), _) => json!({ "content": content, "structuredContent": structured }),
        (None, Some(texts)) => texts.join("\n").into(),
        (None, None) => json!({ "content": content }),
    }
}
