//! Turns a run's records into lines that people can follow.

use anyhow::Result;
use clap::builder::styling::Style;
use remit_journal::body::{self, Status};
use remit_journal::{Ending, Outcome, Payloads, Record, Time, Usage, kind};

use crate::terminal::{BAD, DIM, GOOD, WARN, count, excerpt, grouped, line};

const WIDTH: usize = 100;
const MESSAGE_WIDTH: usize = 1000;

/// One record in words.
pub struct Entry {
    pub text: String,
    /// Whether someone watching the run would want to see it: a log line, or a call gone wrong.
    pub is_notable: bool,
}

#[derive(Default)]
pub struct Timeline {
    started: Option<Time>,
}

impl Timeline {
    pub fn entry(&mut self, record: &Record, payloads: &Payloads<'_>) -> Result<Entry> {
        let show = |name: &str, width| match payloads.get(name) {
            Some(bytes) => excerpt(&bytes, width),
            None if payloads.names().any(|present| present == name) => "(erased)".into(),
            None => String::new(),
        };
        let (label, style, detail) = match &*record.kind {
            kind::START => {
                let start: body::Start<'_> = record.body()?;
                let (agent, version, actor) = (line(start.agent), line(start.version), line(&record.actor));
                ("start", Style::new(), format!("{agent} {version} for {actor}, with {}", show("input", WIDTH)))
            }
            kind::CALL | kind::INTENT | kind::RESULT => call(&record.body()?, &show),
            kind::WAIT => ("wait", DIM, format!("#{} came first", record.body::<body::Wait>()?.call)),
            kind::COERCION => ("stuck", Style::new(), record.body::<Ending>()?.to_string()),
            kind::OUTCOME => {
                let end: body::End = record.body()?;
                let what = show("result", WIDTH) + &show("message", MESSAGE_WIDTH);
                ("end", Style::new(), format!("{}: {what}", ending(&end.ending)))
            }
            other => ("record", Style::new(), format!("{} {}", line(other), excerpt(record.body.as_bytes(), WIDTH))),
        };
        let seconds = (record.at.0 - self.started.get_or_insert(record.at).0) as f64 / 1e6;
        Ok(Entry {
            text: format!("{DIM}{seconds:8.3}s{DIM:#}  {style}{label:7}{style:#} {}", detail.trim_end()),
            is_notable: label == "log" || style == WARN || style == BAD,
        })
    }
}

fn call(call: &body::Call<'_>, show: &dyn Fn(&str, usize) -> String) -> (&'static str, Style, String) {
    let arguments = format!("{} {}", show("request", WIDTH), show("data", WIDTH));
    let function = if call.function == "start" { String::new() } else { format!(".{}", line(call.function)) };
    let what = format!("#{} {}{function} {}", call.call, line(call.import), arguments.trim());
    let what = what.trim_end();
    let why = || format!("{what} → {}: {}", line(call.code.unwrap_or_default()), show("message", MESSAGE_WIDTH));
    match call.status {
        Some(Status::Ok) if call.function == "log" => {
            ("log", Style::new(), format!("{}: {}", show("request", WIDTH), show("data", MESSAGE_WIDTH)))
        }
        None => ("intent", Style::new(), what.to_owned()),
        Some(Status::Ok) => match show("result", WIDTH).as_str() {
            "" => ("ok", GOOD, what.to_owned()),
            result => ("ok", GOOD, format!("{what} → {result}")),
        },
        Some(Status::Error) => ("error", WARN, why()),
        Some(Status::Denied) => ("denied", BAD, why()),
        Some(Status::Unknown) => ("unknown", BAD, why()),
        Some(Status::Dropped) => ("dropped", DIM, what.to_owned()),
    }
}

pub fn ending(ending: &Ending) -> String {
    let style = match ending.outcome {
        Outcome::Completed => GOOD,
        Outcome::Failed => BAD,
        _ => WARN,
    };
    format!("{style}{ending}{style:#}")
}

pub fn usage(usage: &Usage) -> String {
    format!("{} ms, {}, {} fuel", grouped(usage.wall_ms), count(usage.calls, "call"), grouped(usage.fuel))
}
