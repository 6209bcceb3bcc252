//! An agent's authority in plain words.

use remit_definition::spec::{ApprovalTier, Mount, SideEffectClass, Tier};
use remit_definition::{Agent, Budget, Capability, Catalog, Ceilings, MemoryAction, SHELL, ToolGrant, WEB};

use super::text::grouped;

/// The keys of its `authority` and its status, each with its value.
pub fn terms(agent: &Agent) -> [[String; 2]; 5] {
    let (definition, authority) = (agent.definition(), agent.definition().authority());
    let flags: Vec<_> = authority.flags().into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)).collect();
    let terms = [
        ("status", definition.status.to_string()),
        ("decision_scope", authority.scope().to_string()),
        ("flags", if flags.is_empty() { "none".into() } else { flags.join(", ") }),
        ("governance_class", authority.governance_class.to_string()),
        ("risk_tier", authority.risk_tier.to_string()),
    ];
    terms.map(|(key, value)| [key.to_owned(), value])
}

/// The key of each budget that concerns it, with what it asks for and what it gets under `ceilings`.
pub fn budgets(agent: &Agent, ceilings: &Ceilings) -> Vec<[String; 2]> {
    let (asked, allowed) = (agent.budgets(), agent.budgets().capped(ceilings));
    let uses_model = agent.grants().iter().any(|grant| grant.capability == Capability::Model);
    let budgets = Budget::ALL.iter().filter(|budget| uses_model || !matches!(budget, Budget::Tokens | Budget::Turns));
    let row = |&budget: &Budget| {
        let cap =
            (allowed[budget] < asked[budget]).then(|| format!(" ({} on this instance)", grouped(allowed[budget])));
        [budget.key().to_owned(), grouped(asked[budget]) + &cap.unwrap_or_default()]
    };
    budgets.map(row).chain(ceilings.usd(agent.definition()).map(|usd| ["usd_budget".into(), usd.to_string()])).collect()
}

/// Its imports that carry authority, and are not among those that its runs have `used`.
pub fn never_used<'a>(agent: &'a Agent, used: &'a [String]) -> impl Iterator<Item = &'a str> {
    agent.imports().skip(1).filter(|import| !used.iter().any(|name| name == import))
}

/// What `capability` lets `agent` do, on an instance with this `catalog`.
pub fn describe(capability: &Capability, agent: &Agent, catalog: &Catalog) -> String {
    let definition = agent.definition();
    match capability {
        Capability::Context if definition.wasi => "log, wait, and read the clock, random bytes and its budget, also \
            through WASI, which has no files, network or environment"
            .into(),
        Capability::Context => "log, wait, and read the clock, random bytes and its budget".into(),
        Capability::Model => "send what it knows to a language model".into(),
        Capability::Events => format!("emit {}", definition.contracts.emitted_events.join(", ")),
        Capability::Decision => format!("ask {}", definition.authority().escalation_path.join(", then ")),
        Capability::Tool(grant) => describe_tool(grant, agent, catalog),
        Capability::Memory(MemoryAction::Read(Tier::Working), _) => "read its working memory".into(),
        Capability::Memory(MemoryAction::Propose(Tier::Working), _) => {
            "write working memory, which ends with the session".into()
        }
        Capability::Memory(MemoryAction::Read(tier), _) => {
            format!("recall {tier} memory, within one {}", definition.memory_profile.recall_scope)
        }
        Capability::Memory(MemoryAction::Propose(tier), _) => format!("propose writes to {tier} memory"),
        Capability::Memory(MemoryAction::Forget, _) => "propose that memory be erased, if policy allows".into(),
        Capability::Memory(MemoryAction::Commit, _) => "commit proposals to memory, if it is the curator".into(),
        Capability::ReadFiles(Mount::Working) => "read its scratch files".into(),
        Capability::WriteFiles(Mount::Working) => "write scratch files, which end with the run".into(),
        Capability::ReadFiles(Mount::Workspace) => "read, list and search the workspace, less its secrets".into(),
        Capability::ReadFiles(tier) => format!("read the project's {tier} reference documents"),
        Capability::WriteFiles(_) => {
            format!("write and remove files in the workspace{}", approval(definition.approval_for_effects(None)))
        }
        Capability::Agent(id) => format!("hand work to the agent {id}"),
    }
}

