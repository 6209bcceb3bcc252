//! Turns a real run into a case that holds its agent to the same calls and the same end.

use anyhow::{Context, Result, ensure};
use remit_definition::wit::{CONTEXT, DECISION, EVENTS, MODEL};
use remit_journal::body::{self, Status};
use remit_journal::{BudgetKind, Outcome, Time, kind};
use serde_json::{Value, json};

use super::case::{Case, Fault, Stub, Wanted};
use super::suite::Suite;
use super::trace::{Made, Trace, payload};
use crate::bundle::Bundle;
use crate::launch::Setup;

/// The codes of denials that the gate makes again, or that a test should see it stop making.
const OF_THE_GATE: [&str; 5] = ["blocked_by_policy", "not_permitted", "declined", "expired", "invalid_arguments"];

impl Bundle {
    /// The id of the run's agent, and the text of a suite with the run as its one case.
    pub fn to_suite(&self, name: &str) -> Result<(String, String)> {
        let mut case = Case { name: name.into(), exact: true, ..Case::default() };
        let (mut agent, mut trace) = (String::new(), Trace::default());
        self.walk(|record, payloads| {
            let json = |name| {
                anyhow::Ok(payload(payloads, name)?.map(|json| serde_json::from_slice::<Value>(&json)).transpose()?)
            };
            let expect = &mut case.expect;
            match &*record.kind {
                kind::START => {
                    let start: body::Start<'_> = record.body()?;
                    ensure!(start.continues.is_none(), "it goes on with an earlier conversation, which a case cannot");
                    let setup: Option<Setup> = json("setup")?.map(serde_json::from_value).transpose()?;
                    let options = setup.map(|setup| setup.options).unwrap_or_default();
                    (case.input, case.context) =
                        (json("input")?, json("context")?.filter(|context| *context != json!({})));
                    (case.task, case.workflow, case.no_wait) = (options.task_class, options.workflow, options.no_wait);
                    (agent, case.caller, case.allow_shell) =
                        (start.agent.into(), Some(record.actor.to_string()), start.allow_shell);
                }
                kind::PARK => expect.outcome = Some(Outcome::Waiting),
                kind::RESUME => expect.outcome = None,
                kind::OUTCOME => {
                    let ending = record.body::<body::End>()?.ending;
                    let is_from_outside =
                        ending.outcome == Outcome::Cancelled || ending.budget_kind == Some(BudgetKind::WallClock);
                    ensure!(!is_from_outside, "it was cancelled or ran out of time, which a case cannot repeat");
                    (expect.outcome, expect.reason, expect.budget_kind) =
                        (Some(ending.outcome), ending.reason, ending.budget_kind);
                    (expect.result, expect.quality) = (json("result")?, json("quality")?);
                }
                _ => {}
            }
            trace.push(record, payloads)
        })?;
        ensure!(case.expect.outcome.is_some(), "it has not finished");

        let mut calls: Vec<&Made> = trace.calls.values().collect();
        case.expect.calls =
            Some(calls.iter().filter(|made| made.seen.import != CONTEXT).map(|made| made.wanted()).collect());
        for made in calls.iter().filter(|made| made.seen.import == CONTEXT) {
            match (made.seen.function.as_str(), made.replies.first()) {
                ("now", Some((Status::Ok, _, micros))) => case.clock.push(Time(serde_json::from_slice(micros)?)),
                ("random", Some((Status::Ok, _, bytes))) => case.random.push(const_hex::encode(bytes)),
                _ => {}
            }
        }
        // The order of the stubs is the order in which waits return them.
        calls.sort_by_key(|made| made.order);
        case.stubs = calls.iter().flat_map(|made| made.stubs()).collect::<Result<_>>()?;
        case.answers = trace.answers;

        let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
        let text = serde_saphyr::to_string_with_options(&[&case], options)?;
        let read_back = Suite::parse(&text).context("it makes a case that is too large")?;
        ensure!(json!(read_back.cases) == json!([case]), "it holds a value that YAML does not keep");
        Ok((agent, text))
    }
}

impl Made {
    fn wanted(&self) -> Wanted {
        Wanted {
            call: Some(self.seen.name().into()),
            function: self.seen.chosen_function(),
            with: (self.seen.import != MODEL).then(|| self.seen.gist()),
            status: Some(self.fate),
            policy: self.ruling.as_ref().map(|ruling| ruling.decision),
            ..Wanted::default()
        }
    }

    /// One for each time that the world outside the sandbox answered it.
    fn stubs(&self) -> impl Iterator<Item = Result<Stub>> {
        let (import, function) = (self.seen.import.as_str(), self.seen.function.as_str());
        let is_own = match import {
            CONTEXT => !["budget", "start-timer"].contains(&function),
            _ => import.starts_with("files:working/") || [EVENTS, DECISION].contains(&import),
        };
        let is_from_outside = move |(status, code, _): &&(Status, String, Vec<u8>)| match status {
            Status::Denied => {
                let is_halt = Outcome::parse(code).is_some();
                (self.was_sent || import.starts_with("files:")) && !is_halt && !OF_THE_GATE.contains(&code.as_str())
            }
            Status::Dropped => self.was_sent || import == CONTEXT,
            _ => true,
        };
        self.replies.iter().filter(move |_| !is_own).filter(is_from_outside).map(|reply| self.stub(reply))
    }

    fn stub(&self, (status, code, content): &(Status, String, Vec<u8>)) -> Result<Stub> {
        let with = (self.seen.function != "budget").then(|| self.seen.gist());
        let stub = Stub {
            call: Some(self.seen.name().into()),
            function: self.seen.chosen_function(),
            with,
            ..Stub::default()
        };
        let message = String::from_utf8_lossy(content).into_owned();
        let json = serde_json::from_slice::<Value>(content).ok();
        // A reply is shown as data only where that gives the guest the very same bytes.
        let is_plain = json.as_ref().map(Value::to_string).is_some_and(|written| written.as_bytes() == content);
        Ok(match (status, json) {
            (Status::Error, _) => Stub { error: Some(Fault { code: code.clone(), message }), ..stub },
            (Status::Denied, _) => Stub { denied: Some(Fault { code: code.clone(), message }), ..stub },
            (Status::Unknown, _) => Stub { unknown: Some(message), ..stub },
            (Status::Dropped, _) => Stub { hangs: Some(true), ..stub },
            (Status::Ok, Some(reply)) if self.seen.import == MODEL => Stub {
                reply: Some(reply["message"]["content"].clone()),
                tool_calls: serde_json::from_value(reply["message"]["tool_calls"].clone())?,
                finish: serde_json::from_value(reply["finish"].clone())?,
                model: serde_json::from_value(reply["model"].clone())?,
                tokens: serde_json::from_value(reply["usage"].clone())?,
                ..stub
            },
            (Status::Ok, reply) if is_plain => Stub { reply, ..stub },
            (Status::Ok, _) if message.as_bytes() == content => Stub { text: Some(message), ..stub },
            (Status::Ok, _) => Stub { hex: Some(const_hex::encode(content)), ..stub },
        })
    }
}
