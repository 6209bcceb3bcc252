//! Compares two versions of a `remit.toml`, as data. A change widens unless it is known not to.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use remit_definition::{Change, Direction};
use serde_json::Value;

/// From the one that asks least.
const APPROVAL_TIERS: [&str; 3] = ["none", "policy", "human"];

/// Each setting, by its key.
pub struct Settings(BTreeMap<Vec<String>, Value>);

fn parts(key: &[String]) -> Vec<&str> {
    key.iter().map(String::as_str).collect()
}

impl Settings {
    pub fn parse(text: &str) -> Result<Self> {
        // The line is not shown, as it may hold a secret.
        let table: Value = toml::from_str(text).map_err(|error| anyhow!("{}", error.message()))?;
        let (mut settings, mut pending) = (BTreeMap::new(), vec![(Vec::new(), table)]);
        while let Some((key, value)) = pending.pop() {
            let is_schema = matches!(parts(&key)[..], ["tools", _, "operations", _, "input_schema" | "output_schema"]);
            match value {
                Value::Object(entries) if !is_schema => {
                    // These allow something by being there, whatever they hold.
                    if matches!(parts(&key)[..], ["tools", _, "operations", _] | ["tiers", _]) {
                        settings.insert(key.clone(), Value::Null);
                    }
                    pending
                        .extend(entries.into_iter().map(|(name, value)| ([key.clone(), vec![name]].concat(), value)));
                }
                value => drop(settings.insert(key, value)),
            }
        }
        Ok(Self(settings))
    }

    /// The files that it names, from its own folder, each with whether it is a pack.
    pub fn files(&self) -> impl Iterator<Item = (&str, bool)> {
        self.0.iter().filter_map(|(key, value)| match parts(key)[..] {
            ["policy", "packs", _] => Some((value.as_str()?, true)),
            ["tools", _, "operations", _, "input_schema" | "output_schema"]
            | ["policy", "guard", "context"]
            | ["memory", "curator", "context"] => Some((value.as_str()?, false)),
            _ => None,
        })
    }

    pub fn compare(&self, new: &Self) -> Vec<Change> {
        let keys: std::collections::BTreeSet<_> = self.0.keys().chain(new.0.keys()).collect();
        let mut changes = Vec::new();
        for key in keys.into_iter().filter(|key| self.0.get(*key) != new.0.get(*key)) {
            let (before, after, names) = (self.0.get(key), new.0.get(key), parts(key));
            let is_gone = |depth| !new.0.keys().any(|other| other.starts_with(&key[..depth]));
            let mut push = |direction, old: Option<&Value>, new: Option<&Value>| {
                let shown = |value: &Value| match value {
                    _ if names.contains(&"headers") => "a value".into(),
                    Value::Null => names.last().copied().unwrap_or_default().into(),
                    Value::String(text) => text.clone(),
                    other => other.to_string(),
                };
                changes.push(Change { direction, subject: names.join("."), old: old.map(shown), new: new.map(shown) });
            };
            let direction = match names[..] {
                ["tools", _, "operations", _] if after.is_none() => Direction::Narrower,
                ["tools", _, "operations", _, ..] if is_gone(4) => continue,
                ["tools" | "models" | "webhooks", _, ..] if is_gone(2) => Direction::Narrower,
                ["tools", _, "operations", _, "description"] | ["tools" | "models", _, "timeout_ms"] => {
                    Direction::Neutral
                }
                ["models", _, "model" | "options" | "max_output_tokens", ..] => Direction::Neutral,
                ["tools", _, "operations", _, "approval_tier"] => {
                    let rank = |tier: Option<&Value>| {
                        APPROVAL_TIERS.iter().position(|known| tier.is_some_and(|tier| tier == known))
                    };
                    // With none written it is `policy` at most, and `none` at least.
                    narrower_if(rank(after).unwrap_or(0) > rank(before).unwrap_or(1))
                }
                ["tools", _, "operations", _, "input_schema" | "output_schema"] => narrower_if(before.is_none()),
                ["tools", _, "operations", _, "requestable"] => narrower_if(after == Some(&Value::Bool(true))),
                ["limits", _] | ["tiers", _, "limits" | "daily", _] => narrower_if(
                    before
                        .and_then(Value::as_f64)
                        .zip(after.and_then(Value::as_f64))
                        .is_some_and(|(old, new)| new < old),
                ),
                ["default_tools"] | ["web", "hosts"] | ["workspace", "hide" | "reveal" | "allow_write"] => {
                    let [before, after] =
                        [before, after].map(|list| list.and_then(Value::as_array).map_or_default(Vec::as_slice));
                    let hides = names.contains(&"hide");
                    after
                        .iter()
                        .filter(|item| !before.contains(item))
                        .for_each(|item| push(narrower_if(hides), None, Some(item)));
                    before
                        .iter()
                        .filter(|item| !after.contains(item))
                        .for_each(|item| push(narrower_if(!hides), Some(item), None));
                    continue;
                }
                _ => Direction::Wider,
            };
            push(direction, before, after);
        }
        changes
    }
}

fn narrower_if(narrows: bool) -> Direction {
    if narrows { Direction::Narrower } else { Direction::Wider }
}
