//! What a peer is told of its own tasks. Nothing of a run reaches a peer in any other way.

use std::sync::Arc;

use anyhow::Result;
use remit_definition::Agent;
use remit_journal::body::Origin;
use remit_journal::{Ending, Envelope, Outcome, Reason, Time};
use remit_store::Run;
use remit_store::edge::{TaskFilter, TaskRow, Tasks};
use serde_json::Value;

use super::{Endpoint, Turn};
use crate::access::Refusal;
use crate::runs::envelope;

/// A run, as its peer may see it.
#[derive(Debug)]
pub struct PeerTask {
    /// The run's id.
    pub id: String,
    /// How it came in.
    pub origin: Origin,
    /// How it stands.
    pub ending: Ending,
    /// When that last changed.
    pub updated_at: Time,
    /// Why it is blocked, where the cause lies in the request. Redacted.
    pub message: Option<String>,
    /// What it waits for its peer to answer, redacted.
    pub question: Option<Turn>,
    /// Whether it is redacted by patterns, which cannot see into bytes.
    pub has_patterns: bool,
    /// Its result, redacted.
    pub result: Option<Value>,
}

impl Endpoint {
    fn tasks(&self) -> Tasks<'_> {
        Tasks { project: &self.member.project, caller: &self.member.did, agent: self.agent().id(), endpoint: &self.id }
    }

    pub(super) async fn row(&self, id: &str) -> Result<TaskRow> {
        let found = if id.contains(char::is_control) { None } else { self.tasks().find(id).await? };
        Ok(found.ok_or_else(|| Refusal::not_found("task_not_found", format!("you have no task `{id:.100}` here")))?)
    }

    /// Without an `envelope`, it has no message and no result.
    pub(super) async fn shown(
        &self,
        TaskRow { run, origin, updated_at }: TaskRow,
        envelope: Option<Envelope>,
    ) -> Result<PeerTask> {
        let unended = if run.is_waiting() { Outcome::Waiting } else { Outcome::Running };
        // After a call, a message can quote what a tool or a child said.
        let has_called = envelope.as_ref().is_none_or(|envelope| envelope.usage.calls > 0);
        let (ending, message, result) = match envelope {
            Some(Envelope { ending, message, result, .. }) => (ending, message, result),
            None => (run.end.as_ref().map_or(unended.into(), |end| end.ending.clone()), None, None),
        };
        let is_theirs =
            ending.reason == Some(Reason::AmbiguousGoal) || ending.reason == Some(Reason::InputInvalid) && !has_called;
        let mut message = message.filter(|_| is_theirs).map(Value::from);
        let mut result: Option<Value> = result.map(|json| serde_json::from_str(json.get())).transpose()?;
        let has_patterns = self.redact(&run, Vec::from_iter(message.iter_mut().chain(&mut result))).await?;
        let message = message.and_then(|text| text.as_str().map(String::from));
        let question = self.question(&run).await?.filter(|_| ending.outcome == Outcome::Waiting).map(|(turn, _)| turn);
        Ok(PeerTask { id: run.run, origin, ending, updated_at, message, question, has_patterns, result })
    }

    /// The version of the agent that `run` is of.
    pub(super) async fn ran(&self, run: &Run) -> Result<Arc<Agent>> {
        self.member.instance().definition(&self.member.project, run.start.digest).await
    }

    /// By the version that ran and by this one, so that neither tightening nor loosening a profile uncovers anything.
    /// Says whether either has patterns.
    pub(super) async fn redact(&self, run: &Run, values: Vec<&mut Value>) -> Result<bool> {
        let (ran, current) = (self.ran(run).await?, &self.profile().redaction);
        let earlier = ran.definition().interop.a2a().map(|profile| &profile.redaction);
        let both = Vec::from_iter(earlier.filter(|earlier| *earlier != current).into_iter().chain([current]));
        for value in values {
            both.iter().for_each(|redaction| redaction.apply(value));
        }
        Ok(both.iter().any(|redaction| !redaction.patterns.is_empty()))
    }

    /// The caller's task `id`.
    pub async fn task(&self, id: &str) -> Result<PeerTask> {
        let row = self.row(id).await?;
        let envelope = envelope(&self.member.project, row.run.clone()).await?;
        self.shown(row, Some(envelope)).await
    }

    /// A page of the caller's tasks, without their results, and how many match in all.
    pub async fn list(&self, filter: &TaskFilter) -> Result<(Vec<PeerTask>, u64)> {
        // Only for speed: the tasks that this has yet to reach are listed too.
        if let Err(error) = self.member.catch_up().await {
            tracing::warn!("{error:#}");
        }
        let ((rows, count), mut tasks) = (self.tasks().list(filter).await?, Vec::new());
        for row in rows {
            tasks.push(self.shown(row, None).await?);
        }
        Ok((tasks, count))
    }

    /// Cancels the caller's task `id`. One that is cancelled already stays so.
    pub async fn cancel(&self, id: &str) -> Result<PeerTask> {
        let TaskRow { run, .. } = self.row(id).await?;
        if run.end.is_none_or(|end| end.ending.outcome != Outcome::Cancelled) {
            self.member.cancel(&run.run).await?;
        }
        self.task(id).await
    }

    /// Waits until `task` may stand otherwise. False where this node is stopping, and will not see that.
    pub async fn changes(&self, task: &PeerTask) -> Result<bool> {
        let mut hold = self.member.hold()?;
        while self.member.instance().outlasts(&task.id) {
            hold.pause().await;
            let TaskRow { run, updated_at, .. } = self.row(&task.id).await?;
            // A parent that waits for a child has parked before that child asks anyone.
            let is_as_it_was = match task.ending.outcome {
                Outcome::Waiting => run.is_waiting() && updated_at == task.updated_at,
                _ => run.end.is_none() && !run.is_waiting(),
            };
            if !is_as_it_was {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
