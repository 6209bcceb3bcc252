//! What an agent's definition adds to its metrics and spans. Tenants write these, so each is bounded.

use std::collections::BTreeMap;

use remit_definition::Agent;

const MAX_TAGS: usize = 8;
const MAX_KEY_CHARS: usize = 32;
const MAX_VALUE_CHARS: usize = 64;

pub(super) type Labels = Vec<(String, String)>;

fn clipped(text: &str) -> String {
    text.trim().chars().filter(|c| !c.is_control()).take(MAX_VALUE_CHARS).collect()
}

/// The cost centre, and `tag_KEY` for each tag `KEY:VALUE`. A tag with no value is `true`.
pub(super) fn declared(agent: &Agent) -> Labels {
    let observability = &agent.definition().observability;
    let tag = |tag: &String| {
        let (key, value) = tag.split_once([':', '=']).unwrap_or((tag, "true"));
        let letter = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
        let key: String = key.trim().chars().take(MAX_KEY_CHARS).map(letter).collect();
        (format!("tag_{key}"), clipped(value))
    };
    let mut labels: BTreeMap<_, _> = observability.metric_tags.iter().take(MAX_TAGS).map(tag).collect();
    labels.extend(observability.cost_center.as_deref().map(|center| ("cost_center".into(), clipped(center))));
    // To Prometheus an empty label is an absent one, and two series must not differ by that alone.
    labels.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}
