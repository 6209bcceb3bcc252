//! Delegation. A call lends a share of the run's budget to a child run, and is settled when that ends.

use std::sync::Arc;

use futures_util::FutureExt;
use remit_connect::Failure;
use remit_definition::{Agent, Budget, Budgets};
use remit_journal::delegation::{Effects, Loan, Share};
use remit_journal::{Outcome, kind};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::admission::Admitted;
use crate::gate::{Act, Call, Ended, Gate, MAX_FLIGHTS};
use crate::halt::{Halt, Setback};
use crate::meter::Limits;
use crate::team::{Assignment, Lineage, Part, Report};

/// How many runs may lie above a child.
const MAX_DEPTH: usize = 8;
/// Of what a run has left, it keeps one part in this many for its own work.
const KEPT: u64 = 10;

pub(crate) type Delegated = anyhow::Result<Result<Report, Failure>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Request {
    #[serde(deserialize_with = "even_null")]
    input: Option<Box<RawValue>>,
    context: Option<Box<RawValue>>,
    task: Option<String>,
    role: Option<String>,
    action: Option<String>,
    handover: bool,
    /// Asks only how good the agent's record is.
    trust: bool,
}

fn even_null<'de, D: serde::Deserializer<'de>>(json: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Deserialize::deserialize(json).map(Some)
}

pub(crate) fn plan(gate: &mut Gate, call: &mut Call, name: &str) -> Result<Act, Setback> {
    let absent = || Failure::denied("unavailable", format!("the agent `{name}` was not found when this run began"));
    let team = gate.setting.team.clone().ok_or_else(absent)?;
    let (member, digest) = team.member(name).ok_or_else(absent)?;
    let mut request: Request = serde_json::from_str(&call.request)
        .map_err(|cause| Failure::invalid(format!("this is no assignment, such as {{\"input\": ...}}: {cause}")))?;
    let lineage = descend(gate, member, name, &mut request)?;
    if request.trust {
        let trust = team.trust(name.into(), request.task);
        let trust =
            async { Ok(tokio::spawn(trust).await.map_err(Halt::fault)?.map_err(Halt::fault)??.to_string().into()) };
        return Ok(Act::Local(trust.boxed()));
    }
    let loan = match gate.children.loans.get(&call.number) {
        Some(earlier) => earlier.clone(),
        None => {
            let (run, reserved) = (crate::task::new_run_id(), share(gate, member));
            let loan = Loan {
                call: call.number,
                run,
                agent: member.id().into(),
                digest,
                handover: request.handover,
                reserved,
            };
            gate.meter.lend(reserved);
            gate.children.loans.insert(call.number, loan.clone());
            gate.record(kind::CHILD, &loan, None).map(|()| loan)?
        }
    };
    let budgets = Budgets::from_fn(|budget| match budget {
        Budget::Tokens => loan.reserved.tokens,
        Budget::Calls => loan.reserved.calls,
        Budget::Fuel => loan.reserved.fuel,
        Budget::WallClock => gate.meter.left(budget),
        // It is set in whole MiB, which is too coarse to hold in reserve.
        Budget::Journal => (gate.meter.left(budget)
            / budget.unit()
            / (gate.children.loans.len() + gate.queued()).min(MAX_FLIGHTS) as u64)
            .max(1),
        _ => u64::MAX,
    });
    let text = |json: Box<RawValue>| String::from(Box::<str>::from(json));
    // A model cannot be expected to pass on what a prompt's placeholders need.
    let has_placeholders = !member.definition().prompt_policy.placeholders.is_empty();
    let assignment = Assignment {
        name: name.into(),
        input: request.input.map_or("{}".into(), text),
        context: request
            .context
            .map(text)
            .or(has_placeholders.then(|| gate.setting.context.clone()))
            .unwrap_or("{}".into()),
        task_class: request.task,
        limits: Limits { budgets, usd: gate.meter.usd_budget.map(|_| loan.reserved.usd) },
        cancel: gate.children.cancel.get_or_insert_with(|| gate.meter.cancel.child_token()).clone(),
        loan,
        lineage,
    };
    // In a task of its own, so that it is not on the guest's stack, and always comes to an end.
    Ok(Act::Delegated(async move { tokio::spawn(team.delegate(assignment)).await? }.boxed()))
}

