//! Hears the packs and the guard on a call.

use futures_util::future::BoxFuture;
use remit_connect::parse_json;
use remit_definition::Capability;
use remit_journal::Envelope;
use remit_journal::decision::{Decision, Ruling, correlation};
use serde_json::{Value, json};

use super::{Call, Gate};
use crate::admission::Admitted;
use crate::halt::Halt;
use crate::mount::confine;
use crate::policy::Proposal;
use crate::script::State;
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

    pub(super) fn needs_advice(&self, call: &Call) -> bool {
        self.link(call).rules.is_some() || self.needs_guard(call)
    }

    /// Hears the guard and the packs on a call that is about to pass the gate.
    pub(super) async fn take_advice(&mut self, call: &mut Call) -> Result<(), Halt> {
        let guard = if self.needs_guard(call) { Box::pin(self.consult_guard(call)).await? } else { None };
        let packs = match self.link(call).rules.clone() {
            Some(rules) => rules.decide(self.proposal(call), call.request.len()).await,
            None => None,
        };
        call.advice = Some(Box::new(Advice { packs, guard }));
        Ok(())
    }

    fn needs_guard(&self, call: &Call) -> bool {
        let is_settled = || {
            let past = self.following.as_ref().and_then(|following| following.script.calls.get(&call.number));
            past.is_some_and(|past| matches!(past.state, State::Ended(_) | State::Asked))
        };
        self.agent.policy.guard.is_some()
            && self.link(call).class.needs_execute()
            && self.link(call).refusal.is_none()
            && !is_settled()
    }

    /// Has the guard judge an effect, in a run of its own. Anything but a clear answer escalates.
    async fn consult_guard(&mut self, call: &Call) -> Result<Option<Ruling>, Halt> {
        let Some((guard, context)) = &self.agent.policy.guard else { return Ok(None) };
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
            tokio::select! {
                envelope = &mut judged => verdict(envelope),
                halt = self.meter.stopped() => {
                    cancel.cancel();
                    drop(judged.await);
                    return Err(halt);
                }
            }
        };
        Ok(Some(Ruling { decision, rule, pack: Some(guard.agent.id().into()), digest: Some(guard.digest) }))
    }
}

/// Boxed, because a run that holds a run would have a type of endless size.
fn judge(guard: &std::sync::Arc<Admitted>, task: Task) -> BoxFuture<'_, anyhow::Result<Envelope>> {
    Box::pin(guard.run(task))
}

fn verdict(envelope: anyhow::Result<Envelope>) -> (Decision, String) {
    let envelope = envelope.ok();
    let how = envelope.as_ref().map(|envelope| format!(", ending as {}", envelope.ending)).unwrap_or_default();
    let result =
        envelope.and_then(|envelope| serde_json::from_str::<Value>(envelope.result?.get()).ok()).unwrap_or_default();
    match serde_json::from_value(result["decision"].clone()) {
        Ok(decision) => (decision, result["rule"].as_str().unwrap_or("guard").chars().take(128).collect()),
        Err(_) => (Decision::Escalate, format!("the guard gave no decision{how}")),
    }
}
