//! Checks a peer's request against the endpoint's profile, and starts its run.

use anyhow::{Result, bail, ensure};
use remit_journal::Digest;
use remit_journal::body::Origin;
use remit_runtime::{Lineage, Peer};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Endpoint, PeerTask, takes_context};
use crate::access::{Refusal, RefusalKind, new_id};
use crate::runs::{Extras, NewRun};

/// The longest id that a peer may give.
const MAX_ID_BYTES: usize = 128;
const MAX_LINEAGE: usize = 16;

/// What a peer asks of an endpoint.
#[derive(Debug, Serialize)]
pub struct TaskRequest {
    /// The message's id.
    pub message: String,
    /// The task that it answers, if it starts none.
    pub task: Option<String>,
    /// The context that the task is part of. Without one, it begins its own.
    pub context_id: Option<String>,
    /// What ties it to work in other systems.
    pub correlation: Option<String>,
    /// The agents or tasks that led to it.
    pub lineage: Vec<String>,
    /// Its class.
    pub task_type: Option<String>,
    /// The version of the contract that the peer wrote to.
    pub contract_version: Option<String>,
    /// The input.
    pub input: Value,
    /// The context that the agent's contract asks for.
    pub context: Map<String, Value>,
}

fn invalid(detail: impl Into<String>) -> Refusal {
    Refusal::invalid("bad_task", detail)
}

pub(super) fn reused() -> Refusal {
    invalid("this `messageId` was used for another message")
}

/// The one of `accepted` that `named` means. Where there are any, one must be named.
fn one_of(key: &str, accepted: &[String], named: Option<&str>) -> Result<Option<String>> {
    let found = accepted.iter().find(|each| named.is_some_and(|named| each.eq_ignore_ascii_case(named.trim())));
    match (found, accepted) {
        (None, []) if named.is_some() => bail!(invalid(format!("this endpoint takes no `metadata.{key}`"))),
        (None, [_, ..]) => bail!(invalid(format!("`metadata.{key}` must be one of: {}", accepted.join(", ")))),
        _ => Ok(found.cloned()),
    }
}

/// What is wrong on this side is for the operator's log, and not for a peer.
pub(super) fn conceal(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<Refusal>() {
        Some(Refusal { code: "idempotency_key_reused", .. }) => reused().into(),
        Some(Refusal { kind: kind @ RefusalKind::Busy { .. }, .. }) => {
            Refusal::new(*kind, "busy", "this endpoint has reached a limit; try again later").into()
        }
        Some(Refusal { code, .. }) if *code != "bad_task" => {
            tracing::warn!("a peer's task cannot start: {error:#}");
            Refusal::new(RefusalKind::Unavailable, "unavailable", "this agent cannot take tasks now").into()
        }
        _ => error,
    }
}

impl Endpoint {
    /// Starts a task, or answers one, which is stored before this returns. With `wait`, it has also ended or waits for a person.
    pub async fn send(&self, request: TaskRequest, wait: bool) -> Result<PeerTask> {
        if let Some(id) = request.task.clone() {
            return self.answer(&id, request, wait).await;
        }
        let (profile, did) = (self.profile(), &self.member.did);
        let claim = self.claim(&request);
        let origin = self.origin(&request)?;
        let only = Some(&profile.accepted_task_types).filter(|types| types.len() == 1).map(|types| types[0].as_str());
        let task = one_of("taskType", &profile.accepted_task_types, request.task_type.as_deref().or(only))?;
        let new = NewRun {
            task,
            session: Some(format!("{did} {}", origin.context)),
            ..self.version.new_run(&request.input, &self.context(request.context, &origin)?)?
        };
        let peer = Peer { origin, scopes: profile.data_scopes.clone() };
        let lineage = Lineage { approval: profile.approval(), peer: Some(peer.into()), ..Lineage::default() };
        let extras = Extras { lineage: Some(lineage), timeout_ms: profile.timeout_ms, ..Extras::default() };
        let envelope = self.member.start(new, claim, wait, extras).await.map_err(conceal)?;
        self.shown(self.row(&envelope.run).await?, Some(envelope)).await
    }

    /// The digests of a message's id and of its content, where a repeated message is to do nothing new.
    pub(super) fn claim(&self, request: &TaskRequest) -> Option<(Digest, Digest)> {
        let digest = |mut json: Value| (json.sort_all_objects(), Digest::of(json.to_string().as_bytes())).1;
        let key = json!([self.member.did, self.agent().id(), self.id, request.message]);
        (!self.profile().rerun_on_retry).then(|| (digest(key), digest(json!(request))))
    }

    fn origin(&self, request: &TaskRequest) -> Result<Origin> {
        let (profile, TaskRequest { message, context_id, correlation, lineage, .. }) = (self.profile(), request);
        ensure!(lineage.len() <= MAX_LINEAGE, invalid(format!("`lineage` lists at most {MAX_LINEAGE} ids")));
        let ids =
            [("messageId", Some(message)), ("contextId", context_id.as_ref()), ("correlationId", correlation.as_ref())];
        let ids = ids.into_iter().filter_map(|(key, id)| Some((key, id?)));
        for (key, id) in ids.chain(lineage.iter().map(|id| ("lineage", id))) {
            let is_fit = (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic());
            ensure!(
                is_fit,
                invalid(format!("an id in `{key}` is 1 to {MAX_ID_BYTES} ASCII characters, with no spaces"))
            );
        }
        let missing = |key| invalid(format!("this endpoint needs `metadata.{key}`"));
        ensure!(!profile.require_correlation_id || correlation.is_some(), missing("correlationId"));
        ensure!(!profile.require_lineage || !lineage.is_empty(), missing("lineage"));
        Ok(Origin {
            endpoint: self.id.clone(),
            message: message.clone(),
            context: context_id.clone().unwrap_or_else(|| new_id("ctx_")),
            correlation: correlation.as_ref().unwrap_or(message).clone(),
            contract_version: one_of(
                "contractVersion",
                &profile.contract_versions,
                request.contract_version.as_deref(),
            )?,
            lineage: lineage.clone(),
        })
    }

    /// What the peer gave, and under `a2a`, what the host knows of the task, where the contract has room for that.
    fn context(&self, mut given: Map<String, Value>, origin: &Origin) -> Result<Value> {
        let agent = self.agent();
        ensure!(given.is_empty() || takes_context(agent), invalid("this endpoint takes no `metadata.context`"));
        ensure!(!given.contains_key("a2a"), invalid("`metadata.context.a2a` is for the host to set"));
        let contract = agent.definition().contracts.context_requirements_schema.as_ref();
        if contract
            .and_then(|field| agent.manifest().schema(field))
            .is_none_or(|schema| !schema["properties"]["a2a"].is_null())
        {
            given.entry("a2a").or_insert(json!(origin))["peer"] = self.member.name.as_str().into();
        }
        Ok(given.into())
    }
}
