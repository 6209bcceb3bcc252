//! Tells the operator's own services of decision requests and emitted events.

mod message;
mod outlet;
mod signature;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use remit_definition::wit::EVENTS;
use remit_journal::{Commit, Record, Time, body, kind};
use remit_store::Project;
use remit_store::queue::Job;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::Config;
use crate::instance::{Instance, LOCAL_PROJECT};
use message::Message;
pub(crate) use outlet::Outlet;

const DEFAULT_TIMEOUT_MS: u64 = 10_000;
/// A delivery holds one of the node's few places for jobs until it ends.
const MAX_TIMEOUT_MS: u64 = 30_000;

/// The operator's `[webhooks.NAME]` settings.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WebhookConfig {
    url: Outlet,
    secret_env: String,
    events: Option<Vec<Topic>>,
    projects: Option<Vec<String>>,
    content: Option<bool>,
    timeout_ms: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Topic {
    #[serde(rename = "decision.requested")]
    DecisionRequested,
    #[serde(rename = "event.emitted")]
    EventEmitted,
}

/// A job's payload. It holds no content, because erasing does not reach the queue.
#[derive(Serialize, Deserialize)]
struct Delivery {
    webhook: String,
    run: String,
    clock: u64,
}

impl Topic {
    fn of(record: &Record) -> Option<Self> {
        let is_emitted = |call: body::Call<'_>| call.import == EVENTS && call.status == Some(body::Status::Ok);
        match &*record.kind {
            kind::REQUEST => Some(Self::DecisionRequested),
            kind::CALL if record.body.contains(EVENTS) && record.body().is_ok_and(is_emitted) => {
                Some(Self::EventEmitted)
            }
            _ => None,
        }
    }
}

impl WebhookConfig {
    pub fn check(&self) -> Result<()> {
        ensure!(!self.secret_env.trim().is_empty(), "`secret_env` names a variable, or a file by its absolute path");
        let is_empty =
            self.events.as_ref().is_some_and(Vec::is_empty) || self.projects.as_ref().is_some_and(Vec::is_empty);
        ensure!(!is_empty, "with an empty `events` or `projects` nothing would be sent; leave it out to mean all");
        let is_bounded = self.timeout_ms.is_none_or(|timeout| (1..=MAX_TIMEOUT_MS).contains(&timeout));
        ensure!(is_bounded, "`timeout_ms` is from 1 to {MAX_TIMEOUT_MS}");
        Ok(())
    }

    /// The variables or files that hold its secrets.
    pub fn secrets(&self) -> Vec<String> {
        vec![self.secret_env.clone()]
    }

    /// Only a server delivers, so the command line's own project queues nothing unless it is named.
    fn wants(&self, project: &str, topic: Topic) -> bool {
        let names = |names: &Vec<String>| names.iter().any(|name| name.trim().eq_ignore_ascii_case(project));
        self.projects.as_ref().map_or(project != LOCAL_PROJECT, names)
            && self.events.as_ref().is_none_or(|topics| topics.contains(&topic))
    }

    async fn send(&self, message: &Message) -> Result<()> {
        let body = serde_json::to_string(message)?;
        let headers =
            signature::headers(&remit_connect::read_secret(&self.secret_env)?, &message.id.to_string(), &body)?;
        self.url.post(headers, body, Duration::from_millis(self.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS))).await
    }
}

/// The deliveries that `commit` calls for. Each payload is an object with the key `webhook`.
pub(crate) fn jobs(config: &Config, project: &Project, commit: &Commit) -> Vec<Job> {
    let mut jobs = Vec::new();
    for (name, hook) in &config.webhooks {
        let is_wanted = |record: &&Record| Topic::of(record).is_some_and(|topic| hook.wants(project.name(), topic));
        jobs.extend(commit.records.iter().filter(is_wanted).map(|record| Job {
            key: format!("webhook:{name}:{}", record.id),
            payload: json!(Delivery { webhook: name.clone(), run: commit.run.to_string(), clock: record.clock }),
            run_at: Time::now(),
        }));
    }
    jobs
}

impl Instance {
    /// Makes one attempt. A delivery that the config no longer asks for is dropped.
    pub(crate) async fn deliver(&self, project: &Project, job: Value) -> Result<()> {
        let (Delivery { webhook, run, clock }, config) = (serde_json::from_value(job)?, self.config());
        let Some(hook) = config.webhooks.get(&webhook) else {
            tracing::warn!(webhook, run, "a delivery is dropped, because its webhook is not in this node's config");
            return Ok(());
        };
        let message = Message::read(project, &run, clock, hook.content != Some(false)).await?;
        if !hook.wants(project.name(), message.topic) {
            return Ok(());
        }
        let sent = hook.send(&message).await;
        self.0.telemetry.count_delivery(&webhook, sent.is_ok());
        sent.with_context(|| format!("[webhooks.{webhook}]"))
    }
}
