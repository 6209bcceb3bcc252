//! Conversations. A message that starts with `@agent` hands off to a run, as its sender.

mod handoff;

use anyhow::{Result, ensure};
use remit_journal::{Envelope, Payload, Reader, Record, Time, kind};
use remit_store::Thread;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{NewRun, ShownEnvelope, envelope};
use crate::access::{Member, Page, Paging, Permission, Refusal, new_id};

/// The kind of these threads.
pub(crate) const CONVERSATION: &str = "conversation";
/// The agent that `@agent` means.
const DEFAULT_AGENT: &str = "conversation";
const MAX_MESSAGE_BYTES: usize = 64 << 10;

/// A conversation.
#[derive(Debug, Serialize, ToSchema)]
pub struct ThreadInfo {
    id: String,
    #[schema(value_type = String, format = DateTime)]
    created_at: Time,
}

/// A message to add.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub struct NewMessage {
    /// `@agent GOAL` hands off to the project's `conversation` agent, or the one that the thread was handed over to;
    /// and `@KEY GOAL` to any other. For code or a workflow, a goal that is a JSON object or array is the input.
    #[schema(min_length = 1)]
    pub text: String,
    /// Answers when the run that it hands off to has ended or waits for a person.
    #[serde(default)]
    pub wait: bool,
}

/// A person's message, or a handoff with how its run stands.
#[derive(Debug, Serialize, ToSchema)]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub struct Message {
    pub thread: String,
    pub clock: u64,
    /// `core.user.message.v1` or `core.work.delegation.v1`.
    pub kind: String,
    pub actor: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<ShownEnvelope>,
}

/// A goal for a work loop.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkLoop {
    goal: String,
    /// A published agent, if not `conversation`.
    agent: Option<String>,
    /// Answers when the loop has ended or waits for a person.
    #[serde(default)]
    wait: bool,
}

impl From<Thread> for ThreadInfo {
    fn from(Thread { id, created_at, .. }: Thread) -> Self {
        Self { id, created_at }
    }
}

impl Message {
    fn of(record: Record, text: Option<String>, run: Option<Envelope>) -> Self {
        let Record { thread, clock, kind, actor, at, .. } = record;
        Self {
            thread: thread.to_string(),
            clock,
            kind: kind.into(),
            actor: actor.to_string(),
            at,
            text,
            run: run.map(ShownEnvelope),
        }
    }
}

impl Member {
    /// Starts a work loop on a goal.
    pub async fn work_loop(&self, WorkLoop { goal, agent, wait }: WorkLoop, key: Option<&str>) -> Result<Envelope> {
        let (agent, input) = (agent.unwrap_or(DEFAULT_AGENT.into()), Some(to_raw_value(&goal)?));
        self.start_run(NewRun { agent, input, wait, ..NewRun::default() }, key).await
    }

    /// The project's threads, oldest first.
    pub async fn threads(&self, paging: &Paging) -> Result<Page<ThreadInfo>> {
        self.require(Permission::Read)?;
        let threads = self.project.threads(CONVERSATION, paging.after.as_deref(), paging.fetch()?).await?;
        paging.page(threads, |thread: &ThreadInfo| thread.id.clone())
    }

    async fn thread(&self, id: &str) -> Result<String> {
        let thread = self.project.thread(id.trim()).await?.filter(|thread| thread.kind == CONVERSATION);
        Ok(thread.ok_or_else(|| Refusal::not_found("thread_not_found", "this project has no thread with that id"))?.id)
    }

    /// A thread's messages and handoffs, in order.
    pub async fn messages(&self, thread: &str, paging: &Paging) -> Result<Page<Message>> {
        self.require(Permission::Read)?;
        let messages = self.read_messages(&self.thread(thread).await?, paging.clock()?, paging.fetch()?.into()).await?;
        paging.page(messages, |message: &Message| message.clock.to_string())
    }

    /// The first message of each of the project's threads, the newest thread first.
    pub async fn openings(&self, paging: &Paging) -> Result<Page<Message>> {
        self.require(Permission::Read)?;
        let (before, mut openings) = (paging.after.as_deref().unwrap_or("~"), Vec::new());
        for thread in self.project.latest_threads(CONVERSATION, before, paging.fetch()?).await? {
            openings.extend(self.read_messages(&thread.id, 0, 1).await?);
        }
        paging.page(openings, |message: &Message| message.thread.clone())
    }

    /// The `count` messages and handoffs of a thread that come before the clock `before`, or are its last.
    pub async fn messages_before(&self, thread: &str, before: Option<u64>, count: u64) -> Result<Vec<Message>> {
        self.require(Permission::Read)?;
        let thread = self.thread(thread).await?;
        let end = self.project.length(&thread).await?.min(before.unwrap_or(u64::MAX));
        self.read_messages(&thread, end.saturating_sub(count), count.min(end)).await
    }

    async fn read_messages(&self, thread: &str, from: u64, count: u64) -> Result<Vec<Message>> {
        let mut messages = Vec::new();
        for record in self.project.some_records(thread, from, count as u32).await? {
            let text = Reader::at(&record).push(&record)?.get("text").map(String::from_utf8).transpose()?;
            let run = match record.body::<Value>()?["run"].as_str() {
                Some(run) => self.project.run(run).await?,
                None => None,
            };
            let run = if let Some(run) = run { Some(envelope(&self.project, run).await?) } else { None };
            messages.push(Message::of(record, text, run));
        }
        Ok(messages)
    }

    /// Adds a message to `thread`, or opens a thread with it. Where it hands off, gives the handoff too.
    pub async fn post(&self, thread: Option<&str>, NewMessage { text, wait }: NewMessage) -> Result<Vec<Message>> {
        self.require(Permission::Run)?;
        self.require_room()?;
        let thread = if let Some(id) = thread { self.thread(id).await? } else { new_id("thr_") };
        let unfit = Refusal::invalid(
            "bad_message",
            format!("a message has some text, and at most {} KiB", MAX_MESSAGE_BYTES >> 10),
        );
        ensure!(!text.trim().is_empty() && text.len() <= MAX_MESSAGE_BYTES, unfit);
        let ready = self.hand_off(&thread, &text).await?;

        let mut transaction = self.project.begin().await?;
        let payloads = [Payload::whole("text", &text)];
        let said = transaction
            .append(&thread, CONVERSATION, &self.did, kind::MESSAGE, &json!({ "thread": thread }), &payloads)
            .await?;
        let mut messages = vec![Message::of(said, Some(text), None)];
        let Some(ready) = ready else { return transaction.commit().await.map(|()| messages) };
        let body =
            json!({ "run": ready.task.id, "agent": ready.agent.agent().id(), "definition": ready.task.definition });
        let handoff = transaction.append(&thread, CONVERSATION, &self.did, kind::DELEGATION, &body, &[]).await?;
        transaction.commit().await?;
        messages.push(Message::of(handoff, None, Some(self.set_going(ready, wait).await?)));
        Ok(messages)
    }
}
