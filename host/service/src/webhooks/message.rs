//! What a receiver is sent, read from the journal as it stands at each attempt.

use anyhow::{Context, Result};
use remit_journal::decision::Request;
use remit_journal::{Digest, Reader, Time};
use remit_store::Project;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Topic;
use crate::history::WithPayloads;

#[derive(Serialize)]
pub(super) struct Message {
    /// The record's id.
    #[serde(skip)]
    pub id: Digest,
    #[serde(rename = "type")]
    pub topic: Topic,
    timestamp: Time,
    data: Data,
}

#[derive(Serialize)]
struct Data {
    #[serde(flatten)]
    origin: Value,
    #[serde(flatten)]
    detail: Detail,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Detail {
    Request(Value),
    /// The payload keeps its own text, so that no number in it is rounded.
    Event {
        name: Value,
        payload: Option<Box<RawValue>>,
    },
}

/// The record at `clock`. Its payloads may share parts with any record before it.
async fn shown(project: &Project, run: &str, clock: u64) -> Result<WithPayloads> {
    let record =
        project.some_records(run, clock, 1).await?.pop().with_context(|| format!("{run} has no record {clock}"))?;
    let (mut alone, mut reader) = (Reader::at(&record), Reader::at(&record));
    let own = alone.push(&record)?;
    let elsewhere = own.names().filter(|name| own.shared(name).is_none()).flat_map(|name| own.digests(name));
    for digest in Vec::from_iter(elsewhere) {
        project.holder(run, *digest).await?.inspect(|earlier| reader.take_parts(earlier));
    }
    let payloads = reader.push(&record)?;
    Ok(WithPayloads::new(record, Some(&payloads)))
}

impl Message {
    /// Tells of the record at `clock`. Content is null where it is erased, or `has_content` is false.
    pub async fn read(project: &Project, run: &str, clock: u64, has_content: bool) -> Result<Self> {
        let start = project.run(run).await?.with_context(|| format!("there is no run {run}"))?.start;
        let shown = shown(project, run, clock).await?;
        let (record, payloads) = (&shown.record, json!(shown)["payloads"].take());
        let topic = Topic::of(record).context("no webhook tells of that record")?;
        let content = |name| if has_content { &payloads[name] } else { &Value::Null };
        let detail = match topic {
            Topic::DecisionRequested => {
                let request: Request = record.body()?;
                Detail::Request(json!({
                    "decision": request.decision,
                    "subject": request.subject,
                    "import": request.call.map(|call| call.import),
                    "addressed_to": request.addressed_to,
                    "approvers": request.approvers,
                    "expires_at": Time(request.expires_at),
                    "message": content("message"),
                    "request": content("request"),
                    "data": content("data"),
                }))
            }
            Topic::EventEmitted => Detail::Event {
                name: payloads["request"].clone(),
                payload: content("data").as_str().map(serde_json::from_str).transpose()?,
            },
        };
        let origin = json!({
            "project": project.name(),
            "run": run,
            "clock": clock,
            "agent": start.agent,
            "version": start.version,
            "caller": start.caller,
        });
        Ok(Self { id: record.id, topic, timestamp: record.at, data: Data { origin, detail } })
    }
}
