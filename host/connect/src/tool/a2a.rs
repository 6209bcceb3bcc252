//! Another agent as a tool: sends it one message by A2A, and follows the task until it ends or needs something.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use a2a::{
    AgentCard, JsonRpcRequest, JsonRpcResponse, Message, Part, PartContent, Role, SendMessageResponse, Task, TaskState,
    methods,
};
use remit_definition::Signature;
use reqwest::header::HeaderValue;
use reqwest::{Method, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::sync::OnceCell;

use super::CallTerms;
use super::config::ToolConfig;
use super::http::leaves_doubt;
use crate::endpoint::{Endpoint, Lost, Request};
use crate::failure::Failure;

const CARD: &str = ".well-known/agent-card.json";
const MAX_LINEAGE: usize = 16;
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub(super) fn signature() -> Signature {
    let text = |description: &str| json!({ "type": "string", "description": description });
    let properties = json!({
        "text": text("What to ask of the agent"),
        "data": { "description": "Structured input" },
        "context_id": text("From an earlier reply, to go on with that conversation"),
        "task_id": text("From an earlier reply whose state is input_required, to answer it"),
    });
    let input = json!({ "type": "object", "properties": properties, "additionalProperties": false });
    Signature { description: Some("Send a message to another agent.".into()), input: Some(input), output: None }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    text: Option<String>,
    data: Option<Value>,
    context_id: Option<String>,
    task_id: Option<String>,
}

pub(super) struct Peer {
    endpoint: Endpoint,
    timeout: Duration,
    limit: u64,
    /// From its card: where it takes JSON-RPC, and as which tenant.
    interface: OnceCell<(Url, Option<String>)>,
}

/// A task that is under way there. Dropping this asks for it to be cancelled.
struct Followed(Arc<Peer>, Option<String>);

impl Peer {
    pub fn new(config: &ToolConfig, folder: &Path) -> anyhow::Result<Self> {
        let (timeout, limit) = (Duration::from_millis(config.timeout_ms()), config.max_response_bytes());
        Ok(Self { endpoint: config.endpoint(folder)?, timeout, limit, interface: OnceCell::new() })
    }

    pub fn prepare(
        self: &Arc<Self>,
        metadata: &Map<String, Value>,
        arguments: Value,
        CallTerms { call: (run, call), is_write, limit, origin, .. }: CallTerms<'_>,
    ) -> Result<impl Future<Output = Result<String, Failure>> + use<>, Failure> {
        let Arguments { text, data, context_id, task_id } =
            serde_json::from_value(arguments).map_err(|cause| Failure::invalid(cause.to_string()))?;
        let parts: Vec<Part> = text.map(Part::text).into_iter().chain(data.map(Part::data)).collect();
        if parts.is_empty() {
            return Err(Failure::invalid("a message needs `text` or `data`"));
        }
        let (peer, message_id) = (self.clone(), remit_journal::decision::correlation(run, call));
        let correlation = origin.map_or(&message_id, |origin| &origin.correlation);
        let earlier = origin.iter().flat_map(|origin| &origin.lineage).map(String::as_str);
        let lineage: Vec<&str> = earlier.chain([run]).collect();
        let lineage = &lineage[lineage.len().saturating_sub(MAX_LINEAGE)..];
        let provenance = [("correlationId".into(), json!(correlation)), ("lineage".into(), json!(lineage))];
        let metadata = Some(provenance.into_iter().chain(metadata.clone()).collect());
        let message = Message { message_id, context_id, task_id, metadata, ..Message::new(Role::User, parts) };
        Ok(async move {
            peer.interface().await?;
            let reply = tokio::time::timeout(peer.timeout, peer.converse(message, is_write)).await;
            let reply =
                reply.unwrap_or_else(|_| Err(Failure::from(Lost::TIMED_OUT).in_doubt_if(is_write)))?.to_string();
            match reply.len() as u64 > limit {
                true => Err(Failure::from(Lost::TooLarge(limit)).in_doubt_if(is_write)),
                false => Ok(reply),
            }
        })
    }

    async fn interface(&self) -> Result<&(Url, Option<String>), Failure> {
        let read = async || {
            let base = self.endpoint.base();
            let url = if base.path().ends_with(".json") { base.clone() } else { self.endpoint.url(CARD) };
            let is_near = |url: &Url| url.origin() == base.origin();
            let response = self.endpoint.fetch(&self.request(Method::GET, url, None), is_near).await?;
            if !response.status.is_success() {
                return Err(response.failure());
            }
            let card: AgentCard = serde_json::from_str(&response.body).map_err(|cause| unusable("card", cause))?;
            let spoken = card.supported_interfaces.into_iter().filter(|interface| {
                interface.protocol_binding.eq_ignore_ascii_case("jsonrpc")
                    && interface.protocol_version.starts_with("1.")
            });
            // The card is the peer's to write, and must not send the credential elsewhere.
            let mut near = spoken.filter_map(|each| Some((Url::parse(&each.url).ok().filter(is_near)?, each.tenant)));
            near.next().ok_or_else(|| unusable("card", "it offers no A2A 1.0 JSON-RPC interface at its own origin"))
        };
        self.interface.get_or_try_init(read).await
    }

    fn request(&self, method: Method, url: Url, body: Option<String>) -> Request {
        let mut request = Request::new(method, url, body, self.limit);
        request.headers.insert("a2a-version", HeaderValue::from_static(a2a::VERSION));
        request
    }

    /// Makes one request. Where it `may_act`, a failure that leaves doubt is an unknown result.
    async fn ask<T: DeserializeOwned>(&self, method: &str, mut params: Value, may_act: bool) -> Result<T, Failure> {
        let (url, tenant) = self.interface().await?;
        if let Some(tenant) = tenant {
            params["tenant"] = json!(tenant);
        }
        let body = json!(JsonRpcRequest::new(1.into(), method, Some(params))).to_string();
        let exchange = self.endpoint.send(&self.request(Method::POST, url.clone(), Some(body))).await;
        let is_doubtful = may_act && leaves_doubt(&exchange);
        let response = exchange.map_err(|lost| Failure::from(lost).in_doubt_if(is_doubtful))?;
        match serde_json::from_str::<JsonRpcResponse>(&response.body) {
            Ok(JsonRpcResponse { error: Some(error), .. }) => {
                let failure =
                    Failure::error("agent_error", format!("the agent answered {}: {}", error.code, error.message));
                Err(failure.in_doubt_if(is_doubtful || may_act && error.code == a2a::error_code::INTERNAL_ERROR))
            }
            _ if !response.status.is_success() => Err(response.failure().in_doubt_if(is_doubtful)),
            reply => reply
                .and_then(|reply| serde_json::from_value(reply.result.unwrap_or_default()))
                .map_err(|cause| unusable("reply", cause).in_doubt_if(may_act)),
        }
    }

    async fn converse(self: &Arc<Self>, message: Message, is_write: bool) -> Result<Value, Failure> {
        // At once, so that there is a task to cancel if the run stops first.
        let params = json!({ "message": message, "configuration": { "returnImmediately": true, "historyLength": 0 } });
        let mut task = match self.ask(methods::SEND_MESSAGE, params, is_write).await? {
            SendMessageResponse::Task(task) => task,
            SendMessageResponse::Message(reply) => return Ok(result("completed", None, reply.context_id, reply.parts)),
        };
        let (mut followed, mut pause) = (Followed(self.clone(), Some(task.id.clone())), FIRST_PAUSE);
        // One that waits for someone's approval there is still alive, and a second message would be a second task.
        while !task.status.state.is_terminal() && task.status.state != TaskState::InputRequired {
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause.mul_f64(1.5));
            match self.ask(methods::GET_TASK, json!({ "id": task.id, "historyLength": 0 }), false).await {
                Ok(later) => task = later,
                // The task goes on there, whatever became of one question about it.
                Err(failure) if is_passing(failure.code()) => {}
                Err(failure) => return Err(failure.in_doubt_if(is_write)),
            }
        }
        followed.1 = None;
        outcome(task)
    }
}

