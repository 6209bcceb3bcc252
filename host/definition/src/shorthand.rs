//! Writes the short keys of `.agent.md` files out as the sections that they stand for.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::bounds;
use crate::catalog::{Catalog, SHELL, WEB};
use crate::diagnostic::{Diagnostic, quoted};
use crate::load::MEMBER_ENDINGS;
use crate::memory;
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
    Memory(&'static str),
    Operation(String, String),
}

/// Gives the requests that were left out.
pub(crate) fn expand(
    definition: &mut Definition,
    catalog: &Catalog,
    folder: &Folder,
    found: &mut Vec<Diagnostic>,
) -> Result<Vec<String>, Diagnostic> {
    let mission = &mut definition.purpose.mission;
    *mission = mission.take().or(definition.description.take());
    let policy = &mut definition.runtime_policy;
    policy.max_turns = policy.max_turns.into_iter().chain(definition.max_turns.take()).min();
    crate::output_fields::expand(&mut definition.contracts, found);
    policy.model_routing.route.extend(definition.model.take().iter().flat_map(names));

    let asked = match definition.tools.take() {
        Some(tools) => {
            // `*` is all that the agent would have had without asking, and not all that there is.
            let defaults = |name: String| if name == "*" { catalog.default_tools.clone() } else { vec![name] };
            names(&tools).into_iter().flat_map(defaults).collect()
        }
        None if definition.code.is_none() && definition.tool_permissions.is_empty() => catalog.default_tools.clone(),
        None => Vec::new(),
    };
    bounds::of_short_names(asked.len(), "tools")?;
    let mut lacking = Vec::new();
    let mut requests = BTreeSet::new();
    for name in asked {
        let (tool, qualifier) = qualified(&name);
        match (lookup(tool, catalog).as_slice(), qualifier) {
            ([Request::Delegate], Some(agents)) => {
                definition.agents.extend(split_list(agents).into_iter().map(String::from))
            }
            // `Bash(git:*)` asks for less than the shell, and Remit has nothing in between.
            ([], _) | (_, Some(_)) => lacking.push(name),
            (resolved, None) => requests.extend(resolved.iter().cloned()),
        }
    }
    // What the definition requires can be withheld too, whether or not this instance has it.
    let mut known = catalog.clone();
    for entry in &definition.tool_permissions {
        let operations = entry.operation_scope.iter().map(|name| (name.clone(), entry.side_effect_class));
        known.tools.entry(entry.tool_id.clone()).or_default().extend(operations);
    }
    let disallowed = std::mem::take(&mut definition.disallowed_tools);
    let mut withheld = BTreeSet::new();
    let disallowed = Vec::from_iter(disallowed.iter().flat_map(|entry| qualified(entry).0.split_whitespace()));
    bounds::of_short_names(disallowed.len(), "disallowedTools")?;
    for name in disallowed {
        match lookup(name, &known) {
            nothing if nothing.is_empty() => {
                found.push(
                    Diagnostic::warning(format!("`{name}` withholds nothing on this instance")).key("disallowedTools"),
                );
            }
            matched => withheld.extend(matched),
        }
    }

    // With an `authority` section the author has spoken, and a missing flag is their error.
    let infer_flags = definition.authority.is_none();
    if let Some(next) = definition.handover.clone().filter(|next| !definition.agents.contains(next)) {
        match infer_flags || definition.authority().can_delegate {
            true => definition.agents.push(next),
            false => found.push(Diagnostic::warning("left out, because it needs `can_delegate`").key("handover")),
        }
    }
    let lacks_tools = !lacking.is_empty();
    if infer_flags {
        let is_here = |id: &String| MEMBER_ENDINGS.iter().any(|ending| folder.has(&format!("{id}{ending}")));
        let (present, absent) = std::mem::take(&mut definition.agents).into_iter().partition(is_here);
        definition.agents = present;
        definition.agents.sort();
        definition.agents.dedup();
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
        let (key, help) = match lacks_tools {
            true => {
                ("tools", "to grant a tool, bind it under `[tools.NAME]` in remit.toml, and see it in `remit tools`")
            }
            false => ("agents", "for an agent that is not in this folder, add `authority: { can_delegate: true }`"),
        };
        found.push(warning.help(help).key(key));
    }
    Ok(lacking)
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
    if let Some(tool) = memory::tool_named(name) {
        return vec![Request::Memory(tool)];
    }
    let (tool, operation) = match name.strip_prefix("mcp__") {
        Some(rest) => rest.split_once("__").unwrap_or((rest, "*")),
        None => name.split_once('/').unwrap_or((name, "*")),
    };
    let operations = |tool: &str, operation: &str| -> Vec<Request> {
        let tools = catalog.tools.iter().filter(|(id, _)| is_named(id, tool));
        tools
            .flat_map(|(id, operations)| operations.keys().map(move |name| (id, name)))
            .filter(|(_, name)| is_named(name, operation))
            .map(|(id, name)| Request::Operation(id.clone(), name.clone()))
            .collect()
    };
    let (mut bound, exact) = (operations(tool, operation), Request::Operation(tool.into(), operation.into()));
    if bound.contains(&exact) {
        bound = vec![exact];
    }
    if !bound.is_empty() || name.starts_with("mcp__") {
        return bound;
    }
    let built_in = |(tool, operation): (&str, &str)| vec![Request::Operation(tool.into(), operation.into())];
    match (fold(tool).as_str(), fold(operation).as_str()) {
        ("read" | "notebookread" | "readfile" | "ls", "*" | "readfile") => vec![Request::Read],
        ("search" | "grep" | "glob" | "codebase", _) => vec![Request::Search],
        ("edit" | "multiedit" | "write" | "notebookedit" | "editfiles", _) => vec![Request::Edit],
        (
            "execute" | "shell" | "bash" | "powershell" | "runcommands" | "runinterminal",
            "*" | "run" | "runinterminal",
        ) => built_in(SHELL),
        ("web" | "webfetch" | "websearch" | "fetch", "*" | "fetch") => built_in(WEB),
        ("agent" | "task" | "customagent" | "runsubagent", _) => vec![Request::Delegate],
        _ => Vec::new(),
    }
}

