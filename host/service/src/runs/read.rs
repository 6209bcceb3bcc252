//! Reads runs for a member: their envelopes, their journals, and lists of them.

use std::sync::Arc;

use anyhow::Result;
use remit_journal::{Digest, Envelope, Outcome, Payloads, Reader, Record, Time, Usage, kind};
use remit_store::{Project, Run, RunFilter};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use utoipa::IntoParams;

use super::RunRow;
use crate::access::room::LONGEST_PAUSE;
use crate::access::{Member, Page, Paging, Permission};
use crate::bundle::Bundle;
use crate::command::Command;
use crate::history::{find_run, read_run};
use crate::unfinished::Unfinished;

const MANY_CALLS: u64 = 500;

/// Which runs to list.
#[derive(Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RunQuery {
    /// Only those whose id starts with this.
    pub prefix: Option<String>,
    /// Only this agent's.
    pub agent: Option<String>,
    /// Only those of this version.
    pub version: Option<String>,
    /// Only those that this person or DID started, or answered a request in.
    pub actor: Option<String>,
    /// Only those that called an import that starts so, such as `tool:erp/`.
    pub import: Option<String>,
    /// Only those with this outcome, or `waiting` or `unfinished`.
    pub outcome: Option<String>,
    /// Only those that this run started.
    pub parent: Option<String>,
    /// Only those that started since: `2027-01-02`, `2027-01-02T08:00:00Z` or `7d`.
    #[param(value_type = Option<String>)]
    pub since: Option<Time>,
    /// Only those that started before.
    #[param(value_type = Option<String>)]
    pub until: Option<Time>,
}

impl RunQuery {
    /// Replaces a `parent` that is the start of an id, or `last`, with the whole id.
    pub async fn resolve(&mut self, project: &remit_store::Project) -> Result<()> {
        if let Some(parent) = &mut self.parent {
            *parent = find_run(project, parent).await?.run;
        }
        Ok(())
    }

    /// The store's filter for the first `limit` of them.
    pub fn filter(&self, limit: u32) -> RunFilter<'_> {
        let Self { prefix, agent, version, actor, import, outcome, parent, since, until } = self;
        let [agent, version, actor, import, outcome, parent] =
            [agent, version, actor, import, outcome, parent].map(Option::as_deref);
        let prefix = prefix.as_deref().unwrap_or_default();
        RunFilter {
            prefix,
            agent,
            version,
            actor,
            import,
            outcome,
            parent,
            since: *since,
            until: *until,
            limit,
            ..Default::default()
        }
    }
}

impl From<Run> for RunRow {
    fn from(run: Run) -> Self {
        let mut row = json!(run);
        if run.is_waiting() {
            row["outcome"] = Outcome::Waiting.as_str().into();
        }
        Self(row)
    }
}

pub(super) fn unended(
    run: Arc<str>,
    (agent, version, digest): (Arc<str>, Arc<str>, Digest),
    outcome: Outcome,
    usage: Usage,
) -> Envelope {
    Envelope {
        run,
        agent,
        version,
        digest,
        ending: outcome.into(),
        decision: None,
        message: None,
        result: None,
        quality: None,
        usage,
    }
}

