//! What each of an agent's imports leads to on this instance, and on what terms.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use remit_connect::{Act, Failure, Model, Operation, Shell};
use remit_definition::spec::{AccessMode, ApprovalTier, Mount, SideEffectClass};
use remit_definition::{Agent, Budget, Capability, Grant, MemoryAction, SHELL, ToolGrant, WEB};
use remit_journal::Digest;

use crate::admission::{Purpose, Terms};
use crate::capability::model::Routing;
use crate::component::Linked;
use crate::engine::Engine;
use crate::halt::Halt;
use crate::meter::Meter;
use crate::policy::Rules;
use crate::rate::Rate;

/// The position of an import among its agent's grants.
pub type Slot = usize;

/// Who does the work of a call.
pub(crate) enum Target {
    Host,
    Operation(Arc<Operation>),
    Shell(Arc<Shell>),
    Model(Routing),
    Agent(Arc<str>),
    /// With the model that makes its vectors, if there is one.
    Memory(Option<Arc<Model>>),
}

/// A grant, joined with what the operator says of it. The stricter of the two applies.
pub struct Link {
    /// The grant.
    pub grant: Grant,
    /// What a call changes.
    pub class: SideEffectClass,
    /// Who must agree to a call, whatever the run.
    pub approval: ApprovalTier,
    /// The denial that every call gets, where the instance does not allow this import.
    pub refusal: Option<Failure>,
    /// Whether a run gets it only when a person grants it.
    pub is_requestable: bool,
    pub(crate) rules: Option<Arc<Rules>>,
    /// Who the definition's approval matrix says must approve, where the instance has that matrix.
    pub(crate) matrix: Option<Vec<String>>,
    pub(crate) target: Target,
    /// Where its operation is a component's function, that component.
    pub(crate) component: Option<Arc<Linked>>,
    pub(crate) rates: Vec<Arc<Rate>>,
}

impl Link {
    /// Links each of `agent`'s grants. A tool that the instance does not have is an error.
    pub(crate) fn all(engine: &Engine, agent: &Agent, digest: Digest, terms: &Terms) -> Result<Vec<Self>> {
        let rates = rates(agent);
        let mut components = BTreeMap::new();
        let links = agent.grants().iter().map(|grant| {
            let mut link = Self::new(agent, grant, terms)?;
            if let (Target::Operation(operation), Some(ToolGrant { tool, .. })) =
                (&link.target, grant.capability.tool())
                && let Some(file) = operation.component()
            {
                if !components.contains_key(tool) {
                    let linked = Linked::new(engine, tool, file.clone()).with_context(|| format!("tool `{tool}`"))?;
                    components.insert(tool, Arc::new(linked));
                }
                link.component = components.get(tool).cloned();
            }
            link.rates = rates.iter().filter(|rate| rate.imports.contains(&grant.import)).cloned().collect();
            if grant.capability != Capability::Context {
                let matrix = agent.definition().policy_bindings.approval_matrix_id.as_ref();
                link.matrix = matrix.and_then(|name| terms.policy.matrix(name, &grant.import));
                link.rules = terms.policy.rules(agent, digest, grant);
            }
            Ok(link)
        });
        links.collect()
    }

