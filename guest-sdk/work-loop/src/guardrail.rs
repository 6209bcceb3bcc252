//! Stops a model that keeps making the same failing call.

use std::collections::BTreeMap;

use crate::Stop;
use crate::conversation::Call;

const MAX_FAILURES: u32 = 3;

/// A call's failures count while every turn repeats it, and nothing has changed in between.
#[derive(Default)]
pub struct Guardrail {
    last_turn: BTreeMap<String, u32>,
    this_turn: BTreeMap<String, u32>,
}

impl Guardrail {
    pub fn next_turn(&mut self) {
        self.last_turn = std::mem::take(&mut self.this_turn);
    }

    pub fn note(&mut self, call: &Call, result: &Result<String, String>, changes_things: bool) -> Result<(), Stop> {
        let Err(error) = result else {
            if changes_things {
                *self = Self::default();
            }
            return Ok(());
        };
        // Spacing and the order of keys do not make a call different.
        let arguments = serde_json::from_str::<serde_json::Value>(&call.arguments)
            .map_or(call.arguments.clone(), |value| value.to_string());
        let key = format!("{} {arguments}", call.name);
        let earlier = self.last_turn.get(&key).copied().unwrap_or_default();
        let failures = self.this_turn.entry(key).or_insert(earlier);
        *failures += 1;
        if *failures < MAX_FAILURES {
            return Ok(());
        }
        let message = format!(
            "`{}` failed {failures} times in a row with the same arguments: {}",
            call.name,
            &error[..error.floor_char_boundary(500)]
        );
        Err(Stop { outcome: "guardrail_halt".into(), reason: None, message })
    }
}
