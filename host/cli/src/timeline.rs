//! Turns a run's records into lines for a terminal.

use anyhow::Result;
use clap::builder::styling::Style;
use remit_journal::{Ending, Payloads, Record, Time};
pub use remit_service::insight::timeline::usage;
use remit_service::insight::timeline::{Told, Tone};

use crate::terminal::{BAD, BOLD, DIM, GOOD, WARN};

/// One record in words.
pub struct Entry {
    pub text: String,
    /// Whether someone watching the run would want to see it: a log line, or a call gone wrong.
    pub is_notable: bool,
    /// Whether it is a step of a work loop: a turn, what the model said, or a call to a tool.
    pub is_work: bool,
}

#[derive(Default)]
pub struct Timeline {
    started: Option<Time>,
}

impl Timeline {
    pub fn entry(&mut self, record: &Record, payloads: &Payloads<'_>) -> Result<Entry> {
        let Told { label, tone, detail, is_work } = Told::of(record, Some(payloads), "erased")?;
        let (seconds, style) = ((record.at.0 - self.started.get_or_insert(record.at).0) as f64 / 1e6, style(tone));
        Ok(Entry {
            text: format!("{DIM}{seconds:8.3}s{DIM:#}  {style}{label:7}{style:#} {detail}"),
            is_notable: label == "log" || label != "end" && matches!(tone, Tone::Warning | Tone::Bad),
            is_work,
        })
    }
}

pub fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Faint => DIM,
        Tone::Strong => BOLD,
        Tone::Good => GOOD,
        Tone::Warning => WARN,
        Tone::Bad => BAD,
    }
}

pub fn ending(ending: &Ending) -> String {
    let style = style(Tone::of(ending.outcome));
    format!("{style}{ending}{style:#}")
}