/// What a child inherits, if `member` may be given `request`. Its role settles the class of its task.
fn descend(gate: &Gate, member: &Agent, name: &str, request: &mut Request) -> Result<Lineage, Failure> {
    let (parent, mut lineage) = (&gate.agent.agent, gate.setting.lineage.as_deref().cloned().unwrap_or_default());
    let (authority, is_workflow) = (parent.definition().authority(), parent.manifest().workflow.is_some());
    lineage.ancestors.push(parent.id().into());
    if lineage.ancestors.iter().any(|ancestor| ancestor.eq_ignore_ascii_case(member.id())) {
        return Err(Failure::denied(
            "cycle",
            format!("`{name}` is already at work on this: {}", lineage.ancestors.join(" → ")),
        ));
    } else if lineage.ancestors.len() > MAX_DEPTH {
        return Err(Failure::denied("too_deep", format!("work is delegated at most {MAX_DEPTH} times over")));
    } else if request.handover && parent.definition().handover.as_deref() != Some(name) {
        return Err(Failure::denied("not_permitted", format!("`{name}` is not this agent's `handover`")));
    }
    if let Some(role) = &request.role {
        let role = if is_workflow {
            member.definition().role(parent.id(), role)
        } else {
            Err("only a workflow gives roles".into())
        };
        let class = role.and_then(|role| role.class_for(request.task.as_deref(), request.action.as_deref()));
        request.task =
            class.map_err(|cause| Failure::denied("not_permitted", format!("`{name}` cannot take this: {cause}")))?;
    }
    lineage.approval = gate.setting.effect_tier;
    lineage.risk = lineage.risk.max(authority.risk_tier);
    lineage.approvers.extend(Some(authority.approval_requirements.clone()).filter(|who| !who.is_empty()));
    let bindings = &parent.definition().policy_bindings;
    lineage.matrices.extend(bindings.approval_matrix_id.clone());
    lineage.packs.extend(bindings.policy_pack_ids.iter().cloned());
    lineage.part = is_workflow.then(|| Part { workflow: parent.id().into(), role: request.role.take() });
    Ok(lineage)
}

/// An equal part, with the calls that are queued behind this one, of what the run can spare. No more than `member` asks for.
fn share(gate: &Gate, member: &Agent) -> Share {
    let (meter, ceilings, ways) = (&gate.meter, &gate.agent.ceilings, 1 + gate.queued() as u64);
    let asked = member.budgets().capped(ceilings);
    let part = |budget| asked[budget].min((meter.left(budget) - meter.left(budget) / KEPT) / ways);
    let spare = meter.usd_budget.map_or(0.0, |budget| (budget - meter.usd).max(0.0)) * (1.0 - 1.0 / KEPT as f64);
    let usd = (spare / ways as f64).min(ceilings.usd(member.definition()).unwrap_or(f64::MAX));
    // Forgetting is an effect too.
    let has_effects = member.definition().authority().can_execute || member.uses_memory();
    let (tokens, usd) = if member.may_spend() || has_effects && gate.agent.guard().is_some_and(Admitted::spends) {
        (part(Budget::Tokens), usd)
    } else {
        (0, 0.0)
    };
    Share { tokens, usd, calls: part(Budget::Calls), fuel: part(Budget::Fuel) }
}

/// Settles the loan of a call, and gives how the call ends. `None` means that the child waits for a person.
pub(crate) fn land(gate: &mut Gate, call: &Call, delegated: Delegated) -> Option<Ended> {
    let Report { envelope, settlement } = match delegated {
        Ok(Ok(report)) => report,
        Ok(Err(failure)) => {
            gate.repay(&gate.children.loans[&call.number].unused());
            return Some(Err(failure.into()));
        }
        // The child may be under way, so this run must be taken up again too, and not end.
        Err(error) => return Some(Err(gate.recorder.give_up(&error).into())),
    };
    let (run, agent, message) = (&envelope.run, &envelope.agent, envelope.message.as_deref().unwrap_or_default());
    if envelope.ending.outcome == Outcome::Waiting {
        gate.children.awaited.push((envelope.decision, format!("{agent} waits: {message}")));
        return None;
    }
    gate.repay(&settlement);
    let why = format!("{agent} ended as {} in {run}: {message}", envelope.ending);
    Some(match (&envelope.result, settlement.effects) {
        (Some(result), _) => Ok(completion(run, result, envelope.quality.as_deref())),
        (None, Effects::Doubtful) => Err(Failure::Unknown(why).into()),
        (None, Effects::Made) => {
            Err(Failure::error("partly_done", format!("{why}; it had made changes by then")).into())
        }
        (None, Effects::None) => Err(Failure::error(envelope.ending.outcome.as_str(), why).into()),
    })
}

fn completion(run: &Arc<str>, result: &RawValue, quality: Option<&RawValue>) -> Vec<u8> {
    let quality = quality.map(|quality| format!(r#","quality":{quality}"#)).unwrap_or_default();
    format!(r#"{{"run":{},"result":{result}{quality}}}"#, json!(run)).into()
}
