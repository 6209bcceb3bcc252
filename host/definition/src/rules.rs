//! The contradictions that a definition must not contain.

use crate::agent::take;
use crate::diagnostic::Diagnostic;
use crate::names::{fold, is_identifier};
use crate::prose;
use crate::spec::{
    AccessMode, AuditMode, DecisionScope, Definition, FileAccess, Language, Mount, RiskTier, SideEffectClass,
};

const GRANT_EXECUTE: &str = "set `can_execute: true` under `authority`, or remove this";

pub(crate) fn check(definition: &Definition, found: &mut Vec<Diagnostic>) {
    identity(definition, found);
    wasi(definition, found);
    authority(definition, found);
    fallback(definition, found);
    task_classes(definition, found);
    models(definition, found);
    tool_controls(definition, found);
}

fn wasi(definition: &Definition, found: &mut Vec<Diagnostic>) {
    found.extend(match (definition.code, definition.wasi) {
        (Some(code @ (Language::Python | Language::JavaScript)), false) => {
            Some(Diagnostic::error(format!("`code: {code}` needs WASI")).help("add `wasi: true`").key("code"))
        }
        (None | Some(Language::Workflow), true) => {
            Some(Diagnostic::error("only an agent with `code` can use WASI").help("remove `wasi`").key("wasi"))
        }
        _ => None,
    });
}

fn tool_controls(definition: &Definition, found: &mut Vec<Diagnostic>) {
    const DECLARE: &str = "add it to `contracts.side_effect_declarations`, or remove the grant";
    if definition.files.get(&Mount::Workspace) == Some(&FileAccess::Write)
        && !definition.declares("files:workspace/write")
    {
        found.push(
            Diagnostic::error("`workspace/write` is a write that is not declared").help(DECLARE).key("files/workspace"),
        );
    }
    let (risk, refuses_mcp) = (definition.authority().risk_tier, definition.interop.refuses_mcp());
    for (index, entry) in definition.tool_permissions.iter().enumerate() {
        let mut error = |key: &str, message: String, help: &str| {
            found.push(Diagnostic::error(message).help(help).key(format!("tool_permissions/{index}/{key}")))
        };
        let operations = entry.operation_scope.iter().map(|operation| format!("{}/{operation}", entry.tool_id));
        for name in operations.filter(|name| entry.class() != SideEffectClass::None && !definition.declares(name)) {
            error("operation_scope", format!("`{name}` is a write that is not declared"), DECLARE);
        }
        if risk >= RiskTier::High && entry.audit_mode != AuditMode::Full {
            error("audit_mode", format!("an agent of {risk} risk must be audited in full"), "remove `audit_mode`");
        }
        if refuses_mcp && entry.access_mode == Some(AccessMode::Mcp) {
            error(
                "access_mode",
                format!("`{}` is reached by MCP, and `mcp_profile` is `none`", entry.tool_id),
                "change one of the two",
            );
        }
    }
}

fn models(definition: &Definition, found: &mut Vec<Diagnostic>) {
    let (policy, contracts) = (&definition.runtime_policy, &definition.contracts);
    let routing = &policy.model_routing;
    let faults = [
        (
            definition.concurrency() == Some(0),
            if policy.concurrency_limit == Some(0) {
                "runtime_policy/concurrency_limit"
            } else {
                "task_surface/max_concurrent_tasks"
            },
            "with a limit of 0, no run could ever begin",
            "use 1 or more",
        ),
        (
            policy.usd_budget.is_some_and(|usd| usd < 0.0),
            "runtime_policy/usd_budget",
            "a budget cannot be negative",
            "write dollars, such as `0.50`",
        ),
        (
            contracts.retries > Some(prose::MAX_RETRIES.into()),
            "contracts/retries",
            "this is too many retries",
            "use 0 to 5",
        ),
        (
            !routing.route.is_empty() && !routing.upgrade_chain.is_empty(),
            "runtime_policy/model_routing",
            "routing is both fixed and an upgrade chain",
            "remove `model` or `route`, or the chain",
        ),
        (
            contracts.validators.iter().any(|validator| !is_identifier(&validator.name)),
            "contracts/validators",
            "a validator has no usable name",
            "add `name: NAME`",
        ),
    ];
    let faults = faults.into_iter().filter(|(applies, ..)| *applies);
    found.extend(faults.map(|(_, key, cause, remedy)| Diagnostic::error(cause).help(remedy).key(key)));
}

fn identity(definition: &Definition, found: &mut Vec<Diagnostic>) {
    let events = definition.contracts.emitted_events.iter().map(|event| ("contracts/emitted_events", event.as_str()));
    for (key, name) in
        [("agent_id", definition.agent_id.as_str()), ("version", definition.version())].into_iter().chain(events)
    {
        if !is_identifier(name) {
            let error = Diagnostic::error(format!("`{name}` cannot be used in `{}`", key.replace('/', ".")));
            found.push(error.help("use up to 128 letters, digits, dots, hyphens and underscores").key(key));
        }
    }
}

