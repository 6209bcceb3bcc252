//! The requests that wait for a person, and a member's answers to them.

use anyhow::{Result, ensure};
use remit_definition::spec::RiskTier;
use remit_journal::decision::{Subject, Verdict};
use remit_journal::{Digest, Envelope, Time};
use remit_runtime::{CancellationToken, Pending, Said};
use remit_store::{Run, RunFilter};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::shown;
use super::start::Ready;
use crate::access::{Member, Page, Paging, Permission, Refusal};
use crate::history::find_run;
use crate::unfinished::{Takeover, Unfinished};

shown!(
    /// A request that has no answer, with the exact call.
    OpenRequest(Value) as "Request" like RequestFields
);

/// A question for a person.
#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct RequestFields {
    id: String,
    /// The id of its record, which covers the exact call.
    record: String,
    run: String,
    agent: String,
    version: String,
    caller: String,
    /// `approval`, `grant`, `question`, `unknown_result`, `timeout`, `low_confidence`, `stalled` or `restored`.
    subject: String,
    message: String,
    import: Option<String>,
    /// The call's exact arguments.
    request: Option<String>,
    data: Option<String>,
    /// Whether `data` is not text, and so is written with `\xNN` escapes.
    is_escaped: bool,
    addressed_to: Vec<String>,
    /// Who may answer. Empty means anyone who may approve.
    approvers: Vec<String>,
    #[schema(format = DateTime)]
    expires_at: String,
}

/// What a person says to a request.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Answer {
    /// Why; for an agent's question, the answer.
    pub reason: Option<String>,
    /// For approving an effect whose result is unknown: it did happen, with this result, so do not repeat it.
    #[schema(value_type = Option<Value>)]
    pub result: Option<Box<RawValue>>,
    /// The `record` of the request that was shown. The answer is refused where the request has another.
    #[schema(value_type = Option<String>)]
    pub record: Option<Digest>,
    /// Answers when the run has ended or waits again.
    pub wait: bool,
}

impl OpenRequest {
    /// `pending`, which is of `run`.
    pub fn of(run: &Run, Pending { record, request, message, arguments, data }: &Pending) -> Self {
        // Two different calls must never look alike to whoever approves one.
        let exact =
            |bytes: &Vec<u8>| str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), String::from);
        let more = json!({
            "id": request.decision, "record": record, "run": run.run, "agent": run.start.agent, "version": run.start.version, "caller": run.start.caller,
            "message": message, "request": arguments.as_ref().map(exact), "data": data.as_ref().map(exact),
            "expires_at": Time(request.expires_at), "is_escaped": data.as_ref().is_some_and(|bytes| str::from_utf8(bytes).is_err()),
        });
        let mut row = json!(request);
        more.as_object().into_iter().flatten().for_each(|(key, value)| row[key] = value.clone());
        Self(row)
    }
}

impl Answer {
    /// What `by` says with this to `pending`.
    pub fn to(self, pending: &Pending, verdict: Verdict, by: std::sync::Arc<str>) -> Result<(String, Said)> {
        let is_settling = pending.request.subject == Subject::UnknownResult && verdict == Verdict::Approved;
        let misplaced =
            Refusal::invalid("bad_result", "a result is only for approving an effect whose result is unknown");
        ensure!(self.result.is_none() || is_settling, misplaced);
        let other = Refusal::conflict("request_changed", "this is not the request that was shown; look at it again");
        ensure!(self.record.is_none_or(|shown| shown == pending.record), other);
        let result = self.result.map(|json| json.get().to_owned());
        Ok((pending.request.decision.clone(), Said { verdict, by, message: self.reason, result }))
    }
}

impl Member {
    /// The open requests of the runs that wait, the newest run first. `limit` counts runs.
    pub async fn decisions(&self, paging: &Paging) -> Result<Page<OpenRequest>> {
        self.require(Permission::Read)?;
        let filter = RunFilter {
            outcome: Some("waiting"),
            before: paging.after.as_deref(),
            limit: paging.fetch()?,
            ..Default::default()
        };
        let (Page { items: runs, next }, mut items) =
            (paging.page(self.project.runs(filter).await?, |run: &Run| run.run.clone())?, Vec::new());
        for run in runs {
            match Unfinished::read(&self.project, &run.run).await {
                Ok(unfinished) => {
                    items.extend(unfinished.script.pending.iter().map(|pending| OpenRequest::of(&run, pending)))
                }
                Err(error) if error.is::<Refusal>() => {}
                Err(error) => tracing::warn!("{}: {error:#}", run.run),
            }
        }
        Ok(Page { items, next })
    }

    /// The open requests of the run `name`, or else those of the first run below it that has any.
    pub async fn requests_of(&self, name: &str) -> Result<Vec<OpenRequest>> {
        self.require(Permission::Read)?;
        let mut requests = Vec::new();
        for pending in Unfinished::read(&self.project, name).await?.awaited(&self.project).await {
            let run = find_run(&self.project, pending.request.decision.split('_').nth(1).unwrap_or(name)).await?;
            requests.push(OpenRequest::of(&run, &pending));
        }
        Ok(requests)
    }

    /// Answers the request `id`, and goes on with its run.
    pub async fn decide(&self, id: &str, verdict: Verdict, answer: Answer) -> Result<Envelope> {
        self.require(Permission::Approve)?;
        let (instance, wait) = (self.instance(), answer.wait);
        let (unfinished, place) = (Unfinished::asking(&self.project, id).await?, instance.place(&self.project, 0)?);
        let answer = answer.to(unfinished.request(id)?, verdict, self.did.clone())?;
        let start = &unfinished.run.start;
        if verdict == Verdict::Approved && self.answers_for(&start.caller).await? {
            let risk = instance.definition(&self.project, start.digest).await?.definition().authority().risk_tier;
            let risk = unfinished.lineage().map_or(risk, |lineage| lineage.risk.max(risk));
            let detail = format!(
                "a run of {risk} risk is approved by someone other than its caller, or whoever shares their tokens"
            );
            ensure!(risk < RiskTier::High, Refusal::forbidden("own_run", detail));
        }
        let held = instance.hold(&unfinished.run.run.as_str().into());
        let takeover = Takeover {
            name: self.name.clone(),
            by: self.did.clone(),
            answer: Some(answer),
            observer: None,
            cancel: CancellationToken::new(),
        };
        let (agent, mut task) = instance.take_up(&self.project, unfinished, takeover).await?;
        task.queueing.place = Some(Box::new(place));
        self.set_going(Ready { agent, task, held }, wait).await
    }
}
