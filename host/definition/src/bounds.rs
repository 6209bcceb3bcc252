//! How much a definition may hold. Its lists are compared with each other, so the size of its file does not bound the work.

use serde_json::Value;

use crate::agent::Manifest;
use crate::contract::count_patterns;
use crate::diagnostic::Diagnostic;
use crate::spec::Definition;

/// The component validator gives up near 500 imports.
pub(crate) const MAX_IMPORTS: usize = 400;
pub(crate) const MAX_STEPS: usize = 200;
/// For all of an agent's schemas, counting each as often as it is used.
pub(crate) const MAX_SCHEMA_BYTES: usize = 4 << 20;
const MAX_SCHEMAS: usize = 500;
const MAX_PATTERNS: usize = 200;
/// These two are for all but the instructions and the schemas.
const MAX_ENTRIES: usize = 4000;
const MAX_TEXT_BYTES: usize = 128 << 10;
const MAX_SHORT_NAMES: usize = 1000;
const MAX_RATE_LIMITS: usize = 16;

/// Refuses `count` of `what`, where that is more than `most`.
pub(crate) fn within(count: usize, most: usize, what: &str) -> Result<(), Diagnostic> {
    match count <= most {
        true => Ok(()),
        false => Err(Diagnostic::error(format!("this gives {count} {what}, and an agent may have {most}"))),
    }
}

/// The entries of all the lists in `value`.
fn entries(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.len() + items.iter().map(entries).sum::<usize>(),
        Value::Object(fields) => fields.values().map(entries).sum(),
        _ => 0,
    }
}

/// The bytes of all the keys and texts in `value`, and one for anything else.
pub(crate) fn size(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => fields.iter().map(|(key, value)| key.len() + size(value)).sum(),
        _ => 0,
    }
}

/// Refuses a definition whose own fields hold too much.
pub(crate) fn of_definition(definition: &Definition) -> Result<(), Diagnostic> {
    let operations = definition.tool_permissions.iter().map(|entry| entry.operation_scope.len()).sum();
    let rate_limits = definition.tool_permissions.iter().map(|entry| entry.rate_limits.len()).max();
    within(operations, MAX_IMPORTS, "operations")
        .and(within(rate_limits.unwrap_or_default(), MAX_RATE_LIMITS, "rate limits in one entry"))
        .map_err(|error| error.key("tool_permissions"))?;
    let written = serde_json::to_value(definition).unwrap_or_default();
    let own = |measure: fn(&Value) -> usize| {
        measure(&written) - definition.schemas().map(|(_, schema)| measure(schema)).sum::<usize>()
    };
    within(own(entries), MAX_ENTRIES, "entries in lists")?;
    within(own(size) - definition.instructions.len(), MAX_TEXT_BYTES, "bytes besides instructions and schemas")
}

/// Refuses too many short names under `key`, each of which is looked for among all the tools.
pub(crate) fn of_short_names(count: usize, key: &str) -> Result<(), Diagnostic> {
    within(count, MAX_SHORT_NAMES, &format!("names in `{key}`")).map_err(|error| error.key(key))
}

/// Refuses too many schemas, before any is read.
pub(crate) fn of_schema_count(manifest: &Manifest) -> Result<(), Diagnostic> {
    within(manifest.schema_fields().count(), MAX_SCHEMAS, "schemas")
}

/// Refuses a manifest that would take too much to check, wherever it came from.
pub(crate) fn of_manifest(manifest: &Manifest) -> Result<(), Diagnostic> {
    of_definition(&manifest.definition)?;
    within(manifest.workflow.as_ref().map_or(0, |workflow| workflow.steps.len()), MAX_STEPS, "steps")?;
    of_schema_count(manifest)?;
    let (mut bytes, mut patterns) = (0, 0);
    manifest.schema_fields().filter_map(|(_, field)| manifest.schema(field)).try_for_each(|schema| {
        (bytes, patterns) = (bytes + size(schema), patterns + count_patterns(schema));
        within(bytes, MAX_SCHEMA_BYTES, "bytes of schemas").and(within(patterns, MAX_PATTERNS, "patterns in schemas"))
    })
}