    fn new(agent: &Agent, grant: &Grant, terms: &Terms) -> Result<Self> {
        let definition = agent.definition();
        let mut link = Self {
            grant: grant.clone(),
            class: SideEffectClass::None,
            approval: ApprovalTier::None,
            refusal: None,
            is_requestable: false,
            rules: None,
            matrix: None,
            target: Target::Host,
            component: None,
            rates: Vec::new(),
        };
        let denied = |message: &str| Some(Failure::denied("unavailable", message));
        let unavailable = |what| denied(&format!("this instance has no {what}"));
        let forbidden = |message: String| Some(Failure::denied("not_permitted", message));
        match &grant.capability {
            _ if terms.purpose == Purpose::Replay => {}
            _ if terms.withheld.contains_key(&grant.import) => {
                return Ok(Self { refusal: forbidden(terms.withheld[&grant.import].clone()), ..link });
            }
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
                        link.is_requestable = operation.requestable;
                        let authority = definition.authority();
                        link.refusal = match operation.act {
                            Some(Act::Draft) if !authority.can_draft => {
                                forbidden("this is drafting, which needs `can_draft`".into())
                            }
                            Some(Act::Recommend) if !authority.can_recommend => {
                                forbidden("this is recommending, which needs `can_recommend`".into())
                            }
                            _ => None,
                        };
                        link.target = Target::Operation(operation);
                    }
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
            Capability::Memory(action, tool) => {
                (link.class, link.approval, link.target) =
                    (tool.class, tool.approval, Target::Memory(terms.embedder.clone()));
                if *action == MemoryAction::Commit && terms.purpose != Purpose::Curator {
                    link.refusal = forbidden("only the curator that the operator names may commit".into());
                }
            }
            Capability::Agent(name) => link.target = Target::Agent(name.as_str().into()),
            Capability::Context
            | Capability::Decision
            | Capability::Events
            | Capability::ReadFiles(_)
            | Capability::WriteFiles(_) => {}
        }
        link.is_requestable |= terms.requestable.contains(&grant.import);
        let is_mcp = matches!(&link.target, Target::Operation(operation) if operation.is_mcp());
        match grant.capability.tool().and_then(|tool| tool.access_mode).filter(|_| terms.purpose != Purpose::Replay) {
            _ if is_mcp && definition.interop.refuses_mcp() => {
                link.refusal = forbidden("this tool is reached by MCP, and `mcp_profile` is `none`".into())
            }
            Some(AccessMode::Mcp) if !is_mcp => {
                link.refusal = unavailable("MCP binding for this tool, which its `access_mode` requires")
            }
            Some(AccessMode::Native) if is_mcp => {
                link.refusal = unavailable("binding for this tool other than MCP, which its `access_mode` rules out")
            }
            _ => {}
        }
        if link.class.needs_execute() && !definition.authority().can_execute {
            link.refusal = forbidden(format!("the operator classes this as {}, which needs `can_execute`", link.class));
        } else if link.class != SideEffectClass::None && !definition.declares(&grant.import) {
            link.refusal = forbidden("this is a write, and is not among `side_effect_declarations`".into());
        }
        // A proposal is the agent's own output, so it needs no flag or declaration. An erasure is ruled on as an effect is.
        match grant.capability {
            Capability::Memory(MemoryAction::Forget, _) => {
                link.class = link.class.max(SideEffectClass::InternalWrite);
                link.approval = link.approval.max(ApprovalTier::Policy);
            }
            Capability::Memory(MemoryAction::Propose(_) | MemoryAction::Commit, _) => {
                link.class = link.class.max(SideEffectClass::AppendOnlyWrite)
            }
            _ => {}
        }
        Ok(link)
    }

    /// Whether a call that may have been made can simply be made again.
    pub(crate) fn is_idempotent(&self) -> bool {
        match &self.target {
            Target::Operation(operation) => operation.idempotent,
            target => matches!(target, Target::Memory(_)),
        }
    }

    /// Whether neither policy nor a person has any say in its calls.
    pub(crate) fn is_ungoverned(&self) -> bool {
        self.approval == ApprovalTier::None
            && self.rules.is_none()
            && self.matrix.is_none()
            && !(self.is_requestable || self.class.needs_execute() || self.grant.capability == Capability::Decision)
    }

    /// Whether each call is sure to need a person, given the tier that the run demands of effects.
    pub fn needs_person(&self, effect_tier: ApprovalTier) -> bool {
        let tier = if self.class.needs_execute() { self.approval.max(effect_tier) } else { self.approval };
        tier == ApprovalTier::Human || tier == ApprovalTier::Policy && self.rules.is_none()
    }

    /// Counts a call against the run's tool hops.
    pub(crate) fn count(&self, meter: &mut Meter) -> Result<(), Halt> {
        self.grant.capability.tool().map_or(Ok(()), |_| meter.spend(Budget::ToolHops, 1))
    }

    /// The same, for a call that an earlier process has recorded.
    pub(crate) fn recount(&self, meter: &mut Meter) {
        if self.refusal.is_none() && self.grant.capability.tool().is_some() {
            meter.raise(Budget::ToolHops, meter.used(Budget::ToolHops) + 1);
        }
    }

    /// Whether its acts go through an HTTP client or another sandbox. Begun on the guest's stack, they would leave that
    /// several times larger for as long as the run waits.
    pub(crate) fn needs_own_stack(&self) -> bool {
        match &self.target {
            Target::Operation(operation) => !operation.is_echo() && !operation.is_mcp(),
            target => matches!(target, Target::Model(_)),
        }
    }

    /// Whether a call in flight through it is an effect of a tool's.
    pub(crate) fn sends_effects(&self) -> bool {
        self.class != SideEffectClass::None && matches!(self.target, Target::Operation(_))
    }
}

fn operation(grant: &ToolGrant, terms: &Terms) -> Result<Arc<Operation>> {
    let ToolGrant { tool, operation, .. } = grant;
    let bound = terms.tools.get(tool).and_then(|bound| bound.operation(operation));
    bound.cloned().with_context(|| {
        format!("the agent requires `{tool}/{operation}`, which this instance lacks; add `operations.{operation}` under `[tools.{tool}]` in remit.toml, or see `remit tools`")
    })
}

/// One rate for each limit of each entry of `tool_permissions`, which its operations share.
fn rates(agent: &Agent) -> Vec<Arc<Rate>> {
    let tools: Vec<_> = agent.tools().collect();
    let limits = tools.chunk_by(|(_, left), (_, right)| left.entry == right.entry).flat_map(|entry| {
        let imports: Vec<String> = entry.iter().map(|(import, _)| (*import).to_owned()).collect();
        entry[0].1.rate_limits.iter().map(move |limit| (*limit, imports.clone()))
    });
    limits.enumerate().map(|(index, (limit, imports))| Arc::new(Rate { limit, imports, index })).collect()
}
