//! Judges a proposal against the rules in its context. It can decide, and it cannot act.

use serde::{Deserialize, Serialize};

remit::agent!(run);

#[derive(Deserialize)]
struct Proposal {
    agent: String,
    action: String,
    #[serde(default)]
    arguments: remit::Value,
}

#[derive(Deserialize)]
struct Context {
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
struct Rule {
    id: String,
    action: String,
    agents: Vec<String>,
    counterparties: Option<Vec<String>>,
    escalate_above_cents: Option<u64>,
    block_above_cents: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Decision {
    Allow,
    Escalate,
    Block,
}

#[derive(Serialize)]
struct Verdict {
    decision: Decision,
    rule: Option<String>,
    reason: &'static str,
}

fn run(proposal: Proposal) -> remit::Result<Verdict> {
    let Context { rules } = remit::context()?;
    let verdicts = rules.iter().filter(|rule| rule.action == proposal.action).map(|rule| rule.judge(&proposal));
    let uncovered = Verdict { decision: Decision::Block, rule: None, reason: "no rule covers this action" };
    let verdict = verdicts.max_by_key(|verdict| verdict.decision).unwrap_or(uncovered);
    let event = match verdict.decision {
        Decision::Allow => "policy.allowed",
        Decision::Escalate => "policy.escalated",
        Decision::Block => "policy.blocked",
    };
    events::emit(event, &verdict)?;
    Ok(verdict)
}

impl Rule {
    fn judge(&self, proposal: &Proposal) -> Verdict {
        let (amount, counterparty) = (proposal.arguments["amount_cents"].as_u64(), &proposal.arguments["counterparty"]);
        // A proposal that leaves out its amount is over every limit.
        let exceeds = |limit: Option<u64>| limit.is_some_and(|limit| amount.is_none_or(|amount| amount > limit));
        let is_listed = |listed: &Vec<String>| listed.iter().any(|name| counterparty == name);
        let (decision, reason) = if !self.agents.contains(&proposal.agent) {
            (Decision::Block, "this agent may not take this action")
        } else if exceeds(self.block_above_cents) {
            (Decision::Block, "the amount is missing or above the hard limit")
        } else if exceeds(self.escalate_above_cents) {
            (Decision::Escalate, "the amount is missing or needs a person's approval")
        } else if !self.counterparties.as_ref().is_none_or(is_listed) {
            (Decision::Escalate, "the counterparty is not on the approved list")
        } else {
            (Decision::Allow, "the proposal is within the rule")
        };
        Verdict { decision, rule: Some(self.id.clone()), reason }
    }
}
