//! The sections that say what an agent can reach: tools and memory.

use super::words::*;

sections! {
    /// Some operations of one tool, and the terms on which they may be called.
    pub struct ToolPermission {
        /// The tool, as the instance's config names it, or `memory-recall` or `memory-propose`.
        pub tool_id: String,
        /// How the tool is expected to be reached.
        pub access_mode: Option<AccessMode>,
        /// The operations. Each becomes an import.
        pub operation_scope: Vec<String>,
        /// What the operations change. The operator's class applies where it is stricter.
        pub side_effect_class: SideEffectClass,
        /// Who must agree to each call.
        pub approval_tier: ApprovalTier,
        /// Limits on these operations together, such as `60/min` or `500/hour per run`.
        pub rate_limits: Vec<String>,
        /// How much of each call is kept after the run.
        pub audit_mode: AuditMode,
    }

    /// Access to each memory tier: `none`, `read`, `propose` or `write` (read and propose).
    pub struct MemoryProfile {
        /// Keys and values that end with the run or session.
        pub working_memory: Option<String>,
        /// Versioned, keyed records.
        pub canonical_memory_access: Option<String>,
        /// Ranked search.
        pub semantic_memory_access: Option<String>,
        /// Typed edges.
        pub graph_memory_access: Option<String>,
        /// Timestamped values.
        pub temporal_memory_access: Option<String>,
        /// Audit notes.
        pub audit_memory_access: Option<String>,
        /// Events.
        pub episodic_memory_access: Option<String>,
        /// How-tos.
        pub procedural_memory_access: Option<String>,
        /// Facts about a subject.
        pub profile_memory_access: Option<String>,
        /// A description of how long records are kept.
        pub retention_policy: Option<String>,
        /// The widest scope that the agent may recall from.
        pub recall_scope: RecallScope,
        /// Whether the agent may commit proposals.
        pub promotion_authority: PromotionAuthority,
        /// Whether the agent may propose erasure.
        pub forget_authority: ForgetAuthority,
        /// The default class of the records that the agent forms.
        pub retention_class: Option<RetentionClass>,
    }
}

impl MemoryProfile {
    /// Each tier that the profile mentions, with its key and the access written there.
    pub(crate) fn tiers(&self) -> impl Iterator<Item = (Tier, String, &str)> {
        [
            (Tier::Working, &self.working_memory),
            (Tier::Canonical, &self.canonical_memory_access),
            (Tier::Semantic, &self.semantic_memory_access),
            (Tier::Graph, &self.graph_memory_access),
            (Tier::Temporal, &self.temporal_memory_access),
            (Tier::Audit, &self.audit_memory_access),
            (Tier::Episodic, &self.episodic_memory_access),
            (Tier::Procedural, &self.procedural_memory_access),
            (Tier::Profile, &self.profile_memory_access),
        ]
        .into_iter()
        .filter_map(|(tier, access)| {
            let suffix = if tier == Tier::Working { "" } else { "_access" };
            Some((tier, format!("{tier}_memory{suffix}"), access.as_deref()?))
        })
    }
}

impl ToolPermission {
    /// What the operations change. The shell can change anything, whatever an entry says of it.
    pub fn class(&self) -> SideEffectClass {
        let least = if self.tool_id == crate::SHELL.0 { SideEffectClass::InternalWrite } else { SideEffectClass::None };
        self.side_effect_class.max(least)
    }
}
