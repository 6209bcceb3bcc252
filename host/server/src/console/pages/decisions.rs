//! The requests that wait for a person.

use remit_journal::decision::{Ruling, Subject, Verdict};
use remit_journal::{Digest, Time};
use remit_service::runs::{Answer as Word, OpenRequest};
use serde_json::value::RawValue;

use super::prelude::*;
use crate::console::guard::local;

pub(super) fn routes() -> Vec<Route> {
    let saying = |verdict| async move |visit, id, form| answer(visit, id, verdict, form).await;
    vec![
        page(Permission::Read, "/decisions", list),
        change(Permission::Approve, "/decisions/{decision}/approve", saying(Verdict::Approved)),
        change(Permission::Approve, "/decisions/{decision}/decline", saying(Verdict::Declined)),
    ]
}

/// An [`OpenRequest`], as the API gives it.
#[derive(Deserialize)]
pub(super) struct Request {
    pub id: String,
    pub record: Digest,
    pub run: String,
    pub agent: String,
    pub version: String,
    pub caller: String,
    pub subject: Subject,
    pub message: String,
    pub import: Option<String>,
    pub function: Option<String>,
    pub request: Option<String>,
    pub data: Option<String>,
    pub is_escaped: bool,
    pub policy: Option<Ruling>,
    pub addressed_to: Vec<String>,
    pub approvers: Vec<String>,
    pub expires_at: Time,
}

impl Request {
    pub fn of(OpenRequest(request): OpenRequest) -> serde_json::Result<Self> {
        serde_json::from_str(&request.to_string())
    }

    /// What it asks, and what to say for yes.
    pub fn wording(&self) -> (&str, &str) {
        match self.subject {
            Subject::Approval => ("asks to make a call", "Approve"),
            Subject::Grant => ("asks for a tool, for the rest of its run", "Grant"),
            Subject::Question => ("has a question", "Answer"),
            Subject::UnknownResult => ("sent a call that may or may not have happened", "Approve"),
            Subject::Timeout => ("is out of time, and asks for as much again", "Approve"),
            Subject::LowConfidence => ("is not confident of its result", "Release"),
            Subject::Stalled => ("makes no progress, and asks to try again", "Approve"),
            Subject::Restored => ("asks to go on after the store was restored", "Approve"),
        }
    }

    pub fn is_question(&self) -> bool {
        self.subject == Subject::Question
    }

    pub fn is_in_doubt(&self) -> bool {
        self.subject == Subject::UnknownResult
    }
}

#[derive(Deserialize)]
struct Said {
    /// That of the request on the page.
    record: Digest,
    #[serde(default)]
    reason: String,
    #[serde(default)]
    result: String,
    /// The page.
    back: Option<String>,
}

#[derive(Template)]
#[template(path = "decisions.html")]
struct Inbox {
    visit: Visit,
    requests: Vec<Request>,
    next: Option<String>,
}

async fn list(visit: Visit, cursor: Query<Cursor>) -> Answer<Response> {
    let Page { items, next } = visit.decisions(&cursor.of(20)).await?;
    html(Inbox { visit, requests: items.into_iter().map(Request::of).collect::<Result<_, _>>()?, next })
}

async fn answer(visit: Visit, Id(id): Id, verdict: Verdict, Form(said): Form<Said>) -> Answer<Redirect> {
    let result = said.result.given().map(RawValue::from_string).transpose();
    let result = result.map_err(|cause| Refusal::invalid("bad_result", format!("the result is not JSON: {cause}")))?;
    visit
        .decide(&id, verdict, Word { reason: said.reason.given(), result, record: Some(said.record), wait: false })
        .await?;
    let back = local(said.back.as_deref()).strip_prefix(&visit.base).filter(|path| path.starts_with("/runs/"));
    Ok(visit.go(back.unwrap_or("/decisions"), if verdict == Verdict::Approved { "approved" } else { "declined" }))
}
