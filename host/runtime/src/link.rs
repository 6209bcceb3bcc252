//! What each of an agent's imports leads to on this instance, and on what terms.

use std::sync::Arc;

use anyhow::{Context, Result};
use remit_connect::{Failure, Operation};
use remit_definition::spec::{AccessMode, ApprovalTier, Mount, SideEffectClass};
use remit_definition::{Agent, Capability, Grant, ToolGrant};

use crate::admission::Terms;
use crate::rate::Rate;

/// The position of an import among its agent's grants.
pub type Slot = usize;

/// A grant, joined with what the operator says of it. The stricter of the two applies.
pub struct Link {
    /// The grant.
    pub grant: Grant,
    /// What a call changes.
    pub class: SideEffectClass,
    /// Who must agree to a call.
    pub approval: ApprovalTier,
    /// The denial that every call gets, where the instance does not allow this import.
    pub refusal: Option<Failure>,
    pub(crate) operation: Option<Arc<Operation>>,
    pub(crate) rates: Vec<Arc<Rate>>,
}

impl Link {
    /// Links each of `agent`'s grants. A tool that the instance does not have is an error.
    pub fn all(agent: &Agent, terms: &Terms<'_>) -> Result<Vec<Self>> {
        let rates = rates(agent);
        let links = agent.grants().iter().map(|grant| {
            let mut link = Self::new(agent, grant, terms)?;
            link.rates = rates.iter().filter(|rate| rate.imports.contains(&grant.import)).cloned().collect();
            Ok(link)
        });
        links.collect()
    }

    fn new(agent: &Agent, grant: &Grant, terms: &Terms<'_>) -> Result<Self> {
        let definition = agent.definition();
        let mut link = Self {
            grant: grant.clone(),
            class: SideEffectClass::None,
            approval: ApprovalTier::None,
            refusal: None,
            operation: None,
            rates: Vec::new(),
        };
        let unavailable = |what| Some(Failure::denied("unavailable", format!("this instance has no {what}")));
        match &grant.capability {
            Capability::Tool(tool) => {
                let operation = operation(tool, terms)?;
                link.class = tool.class.max(operation.class);
                link.approval = tool.approval.max(operation.approval);
                link.operation = Some(operation);
                if tool.access_mode == Some(AccessMode::Mcp) {
                    link.refusal = unavailable("MCP binding for this tool, which its `access_mode` requires");
                }
            }
            Capability::WriteFiles(Mount::Workspace) => link.class = SideEffectClass::InternalWrite,
            Capability::Model => link.refusal = unavailable("model"),
            Capability::Decision => link.refusal = unavailable("way to ask a person"),
            Capability::Memory(_) => link.refusal = unavailable("memory"),
            Capability::Agent(_) => link.refusal = unavailable("delegation"),
            Capability::Context | Capability::Events | Capability::ReadFiles(_) | Capability::WriteFiles(_) => {}
        }
        if link.class.needs_execute() {
            link.approval = link.approval.max(definition.approval_for_effects());
            if !definition.authority().can_execute {
                let message = format!("the operator classes this as {}, which needs `can_execute`", link.class);
                link.refusal = Some(Failure::denied("not_permitted", message));
            }
        }
        Ok(link)
    }

    /// The denial for a call that somebody must agree to, since nobody can be asked.
    pub fn missing_approval(&self) -> Option<Failure> {
        let whose = match self.approval {
            ApprovalTier::None => return None,
            ApprovalTier::Policy => "a policy's",
            ApprovalTier::Human => "a person's",
        };
        let message = format!("{} needs {whose} approval, which this instance cannot obtain", self.grant.import);
        Some(Failure::denied("approval_required", message))
    }
}

fn operation(grant: &ToolGrant, terms: &Terms<'_>) -> Result<Arc<Operation>> {
    let ToolGrant { tool, operation, .. } = grant;
    let bound = terms.tools.get(tool).and_then(|bound| bound.operation(operation));
    bound.cloned().with_context(|| {
        format!("the agent requires `{tool}/{operation}`, which this instance lacks; add `operations.{operation}` under `[tools.{tool}]` in remit.toml")
    })
}

/// One rate for each limit of each entry of `tool_permissions`, which its operations share.
fn rates(agent: &Agent) -> Vec<Arc<Rate>> {
    let tools: Vec<_> = agent.tools().collect();
    let limits = tools.chunk_by(|(_, left), (_, right)| left.entry == right.entry).flat_map(|entry| {
        let imports: Vec<String> = entry.iter().map(|(import, _)| (*import).to_owned()).collect();
        entry[0].1.rate_limits.iter().map(move |limit| (*limit, imports.clone()))
    });
    limits.enumerate().map(|(index, (limit, imports))| Arc::new(Rate::new(index, limit, imports))).collect()
}
