//! What a run's records say of its calls and of people's answers, in the terms of a case.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use remit_definition::wit::{EVENTS, MODEL};
use remit_journal::body::{self, Status};
use remit_journal::decision::{self, Request, Ruling};
use remit_journal::{Digest, Payloads, Record, kind};
use serde_json::{Value, json};

use super::case::{Answer, Fate};
use super::pattern::{self, Difference, covers};

/// A call, as a case's `call`, `function` and `with` see it.
#[derive(Debug)]
pub(super) struct Seen {
    pub import: String,
    pub function: String,
    pub arguments: Value,
}

/// A call of the journal.
pub(super) struct Made {
    pub seen: Seen,
    pub fate: Fate,
    pub code: Option<String>,
    pub ruling: Option<Ruling>,
    /// Whether the gate let it through.
    pub was_sent: bool,
    /// How each sending of it ended: the status, the code, and the result or the message.
    pub replies: Vec<(Status, String, Vec<u8>)>,
    /// The clock of the record that ended it, or of the wait that returned it.
    pub order: u64,
}

#[derive(Default)]
pub(super) struct Trace {
    pub calls: BTreeMap<u32, Made>,
    pub answers: Vec<Answer>,
    pub turns: u64,
    requests: HashMap<Digest, Request>,
}

fn json_or_text(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into())
}

impl Seen {
    pub fn new(import: &str, function: &str, request: &[u8], data: Option<&[u8]>) -> Self {
        let mut arguments = json_or_text(request);
        match data {
            _ if import == MODEL => {
                let each = |list: &str| arguments[list].as_array().into_iter().flatten();
                let system = each("messages").find(|message| message["role"] == "system");
                let [system, last] =
                    [system, each("messages").next_back()].map(|message| message.map(|message| &message["content"]));
                let tools: Vec<_> = each("tools").map(|tool| &tool["name"]).collect();
                arguments =
                    json!({ "last": last, "system": system, "tools": tools, "messages": arguments["messages"] });
            }
            _ if import == EVENTS => {
                arguments = json!({ "name": String::from_utf8_lossy(request), "payload": data.map(json_or_text) });
            }
            Some(data) if arguments.is_object() => arguments["text"] = String::from_utf8_lossy(data).into(),
            Some(data) => arguments = String::from_utf8_lossy(data).into(),
            None => {}
        }
        Self { import: import.into(), function: function.into(), arguments }
    }

    pub fn is(&self, call: &Option<String>, function: &Option<String>) -> bool {
        call.as_ref().is_none_or(|name| covers(name, &self.import))
            && function.as_ref().is_none_or(|function| function.trim().eq_ignore_ascii_case(&self.function))
    }

    /// Even an `exact` case says only what it chooses to of a model's request.
    pub fn departure<'a>(&'a self, with: &'a Option<Value>, exact: bool) -> Option<Difference<'a>> {
        pattern::difference(with.as_ref()?, &self.arguments, exact && self.import != MODEL)
    }

    /// Its import as a case names it in full.
    pub fn name(&self) -> &str {
        if self.import == MODEL { "model" } else { &self.import }
    }

    /// Its function, unless that is the only one of its shape.
    pub fn chosen_function(&self) -> Option<String> {
        (!["start", "emit"].contains(&self.function.as_str())).then(|| self.function.clone())
    }

    /// The arguments that tell it from another call.
    pub fn gist(&self) -> Value {
        if self.import == MODEL { json!({ "last": self.arguments["last"] }) } else { self.arguments.clone() }
    }
}

impl std::fmt::Display for Seen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let function = self.chosen_function().map(|function| format!(" {function}")).unwrap_or_default();
        write!(f, "{}{function} {}", self.name(), pattern::shown(&self.gist()))
    }
}

/// The payload `name`, or nothing where the record has none. Fails where it has been erased.
pub(super) fn payload(payloads: &Payloads<'_>, name: &str) -> Result<Option<Vec<u8>>> {
    let is_named = payloads.names().any(|present| present == name);
    is_named.then(|| payloads.get(name).context("the run's payloads have been erased")).transpose()
}

impl Trace {
    /// Takes the next record.
    pub fn push(&mut self, record: &Record, payloads: &Payloads<'_>) -> Result<()> {
        let text = |name| anyhow::Ok(payload(payloads, name)?.map(String::from_utf8_lossy_owned));
        match &*record.kind {
            kind::CALL | kind::INTENT | kind::RESULT => {
                let call: body::Call<'_> = record.body()?;
                let made = self.call(call.call, call.import, call.function, payloads)?;
                made.ruling = made.ruling.take().or(call.policy.map(|ruling| ruling.into_owned()));
                made.was_sent |= record.kind == kind::INTENT || matches!(call.status, Some(Status::Ok | Status::Error));
                (made.code, made.order) = (call.code.map(String::from), record.clock);
                made.fate = match call.status {
                    Some(Status::Ok) => Fate::Ok,
                    Some(Status::Error) => Fate::Error,
                    Some(Status::Denied) => Fate::Denied,
                    Some(Status::Dropped) => Fate::Dropped,
                    Some(Status::Unknown) | None => Fate::Unknown,
                };
                let content = payload(payloads, "result")?.or(payload(payloads, "message")?).unwrap_or_default();
                made.replies.extend(call.status.map(|status| (status, call.code.unwrap_or_default().into(), content)));
            }
            kind::WAIT => {
                self.calls.entry(record.body::<body::Wait>()?.call).and_modify(|made| made.order = record.clock);
            }
            kind::TURN => self.turns = self.turns.max(record.body::<body::Turn<'_>>()?.turn),
            kind::REQUEST => {
                let request: Request = record.body()?;
                if let Some(call) = &request.call {
                    let made = self.call(call.call, &call.import, &call.function, payloads)?;
                    made.ruling = made.ruling.take().or(request.policy.clone());
                }
                self.requests.insert(record.id, request);
            }
            kind::ANSWER => {
                let answer: decision::Answer = record.body()?;
                let request = self.requests.remove(&answer.request).context("an answer has no request")?;
                let seen = request.call.and_then(|call| self.calls.get(&call.call)).map(|made| &made.seen);
                self.answers.push(Answer {
                    about: Some(request.subject),
                    call: seen.map(|seen| seen.name().into()),
                    with: seen.map(Seen::gist),
                    verdict: Some(answer.verdict),
                    by: Some(record.actor.to_string()),
                    message: text("message")?,
                    result: payload(payloads, "result")?.as_deref().map(json_or_text),
                });
            }
            _ => {}
        }
        Ok(())
    }

    fn call(&mut self, number: u32, import: &str, function: &str, payloads: &Payloads<'_>) -> Result<&mut Made> {
        let (request, data) = (payload(payloads, "request")?.unwrap_or_default(), payload(payloads, "data")?);
        Ok(self.calls.entry(number).or_insert_with(|| Made {
            seen: Seen::new(import, function, &request, data.as_deref()),
            fate: Fate::Waiting,
            code: None,
            ruling: None,
            was_sent: false,
            replies: Vec::new(),
            order: u64::MAX,
        }))
    }
}
