//! The end of an attempt: the run is sealed with its outcome, or parked for a person.

use anyhow::Result;
use remit_definition::Budget;
use remit_definition::spec::ValidatorPhase;
use remit_journal::decision::{Park, Subject, Verdict};
use remit_journal::{BudgetKind, Closing, Envelope, Outcome, Payload, Reason, RunEnd, body, kind};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::gate::Gate;
use crate::halt::Halt;
use crate::verdict::Completed;

/// Of the children that wait, how many the message speaks of.
const MAX_QUOTED: usize = 3;

type Attempted = Result<Completed, Halt>;

impl Gate {
    /// Makes the end durable, and gives what the caller is told.
    pub async fn close(mut self: Box<Self>, verdict: Attempted) -> Result<Envelope> {
        let mut verdict = self.escalate(verdict).and_then(|verdict| verdict);
        if let Err(halt) = &mut verdict
            && halt.is_waiting()
        {
            let below = self.children.awaited.iter().take(MAX_QUOTED).map(|(_, why)| why.as_str());
            let why = self.asked.iter().map(|asked| asked.message.as_str()).chain(below).collect::<Vec<_>>().join("; ");
            *halt = if self.setting.no_wait {
                Halt::blocked(Reason::DecisionRequired, why)
            } else {
                Halt { message: why, ..Halt::waiting() }
            };
        }
        let parks = verdict.as_ref().is_err_and(Halt::is_waiting);
        if !parks {
            if !self.children.loans.is_empty() {
                Box::pin(self.dismiss_children()).await?;
            }
            self.drop_unsent();
        }
        self.mounts.close().await;
        let agent = self.agent.clone();
        let (ending, stopped, message, result, quality) = match verdict {
            Ok(Completed { result, quality }) => (Outcome::Completed.into(), false, None, Some(result), quality),
            Err(Halt { ending, message, is_reproducible, .. }) => (ending, !is_reproducible, Some(message), None, None),
        };
        for (validator, verdict) in
            result.iter().flat_map(|result| agent.contracts.validate(ValidatorPhase::PostAcceptance, result.get()))
        {
            let body = body::Validation { validator: validator.into(), passed: verdict.is_ok() };
            // These only record, so not even a full journal lets one change the outcome.
            drop(self.record(
                kind::VALIDATION,
                &body,
                verdict.as_ref().err().map(|cause| Payload::whole("message", cause)),
            ));
        }

        let (usage, ended_at, did) = (self.meter.usage(), self.meter.now(), &agent.labels.did);
        let held = if parks { self.held_back() } else { Vec::new() };
        let mut decisions: Vec<String> =
            self.asked.drain(..).filter(|_| parks).map(|asked| asked.request.decision).collect();
        let closing = if parks {
            decisions.extend(self.children.awaited.drain(..).filter_map(|(decision, _)| decision));
            self.recorder.append(did, kind::PARK, ended_at, &Park { decisions: decisions.clone(), held, usage }, None);
            Closing::Park
        } else {
            let why = message.as_ref().map(|message| Payload::whole("message", message));
            if ending.outcome == Outcome::Blocked {
                self.recorder.append(did, kind::COERCION, ended_at, &ending, why);
            }
            let results = [("result", &result), ("quality", &quality)];
            let results =
                results.into_iter().filter_map(|(name, json)| Some(Payload::whole(name, json.as_ref()?.get())));
            let body = body::End { ending: ending.clone(), usage, stopped };
            let head = self.recorder.append(did, kind::OUTCOME, ended_at, &body, results.chain(why)).id;
            Closing::End(RunEnd { ending: body.ending, usage, head, ended_at })
        };
        self.recorder.sync(Some(closing)).await?;
        Ok(Envelope {
            run: self.recorder.run().clone(),
            agent: agent.labels.id.clone(),
            version: agent.labels.version.clone(),
            digest: agent.digest,
            decision: decisions.drain(..).next(),
            ending,
            message,
            result,
            quality,
            usage,
        })
    }

    /// Turns into requests what is for a person to say: unknown effects, a timeout that the
    /// definition escalates, and a result that is not sure enough.
    fn escalate(&mut self, verdict: Attempted) -> Result<Attempted, Halt> {
        let definition = self.agent.agent.definition();
        let escalates = |halt: &Halt| {
            halt.ending.budget_kind == Some(BudgetKind::WallClock)
                && definition.task_surface.escalation_on_timeout
                && !halt.is_final
        };
        let is_late = verdict.as_ref().is_err_and(escalates);
        let roles = definition
            .workflow_roles
            .iter()
            .filter(|role| self.setting.workflow.as_ref().is_none_or(|workflow| *workflow == role.workflow_id));
        let threshold = match self.setting.lineage.as_ref().and_then(|lineage| lineage.part.as_ref()) {
            Some(_) => self.role().and_then(|role| role.confidence_threshold),
            None => roles.filter_map(|role| role.confidence_threshold).reduce(f64::max),
        };
        let has_role = self.role().is_some();
        let unknown: Vec<_> = std::mem::take(&mut self.unknown)
            .into_iter()
            .map(|(call, cause)| {
                (
                    format!(
                        "call {} to {} may have taken effect, and a person must check: {cause}",
                        call.number,
                        self.link(&call).grant.import
                    ),
                    call,
                )
            })
            .collect();

        if let Err(halt) = &verdict
            && !halt.is_waiting()
            && !is_late
        {
            let message = std::iter::once(halt.message.as_str())
                .chain(unknown.iter().map(|(why, _)| why.as_str()))
                .collect::<Vec<_>>()
                .join("; ");
            return Ok(Err(Halt { message, ..halt.clone() }));
        }
        let has_unknown = !unknown.is_empty();
        for (why, call) in unknown {
            self.ask(Subject::UnknownResult, Some(&call), &call.request, why)?;
        }
        let is_released = self
            .following
            .as_ref()
            .is_some_and(|following| following.script.last_word == Some((Subject::LowConfidence, Verdict::Approved)));
        match verdict {
            Err(halt) if is_late => self.ask(
                Subject::Timeout,
                None,
                "",
                format!("{halt}; approving gives it {} ms more", self.meter.budgets[Budget::WallClock]),
            )?,
            Ok(completed) if !has_unknown => match confidence(&completed, has_role)
                .zip(threshold)
                .filter(|(confidence, least)| confidence < least && !is_released)
            {
                Some((confidence, least)) => {
                    self.ask(
                        Subject::LowConfidence,
                        None,
                        completed.result.get(),
                        format!("the result's confidence is {confidence}, below {least}"),
                    )?;
                }
                None => return Ok(Ok(completed)),
            },
            _ => {}
        }
        Ok(Err(Halt::waiting()))
    }
}

/// In a role, a field of the result will do, since a model has no other way to say it; and not to say is to be unsure.
fn confidence(completed: &Completed, has_role: bool) -> Option<f64> {
    let within = |json: &RawValue| serde_json::from_str::<Value>(json.get()).ok()?["confidence"].as_f64();
    let stated = completed.quality.as_deref().and_then(within);
    stated.or_else(|| has_role.then(|| within(&completed.result).unwrap_or(0.0)))
}
