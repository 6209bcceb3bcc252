//! Turns a run's records into lines that people can follow.

use anyhow::Result;
use clap::builder::styling::Style;
use remit_journal::body::{self, Status};
use remit_journal::delegation::{Loan, Settlement};
use remit_journal::{Ending, Outcome, Payloads, Record, Time, Usage, decision, kind};

use crate::terminal::{BAD, BOLD, DIM, GOOD, WARN, count, excerpt, grouped, line};

const MODEL: &str = "remit:agent/model";
const WIDTH: usize = 100;
const MESSAGE_WIDTH: usize = 1000;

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
        let show = |name: &str, width| match payloads.get(name) {
            Some(bytes) => excerpt(&bytes, width),
            None if payloads.names().any(|present| present == name) => "(erased)".into(),
            None => String::new(),
        };
        let mut is_work = false;
        let (label, style, detail) = match &*record.kind {
            kind::START => {
                let start: body::Start<'_> = record.body()?;
                let (agent, version, actor) = (line(start.agent), line(start.version), line(&record.actor));
                let rated =
                    start.chosen_from.iter().map(|(agent, trust)| format!("; {} has trust {trust}", line(agent)));
                let (input, rated) = (show("input", WIDTH), rated.collect::<String>());
                ("start", Style::new(), format!("{agent} {version} for {actor}, with {input}{rated}"))
            }
            kind::CALL | kind::INTENT | kind::RESULT => {
                let body: body::Call<'_> = record.body()?;
                is_work = !body.import.starts_with("remit:");
                match (body.import, body.status) {
                    (MODEL, None) => (
                        "intent",
                        DIM,
                        format!(
                            "#{} {MODEL}, reserving {}",
                            body.call,
                            count(body.reserved.unwrap_or_default().0, "token")
                        ),
                    ),
                    (MODEL, Some(Status::Ok)) => {
                        ("says", Style::new(), payloads.get("result").map_or("(erased)".into(), |reply| said(&reply)))
                    }
                    _ => call(&body, &show),
                }
            }
            kind::TURN => {
                let turn: body::Turn<'_> = record.body()?;
                let style = if turn.error.is_some() { WARN } else { BOLD };
                let at_most = if turn.estimated { "at most " } else { "" };
                let (input, output) = (grouped(turn.input_tokens), grouped(turn.output_tokens));
                let (model, fault) = (line(&turn.model), show("message", MESSAGE_WIDTH));
                match turn.routing_mode {
                    body::EMBEDDING => {
                        ("embeds", style, format!("#{} on {model}: {at_most}{input} tokens {fault}", turn.call))
                    }
                    _ => (
                        "turn",
                        style,
                        format!("{} on {model}: {at_most}{input} tokens in, {output} out {fault}", turn.turn),
                    ),
                }
            }
            kind::VALIDATION => match record.body()? {
                body::Validation { validator, passed: true } => ("checked", GOOD, line(validator)),
                body::Validation { validator, .. } => {
                    ("checked", WARN, format!("{}: {}", line(validator), show("message", MESSAGE_WIDTH)))
                }
            },
            kind::CHILD => {
                let Loan { call, run, agent, handover, .. } = record.body()?;
                is_work = true;
                (if handover { "passes" } else { "starts" }, BOLD, format!("#{call} {} in {}", line(agent), line(run)))
            }
            kind::CHILD_OUTCOME => {
                let Settlement { call, outcome, used, .. } = record.body()?;
                let outcome = outcome.map_or("never started", Outcome::as_str);
                (
                    "child",
                    DIM,
                    format!("#{call} {outcome}: {}, {}", count(used.calls, "call"), count(used.tokens, "token")),
                )
            }
            kind::WAIT => ("wait", DIM, format!("#{} came first", record.body::<body::Wait>()?.call)),
            kind::REQUEST => {
                let request: decision::Request = record.body()?;
                let call = request
                    .call
                    .map(|call| format!("#{} {} {} ", call.call, line(call.import), show("request", WIDTH)))
                    .unwrap_or_default();
                ("asks", BOLD, format!("{call}→ {}: {}", line(request.decision), show("message", MESSAGE_WIDTH)))
            }
            kind::ANSWER => {
                let answer: decision::Answer = record.body()?;
                (
                    "answer",
                    BOLD,
                    format!(
                        "{} is {} by {} {}",
                        line(answer.decision),
                        format!("{:?}", answer.verdict).to_lowercase(),
                        line(&record.actor),
                        show("message", MESSAGE_WIDTH)
                    ),
                )
            }
            kind::PARK => ("waits", DIM, line(record.body::<decision::Park>()?.decisions.join(", "))),
            kind::RESUME => ("resumed", DIM, format!("by {}", line(&record.actor))),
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
            is_work: is_work || matches!(label, "turn" | "says"),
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
        None => {
            let rule =
                call.policy.as_ref().map(|ruling| format!(", under the rule {}", line(ruling))).unwrap_or_default();
            ("intent", Style::new(), format!("{what}{rule}"))
        }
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

/// A model's reply: its text, and the tools that it calls.
fn said(reply: &[u8]) -> String {
    let reply: serde_json::Value = serde_json::from_slice(reply).unwrap_or_default();
    let text = excerpt(reply["message"]["content"].as_str().unwrap_or_default().trim().as_bytes(), 2 * WIDTH);
    let calls = reply["message"]["tool_calls"].as_array().into_iter().flatten();
    let calls = calls.map(|call| format!("[{}]", excerpt(call["name"].as_str().unwrap_or_default().as_bytes(), WIDTH)));
    std::iter::once(text).chain(calls).collect::<Vec<_>>().join(" ").trim().to_owned()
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
    let tokens = if usage.tokens > 0 { format!(", {}", count(usage.tokens, "token")) } else { String::new() };
    let usd = if usage.usd > 0.0 { format!(", ${:.4}", usage.usd) } else { String::new() };
    format!("{} ms, {}{tokens}{usd}, {} fuel", grouped(usage.wall_ms), count(usage.calls, "call"), grouped(usage.fuel))
}
