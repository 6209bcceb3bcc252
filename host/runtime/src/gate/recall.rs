//! Answers a guest's calls from the journal, for as long as the journal has them.

use remit_connect::Failure;
use remit_definition::spec::Mount;
use remit_definition::{Budget, Capability};
use remit_journal::body::Status;
use remit_journal::decision::{Subject, Verdict};
use remit_journal::{Reason, kind};

use super::{Call, Gate, Reply};
use crate::halt::Halt;
use crate::mount::cost;
use crate::script::{Said, Script, State, fingerprint};

/// A journal that is being followed.
pub(crate) struct Following {
    pub script: Script,
    /// A replay only confirms: it touches nothing, and stops where the journal does.
    pub is_replay: bool,
    pub divergence: Option<String>,
}

/// What the journal has for a call.
pub(super) enum Recalled {
    Reply(Reply),
    /// It cannot go on in this process.
    Hold,
    Live,
}

impl Following {
    pub fn diverge(&mut self, how: String) -> Halt {
        Halt::failed(format!("the agent has departed from its journal: {}", self.divergence.insert(how)))
    }
}

impl Gate {
    /// Whether the guest has yet to make calls that the journal has.
    pub fn is_catching_up(&self) -> bool {
        self.following
            .as_ref()
            .is_some_and(|following| self.meter.used(Budget::Calls) < following.script.last_call().into())
    }

    /// Counts against the run's rate limits all that `script` let through, before the guest can ask for more.
    pub fn refill_rates(&mut self, script: &Script) {
        for rate in self.agent.rates() {
            let calls = script.calls.values().filter(|past| rate.imports.contains(&past.import));
            let mut times = Vec::from_iter(calls.filter_map(|past| past.passed_at));
            times.sort_unstable();
            self.windows.insert(rate.index, times.into());
        }
    }

    /// Checks that a call is the very one that the journal has under its number.
    pub(super) fn confirm(&mut self, call: &Call) -> Result<(), Halt> {
        let Some(following) = &mut self.following else { return Ok(()) };
        let Some(past) = following.script.calls.get(&call.number) else {
            return if following.is_replay && call.number > following.script.last_call() {
                Err(Halt::waiting())
            } else {
                Ok(())
            };
        };
        let (number, import) = (call.number, &self.agent.links[call.slot].grant.import);
        if (past.import.as_str(), past.function.as_str()) != (import, call.function) {
            let how = format!(
                "call {number} is {import}.{}, and the journal has {}.{}",
                call.function, past.import, past.function
            );
            return Err(following.diverge(how));
        }
        if past.arguments.is_some_and(|recorded| {
            recorded != fingerprint(call.request.as_bytes(), call.data.as_deref().map(Vec::as_slice))
        }) {
            return Err(
                following.diverge(format!("call {number}, to {import}, has other arguments than the journal has"))
            );
        }
        if !following.is_replay {
            self.meter.forgive();
        }
        Ok(())
    }

    pub(super) fn recall(&mut self, call: &mut Call) -> Result<Recalled, Halt> {
        let Some(Following { script, is_replay, .. }) = self.following.as_deref_mut() else {
            return Ok(Recalled::Live);
        };
        let Some(past) = script.calls.get_mut(&call.number).filter(|_| !call.is_counted) else {
            return Ok(if *is_replay { Recalled::Hold } else { Recalled::Live });
        };
        let state = std::mem::replace(&mut past.state, State::Open);
        if *is_replay {
            return Ok(if let State::Ended(told) = state { Recalled::Reply(told.reply()) } else { Recalled::Hold });
        }
        (call.is_counted, call.is_rated, call.is_approved) = (true, past.passed_at.is_some(), past.is_approved);
        let (turn, link) = (past.turn, &self.agent.links[call.slot]);
        link.recount(&mut self.meter);
        if turn > 0 {
            call.progress.get_or_insert_default().turn = turn;
        }
        Ok(match state {
            // Scratch files are rebuilt by writing them again, unrecorded.
            State::Ended(told)
                if told.status == Status::Ok && link.grant.capability == Capability::WriteFiles(Mount::Working) =>
            {
                call.is_recorded = true;
                Recalled::Live
            }
            State::Ended(told) => {
                let reply = told.reply();
                if let Some(data) = call.data.as_ref().filter(|_| reply.is_ok() && call.function == "write") {
                    self.mounts.recount(&call.request, cost(data.len() as u64));
                }
                Recalled::Reply(reply)
            }
            State::Asked | State::Unknown => Recalled::Hold,
            State::Open => Recalled::Live,
            State::InFlight => {
                call.was_sent = link.sends_effects();
                Recalled::Live
            }
            State::Answered(subject, said) => return self.heed(call, subject, said),
        })
    }

    /// Does what a person has said about a call.
    fn heed(&mut self, call: &Call, subject: Subject, said: Said) -> Result<Recalled, Halt> {
        let Said { verdict, by, message, result } = said;
        let why = message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
        let (kind, ended) = match (subject, verdict, result) {
            (Subject::UnknownResult, Verdict::Approved, Some(result)) => (kind::RESULT, Ok(result.into_bytes())),
            (Subject::UnknownResult, Verdict::Declined | Verdict::Expired, _) => {
                let message =
                    format!("call {} may have taken effect, and was not cleared to be repeated{why}", call.number);
                return Err(Halt::blocked(Reason::DecisionRequired, message));
            }
            (_, Verdict::Expired, _) => {
                (kind::CALL, Err(Failure::denied("expired", "nobody answered the request in time")))
            }
            _ if self.link(call).grant.capability == Capability::Decision => {
                let answer =
                    serde_json::json!({ "approved": verdict == Verdict::Approved, "answer": message, "by": by });
                (kind::CALL, Ok(answer.to_string().into_bytes()))
            }
            (_, Verdict::Declined, _) => {
                (kind::CALL, Err(Failure::denied("declined", format!("{by} declined this call{why}"))))
            }
            (_, Verdict::Approved, _) => return Ok(Recalled::Live),
        };
        self.conclude(call, kind, ended.map_err(Into::into)).map(Recalled::Reply)
    }

    /// The ticket that the journal says a wait on several returned.
    pub(super) fn recall_choice(&mut self, wanted: &[u32]) -> Result<Option<u32>, Halt> {
        let Some(following) = self.following.as_mut().filter(|_| wanted.len() > 1) else { return Ok(None) };
        match following.script.waits.pop_front() {
            Some(ticket) if !wanted.contains(&ticket) => {
                Err(following
                    .diverge(format!("the journal has a wait for call {ticket}, and the agent waits for others")))
            }
            None if following.is_replay => Err(Halt::waiting()),
            choice => Ok(choice),
        }
    }
}
