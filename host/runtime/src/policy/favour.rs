//! The agent ids that a rule trusts. Anyone can write any id in a definition, so these are reserved.

use cedar_policy::{Effect, Policy};
use remit_definition::nodes;
use serde_json::Value;

use super::pack::{entity, field};

/// Stretches of text, with anything between them. An exact id is one stretch.
#[derive(Debug)]
pub(super) struct Pattern(Vec<String>);

impl Pattern {
    /// From the operand of Cedar's `like`.
    fn like(elements: &[Value]) -> Self {
        let stretches = elements.split(|element| element == "Wildcard");
        Self(stretches.map(|stretch| stretch.iter().filter_map(|part| part["Literal"].as_str()).collect()).collect())
    }

    pub fn matches(&self, id: &str) -> bool {
        let [first, between @ .., last] = self.0.as_slice() else { return self.0 == [id] };
        let middle = id.strip_circumfix(first.as_str(), last.as_str());
        middle.and_then(|middle| between.iter().try_fold(middle, |rest, next| Some(rest.split_once(next)?.1))).is_some()
    }
}

const ID: (&str, &str) = ("context", "agent");

fn reads(wanted: (&str, &str), within: &Value) -> bool {
    nodes(within).any(|part| field(part) == Some(wanted))
}

/// The agents that a rule permits something or may exempt, unless it looks at their project or their digest too.
pub(super) fn favoured_by(policy: &Policy, json: &Value) -> Vec<Pattern> {
    if reads(("context", "project"), json) || reads(("principal", "digest"), json) {
        return Vec::new();
    }
    let allows = policy.effect() == Effect::Permit && policy.annotation("escalate").is_none();
    let is_by_text = reads(ID, json);
    let named = nodes(if allows { json } else { &json["conditions"] }).filter_map(|part| match entity(part) {
        Some(("Agent", id)) => Some(id),
        _ => part["Value"].as_str().filter(|_| is_by_text),
    });
    let conditions = json["conditions"].as_array().into_iter().flatten();
    let pays_to_hold = |clause: &Value| if clause["kind"] == "when" { allows } else { !allows };
    let patterns = conditions.flat_map(|clause| gainful(&clause["body"], pays_to_hold(clause)));
    named.map(|id| Pattern(vec![id.into()])).chain(patterns).collect()
}

/// The patterns in `condition` that it could pay an id to match, given whether it pays for the whole to hold.
fn gainful(condition: &Value, pays: bool) -> Vec<Pattern> {
    match condition.as_object().and_then(|operator| operator.iter().next()) {
        Some((operator, of)) if operator == "!" => gainful(&of["arg"], !pays),
        Some((operator, of)) if operator == "&&" || operator == "||" => {
            ["left", "right"].into_iter().flat_map(|side| gainful(&of[side], pays)).collect()
        }
        Some((operator, of)) if operator == "like" && !pays => gainful(&of["left"], pays),
        _ => nodes(condition)
            .filter_map(|part| part["pattern"].as_array().filter(|_| reads(ID, &part["left"])))
            .map(|elements| Pattern::like(elements))
            .collect(),
    }
}
