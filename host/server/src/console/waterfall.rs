//! Where a run's time went: a bar for each call, child and wait among some of its records.

use remit_definition::wit::CONTEXT;
use remit_journal::body::{Call, Status};
use remit_journal::decision::{Answer, Request};
use remit_journal::delegation::Loan;
use remit_journal::{Record, Time, kind};
use remit_service::insight::Step;

use super::show::{Coloured, Number};

/// A wait for a person is drawn as at most this much of the time spent working, which it would otherwise dwarf.
const LONGEST_WAIT: f64 = 0.3;

pub(super) struct Bar {
    pub label: String,
    pub class: &'static str,
    /// The clock of the record that opens it.
    pub clock: u64,
    /// The run that it started.
    pub child: Option<String>,
    pub x: String,
    pub width: String,
    pub took: String,
}

/// A stretch between two of the steps, by their places.
struct Span {
    /// A call's number or a request's id, until it is closed.
    open: Option<String>,
    label: String,
    class: &'static str,
    child: Option<String>,
    ends: (usize, usize),
}

fn spans(steps: &[Step]) -> Vec<Span> {
    let (mut spans, mut loans) = (Vec::<Span>::new(), Vec::new());
    for (at, Step { record, told, .. }) in steps.iter().enumerate() {
        let opening = |key, label, class| Span { open: Some(key), label, class, child: None, ends: (at, steps.len()) };
        let mut close = |key: String, class| {
            if let Some(span) = spans.iter_mut().rfind(|span| span.open.as_ref() == Some(&key)) {
                (span.open, span.ends.1, span.class) = (None, at, Option::unwrap_or(class, span.class));
            }
        };
        match (&*record.kind, record.body::<Call<'_>>()) {
            // A child's bar is open already.
            (kind::INTENT, Ok(call)) if loans.contains(&call.call) => {}
            (kind::INTENT, Ok(call)) => spans.push(opening(call.call.to_string(), call.import.into(), "info")),
            (kind::RESULT, Ok(call)) => {
                close(call.call.to_string(), (call.status != Some(Status::Ok)).then(|| told.tone.class()))
            }
            (kind::CALL, Ok(call)) if call.import != CONTEXT => {
                let class = if call.status == Some(Status::Ok) { "info" } else { told.tone.class() };
                spans.push(Span { open: None, ends: (at, at), ..opening(String::new(), call.import.into(), class) })
            }
            (kind::REQUEST, _) => spans.extend(
                record.body().ok().map(|request: Request| opening(request.decision, "a person decides".into(), "ask")),
            ),
            (kind::ANSWER, _) => record.body().into_iter().for_each(|answer: Answer| close(answer.decision, None)),
            (kind::CHILD, _) => {
                if let Ok(Loan { call, run, agent, .. }) = record.body() {
                    loans.push(call);
                    let child = Some(run.to_string());
                    spans.push(Span { child, ..opening(call.to_string(), format!("agent:{agent}"), "good") });
                }
            }
            _ => {}
        }
    }
    spans
}

/// The bars of `steps`, of which any that is still open goes on `until` then.
pub(super) fn bars(steps: &[Step], until: Option<Time>) -> Vec<Bar> {
    let records: Vec<&Record> = steps.iter().map(|step| &step.record).collect();
    let Some(last) = records.last() else { return Vec::new() };
    let times: Vec<i64> = records.iter().map(|record| record.at.0).chain([until.unwrap_or(last.at).0]).collect();
    let gaps =
        times.windows(2).zip(&records).map(|(pair, from)| ((pair[1] - pair[0]).max(0) as f64, from.kind == kind::PARK));
    let worked: f64 = gaps.clone().filter(|(_, is_wait)| !is_wait).map(|(gap, _)| gap).sum();
    let mut places = vec![0.0];
    for (gap, is_wait) in gaps {
        places.push(places[places.len() - 1] + if is_wait { gap.min(worked * LONGEST_WAIT) } else { gap });
    }
    let (whole, least) = (places[records.len()].max(1.0), places[records.len()].max(1.0) / 200.0);
    let bar = |Span { open, label, class, child, ends: (from, to) }: Span| Bar {
        x: f64::min(places[from], whole - least).share(whole),
        width: f64::max(places[to] - places[from], least).share(whole),
        took: if open.is_some() { "open".into() } else { ((times[to] - times[from]) as f64 / 1000.0).took() },
        clock: records[from].clock,
        label,
        class,
        child,
    };
    spans(steps).into_iter().map(bar).collect()
}
