//! Compares the authority of two versions of an agent.

mod interop;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use serde::Serialize;

use crate::agent::Agent;
use crate::budgets::Budget;
use crate::grants::ToolGrant;
use crate::spec::{Definition, ValidatorPhase};
use crate::workflow::{Step, Workflow};

/// Which way a change moves an agent's authority.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// The agent may do more, or is checked less.
    Wider,
    /// The agent is no longer who it was: its Soul has changed.
    Breaking,
    /// The agent may do less, or is checked more.
    Narrower,
    /// Its behaviour may differ, within the same authority.
    Neutral,
}

/// One difference between two versions.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Change {
    /// Which way it moves authority.
    pub direction: Direction,
    /// What changed.
    pub subject: String,
    /// What it was; `None` where it is new, or too long to show.
    pub old: Option<String>,
    /// What it is; `None` where it is gone, or too long to show.
    pub new: Option<String>,
}

/// Every difference between `old` and `new`, widenings first.
pub fn diff(old: &Agent, new: &Agent) -> Vec<Change> {
    let mut changes = Changes(Vec::new());
    changes.grants(old, new);
    for &budget in Budget::ALL {
        changes.level(budget.key(), old.budgets()[budget], new.budgets()[budget], Direction::Wider);
    }
    changes.level("retry_policy", old.retries(), new.retries(), Direction::Wider);
    changes.cap("usd_budget", old.definition().runtime_policy.usd_budget, new.definition().runtime_policy.usd_budget);
    changes.authority(old.definition(), new.definition());
    changes.governance(old.definition(), new.definition());
    changes.steps(old, new);
    changes.behaviour(old, new);
    changes.0.sort_by_key(|change| change.direction);
    changes.0
}

impl Direction {
    fn reversed(self) -> Self {
        match self {
            Self::Wider => Self::Narrower,
            Self::Narrower => Self::Wider,
            other => other,
        }
    }
}

struct Changes(Vec<Change>);

impl Changes {
    fn push(&mut self, direction: Direction, subject: &str, old: Option<String>, new: Option<String>) {
        self.0.push(Change { direction, subject: subject.to_owned(), old, new });
    }

    /// A value on a scale, where a rise moves authority in the direction `rise`.
    fn level<T: PartialOrd + Display>(&mut self, subject: &str, old: T, new: T, rise: Direction) {
        if old != new {
            let direction = if new > old { rise } else { rise.reversed() };
            self.push(direction, subject, Some(old.to_string()), Some(new.to_string()));
        }
    }

    /// An optional cap, where having none is the widest.
    fn cap<T: PartialOrd + Display>(&mut self, subject: &str, old: Option<T>, new: Option<T>) {
        match (old, new) {
            (Some(old), Some(new)) => self.level(subject, old, new, Direction::Wider),
            (old, new) => self.set(subject, old, new, Direction::Narrower),
        }
    }

    /// A set, where an addition moves authority in the direction `addition`.
    fn set<I: IntoIterator<Item: Display>>(&mut self, subject: &str, old: I, new: I, addition: Direction) {
        let [old, new] =
            [old, new].map(|items| items.into_iter().map(|item| item.to_string()).collect::<BTreeSet<_>>());
        for added in new.difference(&old) {
            self.push(addition, subject, None, Some(added.clone()));
        }
        for removed in old.difference(&new) {
            self.push(addition.reversed(), subject, Some(removed.clone()), None);
        }
    }

    fn grants(&mut self, old: &Agent, new: &Agent) {
        self.set("import", old.imports(), new.imports(), Direction::Wider);
        let [before, after] = [old, new].map(|agent| agent.tools().collect::<BTreeMap<_, _>>());
        for (import, (old, new)) in after.iter().filter_map(|(import, new)| Some((import, (before.get(import)?, new))))
        {
            let subject = |key: &str| format!("{import} {key}");
            let name = |tool: &ToolGrant| format!("{}/{}", tool.tool, tool.operation);
            // Two spellings of one import can be two different tools in the operator's config.
            if name(old) != name(new) {
                self.push(Direction::Wider, &subject("binding"), Some(name(old)), Some(name(new)));
            }
            // A higher class admits more harm, and a lower one escapes checks: both need review.
            if old.class != new.class {
                let [old, new] = [old, new].map(|tool| Some(tool.class.to_string()));
                self.push(Direction::Wider, &subject("side_effect_class"), old, new);
            }
            self.set(&subject("access_mode"), old.access_mode, new.access_mode, Direction::Narrower);
            self.level(&subject("approval_tier"), old.approval, new.approval, Direction::Narrower);
            self.level(&subject("audit_mode"), old.audit, new.audit, Direction::Narrower);

            let still_shared = |(other, tool): (&&str, &&ToolGrant)| {
                tool.entry != old.entry || after.get(other).is_none_or(|tool| tool.entry == new.entry)
            };
            let holds = old.rate_limits.iter().all(|limit| {
                before.iter().all(still_shared) && new.rate_limits.iter().any(|other| other.implies(limit))
            });
            if !holds || old.rate_limits != new.rate_limits {
                let direction = if holds { Direction::Narrower } else { Direction::Wider };
                self.push(direction, &subject("rate_limits"), Some(rates(old)), Some(rates(new)));
            }
        }
    }

