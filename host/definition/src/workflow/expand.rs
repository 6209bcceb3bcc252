//! Checks a workflow's steps, and writes what they name into its definition as grants.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::{Step, Workflow, expressions};
use crate::bounds::MAX_STEPS;
use crate::catalog::Catalog;
use crate::diagnostic::Diagnostic;
use crate::names::fold;
use crate::prose::MAX_RETRIES;
use crate::spec::{Definition, Language, SideEffectClass, ToolPermission};
use crate::yaml::{Kind, Node};

const MAX_ID_BYTES: usize = 128;
/// Who is asked, where the workflow has no `escalation_path`.
const ANYONE: &str = "operator";

/// Takes a workflow's own keys out of `root`. What is left is a definition.
pub(crate) fn split(root: &mut Node) -> Result<Workflow, Diagnostic> {
    let Kind::Map(entries) = &mut root.kind else { return Ok(Workflow::default()) };
    entries.iter_mut().filter(|entry| fold(&entry.key) == "workflowid").for_each(|entry| entry.key = "agent_id".into());
    let own = entries.extract_if(.., |entry| ["steps", "output"].contains(&fold(&entry.key).as_str())).collect();
    Workflow::deserialize(Node { at: root.at, kind: Kind::Map(own) })
}

pub(crate) fn expand(
    workflow: &mut Workflow,
    definition: &mut Definition,
    catalog: &Catalog,
    found: &mut Vec<Diagnostic>,
) {
    if !(1..=MAX_STEPS).contains(&workflow.steps.len()) {
        return found.push(Diagnostic::error(format!("a workflow has 1 to {MAX_STEPS} `steps`")).key("steps"));
    }
    if let Some(index) = workflow.steps.iter().position(|step| step.id.len() > MAX_ID_BYTES) {
        let error = Diagnostic::error(format!("a step's `id` has at most {MAX_ID_BYTES} bytes"));
        return found.push(error.key(format!("steps/{index}/id")));
    }
    // For each step, those that are sure to be over when it begins.
    let (mut before, mut previous) = (BTreeMap::<String, BTreeSet<String>>::new(), None);
    for (index, step) in workflow.steps.iter_mut().enumerate() {
        let needs = step.needs.get_or_insert_with(|| Vec::from_iter(previous.clone())).iter();
        let needs = BTreeMap::from_iter(needs.filter_map(|need| before.get_key_value(need)));
        let over = BTreeSet::from_iter(needs.into_iter().flat_map(|(need, earlier)| earlier.iter().chain([need])));
        let over = over.into_iter().cloned().collect();
        let faults = faults(step, &before, catalog).into_iter().chain(expressions::of_step(step, &over));
        found.extend(faults.map(|(key, fault)| fault.key(format!("steps/{index}/{key}"))));
        before.insert(previous.insert(step.id.clone()).clone(), over);
    }
    let all = before.into_keys().collect();
    found.extend(
        workflow.output.iter().filter_map(|output| Some(expressions::check(output, &all).err()?.key("output"))),
    );
    grant(workflow, definition, catalog, found);
}