/// Whether `pattern`, which may end in `*`, names `name`.
fn is_named(name: &str, pattern: &str) -> bool {
    pattern.strip_suffix('*').map_or_else(|| fold(name) == fold(pattern), |start| fold(name).starts_with(&fold(start)))
}

/// `Agent(a, b)` as `Agent` and `a, b`.
fn qualified(name: &str) -> (&str, Option<&str>) {
    name.split_once('(').map_or((name, None), |(tool, rest)| (tool.trim(), Some(rest.trim_end_matches(')'))))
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
        Request::Memory(tool) => {
            if !definition.tool_permissions.iter().any(|entry| memory::tool_named(&entry.tool_id) == Some(tool)) {
                definition.tool_permissions.push(ToolPermission { tool_id: (*tool).into(), ..Default::default() });
            }
        }
        Request::Operation(tool, operation) => {
            let class = catalog.class(tool, operation).unwrap_or_default();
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
    let kept = [(Request::Search, "search"), (Request::Edit, "edit")]
        .into_iter()
        .filter(|(request, _)| withheld.contains(request));
    definition.disallowed_tools.extend(kept.map(|(_, name)| name.into()));
    if withheld.contains(&Request::Delegate) {
        definition.agents.clear();
    }
    let is_withheld = |tool| withheld.contains(&Request::Memory(tool));
    definition.tool_permissions.retain(|entry| !memory::tool_named(&entry.tool_id).is_some_and(is_withheld));
    for ToolPermission { tool_id, operation_scope, .. } in &mut definition.tool_permissions {
        operation_scope.retain(|name| !withheld.contains(&Request::Operation(tool_id.clone(), name.clone())));
    }
}