fn authority(definition: &Definition, found: &mut Vec<Diagnostic>) {
    let authority = definition.authority();
    let mut error = |message: String, help: &str, key: &str| found.push(Diagnostic::error(message).help(help).key(key));
    if !authority.can_execute {
        for (index, permission) in definition.tool_permissions.iter().enumerate() {
            let (tool, class) = (&permission.tool_id, permission.class());
            if class.needs_execute() {
                let key = format!("tool_permissions/{index}/side_effect_class");
                error(format!("`{tool}` has effects ({class}), which needs `can_execute`"), GRANT_EXECUTE, &key);
            }
        }
        if definition.files.get(&Mount::Workspace) == Some(&FileAccess::Write) {
            error("a writable workspace needs `can_execute`".into(), GRANT_EXECUTE, "files/workspace");
        }
    }
    if !authority.can_delegate && !definition.agents.is_empty() {
        let help = "set `can_delegate: true` under `authority`, or remove `agents`";
        error("delegating to `agents` needs `can_delegate`".into(), help, "agents");
    }
    let scope = authority.scope();
    let excluded = [
        ("can_execute", authority.can_execute && scope != DecisionScope::Execute),
        ("can_approve", authority.can_approve && scope != DecisionScope::Approve),
    ];
    for (flag, _) in excluded.into_iter().filter(|(_, is_excluded)| *is_excluded) {
        let help = format!("remove `{flag}`, or give that work to an agent of its own");
        error(format!("an agent of {scope} scope cannot have `{flag}`"), &help, &format!("authority/{flag}"));
    }
}

fn fallback(definition: &Definition, found: &mut Vec<Diagnostic>) {
    const KEY: &str = "runtime_policy/fallback_policy";
    let Some(text) = &definition.runtime_policy.fallback_policy else { return };
    if take(prose::fails_open(text), KEY, found) {
        let diagnostic = match definition.authority().scope() {
            DecisionScope::Recommend => Diagnostic::warning("Remit never fails open, so the run is blocked instead"),
            scope => Diagnostic::error(format!("an agent of {scope} scope must not fail open")),
        };
        found.push(diagnostic.help("write `fallback_policy: block`").key(KEY));
    }
}

fn task_classes(definition: &Definition, found: &mut Vec<Diagnostic>) {
    let surface = &definition.task_surface;
    for class in surface
        .autonomous_task_classes
        .iter()
        .filter(|class| surface.approval_required_task_classes.iter().any(|other| fold(other) == fold(class)))
    {
        let error = Diagnostic::error(format!("the task class `{class}` is both autonomous and approval-required"));
        found.push(error.help("keep it in one of the two lists").key("task_surface/autonomous_task_classes"));
    }

    let mut mentions: Vec<(String, &String)> = Vec::new();
    let lists = [
        ("autonomous_task_classes", surface.autonomous_task_classes.iter().collect::<Vec<_>>()),
        ("approval_required_task_classes", surface.approval_required_task_classes.iter().collect()),
        ("input_schema_per_class", surface.input_schema_per_class.keys().collect()),
        ("timeout_ms_per_class", surface.timeout_ms_per_class.keys().collect()),
    ];
    for (key, classes) in lists {
        mentions.extend(classes.into_iter().map(|class| (format!("task_surface/{key}"), class)));
    }
    for (index, role) in definition.workflow_roles.iter().enumerate() {
        mentions.extend(role.task_class.iter().map(|class| (format!("workflow_roles/{index}/task_class"), class)));
        if role.confidence_threshold.is_some_and(|threshold| !(0.0..=1.0).contains(&threshold)) {
            let error = Diagnostic::error("a confidence threshold lies between 0 and 1").help("write 85% as `0.85`");
            found.push(error.key(format!("workflow_roles/{index}/confidence_threshold")));
        }
    }
    for (key, class) in mentions.into_iter().filter(|(_, class)| !surface.supported_task_classes.contains(class)) {
        // A misspelt class would go without its approval.
        let supported = &surface.supported_task_classes;
        let is_unsafe = key.ends_with("approval_required_task_classes")
            && !supported.is_empty()
            && !supported.iter().any(|other| other.eq_ignore_ascii_case(class));
        let message = format!("the task class `{class}` is not one that the agent supports");
        let finding = if is_unsafe { Diagnostic::error(message) } else { Diagnostic::warning(message) };
        found.push(finding.help("add it to `task_surface.supported_task_classes`").key(key));
    }
}