fn faults<T>(step: &Step, earlier: &BTreeMap<String, T>, catalog: &Catalog) -> Vec<(&'static str, Diagnostic)> {
    let is_agent = !step.agent.is_empty();
    let kinds =
        [&step.model, &step.tool, &step.write, &step.approval].into_iter().flatten().count() + usize::from(is_agent);
    let is_name = step.id.starts_with(|c: char| c.is_ascii_alphabetic())
        && step.id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let class = step.operation().and_then(|(tool, operation)| catalog.class(tool, operation));
    let faults = [
        (!is_name, "id", "a step needs an `id` that an expression can use", "use letters, digits and underscores"),
        (earlier.contains_key(&step.id), "id", "an earlier step has this id", "rename one"),
        (
            step.needs.iter().flatten().any(|need| !earlier.contains_key(need)),
            "needs",
            "this names something that is no earlier step",
            "list a step after those that it needs",
        ),
        (kinds != 1, "id", "a step does one thing", "give it one of `agent`, `model`, `tool`, `write` and `approval`"),
        (
            is_agent && step.role.is_none(),
            "agent",
            "an agent takes a step in a role",
            "add `role`, one of its `workflow_roles`",
        ),
        (
            !is_agent && [&step.role, &step.task, &step.action].iter().any(|key| key.is_some()),
            "id",
            "`role`, `task` and `action` are for a step with an `agent`",
            "remove them",
        ),
        (
            [step.agent_ref.is_some(), step.output_schema_ref.is_some()].into_iter().filter(|is_set| *is_set).count()
                > usize::from(step.model.is_some()),
            "id",
            "a `model` step may have `agent_ref` or `output_schema_ref`, and no other step has either",
            "remove one",
        ),
        (
            step.model.is_some() && step.with.is_some(),
            "with",
            "a model is given only its question",
            "put the values in that",
        ),
        (
            (step.tool.is_some() || step.write.is_some()) && step.operation().is_none(),
            "id",
            "this names no operation",
            "write TOOL/OPERATION",
        ),
        (
            step.tool.is_some() && class.is_some_and(|class| class != SideEffectClass::None),
            "tool",
            "this operation has effects",
            "use `write` in place of `tool`; or if it only reads, give it `side_effect_class = \"none\"` in remit.toml",
        ),
        (step.retries > MAX_RETRIES.into(), "retries", "this is too many retries", "use 0 to 5"),
    ];
    let faults = faults.into_iter().filter(|(applies, ..)| *applies);
    faults.map(|(_, key, cause, remedy)| (key, Diagnostic::error(cause).help(remedy))).collect()
}

/// `tool_permissions` may set terms for what the steps call, and nothing may grant more than that.
fn grant(
    Workflow { steps, .. }: &Workflow,
    definition: &mut Definition,
    catalog: &Catalog,
    found: &mut Vec<Diagnostic>,
) {
    let is_called = |tool: &str, name: &String| steps.iter().any(|step| step.operation() == Some((tool, name)));
    let is_used = |entry: &ToolPermission| {
        !entry.operation_scope.is_empty() && entry.operation_scope.iter().all(|name| is_called(&entry.tool_id, name))
    };
    let policy = &definition.runtime_policy;
    for (key, is_set) in [
        ("tool_permissions", !definition.tool_permissions.iter().all(is_used)),
        ("tools", definition.tools.is_some()),
        ("agents", !definition.agents.is_empty()),
        ("handover", definition.handover.is_some()),
        ("files", !definition.files.is_empty()),
        ("contracts/emitted_events", !definition.contracts.emitted_events.is_empty()),
        ("code", definition.code.is_some_and(|code| code != Language::Workflow)),
    ] {
        let error =
            Diagnostic::error("a workflow is granted exactly what its steps name").help("remove what no step uses");
        found.extend(is_set.then(|| error.key(key)));
    }
    if policy.token_budget == Some(0) && steps.iter().any(Step::calls_model) {
        found.push(Diagnostic::error("a `model` step needs tokens").key("runtime_policy/token_budget"));
    }
    for (step, (tool, name)) in steps.iter().filter_map(|step| Some((step, step.operation()?))) {
        let lists =
            |entry: &ToolPermission| entry.tool_id == tool && entry.operation_scope.iter().any(|each| each == name);
        if !definition.tool_permissions.iter().any(lists) {
            let bound =
                catalog.class(tool, name).filter(|class| (*class != SideEffectClass::None) == step.write.is_some());
            let unbound = if step.write.is_some() { SideEffectClass::ExternalWrite } else { SideEffectClass::None };
            definition.tool_permissions.push(ToolPermission {
                tool_id: tool.into(),
                operation_scope: vec![name.into()],
                side_effect_class: bound.unwrap_or(unbound),
                ..Default::default()
            });
        }
    }
    definition.code = Some(Language::Workflow);
    definition.agents = Vec::from_iter(steps.iter().flat_map(Step::agents).cloned().collect::<BTreeSet<_>>());
    let is_inferred = definition.authority.is_none();
    let authority = definition.authority.get_or_insert_default();
    if is_inferred {
        authority.can_execute = steps.iter().any(|step| step.write.is_some());
        authority.can_delegate = !definition.agents.is_empty();
    }
    if authority.escalation_path.is_empty() && steps.iter().any(|step| step.approval.is_some()) {
        authority.escalation_path.push(ANYONE.into());
    }
}
