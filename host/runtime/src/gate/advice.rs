//! Hears the packs and the guard on a call.

use futures_util::future::BoxFuture;
use remit_connect::parse_json;
use remit_definition::Capability;
use remit_journal::decision::{Decision, Ruling, Subject, Verdict, correlation};
use remit_journal::{Envelope, Usage, body, kind};
use serde_json::{Value, json};

use super::{Call, Gate};
use crate::admission::Admitted;
use crate::halt::Halt;
use crate::mount::{Readable, confine};
use crate::policy::Proposal;
use crate::script::{Said, State};
use crate::task::Task;

/// What the packs and the guard said of a call.
pub(super) struct Advice {
    pub packs: Option<Vec<Ruling>>,
    pub guard: Option<Ruling>,
}

impl Gate {
    fn proposal(&self, call: &Call) -> Proposal {
        let (link, agent, setting) = (self.link(call), &self.agent.agent, &self.setting);
        let [_, tool, operation] = link.grant.parts();
        let mut arguments = match link.grant.capability {
            Capability::Model => json!({}),
            Capability::Events => json!({ "name": call.request }),
            _ => parse_json(&call.request).unwrap_or_default(),
        };
        let is_mount = link.grant.import.starts_with("files:");
        if let Some(path) = arguments["path"].as_str().filter(|_| is_mount).and_then(|path| confine(path).ok()) {
            arguments["path"] = self.mounts.real_path(&link.grant.capability, path).to_string_lossy().into();
        }
        Proposal {
            actor: setting.caller.to_string(),
            agent: agent.id().into(),
            version: agent.definition().version().into(),
            risk_tier: agent.definition().authority().risk_tier.as_str().into(),
            action: link.grant.import.clone(),
            tool: tool.into(),
            operation: if is_mount { call.function } else { operation }.into(),
            class: link.class.as_str().into(),
            workflow: setting.workflow.clone().unwrap_or_default(),
            task: setting.task_class.clone().unwrap_or_default(),
            correlation: correlation(self.recorder.run(), call.number),
            arguments,
            project: setting.project.to_string(),
            trust: setting.trust,
        }
    }

    /// Which files a search may look into: those that the packs would let the run read, with the approval that `search` has.
    pub fn searchable(&self, search: &Call) -> Option<Readable> {
        let most = if search.is_approved { Decision::Escalate } else { Decision::Allow };
        Some(Box::new(self.link(search).rules.clone()?.readable(self.proposal(search), most)))
    }

    pub(super) fn needs_advice(&self, call: &Call) -> bool {
        self.link(call).rules.is_some() || self.needs_guard(call)
    }

    /// Hears the packs on a call that is about to pass the gate, and the guard unless the call is refused anyway.
    pub(super) async fn take_advice(&mut self, call: &mut Call) -> Result<(), Halt> {
        let packs = match self.link(call).rules.clone() {
            Some(rules) => rules.decide(self.proposal(call), call.request.len()).await,
            None => None,
        };
        let is_blocked = packs.iter().flatten().any(|ruling| ruling.decision == Decision::Block);
        let guard =
            if self.needs_guard(call) && !is_blocked { Box::pin(self.consult_guard(call)).await? } else { None };
        call.advice = Some(Box::new(Advice { packs, guard }));
        Ok(())
    }

    fn needs_guard(&self, call: &Call) -> bool {
        let is_settled = || {
            let past = self.following.as_ref().and_then(|following| following.script.calls.get(&call.number));
            past.is_some_and(|past| match &past.state {
                State::Ended(_) | State::Asked | State::Unknown => true,
                State::Answered(Subject::UnknownResult, Said { result: Some(_), .. }) => true,
                State::Answered(_, said) => said.verdict != Verdict::Approved,
                State::Open | State::InFlight => false,
            })
        };
        self.agent.policy.guard.is_some()
            && self.link(call).class.needs_execute()
            && self.refusal(self.link(call)).is_none()
            && !is_settled()
    }

    /// Has the guard judge an effect, in a run of its own. Anything but a clear answer escalates.
    async fn consult_guard(&mut self, call: &Call) -> Result<Option<Ruling>, Halt> {
        let policy = self.agent.policy.clone();
        let Some((guard, context)) = &policy.guard else { return Ok(None) };
        let cancel = self.meter.cancel.child_token();
        let task = Task {
            input: serde_json::to_string(&self.proposal(call)).map_err(Halt::fault)?,
            context: context.clone(),
            parent: Some(self.recorder.run().clone()),
            no_wait: true,
            cancel: cancel.clone(),
            ..Task::new(
                self.setting.caller.clone(),
                self.setting.project.clone(),
                self.recorder.sink().for_child(guard),
            )
        };
        let (decision, rule) = if guard.digest == self.agent.digest {
            (Decision::Escalate, "a guard never judges itself".into())
        } else {
            let mut judged = judge(guard, task);
            let (envelope, stopped) = tokio::select! {
                envelope = &mut judged => (envelope.ok(), Ok(())),
                halt = self.meter.stopped() => {
                    cancel.cancel();
                    (judged.await.ok(), Err(halt))
                }
            };
            stopped.and(envelope.as_ref().map_or(Ok(()), |envelope| self.pay_guard(call, envelope)))?;
            verdict(envelope)
        };
        Ok(Some(Ruling { decision, rule, pack: Some(guard.agent.id().into()), digest: Some(guard.digest) }))
    }

    /// Charges the run for what its guard has spent. The guard is not held to what the run has left, or an agent could
    /// leave it too little to say no.
    fn pay_guard(&mut self, call: &Call, judged: &Envelope) -> Result<(), Halt> {
        let Usage { tokens, usd, .. } = judged.usage;
        if tokens == 0 {
            return Ok(());
        }
        let charged = self.charge(tokens, usd);
        let body = body::Judgement { call: call.number, run: judged.run.clone(), tokens, usd };
        self.record(kind::JUDGEMENT, &body, None).and(charged)
    }
}

/// Boxed, because a run that holds a run would have a type of endless size.
fn judge(guard: &std::sync::Arc<Admitted>, task: Task) -> BoxFuture<'_, anyhow::Result<Envelope>> {
    Box::pin(guard.run(task))
}

fn verdict(envelope: Option<Envelope>) -> (Decision, String) {
    let how = envelope.as_ref().map(|envelope| format!(", ending as {}", envelope.ending)).unwrap_or_default();
    let result =
        envelope.and_then(|envelope| serde_json::from_str::<Value>(envelope.result?.get()).ok()).unwrap_or_default();
    match serde_json::from_value(result["decision"].clone()) {
        Ok(decision) => (decision, result["rule"].as_str().unwrap_or("guard").chars().take(128).collect()),
        Err(_) => (Decision::Escalate, format!("the guard gave no decision{how}")),
    }
}
