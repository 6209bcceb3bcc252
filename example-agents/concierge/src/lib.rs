//! Remembers a customer between runs. The caller names the customer with `--subject`, so the agent
//! has no way to reach another's memory.

use std::collections::BTreeMap;

use memory::{episodic, profile};
use serde::{Deserialize, Serialize};

remit::agent!(run);

#[derive(Deserialize)]
struct Visit {
    says: String,
    /// What the customer has just told of themselves.
    #[serde(default)]
    facts: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct Briefing {
    greeting: String,
    known: BTreeMap<String, String>,
    related: Vec<String>,
}

fn run(visit: Visit) -> remit::Result<Briefing> {
    let is_regular = !episodic::recent(1)?.is_empty();
    let related = episodic::search(&visit.says, 3)?.into_iter().map(|event| event.text).collect();
    let mut known: BTreeMap<_, _> =
        profile::recent(100)?.into_iter().filter_map(|fact| Some((fact.key?, fact.text))).collect();

    // These are proposals. The curator commits them once the run has ended.
    episodic::propose(&visit.says)?;
    for (key, fact) in visit.facts {
        profile::propose_as(&key, &fact)?;
        known.insert(key, fact);
    }

    let name = known.get("name").map(|name| format!(", {name}")).unwrap_or_default();
    let greeting = format!("Welcome{}{name}.", if is_regular { " back" } else { "" });
    Ok(Briefing { greeting, known, related })
}
