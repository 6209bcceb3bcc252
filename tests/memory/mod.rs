//! Memory: its tiers, its scopes, its curator, and forgetting.

mod curator;
mod forgetting;
mod people;
mod scopes;
mod search;
mod tiers;

use crate::support::*;

/// The guest that uses every tier, with `changes` to its memory profile.
fn rememberer(changes: Value) -> Vec<u8> {
    forged("tests/guests/rememberer", json!({ "memory_profile": changes }))
}

impl Home {
    /// Takes `steps` in a run with these further arguments.
    fn remember(&self, steps: Value, arguments: &[&str]) -> Run {
        self.run_with(rememberer(json!({})), steps, arguments)
    }

    /// What each of `steps` finds, in a run about no subject.
    fn recall(&self, steps: Value) -> Vec<Vec<String>> {
        self.remember(steps, &[]).found()
    }

    /// What `remit memory` prints as JSON.
    fn memory(&self, arguments: &[&str]) -> Value {
        self.remit(&[&["memory", "--json"], arguments].concat()).expect(0).json()
    }
}

impl Run {
    /// For each step, the text or else the value of each record that it found.
    fn found(&self) -> Vec<Vec<String>> {
        self.result().as_array().unwrap().iter().map(texts).collect()
    }
}

fn texts(records: &Value) -> Vec<String> {
    let records = records.as_array().unwrap_or_else(|| panic!("{records}")).iter();
    let text = |record: &Value| {
        record["text"].as_str().filter(|text| !text.is_empty()).or(record["value"].as_str()).map(String::from)
    };
    records.map(|record| text(record).unwrap_or_else(|| record["value"].to_string())).collect()
}

const NOTHING: [&str; 0] = [];