/// How `run` stands, as the store has it. What has been erased is absent.
pub(crate) async fn envelope(project: &Project, mut run: Run) -> Result<Envelope> {
    let identity = (run.start.agent.clone(), run.start.version.clone(), run.start.digest);
    let mut envelope = unended(run.run.as_str().into(), identity, Outcome::Running, Usage::default());
    if let Some(end) = run.end.clone() {
        (envelope.ending, envelope.usage) = (end.ending, end.usage);
        let mut note = |record: &Record, payloads: &Payloads<'_>| {
            if record.kind == kind::OUTCOME {
                let text = |name| payloads.get(name).map(String::from_utf8).transpose();
                let json = |name| anyhow::Ok(text(name)?.map(RawValue::from_string).transpose()?);
                (envelope.message, envelope.result, envelope.quality) =
                    (text("message")?, json("result")?, json("quality")?);
            }
            Ok(())
        };
        // The last record of a long run is enough, unless it shares a payload's part with an earlier one.
        if end.usage.calls > MANY_CALLS
            && let Some(last) =
                project.records(&run.run, project.length(&run.run).await?.saturating_sub(1)).await?.pop()
            && let mut reader = Reader::at(&last)
            && let Ok(payloads) = reader.push(&last)
            && last.id == end.head
            && payloads.names().all(|name| payloads.get(name).is_some())
        {
            note(&last, &payloads)?;
        } else {
            read_run(project, &mut run, note).await?;
        }
    } else if run.is_waiting()
        // It may have been taken up since its row was read.
        && let Ok(unfinished) = Unfinished::read(project, &run.run).await
        && let (usage, pending) = (unfinished.script.usage(), unfinished.awaited(project).await)
        && let Some(first) = pending.first()
    {
        let why: Vec<_> = pending.iter().map(|pending| pending.message.as_str()).collect();
        (envelope.ending, envelope.usage) = (Outcome::Waiting.into(), usage);
        (envelope.decision, envelope.message) = (Some(first.request.decision.clone()), Some(why.join("; ")));
    }
    Ok(envelope)
}

impl Member {
    /// How the run `name` stands; with `wait`, once it has ended or waits for a person.
    pub async fn run(&self, name: &str, wait: bool) -> Result<Envelope> {
        self.require(Permission::Read)?;
        let look = async |name: &str| envelope(&self.project, find_run(&self.project, name).await?).await;
        let is_awaited = |standing: &Envelope| wait && standing.ending.outcome == Outcome::Running;
        let mut standing = look(name).await?;
        // With no room to wait, the caller is still told of the run, which they may have just started.
        if is_awaited(&standing)
            && let Ok(mut hold) = self.hold()
        {
            while is_awaited(&standing) && self.instance().outlasts(&standing.run) {
                hold.pause().await;
                standing = look(&standing.run).await?;
            }
        }
        if !is_awaited(&standing) {
            return Ok(standing);
        }
        // It may have ended as this node stops. If not, a caller who asks again at once is slowed.
        tokio::time::sleep(LONGEST_PAUSE).await;
        look(&standing.run).await
    }

    /// Runs, newest first.
    pub async fn runs(&self, mut query: RunQuery, paging: &Paging) -> Result<Page<RunRow>> {
        self.require(Permission::Read)?;
        query.resolve(&self.project).await?;
        let runs =
            self.project.runs(RunFilter { before: paging.after.as_deref(), ..query.filter(paging.fetch()?) }).await?;
        paging.page(runs, |row: &RunRow| row.0["run"].as_str().unwrap_or_default().into())
    }

    /// A run's records with their salts and its proof, for a reader to check the chain. It lacks only the component of an export.
    pub async fn journal(&self, name: &str) -> Result<Bundle> {
        self.require(Permission::Read)?;
        let run = find_run(&self.project, name).await?;
        let bundle = Bundle::from_store(&self.project, &run.run).await?.without_component();
        Ok(if self.require_payloads(&run).is_ok() { bundle } else { bundle.without_payloads() })
    }

    /// Payloads hold what a run read of its caller's files, and recalled of its subject.
    pub(crate) fn require_payloads(&self, run: &Run) -> Result<()> {
        if run.start.caller == self.did { Ok(()) } else { self.require(Permission::Export) }
    }

    /// All that is needed to verify and replay a run. Taking it out is recorded.
    pub async fn export(&self, name: &str) -> Result<Bundle> {
        self.require(Permission::Export)?;
        let bundle = Bundle::from_store(&self.project, name).await?;
        let body = json!({ "run": bundle.run });
        self.command(Command::Announce { name: "export_run", permission: Permission::Export, body })
            .await
            .map(|_| bundle)
    }
}
