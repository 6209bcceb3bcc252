//! What `remit run` shows: the capability before, progress during, and the result after.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use remit_definition::Budget;
use remit_definition::wit::MODEL;
use remit_journal::{Envelope, Outcome, Reader, Record, body, kind};
use remit_runtime::Admitted;
use remit_service::Observer;
use remit_service::runs::Preview;
use serde_json::Value;

use super::changes::Changes;
use crate::Exit;
use crate::session::Session;
use crate::terminal::{DIM, block, count, grouped, line, out, print_json, safe_json, warn};
use crate::timeline::{self, Timeline};

const FRAME: Duration = Duration::from_millis(30);

/// Says what the run can do, and where this instance gives it less than it asks for.
pub fn capability(agent: &Admitted, task: Option<&str>) {
    let (asked, budgets, preview) = (agent.agent().budgets(), agent.budgets(), Preview::of(agent, task));
    for &budget in Budget::ALL.iter().filter(|budget| budgets[**budget] < asked[**budget]) {
        warn(format_args!("{} is {}, the most that this instance allows", budget.key(), budgets[budget]));
    }
    match agent.agent().definition().code {
        None => show_preview(&preview),
        Some(_) => preview
            .denied
            .iter()
            .for_each(|denied| warn(format_args!("calls to {} will be denied: {}", denied.import, denied.reason))),
    }
}

pub fn show_preview(
    Preview { agent, version, granted, requestable, denied, models, budgets, usd_budget, .. }: &Preview,
) {
    let show = |label: &str, text: String| anstream::eprintln!("{DIM}{label:>11}{DIM:#}  {}", line(text));
    let on = if models.is_empty() { String::new() } else { format!(" on {}", models.join(", then ")) };
    show("agent", format!("{agent} {version}{on}"));
    let granted: Vec<_> = granted.iter().map(String::as_str).filter(|import| *import != MODEL).collect();
    let no_tools =
        "no tools; grant some with `tools:` in the definition, or where it has none, with --tools read,search";
    show("granted", if granted.is_empty() { no_tools.into() } else { granted.join(", ") });
    if requestable.is_empty() && denied.is_empty() {
        show("requestable", "nothing".into());
    }
    for (label, conditions) in [("requestable", requestable), ("denied", denied)] {
        conditions.iter().for_each(|condition| show(label, format!("{} ({})", condition.import, condition.reason)));
    }
    let usd = usd_budget.map(|usd| format!(", ${usd}")).unwrap_or_default();
    let (tokens, turns) = (count(budgets[Budget::Tokens], "token"), count(budgets[Budget::Turns], "turn"));
    show("budget", format!("{tokens}{usd}, {turns}, {} s", grouped(budgets[Budget::WallClock].div_ceil(1000))));
}

/// Shows records as they become durable: all of them, or those that someone watching would want.
/// It has a thread, so that a slow terminal never holds up the run. The thread ends with the observer.
pub fn progress(verbose: bool, from: u64, mut changes: Changes) -> (Observer, JoinHandle<()>) {
    let (sender, batches) = std::sync::mpsc::channel::<Vec<Record>>();
    let thread = std::thread::spawn(move || {
        let (mut reader, mut timeline, mut has_turns) = (Reader::default(), Timeline::default(), false);
        while let Ok(first) = batches.recv() {
            // Gathers what follows at once, so that a fast run is shown in few writes.
            let end = Instant::now() + FRAME;
            let following =
                std::iter::from_fn(|| batches.recv_timeout(end.checked_duration_since(Instant::now())?).ok());
            let mut shown = String::new();
            for record in first.into_iter().chain(following.flatten()) {
                let Ok(payloads) = reader.push(&record) else { continue };
                has_turns |=
                    record.kind == kind::TURN && record.body::<body::Turn<'_>>().is_ok_and(|turn| turn.turn > 0);
                changes.note(&record, &payloads);
                let entry = timeline.entry(&record, &payloads).ok();
                if let Some(entry) = entry
                    .filter(|entry| record.clock >= from && (verbose || entry.is_notable || has_turns && entry.is_work))
                {
                    shown.extend([&entry.text, "\n"]);
                }
            }
            anstream::eprint!("{shown}");
        }
        changes.show();
    });
    (Arc::new(move |records| drop(sender.send(records))), thread)
}

pub fn result(envelope: &Envelope, session: &Session) -> Result<Exit> {
    let exit = envelope.ending.outcome.into();
    if session.json {
        return Ok(print_json(envelope).map(|()| exit)?);
    }
    if let Some(result) = &envelope.result {
        match serde_json::from_str(result.get()) {
            Ok(Value::String(text)) => out!("{}", block(text.trim_end())),
            // Indenting goes through `Value`, which rounds very long numbers; those stay as written.
            Ok(value) if serde_json::to_string(&value)? == result.get() => out!("{}", safe_json(&format!("{value:#}"))),
            _ => out!("{}", safe_json(result.get())),
        }
    }
    let why = envelope
        .message
        .as_ref()
        .map(|message| format!(": {}", block(message).replace('\n', "\n  ")))
        .unwrap_or_default();
    anstream::eprintln!("{}{why}", timeline::ending(&envelope.ending));
    if let Some(decision) = &envelope.decision {
        let at = session.whereabouts();
        anstream::eprintln!(
            "See the call with `remit decisions{at}`, then `remit approve {decision}{at}` or `remit decline {decision}{at}`."
        );
    }
    anstream::eprintln!("{DIM}{}  {}{DIM:#}", envelope.run, timeline::usage(&envelope.usage));
    Ok(exit)
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Completed => Self::Done,
            Outcome::Waiting => Self::Waiting,
            _ => Self::No,
        }
    }
}
