//! Tells an author which of the fields they have set are not enforced.

use serde_json::Value;

use crate::diagnostic::{Diagnostic, quoted};
use crate::spec::{AuditMode, Definition};

/// Fields that describe an agent to people and other systems.
const LABELS: [&str; 13] = [
    "domain_scope",
    "capability_tags",
    "owner_team",
    "purpose.non_goals",
    "purpose.success_criteria",
    "prompt_policy.version",
    "contracts.side_effect_declarations",
    "memory_profile.retention_policy",
    "runtime_policy.runtime_engine",
    "observability.langfuse_project",
    "observability.cost_center",
    "observability.metric_tags",
    "observability.alert_policies",
];

/// Controls over things that this host does not do, such as workflows, serving and tracing.
const DORMANT: [&str; 14] = [
    "handover",
    "memory_profile.retention_class",
    "task_surface.input_schema_per_class",
    "task_surface.max_concurrent_tasks",
    "task_surface.escalation_on_timeout",
    "workflow_roles",
    "interop.a2a_profile",
    "interop.mcp_profile",
    "runtime_policy.concurrency_limit",
    "policy_bindings.approval_matrix_id",
    "policy_bindings.compliance_labels",
    "policy_bindings.kill_switch_group",
    "observability.trace_level",
    "observability.eval_suite_ids",
];

pub(crate) fn report(definition: &Definition, found: &mut Vec<Diagnostic>) {
    let written = serde_json::to_value(definition).unwrap_or_default();
    let is_set = |key: &&&str| match key.split('.').fold(&written, |section, name| &section[name]) {
        Value::Null | Value::Bool(false) => false,
        Value::String(word) => word != "none",
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        _ => true,
    };
    if let Some(entry) = definition.tool_permissions.iter().position(|entry| entry.audit_mode != AuditMode::Full) {
        let warning = Diagnostic::warning("this version of Remit keeps every payload, whatever the `audit_mode`");
        found.push(warning.key(format!("tool_permissions/{entry}/audit_mode")));
    }
    for (keys, meaning) in [
        (LABELS.as_slice(), "prose and labels, not enforced"),
        (DORMANT.as_slice(), "kept, but about features that this version of Remit does not have"),
    ] {
        let set = quoted(keys.iter().filter(is_set));
        if !set.is_empty() {
            found.push(Diagnostic::note(format!("{meaning}: {set}")));
        }
    }
}
