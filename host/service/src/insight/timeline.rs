//! Puts a run's records into words that people can follow.

use anyhow::Result;
use remit_definition::wit::MODEL;
use remit_journal::body::{self, Status};
use remit_journal::delegation::{Loan, Settlement};
use remit_journal::{Ending, Outcome, Payloads, Record, Usage, decision, kind};

use super::text::{count, excerpt, grouped, line};

const WIDTH: usize = 100;
const MESSAGE_WIDTH: usize = 1000;

/// How something stands out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the cases are explained by their names")]
pub enum Tone {
    Plain,
    Faint,
    Strong,
    Good,
    Warning,
    Bad,
}

impl Tone {
    /// That of a run which ended so.
    pub fn of(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Completed => Self::Good,
            Outcome::Failed => Self::Bad,
            _ => Self::Warning,
        }
    }
}

/// One record in words.
#[derive(Debug)]
pub struct Told {
    /// What sort of thing happened, in a word.
    pub label: &'static str,
    /// How it stands out.
    pub tone: Tone,
    /// The rest, as one line that is safe to show.
    pub detail: String,
    /// Whether it is a step of a work loop: a turn, what the model said, or a call to a tool.
    pub is_work: bool,
}

impl Told {
    /// A payload that cannot be had is said to be `absent`. With no `payloads`, that is each of them.
    pub fn of(record: &Record, payloads: Option<&Payloads<'_>>, absent: &str) -> Result<Self> {
        let get = |name: &str| payloads?.get(name);
        let show = |name: &str, width| match get(name) {
            Some(bytes) => excerpt(&bytes, width),
            None if record.body.contains(&format!("\"{name}\":{{")) => format!("({absent})"),
            None => String::new(),
        };
        let mut is_work = false;
        let (label, tone, detail) = match &*record.kind {
            kind::START => {
                let start: body::Start<'_> = record.body()?;
                let (agent, version, actor) = (line(start.agent), line(start.version), line(&record.actor));
                let rated =
                    start.chosen_from.iter().map(|(agent, trust)| format!("; {} has trust {trust}", line(agent)));
                let (input, rated) = (show("input", WIDTH), rated.collect::<String>());
                ("start", Tone::Plain, format!("{agent} {version} for {actor}, with {input}{rated}"))
            }
            kind::CALL | kind::INTENT | kind::RESULT => {
                let body: body::Call<'_> = record.body()?;
                is_work = !body.import.starts_with("remit:");
                match (body.import, body.status) {
                    (MODEL, None) => (
                        "intent",
                        Tone::Faint,
                        format!(
                            "#{} {MODEL}, reserving {}",
                            body.call,
                            count(body.reserved.unwrap_or_default().0, "token")
                        ),
                    ),
                    (MODEL, Some(Status::Ok)) => {
                        ("says", Tone::Plain, get("result").map_or_else(|| show("result", WIDTH), |reply| said(&reply)))
                    }
                    _ => call(&body, &show),
                }
            }
            kind::TURN => {
                let turn: body::Turn<'_> = record.body()?;
                let tone = if turn.error.is_some() { Tone::Warning } else { Tone::Strong };
                let at_most = if turn.estimated { "at most " } else { "" };
                let (input, output) = (grouped(turn.input_tokens), grouped(turn.output_tokens));
                let (model, fault) = (line(&turn.model), show("message", MESSAGE_WIDTH));
                match turn.routing_mode {
                    body::EMBEDDING => {
                        ("embeds", tone, format!("#{} on {model}: {at_most}{input} tokens {fault}", turn.call))
                    }
                    _ => (
                        "turn",
                        tone,
                        format!("{} on {model}: {at_most}{input} tokens in, {output} out {fault}", turn.turn),
                    ),
                }
            }
            kind::VALIDATION => match record.body()? {
                body::Validation { validator, passed: true } => ("checked", Tone::Good, line(validator)),
                body::Validation { validator, .. } => {
                    ("checked", Tone::Warning, format!("{}: {}", line(validator), show("message", MESSAGE_WIDTH)))
                }
            },
            kind::CHILD => {
                let Loan { call, run, agent, handover, .. } = record.body()?;
                is_work = true;
                (
                    if handover { "passes" } else { "starts" },
                    Tone::Strong,
                    format!("#{call} {} in {}", line(agent), line(run)),
                )
            }
            kind::CHILD_OUTCOME => {
                let Settlement { call, outcome, used, .. } = record.body()?;
                let outcome = outcome.map_or("never started", Outcome::as_str);
                (
                    "child",
                    Tone::Faint,
                    format!("#{call} {outcome}: {}, {}", count(used.calls, "call"), count(used.tokens, "token")),
                )
            }
            kind::WAIT => ("wait", Tone::Faint, format!("#{} came first", record.body::<body::Wait>()?.call)),
            kind::FUEL => {
                let body::Fuel { call, fuel } = record.body()?;
                ("fuel", Tone::Faint, format!("#{call} burnt {}", grouped(fuel)))
            }
            kind::JUDGEMENT => {
                let body::Judgement { call, run, tokens, .. } = record.body()?;
                ("guard", Tone::Faint, format!("#{call} took {} in {}", count(tokens, "token"), line(run)))
            }
            kind::REQUEST => {
                let request: decision::Request = record.body()?;
                let call = request
                    .call
                    .map(|call| format!("#{} {} {} ", call.call, line(call.import), show("request", WIDTH)))
                    .unwrap_or_default();
                (
                    "asks",
                    Tone::Strong,
                    format!("{call}→ {}: {}", line(request.decision), show("message", MESSAGE_WIDTH)),
                )
            }
            kind::ANSWER => {
                let answer: decision::Answer = record.body()?;
                (
                    "answer",
                    Tone::Strong,
                    format!(
                        "{} is {} by {} {}",
                        line(answer.decision),
                        format!("{:?}", answer.verdict).to_lowercase(),
                        line(&record.actor),
                        show("message", MESSAGE_WIDTH)
                    ),
                )
            }
            kind::PARK => ("waits", Tone::Faint, line(record.body::<decision::Park>()?.decisions.join(", "))),
            kind::RESUME => ("resumed", Tone::Faint, format!("by {}", line(&record.actor))),
            kind::COERCION => ("stuck", Tone::Plain, record.body::<Ending>()?.to_string()),
            kind::OUTCOME => {
                let end: body::End = record.body()?;
                let what = show("result", WIDTH) + &show("message", MESSAGE_WIDTH);
                ("end", Tone::of(end.ending.outcome), format!("{}: {what}", end.ending))
            }
            other => ("record", Tone::Plain, format!("{} {}", line(other), excerpt(record.body.as_bytes(), WIDTH))),
        };
        Ok(Self { label, tone, detail: detail.trim_end().into(), is_work: is_work || matches!(label, "turn" | "says") })
    }
}

