//! Resolves a definition to its grants: one for each import that its component may have.

use std::collections::HashMap;

use crate::agent::Manifest;
use crate::bounds::{MAX_IMPORTS, within};
use crate::diagnostic::Diagnostic;
use crate::memory::{self, MemoryAction};
use crate::names::{fold, is_identifier, wit_name};
use crate::prose::RateLimit;
use crate::spec::*;
use crate::workflow::Step;

/// Permission to import one interface.
#[derive(Debug, Clone, PartialEq)]
pub struct Grant {
    /// The interface's name, without a version.
    pub import: String,
    /// What the interface gives.
    pub capability: Capability,
}

/// What an import gives an agent.
#[derive(Debug, Clone, PartialEq)]
pub enum Capability {
    /// Log, clock, randomness and waiting.
    Context,
    /// A language model.
    Model,
    /// Emitting the declared events.
    Events,
    /// Asking a person.
    Decision,
    /// One operation of a tool.
    Tool(ToolGrant),
    /// One use of memory, on the terms of the memory tool that it goes through.
    Memory(MemoryAction, ToolGrant),
    /// Reading a mount.
    ReadFiles(Mount),
    /// Changing a mount.
    WriteFiles(Mount),
    /// Delegating to the agent with this id.
    Agent(String),
}

/// One operation of a tool, under the names that the definition gave them.
#[derive(Debug, Clone, PartialEq)]
pub struct ToolGrant {
    /// The tool.
    pub tool: String,
    /// The operation.
    pub operation: String,
    /// What the definition says that the operation changes.
    pub class: SideEffectClass,
    /// Who the definition says must agree.
    pub approval: ApprovalTier,
    /// How the definition expects the tool to be reached.
    pub access_mode: Option<AccessMode>,
    /// How much is kept after the run.
    pub audit: AuditMode,
    /// The limits that this operation shares with the others of its entry.
    pub rate_limits: Vec<RateLimit>,
    /// Which entry of `tool_permissions` granted it.
    pub entry: usize,
}

impl Capability {
    /// The entry of `tool_permissions` that governs its calls.
    pub fn tool(&self) -> Option<&ToolGrant> {
        match self {
            Self::Tool(tool) | Self::Memory(_, tool) => Some(tool),
            _ => None,
        }
    }

    fn import(&self) -> String {
        match self {
            Self::Context => crate::wit::CONTEXT.into(),
            Self::Model => crate::wit::MODEL.into(),
            Self::Events => crate::wit::EVENTS.into(),
            Self::Decision => crate::wit::DECISION.into(),
            Self::Tool(grant) => format!("tool:{}/{}", wit_name(&grant.tool), wit_name(&grant.operation)),
            Self::Memory(action, _) => action.import(),
            Self::ReadFiles(mount) => format!("files:{mount}/read"),
            Self::WriteFiles(mount) => format!("files:{mount}/write"),
            Self::Agent(id) => format!("agent:{}/invoke", wit_name(id)),
        }
    }
}

/// The grants of `definition`, in the order in which its world lists them.
pub(crate) fn resolve(manifest: &Manifest, found: &mut Vec<Diagnostic>) -> Vec<Grant> {
    let Manifest { definition, workflow, .. } = manifest;
    let policy = &definition.runtime_policy;
    let uses_model = definition.code.is_none()
        || policy.token_budget.is_some_and(|tokens| tokens > 0)
        || policy.usd_budget.is_some()
        || policy.model_routing != ModelRouting::default();
    // A workflow's budgets may be for its agents alone, and its `escalation_path` for the host's own requests.
    let any_step = |does: fn(&Step) -> bool| workflow.as_ref().map(|workflow| workflow.steps.iter().any(does));
    let uses_model = any_step(Step::calls_model).unwrap_or(uses_model);
    let asks = any_step(|step| step.approval.is_some()).unwrap_or(true);
    let mut capabilities = vec![Capability::Context];
    capabilities.extend(uses_model.then_some(Capability::Model));
    capabilities.extend((!definition.contracts.emitted_events.is_empty()).then_some(Capability::Events));
    capabilities.extend((asks && !definition.authority().escalation_path.is_empty()).then_some(Capability::Decision));
    let (memory_tools, others) =
        tools(definition, found).into_iter().partition::<Vec<_>, _>(|grant| memory::TOOLS.contains(&&*grant.tool));
    capabilities.extend(others.into_iter().map(Capability::Tool));
    capabilities.extend(memory::resolve(definition, &memory_tools, found));
    for (&mount, &access) in &definition.files {
        capabilities.extend((access >= FileAccess::Read).then_some(Capability::ReadFiles(mount)));
        capabilities.extend((access == FileAccess::Write).then_some(Capability::WriteFiles(mount)));
    }
    capabilities.extend(definition.agents.iter().cloned().map(Capability::Agent));

    let grants: Vec<Grant> =
        capabilities.into_iter().map(|capability| Grant { import: capability.import(), capability }).collect();
    match within(grants.len(), MAX_IMPORTS, "imports") {
        Ok(()) => check_names(&grants, found),
        Err(error) => found.push(error.help("split the work between agents").key("tool_permissions")),
    }
    grants
}

