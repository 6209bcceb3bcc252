//! Whether a call may be made: its link, its rate, policy, the guard, and then a person.

use futures_util::future::BoxFuture;
use remit_connect::{Failure, parse_json};
use remit_definition::Capability;
use remit_definition::spec::ApprovalTier;
use remit_journal::Envelope;
use remit_journal::decision::{Decision, Ruling, Subject, Verdict, correlation};
use serde_json::{Value, json};

use super::{Call, Gate};
use crate::admission::Admitted;
use crate::halt::{Halt, Setback};
use crate::link::Target;
use crate::mount::confine;
use crate::policy::{Proposal, ruling};
use crate::script::State;
use crate::task::Task;

/// What a call needs before it can be made.
pub(super) enum Clearance {
    Cleared,
    /// A person's answer, and why.
    Ask(Subject, String),
    /// The answer to a request that another call has made.
    Hold,
}

/// What the packs and the guard said of a call.
pub(super) struct Advice {
    packs: Option<Vec<Ruling>>,
    guard: Option<Ruling>,
}

impl Gate {
    pub(super) fn check(&mut self, call: &mut Call) -> Result<Clearance, Setback> {
        let link = &self.agent.links[call.slot];
        // A child that is under way was let through when it began.
        if call.is_recorded || self.children.loans.contains_key(&call.number) {
            return Ok(Clearance::Cleared);
        }
        let out_of_scope = || self.setting.lineage.as_ref()?.out_of_scope(&link.grant.import);
        if let Some(refusal) = link.refusal.clone().or_else(|| self.out_of_role(link)).or_else(out_of_scope) {
            return Err(refusal.into());
        }
        if !std::mem::replace(&mut call.is_counted, true) {
            link.count(&mut self.meter, &mut self.windows)?;
        }
        if link.is_ungoverned() && self.inherited_matrices(link).all(|who| who.is_none_or(|who| who.is_empty())) {
            return Ok(Clearance::Cleared);
        }
        // Nobody is asked about a call that could not be made anyway.
        if let Target::Operation(operation) = &link.target {
            operation.check(&call.request)?;
        }
        call.ruling = self.rule(call).map(Box::new);
        let import = &link.grant.import;
        let granted = || self.following.as_ref().and_then(|following| following.script.grants.get(import).copied());
        Ok(match call.ruling.as_deref() {
            Some(ruling) if ruling.decision == Decision::Block => {
                return Err(Failure::denied(
                    "blocked_by_policy",
                    format!("policy blocks this call, by the rule {ruling}"),
                )
                .into());
            }
            _ if link.grant.capability == Capability::Decision => match self.agent.agent.manifest().workflow {
                Some(_) => Clearance::Ask(Subject::Approval, "the workflow goes on only with approval".into()),
                None => Clearance::Ask(Subject::Question, "the agent asks".into()),
            },
            _ if link.is_requestable && granted() != Some(Some(Verdict::Approved)) => match granted() {
                Some(Some(_)) => {
                    return Err(
                        Failure::denied("not_permitted", format!("{import} was not granted to this run")).into()
                    );
                }
                _ if self.asked.iter().any(|asked| asked.is_for_grant_of(import)) => Clearance::Hold,
                _ => Clearance::Ask(Subject::Grant, format!("the agent asks to be granted {import} for this run")),
            },
            Some(ruling) if ruling.decision == Decision::Escalate && !call.is_approved => {
                Clearance::Ask(Subject::Approval, format!("this call needs approval, by the rule {ruling}"))
            }
            _ => Clearance::Cleared,
        })
    }

    /// The strictest of all that apply. `None` where nothing has anything to say of a mere read.
    fn rule(&self, call: &Call) -> Option<Ruling> {
        let (link, definition, policy) = (self.link(call), self.agent.agent.definition(), &self.agent.policy);
        let is_effect = link.class.needs_execute();
        let unevaluated =
            || link.rules.iter().map(|_| ruling(Decision::Escalate, "the arguments cannot be evaluated")).collect();
        let mut rulings: Vec<Ruling> =
            call.advice.as_ref().and_then(|advice| advice.packs.clone()).unwrap_or_else(unevaluated);
        let permits = |pack: Option<&String>| {
            rulings
                .iter()
                .any(|ruling| ruling.decision == Decision::Allow && pack.is_none_or(|_| ruling.pack.as_ref() == pack))
        };
        let bindings = &definition.policy_bindings;
        let packs = self.setting.lineage.iter().flat_map(|lineage| &lineage.packs);
        let own_matrix = bindings.approval_matrix_id.as_ref().map(|_| link.matrix.clone());
        let matrices = Vec::from_iter(own_matrix.into_iter().chain(self.inherited_matrices(link)));
        let unmet = bindings.policy_pack_ids.iter().chain(packs).find(|pack| is_effect && !permits(Some(pack)));
        let own =
            match (link.approval.max(if is_effect { self.setting.effect_tier } else { ApprovalTier::None }), unmet) {
                (ApprovalTier::Human, _) => Some(ruling(Decision::Escalate, "approval_tier: human")),
                _ if matrices.iter().flatten().any(|who| !who.is_empty()) => {
                    Some(ruling(Decision::Escalate, "approval matrix"))
                }
                _ if is_effect && matrices.contains(&None) => {
                    Some(ruling(Decision::Escalate, "missing approval matrix"))
                }
                (_, Some(pack)) if !policy.has_pack(pack) => {
                    Some(ruling(Decision::Escalate, format!("missing pack {pack}")))
                }
                (_, Some(pack)) => Some(ruling(Decision::Escalate, format!("no rule of {pack} allows it"))),
                (ApprovalTier::Policy, _) if !permits(None) => Some(ruling(Decision::Escalate, "no rule allows it")),
                _ => is_effect.then(|| ruling(Decision::Allow, "approval_tier: none")),
            };
        // Of equally strict rulings the last counts, so a pack's is recorded before any other.
        rulings.splice(..0, own.into_iter().chain(call.advice.as_ref().and_then(|advice| advice.guard.clone())));
        rulings.into_iter().max_by_key(|ruling| ruling.decision)
    }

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
            Some(rules) => rules.decide(self.proposal(call)).await,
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
        let (decision, rule) = if guard.agent.id() == self.agent.agent.id() {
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
    let result = envelope
        .ok()
        .and_then(|envelope| serde_json::from_str::<Value>(envelope.result?.get()).ok())
        .unwrap_or_default();
    match serde_json::from_value(result["decision"].clone()) {
        Ok(decision) => (decision, result["rule"].as_str().unwrap_or("guard").chars().take(128).collect()),
        Err(_) => (Decision::Escalate, "the guard gave no decision".into()),
    }
}
