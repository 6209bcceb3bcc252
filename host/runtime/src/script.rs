//! What a run's journal says has happened, in the form that re-executing it needs.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use remit_connect::Failure;
use remit_journal::body::{self, Status};
use remit_journal::decision::{self, Request, Subject, Verdict};
use remit_journal::delegation::{Loan, Settlement, Share};
use remit_journal::{Digest, Outcome, Payloads, Record, Shared, Time, Usage, kind};

use crate::gate::Reply;
use crate::meter::Limits;

/// Requests and answers are copied out of the journal, where each may be one more mention of the same bytes.
const MAX_REPEATED_BYTES: u64 = 256 << 20;

/// How a call ended.
pub(crate) struct Told {
    pub status: Status,
    code: String,
    /// The result, or else the message.
    said: Shared,
}

impl Told {
    pub fn reply(self) -> Reply {
        match self.status {
            Status::Ok => Ok(self.said.to_vec()),
            Status::Denied => Err(Failure::denied(self.code, self.said.text())),
            _ => Err(Failure::error(self.code, self.said.text())),
        }
    }
}

/// Where a call had got to.
pub(crate) enum State {
    /// The guest was given this, or would have been.
    Ended(Told),
    /// It has had no effect, and may be made.
    Open,
    /// It has an intent and no result.
    InFlight,
    /// It is recorded as unknown, and nobody has been asked yet.
    Unknown,
    /// It waits for a person.
    Asked,
    Answered(Subject, Said),
}

/// What a person said.
#[derive(Debug, Clone)]
pub struct Said {
    /// Their answer.
    pub verdict: Verdict,
    /// Their DID.
    pub by: Arc<str>,
    /// Their reason, or their answer to a question.
    pub message: Option<String>,
    /// The result that they found an unknown effect to have had.
    pub result: Option<String>,
}

/// One call of the journal.
pub(crate) struct Past {
    pub import: String,
    pub function: String,
    /// The digests of its request and data; `None` where they were too large to record.
    pub arguments: Option<[Digest; 2]>,
    /// Its request and data, for as long as a person might need to be shown them.
    pub unsettled: Option<(Shared, Option<Shared>)>,
    /// When the gate let it through, if it has.
    pub passed_at: Option<Time>,
    /// Whether its intent may be that of an effect.
    pub may_be_effect: bool,
    pub state: State,
    /// Whether a person approved it, and that has not been used on an effect that happened.
    pub is_approved: bool,
    pub turn: u64,
}

/// A request that has no answer.
#[derive(Debug, Clone)]
pub struct Pending {
    /// The id of its record.
    pub record: Digest,
    /// What is asked.
    pub request: Request,
    /// Why.
    pub message: String,
    /// The call's exact request, or the result that is to be judged.
    pub arguments: Option<Vec<u8>>,
    /// The bytes that go with that request.
    pub data: Option<Vec<u8>>,
}

impl Pending {
    fn size(&self) -> u64 {
        (self.message.len() + self.arguments.iter().chain(&self.data).map(Vec::len).sum::<usize>()) as u64
    }
}

/// A journal, ready to be followed.
#[derive(Default)]
pub struct Script {
    pub(crate) calls: BTreeMap<u32, Past>,
    pub(crate) waits: VecDeque<u32>,
    /// The answer to each request for a tool, by import.
    pub(crate) grants: BTreeMap<String, Option<Verdict>>,
    /// The last answer about the run as a whole.
    pub(crate) last_word: Option<(Subject, Verdict)>,
    pub(crate) usage: Usage,
    pub(crate) turns: u64,
    pub(crate) journal_bytes: u64,
    /// What each model call that was never settled had reserved.
    pub(crate) reserved: BTreeMap<u32, (u64, f64)>,
    /// Microseconds spent running, without those spent waiting or dead.
    pub(crate) active: i64,
    pub(crate) resumes_without_progress: u32,
    pub(crate) end: Option<(body::End, Option<Vec<u8>>)>,
    /// The requests that have no answer, oldest first.
    pub pending: Vec<Pending>,
    /// The run's input and context.
    pub request: [String; 2],
    /// What the run could use when it began.
    pub(crate) limits: Option<Limits>,
    pub(crate) engine: String,
    pub(crate) task_class: Option<String>,
    /// The children that it has not settled with, by call.
    pub loans: BTreeMap<u32, Loan>,
    /// The calls and fuel that the others used, and the fuel of its calls to components.
    pub(crate) delegated: Share,
    /// What their journals take.
    pub(crate) delegated_bytes: u64,
    last: Option<Time>,
    /// The bytes in open requests and in answers.
    copied: u64,
}

