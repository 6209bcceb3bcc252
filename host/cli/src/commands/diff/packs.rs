//! Compares two versions of a Cedar pack, rule by rule.

use std::collections::BTreeMap;

use anyhow::Result;
use cedar_policy::Effect;
use remit_definition::{Change, Direction};
use remit_runtime::Pack;

/// Each rule by its meaning, so that its layout and its place do not count: its text, and whether it lets calls through.
fn rules(text: &str) -> Result<BTreeMap<String, (String, bool)>> {
    let set = Pack::syntax(text)?;
    anyhow::ensure!(set.num_of_templates() == 0, "templates are not supported");
    let rules = set.policies().map(|rule| {
        let allows = rule.effect() == Effect::Permit && rule.annotation("escalate").is_none();
        let text = rule.to_string().lines().map(str::trim).collect::<Vec<_>>().join(" ");
        Ok((rule.to_json()?.to_string(), (text, allows)))
    });
    rules.collect()
}

/// A rule that is rewritten counts as removed and added, so one of the two always widens.
pub fn compare(old: &str, new: &str) -> Result<Vec<Change>> {
    let (old, new) = (rules(old).unwrap_or_default(), rules(new)?);
    let direction = |widens| if widens { Direction::Wider } else { Direction::Narrower };
    let added = new.iter().filter(|(meaning, _)| !old.contains_key(*meaning)).map(|(_, (text, allows))| Change {
        direction: direction(*allows),
        subject: "rule".into(),
        old: None,
        new: Some(text.clone()),
    });
    let removed = old.iter().filter(|(meaning, _)| !new.contains_key(*meaning)).map(|(_, (text, allows))| Change {
        direction: direction(!allows),
        subject: "rule".into(),
        old: Some(text.clone()),
        new: None,
    });
    Ok(removed.chain(added).collect())
}
