//! The curator that Remit ships. It judges scope, retention, duplicates and secrets, and uses no model.

#[allow(dead_code, reason = "the host uses the rest of it")]
#[path = "../../../host/definition/src/secrets.rs"]
mod secrets;

use std::collections::BTreeMap;

use memory::control;
use remit::{Failure, Proposal, Scope, Value, json};

remit::agent!(run);

/// Gives how many proposals met each fate.
fn run(_: Value) -> remit::Result<BTreeMap<&'static str, u32>> {
    let (mut tally, mut after) = (BTreeMap::new(), None);
    while let Some(proposal) = control::next(after.as_deref())? {
        let fate =
            decide(&proposal).unwrap_or_else(|failure| if failure.code == "conflict" { "rejected" } else { "held" });
        *tally.entry(fate).or_default() += 1;
        after = Some(proposal.content.id);
    }
    Ok(tally)
}

fn decide(Proposal { tier, scope, retention, is_duplicate, content }: &Proposal) -> Result<&'static str, Failure> {
    let id = &content.id;
    if let Some(kind) = secrets::find_in(&json!([content.key, content.text, content.parse::<Value>()?])) {
        return control::reject(id, &format!("it {} {kind}", secrets::FOUND)).map(|()| "rejected");
    }
    if retention == "ephemeral" {
        return control::reject(id, "its retention class is ephemeral, so it does not outlast its run")
            .map(|()| "rejected");
    }
    // The same event can happen twice.
    if *is_duplicate && !matches!(tier.as_str(), "episodic" | "audit") {
        return control::merge(id).map(|()| "merged");
    }
    // A fact about one subject must not replace the facts about the others.
    let is_too_wide = tier == "profile" && *scope == Scope::Tenant && content.subject.is_some();
    control::commit(id, is_too_wide.then_some(Scope::Subject), None).map(|()| "committed")
}