pub(crate) fn fingerprint(request: &[u8], data: Option<&[u8]>) -> [Digest; 2] {
    [request, data.unwrap_or_default()].map(Digest::of)
}

impl Script {
    /// Takes the next record. Fails where a payload that re-executing needs has been erased.
    pub fn push(&mut self, record: &Record, payloads: &Payloads<'_>) -> Result<()> {
        let shared = |name: &str| match payloads.names().any(|present| present == name) {
            true => payloads.shared(name).map(Some).with_context(|| {
                format!("the run was erased, from record {}, so it cannot be executed again", record.clock)
            }),
            false => Ok(None),
        };
        let get = |name: &str| anyhow::Ok(shared(name)?.map(|payload| payload.to_vec()));
        let text = |name: &str| anyhow::Ok(get(name)?.map(String::from_utf8).transpose()?);
        let since = self.last.replace(record.at).filter(|_| ![kind::RESUME, kind::ANSWER].contains(&&*record.kind));
        self.active = self.active.saturating_add(since.map_or(0, |last| record.at.0.saturating_sub(last.0).max(0)));
        self.journal_bytes += record.size();
        match &*record.kind {
            kind::START => {
                let start: body::Start<'_> = record.body()?;
                self.limits =
                    Some(Limits { budgets: serde_json::from_str(start.budgets.get())?, usd: start.usd_budget });
                self.task_class = start.task.map(Into::into);
                // What follows may come after a wait in line, which is not the run's own time.
                (self.engine, self.last) = (start.engine.into(), None);
                self.request = [text("input")?.unwrap_or_default(), text("context")?.unwrap_or_default()];
            }
            kind::CALL | kind::INTENT | kind::RESULT => {
                let call: body::Call<'_> = record.body()?;
                self.reserved.extend(call.reserved.map(|reserved| (call.call, reserved)));
                let code = call.code.unwrap_or_default().to_owned();
                let is_halt = call.status == Some(Status::Denied) && Outcome::parse(&code).is_some();
                let state = match call.status {
                    None => State::InFlight,
                    Some(Status::Unknown) => State::Unknown,
                    Some(status) if is_halt || status == Status::Dropped => State::Open,
                    Some(status) => {
                        self.resumes_without_progress = 0;
                        let said = shared(if status == Status::Ok { "result" } else { "message" })?;
                        State::Ended(Told { status, code, said: said.unwrap_or_default() })
                    }
                };
                let arguments = (shared("request")?, shared("data")?);
                let is_oversized = is_halt && matches!(arguments, (None, None));
                let past = self.call(call.call, call.import, call.function, arguments, state);
                past.arguments = past.arguments.filter(|_| !is_oversized || record.kind == kind::RESULT);
                past.may_be_effect |= record.kind == kind::INTENT && call.may_be_effect();
                if matches!(call.status, None | Some(Status::Ok | Status::Error)) {
                    past.passed_at.get_or_insert(record.at);
                }
            }
            kind::CHILD => {
                let loan: Loan = record.body()?;
                self.loans.insert(loan.call, loan);
            }
            kind::CHILD_OUTCOME => self.settle(&record.body()?),
            kind::FUEL => self.delegated.fuel = self.delegated.fuel.saturating_add(record.body::<body::Fuel>()?.fuel),
            kind::JUDGEMENT => record.body().map(|body::Judgement { tokens, usd, .. }| self.charge(tokens, usd))?,
            kind::WAIT => self.waits.push_back(record.body::<body::Wait>()?.call),
            kind::TURN => {
                let turn: body::Turn<'_> = record.body()?;
                self.charge(turn.input_tokens.saturating_add(turn.output_tokens), turn.usd);
                self.turns = self.turns.max(turn.turn);
                self.reserved.remove(&turn.call);
                self.calls.entry(turn.call).and_modify(|past| past.turn = turn.turn);
            }
            kind::REQUEST => {
                let request: Request = record.body()?;
                if let Some(call) = &request.call {
                    self.call(
                        call.call,
                        &call.import,
                        &call.function,
                        (shared("request")?, shared("data")?),
                        State::Asked,
                    );
                    if request.subject == Subject::Grant {
                        self.grants.insert(call.import.clone(), None);
                    }
                }
                let message = text("message")?.unwrap_or_default();
                let (arguments, data) = (get("request")?, get("data")?);
                self.copied +=
                    self.pending.push_mut(Pending { record: record.id, request, message, arguments, data }).size();
            }
            kind::ANSWER => {
                let answer: decision::Answer = record.body()?;
                let (message, result) = (text("message")?, text("result")?);
                self.copied += message.iter().chain(&result).map(|text| text.len() as u64).sum::<u64>();
                self.answer(
                    answer.request,
                    Said { verdict: answer.verdict, by: record.actor.clone(), message, result },
                );
            }
            kind::PARK => {
                let usage = record.body::<decision::Park>()?.usage;
                self.usage.fuel = usage.fuel;
                self.active = usage.wall_ms.saturating_mul(1000).try_into().unwrap_or(i64::MAX);
                self.resumes_without_progress = 0;
            }
            kind::RESUME => {
                self.resumes_without_progress += 1;
                self.forfeit_reservations();
            }
            kind::OUTCOME => self.end = Some((record.body()?, get("result")?)),
            _ => {}
        }
        ensure!(
            self.copied <= self.journal_bytes + MAX_REPEATED_BYTES,
            "its requests and answers repeat more than {} MiB",
            MAX_REPEATED_BYTES >> 20
        );
        Ok(())
    }