/// What an operation changes, and who the definition says must agree.
fn tool_terms(grant: &ToolGrant, agent: &Agent, catalog: &Catalog) -> (SideEffectClass, ApprovalTier) {
    let class = grant.class.max(catalog.class(&grant.tool, &grant.operation).unwrap_or_default());
    let for_effects =
        if class.needs_execute() { agent.definition().approval_for_effects(None) } else { ApprovalTier::None };
    (class, grant.approval.max(for_effects))
}

/// How far a capability reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// It changes nothing.
    Reads,
    /// It has another agent act, within that one's own grants.
    Delegates,
    /// It makes the agent's own output.
    Proposes,
    /// It changes something, once the person whom the definition requires has agreed.
    Asks,
    /// It changes something.
    Changes,
}

impl Reach {
    /// In a word or two.
    pub fn word(self) -> &'static str {
        ["reads", "delegates", "proposes", "asks first", "changes"][self as usize]
    }
}

/// How far `capability` lets `agent` reach.
pub fn reach(capability: &Capability, agent: &Agent, catalog: &Catalog) -> Reach {
    let changes = |tier| if tier == ApprovalTier::Human { Reach::Asks } else { Reach::Changes };
    match capability {
        Capability::Tool(grant) => match tool_terms(grant, agent, catalog) {
            (SideEffectClass::None, _) => Reach::Reads,
            (SideEffectClass::AppendOnlyWrite, _) => Reach::Proposes,
            (_, tier) => changes(tier),
        },
        Capability::Context | Capability::Model | Capability::ReadFiles(_) => Reach::Reads,
        Capability::Memory(MemoryAction::Read(_), _) => Reach::Reads,
        Capability::Memory(MemoryAction::Commit, _) => Reach::Changes,
        Capability::WriteFiles(Mount::Workspace) => changes(agent.definition().approval_for_effects(None)),
        Capability::Agent(_) => Reach::Delegates,
        _ => Reach::Proposes,
    }
}

fn describe_tool(grant: &ToolGrant, agent: &Agent, catalog: &Catalog) -> String {
    let definition = agent.definition();
    let (bound, (class, tier)) = (catalog.class(&grant.tool, &grant.operation), tool_terms(grant, agent, catalog));
    let effect = match (class, definition.authority().can_execute) {
        (SideEffectClass::None, true) if bound.is_none() => "with whatever effects the operator binds to it",
        (SideEffectClass::None, _) => "which changes nothing",
        (SideEffectClass::AppendOnlyWrite, _) => "which adds to a record",
        (_, false) => "but is denied here, as the operator classes it as a write",
        (SideEffectClass::InternalWrite, true) => "which changes an internal system",
        (SideEffectClass::ExternalWrite, true) => "which changes an outside system",
    };
    let rates: String = grant.rate_limits.iter().map(|limit| format!(", at most {limit}")).collect();
    let what = match (grant.tool.as_str(), grant.operation.as_str()) {
        SHELL => "run commands that read and change the workspace, where the operator passes --allow-shell".into(),
        WEB => "fetch pages from the hosts that the operator lists".into(),
        (tool, operation) => format!("call {operation} on {tool}, {effect}"),
    };
    format!("{what}{}{rates}", approval(tier))
}

fn approval(tier: ApprovalTier) -> &'static str {
    match tier {
        ApprovalTier::None => "",
        ApprovalTier::Policy => ", if policy allows",
        ApprovalTier::Human => ", if a person approves",
    }
}
