//! Reads the top level of a definition, where other products' keys are tolerated.

use serde::Deserialize;

use crate::diagnostic::{Diagnostic, quoted, suggestion};
use crate::names::fold;
use crate::spec::{Authority, Contracts, Definition, PolicyBindings, RuntimePolicy};
use crate::yaml::{Entry, Kind, Node, field_names};

/// The top-level keys that restrict an agent.
const CONTROLS: [&str; 10] = [
    "authority",
    "contracts",
    "disallowedTools",
    "maxTurns",
    "memory_profile",
    "policy_bindings",
    "prompt_policy",
    "runtime_policy",
    "task_surface",
    "tool_permissions",
];

/// The definition that `root` spells. Without one, `found` says why.
pub(crate) fn read(root: &Node, found: &mut Vec<Diagnostic>) -> Option<Definition> {
    let entries = match &root.kind {
        Kind::Map(entries) => entries.as_slice(),
        _ if root.is_unset() => &[],
        _ => {
            let error = Diagnostic::error("a definition is made of keys and values");
            found.push(error.help("write lines such as `description: ...`").at(root.at));
            return None;
        }
    };
    let fields = field_names::<Definition>();
    let (known, unknown): (Vec<&Entry>, Vec<&Entry>) =
        entries.iter().partition(|entry| fields.iter().any(|field| fold(field) == fold(&entry.key)));
    report_unknown(&unknown, fields, found);

    let parse = |entries: &[&Entry]| {
        Definition::deserialize(Node { at: root.at, kind: Kind::Map(entries.iter().copied().cloned().collect()) })
    };
    parse(&known)
        .map(|definition| Definition {
            disallowed_tools: [definition.disallowed_tools, foreign_restrictions(root)].concat(),
            ..definition
        })
        .map_err(|first| {
            // Reading each section alone finds a fault in each, where reading all stops at one.
            let each: Vec<_> = known.chunks(1).filter_map(|entry| parse(entry).err()).collect();
            found.extend(if each.is_empty() { vec![first] } else { each });
        })
        .ok()
}

/// The tools that other products' ways of saying "read-only" withhold.
fn foreign_restrictions(root: &Node) -> Vec<String> {
    let keys = root.to_json();
    let is_mode =
        |key: &str, modes: &[&str]| keys[key].as_str().is_some_and(|mode| modes.contains(&fold(mode).as_str()));
    let only_reads = keys["readonly"] == true
        || is_mode("permissionMode", &["plan"])
        || ["agent", "mode"].iter().any(|key| is_mode(key, &["ask", "plan"]) && keys.get("name").is_none());
    let denied = ["edit", "bash", "webfetch"]
        .into_iter()
        .filter(|tool| keys["permission"][tool] == "deny" || only_reads && *tool != "webfetch");
    denied.map(String::from).collect()
}

/// Warns once about foreign keys. A control that is misspelt or outside its section is an
/// error, because ignoring it would drop a restriction.
fn report_unknown(unknown: &[&Entry], fields: &[&'static str], found: &mut Vec<Diagnostic>) {
    let sections = [
        ("authority", field_names::<Authority>()),
        ("contracts", field_names::<Contracts>()),
        ("runtime_policy", field_names::<RuntimePolicy>()),
        ("policy_bindings", field_names::<PolicyBindings>()),
    ];
    let mut ignored = Vec::new();
    for entry in unknown {
        let key = &entry.key;
        let section = sections.iter().find(|(_, keys)| keys.iter().any(|known| fold(known) == fold(key)));
        let help = match (section, suggestion(key, fields.iter().copied())) {
            (Some((section, _)), _) => format!("move it under `{section}`"),
            (None, Some(nearest))
                if CONTROLS.contains(&nearest) && strsim::osa_distance(&fold(key), &fold(nearest)) <= 2 =>
            {
                format!("did you mean `{nearest}`?")
            }
            (None, nearest) => {
                ignored.push((entry, nearest));
                continue;
            }
        };
        found.push(Diagnostic::error(format!("unknown key `{key}`")).help(help).at(entry.at));
    }
    if let Some((first, _)) = ignored.first() {
        let keys = quoted(ignored.iter().map(|(entry, _)| &entry.key));
        let mut warning = Diagnostic::warning(format!("ignoring keys that Remit does not use: {keys}")).at(first.at);
        warning.help = ignored.iter().find_map(|(_, nearest)| Some(format!("did you mean `{}`?", (*nearest)?)));
        found.push(warning);
    }
}
