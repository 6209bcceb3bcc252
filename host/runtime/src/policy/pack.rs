//! A pack of Cedar policies, checked when it is loaded.

use anyhow::{Result, anyhow, bail, ensure};
use cedar_policy::{ActionConstraint, EntityUid, Policy, PolicyId, PolicySet, PrincipalConstraint, ResourceConstraint};
use remit_definition::spec::Mount;
use remit_definition::{Catalog, MemoryAction, nodes, suggestion, wit_name};
use remit_journal::Digest;
use serde_json::Value;

use super::facts::{CONTEXT, PRINCIPAL};
use super::favour::{Pattern, favoured_by};

/// The policies of one file.
#[derive(Debug)]
pub struct Pack {
    pub(super) name: String,
    pub(super) digest: Digest,
    policies: Vec<Policy>,
    /// Matches the ids that would gain an agent something in any project, whatever its code.
    pub(super) favoured: Vec<Pattern>,
}

impl Pack {
    /// Reads `text` as Cedar, and checks nothing of what it says.
    pub fn syntax(text: &str) -> Result<PolicySet> {
        super::depth::check(text)?;
        text.parse().map_err(|errors: cedar_policy::ParseErrors| {
            let label = miette::Diagnostic::labels(&errors).and_then(|mut labels| labels.next());
            anyhow!(
                "line {}: {errors}",
                label.map_or(1, |label| 1 + text.bytes().take(label.offset()).filter(|byte| *byte == b'\n').count())
            )
        })
    }

    /// Parses `text`, and refuses a rule that could never match as its author meant. A `forbid`
    /// with a misspelt action would otherwise allow what it was written to stop.
    pub fn parse(name: &str, text: &str, catalog: &Catalog) -> Result<Self> {
        let set = Self::syntax(text)?;
        ensure!(set.num_of_templates() == 0, "templates are not supported");
        let imports = governed_imports(catalog);
        let actions: Vec<&str> = imports.iter().map(String::as_str).collect();
        let mut tools: Vec<&str> = actions.iter().filter_map(|import| import.split([':', '/']).nth(1)).collect();
        tools.sort_unstable();
        tools.dedup();
        let (mut policies, mut favoured) = (Vec::new(), Vec::new());
        for policy in set.policies() {
            let id = policy.annotation("id").map_or(policy.id().to_string(), String::from);
            let json = policy.to_json()?;
            validate(policy, &json, &actions, &tools).map_err(|cause| anyhow!("rule `{id}`: {cause}"))?;
            favoured.extend(favoured_by(policy, &json));
            policies.push(policy.new_id(PolicyId::new(id)));
        }
        PolicySet::from_policies(policies.clone())?;
        Ok(Self { name: name.into(), digest: Digest::of(text.as_bytes()), policies, favoured })
    }

    /// The rules whose scope admits this agent and import. No other is ever evaluated for it.
    pub(super) fn concerning(&self, [agent, action, tool]: &[EntityUid; 3]) -> PolicySet {
        let concerns = |policy: &&Policy| {
            scope(policy)
                .iter()
                .zip([agent, action, tool])
                .all(|(named, own)| named.as_ref().is_none_or(|named| named.contains(own)))
        };
        PolicySet::from_policies(self.policies.iter().filter(concerns).cloned())
            .expect("ids were found unique on loading")
    }
}

/// The principals, actions and resources that a rule is limited to.
fn scope(policy: &Policy) -> [Option<Vec<EntityUid>>; 3] {
    let principal = match policy.principal_constraint() {
        PrincipalConstraint::Eq(uid) | PrincipalConstraint::In(uid) | PrincipalConstraint::IsIn(_, uid) => {
            Some(vec![uid])
        }
        _ => None,
    };
    let action = match policy.action_constraint() {
        ActionConstraint::Eq(uid) => Some(vec![uid]),
        ActionConstraint::In(uids) => Some(uids),
        ActionConstraint::Any => None,
    };
    let resource = match policy.resource_constraint() {
        ResourceConstraint::Eq(uid) | ResourceConstraint::In(uid) | ResourceConstraint::IsIn(_, uid) => Some(vec![uid]),
        _ => None,
    };
    [principal, action, resource]
}

fn known(what: &str, name: &str, names: &[&str]) -> Result<()> {
    if names.contains(&name) {
        return Ok(());
    }
    match suggestion(name, names.iter().copied()) {
        Some(nearest) => bail!("there is no {what} `{name}`; did you mean `{nearest}`?"),
        None => bail!("there is no {what} `{name}`; there are {}", names.join(", ")),
    }
}

/// The variable and the name of the field that `part` reads.
pub(super) fn field(part: &Value) -> Option<(&str, &str)> {
    part["left"]["Var"].as_str().zip(part["attr"].as_str())
}

/// The type and the id of the entity that `part` is.
pub(super) fn entity(part: &Value) -> Option<(&str, &str)> {
    part["type"].as_str().zip(part["id"].as_str())
}

fn validate(policy: &Policy, json: &Value, actions: &[&str], tools: &[&str]) -> Result<()> {
    for (named, kind) in scope(policy).into_iter().zip(["Agent", "Action", "Tool"]) {
        named.iter().flatten().try_for_each(|uid| known("type here", &uid.type_name().to_string(), &[kind]))?;
    }
    policy
        .annotations()
        .filter(|(key, _)| suggestion(key, ["escalate"]).is_some())
        .try_for_each(|(key, _)| known("annotation", key, &["escalate"]))?;
    for part in nodes(json) {
        match (field(part), entity(part)) {
            (Some(("context", name)), _) => known("field of `context`", name, &CONTEXT)?,
            (Some(("principal", name)), _) => known("field of `principal`", name, &PRINCIPAL)?,
            (_, Some(("Action", name))) if !is_delegation(name) => known("action", name, actions)?,
            (_, Some(("Tool", name))) => known("tool", name, tools)?,
            _ => {}
        }
    }
    Ok(())
}

/// The operator's config does not list agents, so only the form of such a name can be checked.
pub(super) fn is_delegation(import: &str) -> bool {
    let agent = import.strip_circumfix("agent:", "/invoke");
    import == "agent:*" || agent.is_some_and(|agent| wit_name(agent) == agent)
}

/// The other imports that policy can speak of.
pub(super) fn governed_imports(catalog: &Catalog) -> Vec<String> {
    const BUILT_IN: &str = "tool:shell/run tool:web/fetch files:workspace/read files:workspace/write files:working/read \
        files:working/write remit:agent/model remit:agent/events remit:agent/decision";
    let operations =
        catalog.tools.iter().flat_map(|(tool, operations)| operations.keys().map(move |name| (tool, name)));
    let imports = operations.map(|(tool, name)| format!("tool:{}/{}", wit_name(tool), wit_name(name)));
    let references = Mount::ALL.iter().filter_map(|mount| Some(format!("files:{}/read", mount.tier()?)));
    let memory = MemoryAction::all().map(MemoryAction::import).chain(references);
    imports.chain(BUILT_IN.split(' ').map(Into::into)).chain(memory).collect()
}
