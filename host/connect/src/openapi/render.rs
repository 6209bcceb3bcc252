//! Writes a draft as TOML, in which the document's text can neither end a line nor hide.

use std::fmt::{Display, Formatter, Result};

use remit_definition::{is_visible, visible_line};
use serde_json::Value;

use super::document::entries;
use super::{Draft, Drafted, LeftOut, Table};

const MAX_COMMENT_CHARS: usize = 1000;
const ADVICE: &str = "\
# No operation is classified, so each counts as `external-write`, whatever its method. Delete those that agents do not
# need. For each of the rest, find out what it changes, and set `side_effect_class` to one of:
#   none               it changes nothing
#   append-only-write  it only adds a record
#   internal-write     it changes your own systems
#   external-write     its effect reaches others
# Add `idempotent = true` only where the server makes a repeated request harmless. Models read the descriptions, which
# are the document's, so read them too.";

impl Display for Draft {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        comment(f, &format!("Drafted from the OpenAPI document of {}.", self.title))?;
        writeln!(f, "{ADVICE}\n\n[tools.{}]", self.name)?;
        table(f, &self.tool, "")?;
        for Drafted { name, table: settings } in &self.operations {
            writeln!(f, "\n[tools.{}.operations.{name}]", self.name)?;
            table(f, settings, "# side_effect_class = \"external-write\"  # Decide: what does it change?\n")?;
        }
        if !self.left_out.is_empty() {
            writeln!(f)?;
        }
        self.left_out.iter().try_for_each(|LeftOut { name, reason }| comment(f, &format!("Left out {name}: {reason}.")))
    }
}

fn table(f: &mut Formatter<'_>, Table { settings, notes }: &Table, decision: &str) -> Result {
    notes.iter().try_for_each(|note| comment(f, note))?;
    f.write_str(decision)?;
    for (name, value) in settings {
        if !name.ends_with("_schema") || entries(value).next().is_none() {
            writeln!(f, "{name} = {}", inline(value))?;
            continue;
        }
        // A line for each keyword, property and definition.
        for (keyword, value) in entries(value) {
            match keyword {
                "properties" | "$defs" if entries(value).next().is_some() => {
                    entries(value).try_for_each(|(member, it)| {
                        writeln!(f, "{name}.{}.{} = {}", key(keyword), key(member), inline(it))
                    })?
                }
                _ => writeln!(f, "{name}.{} = {}", key(keyword), inline(value))?,
            }
        }
    }
    Ok(())
}

fn comment(f: &mut Formatter<'_>, text: &str) -> Result {
    writeln!(f, "# {}", visible_line(text, MAX_COMMENT_CHARS))
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => string(text),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(entries) if !entries.is_empty() => {
            let entries = entries.iter().map(|(name, value)| format!("{} = {}", key(name), inline(value)));
            format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_bare { name.to_owned() } else { string(name) }
}

/// TOML's own writer would leave the characters that reorder and hide text as they are.
fn string(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            _ if is_visible(c) => quoted.push(c),
            _ => quoted += &format!("\\U{:08X}", u32::from(c)),
        }
    }
    quoted + "\""
}
