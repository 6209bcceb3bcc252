//! What each of an agent's imports leads to on this instance, and on what terms.

use std::sync::Arc;

use anyhow::{Context, Result};
use remit_connect::{Failure, Operation, Shell};
use remit_definition::spec::{AccessMode, ApprovalTier, Mount, SideEffectClass};
use remit_definition::{Agent, Capability, Grant, SHELL, ToolGrant, WEB};

use crate::admission::Terms;
use crate::capability::model::Routing;
use crate::rate::Rate;

/// The position of an import among its agent's grants.
pub type Slot = usize;

/// Who does the work of a call.
pub(crate) enum Target {
    Host,
    Operation(Arc<Operation>),
    Shell(Arc<Shell>),
    Model(Routing),
}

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
    pub(crate) target: Target,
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
            target: Target::Host,
            rates: Vec::new(),
        };
        let denied = |message: &str| Some(Failure::denied("unavailable", message));
        let unavailable = |what| denied(&format!("this instance has no {what}"));
        match &grant.capability {
            Capability::Tool(tool) => {
                (link.class, link.approval) = (tool.class, tool.approval);
                match ((tool.tool.as_str(), tool.operation.as_str()), &terms.shell, &terms.web) {
                    (SHELL, Some(shell), _) => link.target = Target::Shell(shell.clone()),
                    (SHELL, None, _) => {
                        link.refusal = denied("the shell is not enabled; pass --allow-shell with --workspace")
                    }
                    (WEB, _, Some(web)) => link.target = Target::Operation(web.clone()),
                    (WEB, _, None) => {
                        link.refusal = denied("no host may be fetched; list some in `hosts` under [web] in remit.toml")
                    }
                    _ => {
                        let operation = operation(tool, terms)?;
                        (link.class, link.approval) =
                            (tool.class.max(operation.class), tool.approval.max(operation.approval));
                        link.target = Target::Operation(operation);
                    }
                }
                if tool.access_mode == Some(AccessMode::Mcp) {
                    link.refusal = unavailable("MCP binding for this tool, which its `access_mode` requires");
                }
            }
            Capability::WriteFiles(Mount::Workspace) => link.class = SideEffectClass::InternalWrite,
            Capability::Model => match &terms.models {
                Some(routing) => link.target = Target::Model(routing.clone()),
                None => {
                    link.refusal =
                        unavailable("model; pass --model PROVIDER/NAME, or add [models.default] to remit.toml")
                }
            },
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
