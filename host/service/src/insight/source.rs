//! Writes a definition back out. The registry keeps what a file meant, and not its text.

use anyhow::Result;
use remit_definition::load::load_text;
use remit_definition::spec::{Authority, Definition, ToolPermission};
use remit_definition::{Agent, Catalog};
use serde_json::{Value, json};

/// A definition as a file would have it.
#[derive(Debug, Default)]
pub struct Written {
    /// The file's name.
    pub name: String,
    /// Its text.
    pub text: String,
}

/// Removes from `value` the keys that say no more than `default` does.
fn prune(value: &mut Value, default: &Value) {
    let Value::Object(fields) = value else { return };
    fields.retain(|key, field| *field != default[key]);
    fields.iter_mut().filter(|(key, _)| default[key].is_object()).for_each(|(key, field)| prune(field, &default[key]));
}

impl Written {
    /// The definition of `agent`, with its short forms written out and its defaults left out.
    pub fn of(agent: &Agent) -> Result<Self> {
        let (definition, workflow) = (agent.definition(), &agent.manifest().workflow);
        let mut keys = json!(Definition { instructions: String::new(), ..definition.clone() });
        prune(&mut keys, &json!(Definition::default()));
        keys.get_mut("authority").into_iter().for_each(|authority| prune(authority, &json!(Authority::default())));
        let permissions = keys.get_mut("tool_permissions").and_then(Value::as_array_mut);
        permissions.into_iter().flatten().for_each(|permission| prune(permission, &json!(ToolPermission::default())));
        json!(workflow).as_object().into_iter().flatten().for_each(|(key, value)| keys[key] = value.clone());
        let steps = keys.get_mut("steps").and_then(Value::as_array_mut).into_iter().flatten();
        steps
            .filter_map(Value::as_object_mut)
            .for_each(|step| step.retain(|_, field| !field.is_null() && *field != json!([])));
        let keys = serde_saphyr::to_string(&keys)?;
        let (ending, text) = match definition.code {
            None => ("agent.md", format!("---\n{keys}---\n{}\n", definition.instructions.trim_end())),
            Some(_) => ("agent.yaml", keys),
        };
        Ok(Self { name: format!("{}.{ending}", agent.id()), text })
    }

    /// Whether this text alone, with the registry's prompts, would make `agent` again.
    pub fn makes(&self, agent: &Agent, catalog: &Catalog) -> bool {
        let loaded = load_text(&self.name, &self.text, &agent.manifest().prompts, catalog).agent;
        agent.definition().code.is_none() && loaded.is_some_and(|loaded| loaded.manifest() == agent.manifest())
    }
}
