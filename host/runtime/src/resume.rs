//! Takes up a run that waited for a person, or whose process died.

use std::sync::Arc;

use remit_connect::Failure;
use remit_definition::Budget;
use remit_definition::spec::SideEffectClass;
use remit_journal::decision::{self, Subject, Verdict};
use remit_journal::{Chain, Digest, Outcome, Payload, Reason, host_did, kind};

use crate::gate::{Asked, Call, Following, Gate};
use crate::halt::Halt;
use crate::script::{Said, Script, State};

const MAX_RESUMES_WITHOUT_PROGRESS: u32 = 3;

/// A run that this process has taken over.
pub struct Resumption {
    /// What its journal says.
    pub script: Script,
    /// The end of its journal.
    pub chain: Chain,
    /// The ownership epoch that this process holds.
    pub epoch: i64,
    /// The DID of whoever takes it up.
    pub by: Arc<str>,
    /// Their answer, to the request in the record with this id.
    pub answer: Option<(Digest, Said)>,
    /// Whether the store has been restored from a backup since the run's last record.
    pub is_restored: bool,
}

impl Gate {
    /// Records the takeover and the answers, and restores what the run had used.
    pub fn take_up(&mut self, Resumption { mut script, epoch, by, answer, is_restored, .. }: Resumption) {
        let now = self.meter.now();
        self.recorder.append(&by, kind::RESUME, now, &decision::Resume { epoch }, None);
        for pending in script.pending.clone() {
            let said = match &answer {
                _ if pending.request.expires_at <= now.0 => {
                    Said { verdict: Verdict::Expired, by: host_did(), message: None, result: None }
                }
                Some((request, said)) if *request == pending.record => said.clone(),
                _ => {
                    self.asked.push(Asked { request: pending.request, message: pending.message });
                    continue;
                }
            };
            let correlation = pending.request.call.map(|call| call.correlation);
            let body = decision::Answer {
                decision: pending.request.decision,
                request: pending.record,
                correlation,
                verdict: said.verdict,
            };
            let payloads = [("message", &said.message), ("result", &said.result)];
            let payloads = payloads.into_iter().filter_map(|(name, text)| Some(Payload::whole(name, text.as_ref()?)));
            self.recorder.append(&said.by, kind::ANSWER, now, &body, payloads);
            script.answer(pending.record, said);
        }
        script.forfeit_reservations();
        self.refill_rates(&script);
        self.meter.restore(script.usage(), script.turns, script.journal_bytes.saturating_add(script.delegated_bytes));
        script.loans.values().for_each(|loan| self.meter.lend(loan.reserved));
        self.meter.settle(Default::default(), script.delegated);
        self.children.loans = std::mem::take(&mut script.loans);
        self.following = Some(Box::new(Following { script, is_replay: false, divergence: None }));
        if is_restored {
            let message = "the store was restored from a backup, so the run may have done more than its journal shows; \
                approving goes on from the journal's end";
            // A full journal stops the run at its next record.
            drop(self.ask(Subject::Restored, None, "", message.into()));
        }
    }

    /// Whether the guest may be executed again. Not while anything about the run as a whole, or
    /// an effect that may have happened, is for a person to say.
    pub async fn clear_to_resume(&mut self) -> Result<(), Halt> {
        let Some(following) = &mut self.following else { return Ok(()) };
        let (script, links) = (&mut following.script, &self.agent.links);
        let (last_word, is_stalled) =
            (script.last_word, script.resumes_without_progress >= MAX_RESUMES_WITHOUT_PROGRESS);
        let doubtful = script.calls.iter_mut().filter_map(|(&number, past)| {
            let slot = links.iter().position(|link| link.grant.import == past.import)?;
            // A link that has since been withheld no longer says what its calls changed.
            let link = &links[slot];
            let is_effect = link.class != SideEffectClass::None || link.refusal.is_some() && past.may_be_effect;
            let is_recorded = match past.state {
                State::InFlight if is_effect && !link.is_idempotent() => false,
                State::Unknown => true,
                _ => return None,
            };
            let (request, data) = past.unsettled.take()?;
            let function = ["write", "remove", "propose", "set", "forget"]
                .into_iter()
                .find(|name| *name == past.function)
                .unwrap_or("start");
            Some((Call::new(number, slot, function, request.text(), data.map(|data| data.to_vec())), is_recorded))
        });
        for (call, is_recorded) in doubtful.collect::<Vec<_>>() {
            const CAUSE: &str = "its process died before the reply came";
            if is_recorded {
                self.unknown.push((call, CAUSE.into()));
            } else {
                drop(self.conclude(&call, kind::RESULT, Err(Failure::Unknown(CAUSE.into()).into())));
            }
        }
        if is_stalled && self.asked.is_empty() && self.unknown.is_empty() {
            let message = format!("the run has made no progress in {MAX_RESUMES_WITHOUT_PROGRESS} resumes");
            self.ask(Subject::Stalled, None, "", message)?;
        }
        // Durable first, so that a guest which takes its process down is counted.
        self.recorder.sync(None).await.map_err(Halt::fault)?;
        let stops_all = |asked: &Asked| asked.request.subject.stops_run();
        match last_word.filter(|(_, verdict)| *verdict != Verdict::Approved) {
            Some((Subject::Timeout, _)) => Err(self.meter.exhausted(Budget::WallClock).into_final()),
            Some((Subject::LowConfidence, _)) => Err(Halt::blocked(
                Reason::DecisionRequired,
                "the result's confidence is too low, and nobody released it",
            )),
            Some((Subject::Restored, _)) => Err(Halt::new(Outcome::Cancelled, "the run was given up after a restore")),
            Some(_) => Err(Halt::new(Outcome::Cancelled, "the run made no progress, and was given up")),
            None if !self.unknown.is_empty() || self.asked.iter().any(stops_all) => Err(Halt::waiting()),
            None => Ok(()),
        }
    }
}
