//! Tells an author which of the fields they have set are not enforced.

use serde_json::Value;

use crate::diagnostic::{Diagnostic, quoted};
use crate::spec::{Definition, TraceLevel};

/// Fields that describe an agent to people and other systems.
const LABELS: [&str; 10] = [
    "domain_scope",
    "capability_tags",
    "owner_team",
    "purpose.non_goals",
    "purpose.success_criteria",
    "prompt_policy.version",
    "memory_profile.retention_policy",
    "runtime_policy.runtime_engine",
    "observability.langfuse_project",
    "observability.alert_policies",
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
    if definition.workflow_roles.iter().any(|role| !role.escalation_rules.is_empty()) {
        let note = "`escalation_rules` are prose; a result below `confidence_threshold` goes to the `escalation_path`";
        found.push(Diagnostic::note(note).key("workflow_roles"));
    }
    if definition.observability.trace_level.as_deref().is_some_and(|word| TraceLevel::parse(word).is_none()) {
        let warning = "`trace_level` is `none`, `minimal`, `standard` or `full`; anything else means `none`";
        found.push(Diagnostic::warning(warning).key("observability/trace_level"));
    }
    let has_prose = definition.contracts.side_effect_declarations.iter().any(|entry| entry.contains(' '));
    let partly = [
        ("contracts.side_effect_declarations", has_prose),
        ("interop.mcp_profile", definition.interop.mcp_profile.is_some() && !definition.interop.refuses_mcp()),
    ];
    let set = quoted(LABELS.iter().filter(is_set).chain(partly.iter().filter(|(_, is)| *is).map(|(key, _)| key)));
    if !set.is_empty() {
        found.push(Diagnostic::note(format!("prose and labels, not enforced: {set}")));
    }
}
