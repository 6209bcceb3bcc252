//! Turns records into spans, with the attributes of OpenTelemetry's conventions for generative AI.

use std::collections::HashMap;
use std::sync::Arc;

use remit_definition::TraceLevel;
use remit_definition::wit::MODEL;
use remit_journal::body::{self, Status};
use remit_journal::decision::{Park, Request};
use remit_journal::{Outcome, Payloads, Reader, Record, Usage, kind};
use serde_json::{Map, Value, json};

use super::otlp::{Span, span_id, trace_id};

const OPERATION: &str = "gen_ai.operation.name";
/// The most of one text that is sent, and of a conversation's last messages.
const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_MESSAGES: usize = 32;

/// What is known of a run apart from its records.
pub(super) struct Subject {
    pub agent: String,
    pub level: TraceLevel,
    pub has_content: bool,
    pub attributes: Map<String, Value>,
}

/// A run from where it starts or is taken up, to where it ends or waits.
pub(super) struct Stretch {
    trace: String,
    level: TraceLevel,
    span: Span,
    calls: HashMap<u32, Span>,
    /// Where content is sent.
    reader: Option<Reader>,
}

fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

fn text(payloads: Option<&Payloads<'_>>, name: &str) -> Option<String> {
    Some(clipped(&String::from_utf8_lossy(&payloads?.get(name)?)).into())
}

/// The messages of a model's request or reply, in the conventions' shape.
fn messages(payloads: Option<&Payloads<'_>>, name: &str) -> Option<Value> {
    let json: Value = serde_json::from_slice(&payloads?.get(name)?).ok()?;
    let all = json["messages"].as_array().map_or(std::slice::from_ref(&json["message"]), Vec::as_slice);
    let message = |message: &Value| {
        let said = message["content"].as_str().filter(|said| !said.is_empty()).map(clipped).map(|said| {
            match message["role"] == "tool" {
                true => json!({ "type": "tool_call_response", "id": message["tool_call_id"], "response": said }),
                false => json!({ "type": "text", "content": said }),
            }
        });
        let calls = message["tool_calls"].as_array().into_iter().flatten().map(|call| {
            let arguments = call["arguments"].as_str().map_or_else(|| call["arguments"].to_string(), String::from);
            json!({ "type": "tool_call", "id": call["id"], "name": call["name"], "arguments": clipped(&arguments) })
        });
        json!({ "role": message["role"], "parts": said.into_iter().chain(calls).collect::<Value>() })
    };
    Some(all[all.len().saturating_sub(MAX_MESSAGES)..].iter().map(message).collect())
}