fn tools(definition: &Definition, found: &mut Vec<Diagnostic>) -> Vec<ToolGrant> {
    let mut grants = Vec::new();
    for (entry, permission) in definition.tool_permissions.iter().enumerate() {
        let key = format!("tool_permissions/{entry}");
        if permission.tool_id.is_empty() {
            found.push(Diagnostic::error("this entry names no tool").help("add `tool_id: NAME`").key(key));
            continue;
        }
        let memory_tool = memory::tool_named(&permission.tool_id);
        if memory_tool.is_some() && !permission.operation_scope.is_empty() {
            let note = "`memory_profile` says what a memory tool reaches, so its `operation_scope` is only a label";
            found.push(Diagnostic::note(note).key(&key));
        } else if memory_tool.is_none() && permission.operation_scope.is_empty() {
            let warning = Diagnostic::warning(format!("`{}` is granted no operation", permission.tool_id));
            found.push(warning.help("list them in `operation_scope`").key(&key));
        }
        let mut rate_limits = Vec::new();
        for text in &permission.rate_limits {
            match RateLimit::parse(text) {
                Ok(limit) => rate_limits.push(limit),
                Err(error) => found.push(error.key(format!("{key}/rate_limits"))),
            }
        }
        let operations = if memory_tool.is_some() { &[String::new()] } else { permission.operation_scope.as_slice() };
        grants.extend(operations.iter().map(|operation| ToolGrant {
            tool: memory_tool.unwrap_or(&permission.tool_id).into(),
            operation: operation.clone(),
            class: permission.class(),
            approval: permission.approval_tier,
            access_mode: permission.access_mode,
            audit: permission.audit_mode,
            rate_limits: rate_limits.clone(),
            entry,
        }));
    }
    grants
}

/// Refuses names that cannot be imports, and different names that would be the same import.
fn check_names(grants: &[Grant], found: &mut Vec<Diagnostic>) {
    let mut imports = HashMap::new();
    let mut packages = HashMap::new();
    for grant in grants {
        let (owner, operation, key) = match &grant.capability {
            Capability::Tool(tool) => (&tool.tool, tool.operation.as_str(), format!("tool_permissions/{}", tool.entry)),
            Capability::Agent(id) => (id, "invoke", "agents".to_owned()),
            _ => continue,
        };
        let (import, name) = (fold(&grant.import), format!("{owner}/{operation}"));
        let package = import.split('/').next().unwrap_or_default().to_owned();
        let first_owner = *packages.entry(package).or_insert(owner);
        let error = if let Some(bad) = [owner, operation].into_iter().find(|name| !is_identifier(name)) {
            Diagnostic::error(format!("`{bad}` cannot be a name"))
                .help("name each one, in up to 128 letters, digits, dots, hyphens and underscores")
        } else if first_owner != owner {
            Diagnostic::error(format!("`{first_owner}` and `{owner}` would have the same name in WIT"))
                .help("spell them alike if they are one, and otherwise rename one")
        } else if let Some(first) = imports.insert(import, name.clone()) {
            Diagnostic::error(format!("`{first}` and `{name}` would both be the import `{}`", grant.import))
                .help("list each once")
        } else {
            continue;
        };
        found.push(error.key(key));
    }
}