    fn call(
        &mut self,
        number: u32,
        import: &str,
        function: &str,
        arguments: (Option<Shared>, Option<Shared>),
        state: State,
    ) -> &mut Past {
        let (request, data) = (arguments.0.unwrap_or_default(), arguments.1);
        let past = self.calls.entry(number).or_insert_with(|| Past {
            import: import.into(),
            function: function.into(),
            arguments: Some(fingerprint(&request.to_vec(), data.as_ref().map(Shared::to_vec).as_deref())),
            unsettled: Some((request, data)),
            passed_at: None,
            may_be_effect: false,
            state: State::Open,
            is_approved: false,
            turn: 0,
        });
        past.unsettled.take_if(|_| matches!(state, State::Ended(_)));
        past.state = state;
        past
    }

    fn charge(&mut self, tokens: u64, usd: f64) {
        (self.usage.tokens, self.usage.usd) = (self.usage.tokens.saturating_add(tokens), self.usage.usd + usd);
    }

    /// Counts what a child used.
    pub fn settle(&mut self, Settlement { call, used, journal_bytes, .. }: &Settlement) {
        self.loans.remove(call);
        self.charge(used.tokens, used.usd);
        self.delegated_bytes = self.delegated_bytes.saturating_add(*journal_bytes);
        (self.delegated.calls, self.delegated.fuel) =
            (self.delegated.calls.saturating_add(used.calls), self.delegated.fuel.saturating_add(used.fuel));
    }

    /// Whether a person must have their say before the guest is executed again.
    pub fn is_stopped(&self) -> bool {
        self.pending.iter().any(|pending| pending.request.subject.stops_run())
    }

    /// A model call that was under way when its process died has cost all that it reserved.
    pub(crate) fn forfeit_reservations(&mut self) {
        for (tokens, usd) in std::mem::take(&mut self.reserved).into_values() {
            self.charge(tokens, usd);
        }
    }

    /// Applies an answer to the request in the record `request`, if that is still open.
    pub(crate) fn answer(&mut self, request: Digest, said: Said) {
        let Some(pending) = self.pending.extract_if(.., |pending| pending.record == request).next() else { return };
        self.copied -= pending.size();
        let request = pending.request;
        match request.call.and_then(|call| self.calls.get_mut(&call.call)) {
            Some(past) if request.subject == Subject::Grant => {
                self.grants.insert(past.import.clone(), Some(said.verdict));
                past.state = State::Open;
            }
            Some(past) => {
                past.is_approved = said.verdict == Verdict::Approved;
                past.state = State::Answered(request.subject, said);
            }
            None => self.last_word = Some((request.subject, said.verdict)),
        }
        if self.last_word == Some((Subject::Timeout, Verdict::Approved)) {
            (self.active, self.last_word) = (0, None);
        }
    }

    /// The number of the last call that the journal knows of.
    pub(crate) fn last_call(&self) -> u32 {
        self.calls.last_key_value().map_or(0, |(number, _)| *number)
    }

    /// What the run had used when its journal ends.
    pub fn usage(&self) -> Usage {
        Usage { calls: self.last_call().into(), wall_ms: (self.active / 1000) as u64, ..self.usage }
    }
}
