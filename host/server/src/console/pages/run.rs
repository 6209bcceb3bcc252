//! One run: its timeline, what it used, whether it verifies, and what can be done with it.

use axum::extract::Path;
use axum::http::header::CONTENT_DISPOSITION;
use remit_definition::Budget;
use remit_journal::body::Start;
use remit_journal::delegation::Loan;
use remit_journal::{Outcome, Time};
use remit_service::insight::{Gauge, Rerun, STEPS, Step, Story};
use remit_service::trust::NewReview;

use super::agents::{Granted, grants};
use super::decisions::Request;
use super::prelude::*;
use crate::console::waterfall::{Bar, bars};
use crate::resources::lines;

pub(super) fn routes() -> Vec<Route> {
    vec![
        page(Permission::Read, "/runs/{run}", show),
        page(Permission::Read, "/runs/{run}/records/{clock}", record),
        change(Permission::Run, "/runs/{run}/cancel", cancel),
        change(Permission::Export, "/runs/{run}/export", export),
        change(Permission::Export, "/runs/{run}/replay", replay),
        change(Permission::Approve, "/runs/{run}/review", review),
    ]
}

#[derive(Deserialize)]
struct Window {
    /// The clock of a record on the page.
    from: Option<u64>,
}

#[derive(Deserialize)]
struct Review {
    approved: bool,
}

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage {
    visit: Visit,
    story: Story,
    /// What verifying found wrong, once it is done.
    faults: Option<Vec<String>>,
    requests: Vec<Request>,
    grants: Vec<Granted>,
    bars: Vec<Bar>,
}

#[derive(Template)]
#[template(path = "record.html")]
struct RecordPage {
    visit: Visit,
    step: Step,
}

#[derive(Template)]
#[template(path = "replay.html")]
struct ReplayPage {
    visit: Visit,
    run: String,
    rerun: Rerun,
}

impl RunPage {
    fn start(&self) -> Option<Start<'_>> {
        self.story.start.as_ref()?.record.body().ok()
    }

    /// The payload `name` of its outcome.
    fn payload(&self, name: &str) -> Option<String> {
        self.story.last.as_ref()?.payloads.iter().find(|(own, _)| own == name).map(|(_, bytes)| readable(bytes))
    }

    fn may_cancel(&self) -> bool {
        let (visit, run) = (&self.visit, &self.story.run);
        run.end.is_none()
            && (visit.may(Permission::Stop) || visit.may(Permission::Run) && run.start.caller == visit.did)
    }

    fn is_live(&self) -> bool {
        self.story.run.end.is_none() || self.faults.is_none()
    }

    /// How long after the run's start a step came.
    fn offset(&self, step: &Step) -> String {
        match (step.record.at.0 - self.story.run.start.started_at.0) as f64 / 1e6 {
            seconds @ ..100.0 => format!("{seconds:.3} s"),
            seconds => (seconds * 1e3).took(),
        }
    }

    fn child(&self, step: &Step) -> Option<String> {
        step.record.body::<Loan>().ok().map(|loan| loan.run.to_string())
    }

    /// The clocks of the page's first record and its last.
    fn window(&self) -> (u64, u64) {
        let clock = |step: Option<&Step>| step.map_or(0, |step| step.record.clock);
        (clock(self.story.steps.first()), clock(self.story.steps.last()))
    }

    /// A budget's name, what is used of it, its limit, and how near that is.
    fn read(&self, Gauge { budget, used, limit }: &Gauge) -> (&str, String, String, &str) {
        let (name, write): (_, fn(&f64) -> String) = match budget {
            None => ("Spend", f64::dollars),
            Some(Budget::WallClock) => ("Time", f64::took),
            Some(Budget::Tokens) => ("Tokens", f64::brief),
            Some(Budget::Turns) => ("Turns", f64::brief),
            Some(Budget::Calls) => ("Calls", f64::brief),
            Some(_) => ("Fuel", f64::brief),
        };
        let class = match limit.map_or(0.0, |limit| used / limit) {
            1.0.. => "bad",
            0.8.. => "warn",
            _ => "info",
        };
        (name, write(used), limit.as_ref().map_or("no limit".into(), write), class)
    }
}

fn readable(bytes: &Option<Vec<u8>>) -> String {
    match bytes {
        Some(bytes) => {
            str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string().readable(), str::readable)
        }
        None => "(erased)".into(),
    }
}

async fn show(visit: Visit, Id(run): Id, window: Query<Window>) -> Answer<Response> {
    let story = visit.story(&run, window.from).await?;
    let outcome = story.run.outcome();
    // A run is signed when it ends or waits.
    let faults = if outcome == Outcome::Running { None } else { visit.faults_of(&story.run, story.length).await? };
    let is_sound = story.broken.is_none() && faults.as_ref().is_none_or(Vec::is_empty);
    let requests = match outcome == Outcome::Waiting && is_sound {
        // It may just have been answered.
        true => {
            visit.requests_of(&story.run.run).await.or_else(|error| error.downcast::<Refusal>().map(|_| Vec::new()))?
        }
        false => Vec::new(),
    };
    let requests = requests.into_iter().map(Request::of).collect::<Result<_, _>>()?;
    let grants = story.agent.as_ref().map(|agent| grants(&visit, agent)).unwrap_or_default();
    let is_at_head =
        story.run.end.is_none() && story.steps.last().is_some_and(|last| last.record.clock + 1 == story.length);
    let bars = bars(&story.steps, is_at_head.then(Time::now));
    html(RunPage { visit, story, faults, requests, grants, bars })
}

async fn record(visit: Visit, Path((_, run, clock)): Path<(String, String, u64)>) -> Answer<Response> {
    html(RecordPage { step: visit.step(&run, clock).await?, visit })
}

async fn cancel(visit: Visit, Id(run): Id) -> Answer<Redirect> {
    Ok(visit.go(&format!("/runs/{}", visit.cancel(&run).await?.run), "cancelled"))
}

async fn export(visit: Visit, Id(run): Id) -> Answer<Response> {
    let bundle = visit.export(&run).await?;
    Ok(([(CONTENT_DISPOSITION, format!("attachment; filename={}.jsonl", bundle.run))], lines(bundle)?).into_response())
}

async fn replay(visit: Visit, Id(run): Id) -> Answer<Response> {
    html(ReplayPage { rerun: visit.replay(&run).await?, visit, run })
}

async fn review(visit: Visit, Id(run): Id, review: Form<Review>) -> Answer<Redirect> {
    visit.review(&run, NewReview { approved: review.approved, actor: None }).await?;
    Ok(visit.go(&format!("/runs/{}", run.encoded()), "reviewed"))
}