    fn authority(&mut self, old: &Definition, new: &Definition) {
        use Direction::{Narrower, Wider};
        let (before, after) = (old.authority(), new.authority());
        for ((flag, old), (_, new)) in before.flags().into_iter().zip(after.flags()) {
            self.level(flag, old, new, Wider);
        }
        self.level("decision_scope", before.scope(), after.scope(), Wider);
        self.level("governance_class", before.governance_class, after.governance_class, Narrower);
        self.level("risk_tier", before.risk_tier, after.risk_tier, Narrower);
        // Any one of a list may answer, and where there is none, anyone.
        match (&before.approval_requirements, &after.approval_requirements) {
            (old, new) if old.is_empty() || new.is_empty() => self.set("approval_requirements", old, new, Narrower),
            (old, new) => self.set("approval_requirements", old, new, Wider),
        }
        let addition = if after.escalation_path.is_empty() { Narrower } else { Wider };
        self.set("escalation_path", &before.escalation_path, &after.escalation_path, addition);
        self.level("status", old.status, new.status, Wider);
        self.level("wasi", old.wasi, new.wasi, Wider);
        self.level("user-invocable", old.user_invocable != Some(false), new.user_invocable != Some(false), Wider);
        self.set("disallowedTools", &old.disallowed_tools, &new.disallowed_tools, Narrower);
        self.set("validator that refuses", refusing(old), refusing(new), Narrower);
        let writes = |definition: &Definition| !definition.declares("");
        self.level("side_effect_declarations lists operations", writes(old), writes(new), Narrower);
        if writes(old) && writes(new) {
            self.set(
                "side_effect_declarations",
                &old.contracts.side_effect_declarations,
                &new.contracts.side_effect_declarations,
                Wider,
            );
        }
        self.set("handover", &old.handover, &new.handover, Wider);
        self.set("emitted_events", &old.contracts.emitted_events, &new.contracts.emitted_events, Wider);
        let (before, after) = (&old.memory_profile, &new.memory_profile);
        self.level("recall_scope", before.recall_scope, after.recall_scope, Wider);
        self.level("promotion_authority", before.promotion_authority, after.promotion_authority, Wider);
        self.cap("retention_class", before.retention_class, after.retention_class);
    }

    fn governance(&mut self, old: &Definition, new: &Definition) {
        use Direction::{Narrower, Wider};
        let (before, after) = (&old.policy_bindings, &new.policy_bindings);
        self.set("policy_pack_ids", &before.policy_pack_ids, &after.policy_pack_ids, Narrower);
        self.set("approval_matrix_id", &before.approval_matrix_id, &after.approval_matrix_id, Narrower);
        self.set("compliance_labels", &before.compliance_labels, &after.compliance_labels, Narrower);
        self.set("kill_switch_group", &before.kill_switch_group, &after.kill_switch_group, Narrower);
        self.cap("concurrency_limit", old.runtime_policy.concurrency_limit, new.runtime_policy.concurrency_limit);

        let (before, after) = (&old.task_surface, &new.task_surface);
        self.set("supported_task_classes", &before.supported_task_classes, &after.supported_task_classes, Wider);
        let autonomous = [before, after].map(|surface| &surface.autonomous_task_classes);
        self.level(
            "autonomous_task_classes lists classes",
            !autonomous[0].is_empty(),
            !autonomous[1].is_empty(),
            Narrower,
        );
        if autonomous.iter().all(|classes| !classes.is_empty()) {
            self.set("autonomous_task_classes", autonomous[0], autonomous[1], Wider);
        }
        let attended = [before, after].map(|surface| surface.needs_approval(None));
        self.level("a task with no class needs approval", attended[0], attended[1], Narrower);
        let required = [before, after].map(|surface| &surface.approval_required_task_classes);
        self.set("approval_required_task_classes", required[0], required[1], Narrower);
        self.cap("max_concurrent_tasks", before.max_concurrent_tasks, after.max_concurrent_tasks);
        for class in BTreeSet::from_iter(before.timeout_ms_per_class.keys().chain(after.timeout_ms_per_class.keys())) {
            let [old, new] = [before, after].map(|surface| surface.timeout_ms_per_class.get(class));
            self.cap(&format!("timeout_ms_per_class {class}"), old, new);
        }
        self.level("escalation_on_timeout", before.escalation_on_timeout, after.escalation_on_timeout, Narrower);
        self.set("workflow_roles", roles(old), roles(new), Wider);
        self.interop(&old.interop, &new.interop);
    }