fn call(call: &body::Call<'_>, show: &dyn Fn(&str, usize) -> String) -> (&'static str, Tone, String) {
    let arguments = format!("{} {}", show("request", WIDTH), show("data", WIDTH));
    let function = if call.function == "start" { String::new() } else { format!(".{}", line(call.function)) };
    // A call through WASI is one of `context`, with the interface as its function.
    let name = if call.function.starts_with("wasi:") { line(call.function) } else { line(call.import) + &function };
    let what = format!("#{} {name} {}", call.call, arguments.trim());
    let what = what.trim_end();
    let why = || format!("{what} → {}: {}", line(call.code.unwrap_or_default()), show("message", MESSAGE_WIDTH));
    match call.status {
        Some(Status::Ok) if call.function == "log" => {
            ("log", Tone::Plain, format!("{}: {}", show("request", WIDTH), show("data", MESSAGE_WIDTH)))
        }
        None => {
            let rule =
                call.policy.as_ref().map(|ruling| format!(", under the rule {}", line(ruling))).unwrap_or_default();
            ("intent", Tone::Plain, format!("{what}{rule}"))
        }
        Some(Status::Ok) => match show("result", WIDTH).as_str() {
            "" => ("ok", Tone::Good, what.to_owned()),
            result => ("ok", Tone::Good, format!("{what} → {result}")),
        },
        Some(Status::Error) => ("error", Tone::Warning, why()),
        // Interpreters ask for these as they start.
        Some(Status::Denied) if call.function == "wasi:cli/environment" => ("denied", Tone::Faint, why()),
        Some(Status::Denied) => ("denied", Tone::Bad, why()),
        Some(Status::Unknown) => ("unknown", Tone::Bad, why()),
        Some(Status::Dropped) => ("dropped", Tone::Faint, what.to_owned()),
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

/// What a run used, in one line.
pub fn usage(usage: &Usage) -> String {
    let tokens = if usage.tokens > 0 { format!(", {}", count(usage.tokens, "token")) } else { String::new() };
    let usd = if usage.usd > 0.0 { format!(", ${:.4}", usage.usd) } else { String::new() };
    format!("{} ms, {}{tokens}{usd}, {} fuel", grouped(usage.wall_ms), count(usage.calls, "call"), grouped(usage.fuel))
}
