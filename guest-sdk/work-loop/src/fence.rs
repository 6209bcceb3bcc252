//! Finds the JSON in a model's answer. The workflow runner has this module too.

use serde_json::value::RawValue;

/// Models often put JSON in a code fence, whatever they are told.
pub fn unfence(answer: &str) -> &str {
    let fenced = || Some(answer.split_once("```")?.1.split_once('\n')?.1.rsplit_once("```")?.0.trim());
    if serde_json::from_str::<&RawValue>(answer).is_ok() { answer } else { fenced().unwrap_or(answer) }
}
