//! Writes the short keys of `.agent.md` files out as the sections that they stand for.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::catalog::Catalog;
use crate::diagnostic::{Diagnostic, quoted};
use crate::names::{fold, split_list};
use crate::resources::Folder;
use crate::spec::{Definition, FileAccess, Mount, ToolPermission};

/// What a short tool name asks for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Request {
    Read,
    Search,
    Edit,
    Delegate,
    Operation(String, String),
}

/// Gives the requests that were left out.
pub(crate) fn expand(
    definition: &mut Definition,
    catalog: &Catalog,
    folder: &Folder,
    found: &mut Vec<Diagnostic>,
) -> Vec<String> {
    let mission = &mut definition.purpose.mission;
    *mission = mission.take().or(definition.description.take());
    let policy = &mut definition.runtime_policy;
    policy.max_turns = policy.max_turns.into_iter().chain(definition.max_turns.take()).min();
    policy.model_routing.route.extend(definition.model.take().iter().flat_map(names));

    let asked = match definition.tools.take() {
        Some(tools) => names(&tools),
        None if definition.code.is_none() => catalog.default_tools.clone(),
        None => Vec::new(),
    };
    let mut lacking = Vec::new();
    let mut requests = BTreeSet::new();
    for name in asked {
        match lookup(&name, catalog) {
            resolved if resolved.is_empty() => lacking.push(name),
            resolved => requests.extend(resolved),
        }
    }
    // What the definition requires can be withheld too, whether or not this instance has it.
    let mut known = catalog.clone();
    for entry in &definition.tool_permissions {
        let operations = entry.operation_scope.iter().map(|name| (name.clone(), entry.side_effect_class));
        known.tools.entry(entry.tool_id.clone()).or_default().extend(operations);
    }
    let withheld: BTreeSet<Request> =
        std::mem::take(&mut definition.disallowed_tools).iter().flat_map(|name| lookup(name, &known)).collect();

    // With an `authority` section the author has spoken, and a missing flag is their error.
    let infer_flags = definition.authority.is_none();
    if infer_flags {
        let (present, absent) = std::mem::take(&mut definition.agents).into_iter().partition(|id| {
            ["agent.md", "agent.yaml", "md"].iter().any(|ending| folder.has(&format!("{id}.{ending}")))
        });
        definition.agents = present;
        lacking.extend::<Vec<String>>(absent);
    }
    let mut executes = false;
    for request in requests.difference(&withheld) {
        executes |= grant(definition, request, catalog);
    }
    withhold(definition, &withheld);
    if infer_flags && (executes || !definition.agents.is_empty()) {
        let authority = definition.authority.insert(Default::default());
        authority.can_execute = executes;
        authority.can_delegate = !definition.agents.is_empty();
    }
    if !lacking.is_empty() {
        let warning = Diagnostic::warning(format!("left out, because this instance lacks them: {}", quoted(&lacking)));
        found.push(warning.help("the operator binds a tool under `[tools.NAME]` in remit.toml").key("tools"));
    }
    lacking
}

/// The names in a list, a comma-separated line, or a table of names to `true`.
fn names(value: &Value) -> Vec<String> {
    match value {
        Value::String(line) => split_list(line).into_iter().map(str::to_owned).collect(),
        Value::Array(items) => items.iter().flat_map(names).collect(),
        Value::Object(table) => table.iter().filter(|(_, on)| **on == true).map(|(name, _)| name.clone()).collect(),
        Value::Null => Vec::new(),
        other => vec![other.to_string()],
    }
}

/// What a short name stands for on this instance: nothing, where the instance lacks it.
fn lookup(name: &str, catalog: &Catalog) -> Vec<Request> {
    let (tool, operation) = match name.strip_prefix("mcp__") {
        Some(rest) => rest.split_once("__").unwrap_or((rest, "*")),
        None => name.split_once('/').unwrap_or((name, "*")),
    };
    let operations = |tool: &str, operation: &str| -> Vec<Request> {
        let tools = catalog.tools.iter().filter(|(id, _)| fold(id) == fold(tool));
        tools
            .flat_map(|(id, operations)| operations.keys().map(move |name| (id, name)))
            .filter(|(_, name)| operation == "*" || fold(name) == fold(operation))
            .map(|(id, name)| Request::Operation(id.clone(), name.clone()))
            .collect()
    };
    let bound = operations(tool, operation);
    if !bound.is_empty() || name.starts_with("mcp__") {
        return bound;
    }
    match fold(tool).as_str() {
        "read" | "notebookread" | "readfile" | "ls" => vec![Request::Read],
        "search" | "grep" | "glob" | "codebase" => vec![Request::Search],
        "edit" | "multiedit" | "write" | "notebookedit" | "editfiles" => vec![Request::Edit],
        "agent" | "task" | "customagent" => vec![Request::Delegate],
        _ => Vec::new(),
    }
}

/// Adds what `request` stands for, and says whether that needs `can_execute`.
fn grant(definition: &mut Definition, request: &Request, catalog: &Catalog) -> bool {
    let mut open_workspace = |wanted: FileAccess| {
        let access = definition.files.entry(Mount::Workspace).or_insert(wanted);
        *access = wanted.max(*access);
    };
    match request {
        Request::Read | Request::Search => open_workspace(FileAccess::Read),
        Request::Edit => {
            open_workspace(FileAccess::Write);
            return true;
        }
        Request::Delegate => {}
        Request::Operation(tool, operation) => {
            let class = catalog.tools[tool][operation];
            let lists = |entry: &ToolPermission| entry.tool_id == *tool && entry.operation_scope.contains(operation);
            if !definition.tool_permissions.iter().any(lists) {
                definition.tool_permissions.push(ToolPermission {
                    tool_id: tool.clone(),
                    operation_scope: vec![operation.clone()],
                    side_effect_class: class,
                    ..Default::default()
                });
            }
            return class.needs_execute();
        }
    }
    false
}

/// Takes away what `disallowedTools` names, however it was granted.
fn withhold(definition: &mut Definition, withheld: &BTreeSet<Request>) {
    if let Some(access) = definition.files.get_mut(&Mount::Workspace) {
        if withheld.contains(&Request::Read) {
            *access = FileAccess::None;
        } else if withheld.contains(&Request::Edit) {
            *access = FileAccess::Read.min(*access);
        }
    }
    if withheld.contains(&Request::Delegate) {
        definition.agents.clear();
    }
    for ToolPermission { tool_id, operation_scope, .. } in &mut definition.tool_permissions {
        operation_scope.retain(|name| !withheld.contains(&Request::Operation(tool_id.clone(), name.clone())));
    }
}
