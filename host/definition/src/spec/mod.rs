//! The fields of a definition, as written. Their doc comments are what editors show.

use std::collections::BTreeMap;

use serde_json::Value;

/// Declares sections: every field is optional, and a key that is not a field is an error.
macro_rules! sections {
    ($($section:item)+) => {$(
        #[derive(Debug, Clone, Default, PartialEq)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        $section
    )+};
}

mod access;
mod governance;
mod interop;
mod words;
mod work;

pub use access::*;
pub use governance::*;
pub use interop::*;
pub use words::*;
pub use work::*;

sections! {
    /// A Remit agent definition. Nothing is required, and what is omitted grants nothing.
    pub struct Definition {
        /// The agent's identifier. Defaults to `agent`, then to the file's name.
        pub agent_id: String,
        /// A name for people.
        pub name: Option<String>,
        /// The version that runs and records carry.
        pub version: Option<String>,
        /// Only an `active` agent runs.
        pub status: Status,
        /// The domain that the agent works in.
        pub domain_scope: Option<String>,
        /// Labels for discovery.
        pub capability_tags: Vec<String>,
        /// Who answers for the agent.
        pub owner_team: Option<String>,
        /// The language of the project in this folder. Without it, the work loop is the agent.
        pub code: Option<Language>,
        /// Links WASI with nothing behind it.
        pub wasi: bool,
        /// The agent's instructions: in a Markdown definition, the text below the frontmatter.
        pub instructions: String,
        /// Why the agent exists.
        pub purpose: Purpose,
        /// What kinds of act the agent may perform.
        pub authority: Option<Authority>,
        /// The layers of the system prompt.
        pub prompt_policy: PromptPolicy,
        /// What goes in and what comes out.
        pub contracts: Contracts,
        /// The tool operations that the agent requires.
        pub tool_permissions: Vec<ToolPermission>,
        /// What the agent may recall and propose.
        pub memory_profile: MemoryProfile,
        /// The directories that the agent may read or write.
        pub files: BTreeMap<Mount, FileAccess>,
        /// The agents that this one may delegate to.
        pub agents: Vec<String>,
        /// The agent that this one may pass its conversation on to.
        pub handover: Option<String>,
        /// Whether a person may start the agent directly. Defaults to true.
        #[serde(rename = "user-invocable")]
        pub user_invocable: Option<bool>,
        /// The classes of task that the agent handles.
        pub task_surface: TaskSurface,
        /// The parts that the agent may play in workflows.
        pub workflow_roles: Vec<WorkflowRole>,
        /// How the agent is offered to other systems.
        pub interop: Interop,
        /// Budgets, models and retries.
        pub runtime_policy: RuntimePolicy,
        /// The governance rules that apply.
        pub policy_bindings: PolicyBindings,
        /// How the agent is traced and evaluated.
        pub observability: Observability,

        /// Short for `agent_id`.
        #[serde(skip_serializing)]
        pub agent: Option<String>,
        /// Short for `purpose.mission`.
        #[serde(skip_serializing)]
        pub description: Option<String>,
        /// Short for `runtime_policy.model_routing`.
        #[serde(skip_serializing)]
        pub model: Option<Value>,
        /// Short for `runtime_policy.max_turns`.
        #[serde(skip_serializing, rename = "maxTurns")]
        pub max_turns: Option<u64>,
        /// Tools to request by short name. Those that the instance lacks are left out.
        #[serde(skip_serializing, alias = "allowed-tools")]
        pub tools: Option<Value>,
        /// Tools to withhold, by short name.
        #[serde(rename = "disallowedTools")]
        pub disallowed_tools: Vec<String>,
    }
}

impl Definition {
    /// The authority section. An absent one permits nothing.
    pub fn authority(&self) -> &Authority {
        static NONE: std::sync::LazyLock<Authority> = std::sync::LazyLock::new(Authority::default);
        self.authority.as_ref().unwrap_or(&NONE)
    }

    /// Whether `search` or `edit` is withheld. No import stands for them alone: the work loop
    /// searches with the right to read, and the shell can edit.
    pub fn disallows(&self, tool: &str) -> bool {
        self.disallowed_tools.iter().any(|name| name == tool)
    }

    /// Whether a write through `import` is among `side_effect_declarations`, where those list operations.
    pub fn declares(&self, import: &str) -> bool {
        let plain = |name: &str| crate::names::fold(name.trim_start_matches("tool:").trim_start_matches("files:"));
        let listed: Vec<_> = self.declared_writes().map(|entry| plain(entry)).collect();
        listed.is_empty() || listed.contains(&plain(import))
    }

    /// The entries of `side_effect_declarations` that are not prose. One that names no operation, as `none`, allows nothing.
    pub(crate) fn declared_writes(&self) -> impl Iterator<Item = &String> {
        self.contracts.side_effect_declarations.iter().filter(|entry| !entry.contains(' '))
    }

    /// How many of the agent's runs may be under way at once.
    pub fn concurrency(&self) -> Option<u64> {
        self.task_surface.max_concurrent_tasks.into_iter().chain(self.runtime_policy.concurrency_limit).min()
    }

    /// The version, or `0.0.0` for a definition that has none.
    pub fn version(&self) -> &str {
        self.version.as_deref().unwrap_or("0.0.0")
    }

    /// The least approval that the definition as a whole demands for each of its effects. A run
    /// that names no class of `task` could be of any.
    pub fn approval_for_effects(&self, task: Option<&str>) -> ApprovalTier {
        let authority = self.authority();
        let bindings = &self.policy_bindings;
        if authority.governance_class == GovernanceClass::HitlRequired
            || !authority.approval_requirements.is_empty()
            || self.task_surface.needs_approval(task)
        {
            ApprovalTier::Human
        } else if authority.governance_class == GovernanceClass::PolicyGated
            || authority.risk_tier >= RiskTier::High
            || !bindings.policy_pack_ids.is_empty()
        {
            ApprovalTier::Policy
        } else {
            ApprovalTier::None
        }
    }
}
