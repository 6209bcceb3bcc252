//! The sections that say who answers for an agent's acts, and under which rules.

use super::words::*;

sections! {
    /// What kinds of act an agent may perform.
    pub struct Authority {
        /// The class of decision. Defaults to the widest that the flags give.
        pub decision_scope: Option<DecisionScope>,
        /// Who must agree to the agent's effects.
        pub governance_class: GovernanceClass,
        /// May propose actions.
        pub can_recommend: bool,
        /// May prepare work without submitting it.
        pub can_draft: bool,
        /// May change state in another system, or in the workspace.
        pub can_execute: bool,
        /// May judge other agents' proposals.
        pub can_approve: bool,
        /// May hand work to the agents in `agents`.
        pub can_delegate: bool,
        /// At `high` and above, each effect needs a policy decision.
        pub risk_tier: RiskTier,
        /// Who must agree before each effect, or `none`.
        pub approval_requirements: Vec<String>,
        /// Who receives a case that the agent cannot settle.
        pub escalation_path: Vec<String>,
    }

    /// The governance rules that apply to an agent.
    pub struct PolicyBindings {
        /// The policy packs that must allow each effect.
        pub policy_pack_ids: Vec<String>,
        /// The matrix that says who approves what.
        pub approval_matrix_id: Option<String>,
        /// The regimes that the agent's records fall under.
        pub compliance_labels: Vec<String>,
        /// The group that the agent is stopped with.
        pub kill_switch_group: Option<String>,
    }

    /// How an agent is traced and evaluated.
    pub struct Observability {
        /// How much goes into traces.
        pub trace_level: Option<String>,
        /// The project that traces are filed under.
        pub langfuse_project: Option<String>,
        /// The suites in `cases/` that must pass before the agent is published.
        pub eval_suite_ids: Vec<String>,
        /// Who pays.
        pub cost_center: Option<String>,
        /// Labels for metrics.
        pub metric_tags: Vec<String>,
        /// Descriptions of when to raise an alert.
        pub alert_policies: Vec<String>,
    }

    /// A part that an agent may play in one workflow.
    pub struct WorkflowRole {
        /// The workflow.
        pub workflow_id: String,
        /// The part.
        pub role: String,
        /// One of `task_surface.supported_task_classes`.
        pub task_class: Option<String>,
        /// What a step may ask of the agent, and the operations with effects that it may call in this part.
        pub allowed_actions: Vec<String>,
        /// The confidence, from 0 to 1, below which a result is escalated.
        pub confidence_threshold: Option<f64>,
        /// A description of when to escalate.
        pub escalation_rules: Vec<String>,
    }
}

impl Authority {
    /// The five permission flags, by name.
    pub fn flags(&self) -> [(&'static str, bool); 5] {
        [
            ("can_recommend", self.can_recommend),
            ("can_draft", self.can_draft),
            ("can_execute", self.can_execute),
            ("can_approve", self.can_approve),
            ("can_delegate", self.can_delegate),
        ]
    }

    /// The declared decision scope, or else the widest that the flags give.
    pub fn scope(&self) -> DecisionScope {
        self.decision_scope.unwrap_or(match self {
            Self { can_execute: true, .. } => DecisionScope::Execute,
            Self { can_approve: true, .. } => DecisionScope::Approve,
            _ => DecisionScope::Recommend,
        })
    }
}