    /// A workflow's approvals hold back its effects only by their place among the steps, so where it
    /// has any, a change to the steps may let more through.
    fn steps(&mut self, old: &Agent, new: &Agent) {
        let [before, after] = [old, new].map(|agent| agent.manifest().workflow.as_ref());
        self.set("assignment", assignments(before), assignments(after), Direction::Wider);
        if before != after {
            let asks = before.is_some_and(|workflow| workflow.steps.iter().any(|step| step.approval.is_some()));
            let is_reordered = before.map(|workflow| &workflow.steps) != after.map(|workflow| &workflow.steps);
            self.push(if asks && is_reordered { Direction::Wider } else { Direction::Neutral }, "steps", None, None);
        }
    }

    fn behaviour(&mut self, old: &Agent, new: &Agent) {
        let (before, after) = (old.definition(), new.definition());
        if old.manifest().soul() != new.manifest().soul() {
            self.push(Direction::Breaking, "Soul", None, None);
        }
        self.level("agent_id", old.id(), new.id(), Direction::Neutral);
        self.level("version", before.version(), after.version(), Direction::Neutral);
        let (was, is) = (schemas(old), schemas(new));
        self.set("contract", was.keys(), is.keys(), Direction::Narrower);
        let rewritten = was.iter().filter(|(key, schema)| is.get(*key).is_some_and(|other| other != *schema));
        let texts = [
            ("instructions", before.instructions != after.instructions),
            (
                "prompt_policy",
                before.prompt_policy != after.prompt_policy || old.manifest().prompts != new.manifest().prompts,
            ),
            ("tailoring", old.manifest().tailoring != new.manifest().tailoring),
            ("fallback_policy", before.runtime_policy.fallback_policy != after.runtime_policy.fallback_policy),
            ("purpose", before.purpose != after.purpose),
            ("model_routing", before.runtime_policy.model_routing != after.runtime_policy.model_routing),
        ];
        let texts = texts.into_iter().filter(|(_, differs)| *differs).map(|(subject, _)| subject);
        for subject in rewritten.map(|(key, _)| key.as_str()).chain(texts) {
            self.push(Direction::Neutral, subject, None, None);
        }
    }
}

fn rates(tool: &ToolGrant) -> String {
    match tool.rate_limits.as_slice() {
        [] => "none".to_owned(),
        limits => limits.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
    }
}

fn roles(definition: &Definition) -> Vec<String> {
    let roles = definition.workflow_roles.iter().flat_map(|role| {
        let threshold = role.confidence_threshold.map(|least| format!(" at confidence {least}")).unwrap_or_default();
        let class = role.task_class.as_ref().map(|class| format!(" for {class}")).unwrap_or_default();
        let name = format!("{} in {}{class}{threshold}", role.role, role.workflow_id);
        let actions: Vec<_> = role.allowed_actions.iter().map(|action| format!("{name}: {action}")).collect();
        std::iter::once(name).chain(actions)
    });
    roles.collect()
}

/// An agent's role and its task's class say what it may do in a step, and who must approve.
fn assignments(workflow: Option<&Workflow>) -> Vec<String> {
    let steps = workflow.iter().flat_map(|workflow| &workflow.steps);
    let of_step = |step: &Step| {
        let class = step.task.as_ref().map(|class| format!(" for {class}")).unwrap_or_default();
        let role = step.role.as_deref().unwrap_or_default();
        Vec::from_iter(step.agent.iter().map(|agent| format!("{}: {agent} as {role}{class}", step.id)))
    };
    steps.flat_map(of_step).collect()
}

fn refusing(definition: &Definition) -> Vec<&String> {
    let validators = definition.contracts.validators.iter();
    validators.filter(|validator| validator.phase == ValidatorPhase::Output).map(|validator| &validator.name).collect()
}

fn schemas(agent: &Agent) -> BTreeMap<String, &serde_json::Value> {
    let resolve = |(key, field): (String, _)| (key.replace('/', "."), agent.manifest().schema(field).unwrap_or(field));
    let accepts_all = |schema: &serde_json::Value| *schema == true || *schema == serde_json::json!({});
    agent.manifest().schema_fields().map(resolve).filter(|(_, schema)| !accepts_all(schema)).collect()
}
