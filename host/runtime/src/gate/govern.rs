//! Whether a call may be made: its link, policy, a person, and then its rate.

use remit_connect::{Failure, ShellRequest};
use remit_definition::spec::ApprovalTier;
use remit_definition::{Capability, RateScope};
use remit_journal::decision::{Decision, Ruling, Subject, Verdict};

use super::{Call, Gate, Reply};
use crate::halt::{Halt, Setback};
use crate::link::{Link, Target};
use crate::policy::ruling;

/// What a call needs before it can be made.
pub(super) enum Clearance {
    Cleared,
    /// A person's answer, and why.
    Ask(Subject, String),
    /// The answer to a request that another call has made.
    Hold,
    /// Nothing: the journal has its reply.
    Recalled(Reply),
}

impl Gate {
    pub(super) fn check(&mut self, call: &mut Call) -> Result<Clearance, Setback> {
        let clearance = self.clearance(call)?;
        let link = &self.agent.links[call.slot];
        match (&clearance, &link.target) {
            (Clearance::Ask(..) | Clearance::Hold, _) if call.was_sent => {
                return Err(Failure::Unknown("its process died, and it may not be sent again unasked".into()).into());
            }
            // Nobody is asked about a call that could not be made anyway.
            (Clearance::Ask(..), Target::Operation(operation)) => operation.rehearse(&call.request)?,
            (Clearance::Ask(..), Target::Shell(_)) => drop(ShellRequest::parse(&call.request)?),
            _ => {}
        }
        Ok(clearance)
    }

    /// Counts a call that has been cleared against its rate limits.
    pub(super) async fn take_rates(&mut self, call: &Call) -> Result<(), Halt> {
        let (mut rates, now) = (self.link(call).rates.clone(), self.meter.now());
        if let Some(full) = rates.iter().find(|rate| !rate.take(now, &mut self.windows)) {
            return Err(full.exceeded());
        }
        rates.retain(|rate| rate.limit.scope == RateScope::Agent);
        if rates.is_empty() {
            return Ok(());
        }
        // In a task of its own, so that it is not on the guest's stack.
        let taking = tokio::spawn(self.recorder.sink().take_rates(&rates));
        let full = tokio::select! {
            taken = taking => taken.map_err(Halt::fault)?.map_err(|error| self.recorder.give_up(&error))?,
            halt = self.meter.stopped() => return Err(halt),
        };
        full.map_or(Ok(()), |at| Err(rates[at].exceeded()))
    }

    /// The denial that each of this run's calls through `link` gets, whatever its arguments.
    pub(super) fn refusal(&self, link: &Link) -> Option<Failure> {
        let out_of_scope = || self.setting.lineage.as_ref()?.out_of_scope(&link.grant.import);
        link.refusal.clone().or_else(|| self.out_of_role(link)).or_else(out_of_scope)
    }

    fn clearance(&mut self, call: &mut Call) -> Result<Clearance, Setback> {
        let link = &self.agent.links[call.slot];
        // A child that is under way was let through when it began.
        if call.is_recorded || self.children.loans.contains_key(&call.number) {
            return Ok(Clearance::Cleared);
        }
        if let Some(refusal) = self.refusal(link) {
            return Err(refusal.into());
        }
        if !std::mem::replace(&mut call.is_counted, true) {
            link.count(&mut self.meter)?;
        }
        if link.is_ungoverned() && self.inherited_matrices(link).all(|who| who.is_none_or(|who| who.is_empty())) {
            return Ok(Clearance::Cleared);
        }
        // No ruling counts on arguments that the rules could not read.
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
                let why = match ruling.pack {
                    Some(_) => format!("this call needs approval, by the rule {ruling}"),
                    None => format!("this call needs approval ({})", ruling.rule),
                };
                Clearance::Ask(Subject::Approval, why)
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
}