impl Stretch {
    /// Begins at `first`. A run that another started joins that one's trace, and a later stretch its first one's.
    pub fn begin(subject: Subject, first: &Record, open: &HashMap<Arc<str>, Self>) -> Self {
        let Subject { agent, level, has_content, attributes } = subject;
        let (run, start) = (&*first.thread, first.body::<body::Start<'_>>().ok());
        let origin = start.as_ref().map_or(Some(run), |start| start.parent);
        let (trace, parent) = match origin.and_then(|origin| open.get(origin)) {
            Some(above) => (above.trace.clone(), Some(above.span.id.clone())),
            None => (trace_id(origin.unwrap_or(run)), origin.map(|origin| span_id(origin, 0))),
        };
        let (name, id) = (format!("invoke_agent {agent}"), span_id(run, first.clock));
        let mut span = Span { name, id, parent, start: first.at, is_client: false, attributes };
        span.set(OPERATION, "invoke_agent");
        span.set("gen_ai.agent.name", agent);
        span.set("remit.run", run);
        span.set("remit.digest", start.map(|start| start.digest.to_string()));
        Self { trace, level, span, calls: HashMap::new(), reader: has_content.then(|| Reader::at(first)) }
    }

    /// Whether it began before `time`.
    pub fn is_older(&self, time: remit_journal::Time) -> bool {
        self.span.start < time
    }

    /// Takes the next record, and gives the span of the call that it ends.
    pub fn push(&mut self, record: &Record) -> Option<String> {
        let payloads = self.reader.as_mut().and_then(|reader| reader.push(record).ok());
        let payloads = payloads.as_ref();
        match &*record.kind {
            kind::START => self.span.set("remit.input", text(payloads, "input")),
            kind::OUTCOME => self.span.set("remit.result", text(payloads, "result")),
            kind::REQUEST => self.span.set("remit.decision", record.body::<Request>().ok()?.decision),
            kind::TURN => {
                let turn: body::Turn<'_> = record.body().ok()?;
                count_turn(self.calls.get_mut(&turn.call)?, &turn);
            }
            kind::INTENT | kind::CALL | kind::RESULT if self.level >= TraceLevel::Standard => {
                let call: body::Call<'_> = record.body().ok()?;
                let mut span = self.calls.remove(&call.call).unwrap_or_else(|| begin_call(&self.span, record, &call));
                describe_call(&mut span, &call, payloads);
                match call.status {
                    None => drop(self.calls.insert(call.call, span)),
                    Some(Status::Ok) if self.level < TraceLevel::Full && !span.attributes.contains_key(OPERATION) => {}
                    Some(_) => return Some(span.end(&self.trace, record.at)),
                }
            }
            _ => {}
        }
        None
    }

    /// Gives its own span. `last` is the run's outcome, or where it began to wait.
    pub fn end(mut self, last: &Record) -> String {
        let (ending, usage) = match last.body::<body::End>() {
            Ok(end) => (end.ending, end.usage),
            Err(_) => (Outcome::Waiting.into(), last.body::<Park>().map_or(Usage::default(), |park| park.usage)),
        };
        let is_well = matches!(ending.outcome, Outcome::Completed | Outcome::Waiting);
        self.span.set("remit.outcome", ending.outcome.as_str());
        self.span.set("error.type", (!is_well).then(|| ending.to_string()));
        self.span.set("remit.usage.tokens", usage.tokens);
        self.span.set("remit.usage.usd", usage.usd);
        self.span.set("remit.usage.calls", usage.calls);
        self.span.end(&self.trace, last.at)
    }
}

fn begin_call(run: &Span, record: &Record, call: &body::Call<'_>) -> Span {
    let mut span = Span {
        name: format!("{} {}", call.import, call.function),
        id: span_id(&record.thread, record.clock),
        parent: Some(run.id.clone()),
        start: record.at,
        is_client: call.import == MODEL,
        attributes: Map::new(),
    };
    span.set("remit.import", call.import);
    span.set("remit.call", call.call);
    if let Some(tool) = call.import.strip_prefix("tool:") {
        span.name = format!("execute_tool {tool}");
        span.set(OPERATION, "execute_tool");
        span.set("gen_ai.tool.name", tool);
    } else if let Some(agent) = call.import.strip_prefix("agent:").and_then(|rest| rest.split('/').next()) {
        span.name = format!("invoke_agent {agent}");
        span.set(OPERATION, "invoke_agent");
        span.set("gen_ai.agent.name", agent);
    }
    span
}

fn describe_call(span: &mut Span, call: &body::Call<'_>, payloads: Option<&Payloads<'_>>) {
    span.set("remit.status", json!(call.status));
    span.set("error.type", call.code);
    span.set("remit.correlation", call.correlation);
    span.set("remit.policy.decision", json!(call.policy.as_ref().map(|ruling| ruling.decision)));
    span.set("remit.policy.rule", call.policy.as_ref().map(|ruling| ruling.rule.as_str()));
    if call.import == MODEL {
        span.set("gen_ai.input.messages", messages(payloads, "request"));
        span.set("gen_ai.output.messages", messages(payloads, "result"));
    } else if call.import.starts_with("tool:") {
        span.set("gen_ai.tool.call.arguments", text(payloads, "request"));
        span.set("gen_ai.tool.call.result", text(payloads, "result"));
    }
}

/// A call has a turn for each attempt. It is named for the last, and costs them all.
fn count_turn(span: &mut Span, turn: &body::Turn<'_>) {
    let operation = if turn.routing_mode == body::EMBEDDING { "embeddings" } else { "chat" };
    span.name = format!("{operation} {}", turn.model);
    span.set(OPERATION, operation);
    span.set("gen_ai.provider.name", turn.route.split('/').next());
    span.set("gen_ai.request.model", &*turn.model);
    for (key, tokens) in [
        ("gen_ai.usage.input_tokens", turn.input_tokens),
        ("gen_ai.usage.cache_read.input_tokens", turn.cached_tokens),
        ("gen_ai.usage.output_tokens", turn.output_tokens),
    ] {
        span.set(key, tokens.saturating_add(span.attributes.get(key).and_then(Value::as_u64).unwrap_or_default()));
    }
    span.set("remit.usd", turn.usd + span.attributes.get("remit.usd").and_then(Value::as_f64).unwrap_or_default());
}