impl Drop for Followed {
    fn drop(&mut self) {
        if let Some((id, runtime)) = self.1.take().zip(tokio::runtime::Handle::try_current().ok()) {
            let peer = self.0.clone();
            runtime.spawn(async move { peer.ask::<Value>(methods::CANCEL_TASK, json!({ "id": id }), false).await });
        }
    }
}

fn is_passing(code: &str) -> bool {
    matches!(code, "unreachable" | "no_reply" | "timeout" | "http_408" | "http_429") || code.starts_with("http_5")
}

fn unusable(what: &str, cause: impl std::fmt::Display) -> Failure {
    Failure::error("invalid_result", format!("the agent's {what} cannot be used: {cause}"))
}

fn outcome(Task { id, context_id, status, artifacts, .. }: Task) -> Result<Value, Failure> {
    let said = status.message.map(|message| message.parts).unwrap_or_default();
    let made: Vec<Part> = artifacts.into_iter().flatten().flat_map(|artifact| artifact.parts).collect();
    let code = match status.state {
        TaskState::Completed => {
            return Ok(result("completed", Some(id), Some(context_id), if made.is_empty() { said } else { made }));
        }
        TaskState::InputRequired => return Ok(result("input_required", Some(id), Some(context_id), said)),
        TaskState::Rejected => "rejected",
        TaskState::Canceled => "cancelled",
        _ => "failed",
    };
    Err(Failure::error(format!("task_{code}"), format!("the agent's task {id} ended as {code}: {}", text(&said))))
}

fn text(parts: &[Part]) -> String {
    parts.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n")
}

fn result(state: &str, task_id: Option<String>, context_id: Option<String>, parts: Vec<Part>) -> Value {
    let (text, mut data, mut files) = (text(&parts), Vec::new(), Vec::new());
    for part in parts {
        match part.content {
            PartContent::Text(_) => {}
            PartContent::Data(value) => data.push(value),
            _ => files.push(part),
        }
    }
    json!({ "state": state, "task_id": task_id, "context_id": context_id, "text": text, "data": data, "files": files })
}
