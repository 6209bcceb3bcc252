//! The fields that take one word from a fixed list. Each list runs from least to most.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! words {
    ($($(#[$meta:meta])* $name:ident { $($(#[$case_meta:meta])* $case:ident = $word:literal,)+ })+) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, JsonSchema)]
        #[allow(missing_docs, reason = "a case is the word that it stands for")]
        pub enum $name {
            $($(#[$case_meta])* #[serde(rename = $word)] $case,)+
        }

        impl $name {
            /// Every case.
            pub const ALL: &[Self] = &[$(Self::$case),+];

            /// The case that `word` names, in any letter case.
            pub fn parse(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|case| case.as_str().eq_ignore_ascii_case(word.trim()))
            }

            /// The word as a definition spells it.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$case => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    )+};
}

words! {
    /// Where an agent is in its life. Only an active agent runs.
    #[derive(Default)]
    Status {
        Archived = "archived",
        Retired = "retired",
        Deprecated = "deprecated",
        Suspended = "suspended",
        Draft = "draft",
        #[default] Active = "active",
    }

    /// The language of the project that is the agent.
    Language {
        Rust = "rust",
        Python = "python",
        JavaScript = "javascript",
        Workflow = "workflow",
    }

    /// The class of decision that an agent may make.
    DecisionScope {
        Recommend = "recommend",
        Approve = "approve",
        Execute = "execute",
    }

    /// Who must agree to an agent's effects.
    #[derive(Default)]
    GovernanceClass {
        #[default] Autonomous = "autonomous",
        PolicyGated = "policy-gated",
        HitlRequired = "hitl-required",
    }

    /// How much harm an agent could do.
    #[derive(Default)]
    RiskTier {
        #[default] Low = "low",
        Medium = "medium",
        High = "high",
        #[serde(alias = "control-plane")] Critical = "critical",
    }

    /// What an operation changes.
    #[derive(Default)]
    SideEffectClass {
        #[default] None = "none",
        AppendOnlyWrite = "append-only-write",
        InternalWrite = "internal-write",
        ExternalWrite = "external-write",
    }

    /// Who must agree before a call is made.
    #[derive(Default)]
    ApprovalTier {
        #[default] None = "none",
        Policy = "policy",
        #[serde(alias = "hitl")] Human = "human",
    }

    /// Whose tokens an A2A endpoint accepts.
    #[derive(Default)]
    Authentication {
        #[default]
        PeerToken = "peer-token",
        MemberToken = "member-token",
    }

    /// How a tool is reached.
    AccessMode {
        Native = "native",
        Mcp = "mcp",
    }

    /// How much of a call's payloads is kept after the run.
    #[derive(Default)]
    AuditMode {
        None = "none",
        Metadata = "metadata",
        #[default] Full = "full",
    }

    /// The widest scope that an agent may recall from.
    #[derive(Default)]
    RecallScope {
        None = "none",
        #[default] Session = "session",
        Agent = "agent",
        Subject = "subject",
        Tenant = "tenant",
    }

    /// What an agent may do towards making memory durable.
    #[derive(Default)]
    PromotionAuthority {
        #[default] None = "none",
        Propose = "propose",
        Commit = "commit",
    }

    /// What an agent may do towards erasing memory.
    #[derive(Default)]
    ForgetAuthority {
        #[default] None = "none",
        Propose = "propose",
    }

    /// How long the memory that an agent forms is kept.
    RetentionClass {
        Ephemeral = "ephemeral",
        Session = "session",
        Operational = "operational",
        Durable = "durable",
        Audit = "audit",
        Regulated = "regulated",
    }

    /// When a validator looks at a result.
    #[derive(Default)]
    ValidatorPhase {
        PostAcceptance = "post-acceptance",
        #[default] Output = "output",
    }

    /// How much of a run goes into traces.
    #[derive(Default)]
    TraceLevel {
        /// Nothing.
        None = "none",
        /// The run alone.
        Minimal = "minimal",
        /// Also its calls to models, tools and agents, and every call that does not end well.
        #[default]
        Standard = "standard",
        /// Every call, and its content where the operator allows that.
        Full = "full",
    }

    /// A kind of memory.
    Tier {
        Working = "working",
        Canonical = "canonical",
        Semantic = "semantic",
        Graph = "graph",
        Temporal = "temporal",
        Audit = "audit",
        Episodic = "episodic",
        Procedural = "procedural",
        Profile = "profile",
    }

    /// A directory that an agent can be given: scratch files, the workspace, or a memory tier's reference documents.
    Mount {
        Working = "working",
        Workspace = "workspace",
        Canonical = "canonical",
        Semantic = "semantic",
        Graph = "graph",
        Temporal = "temporal",
        Audit = "audit",
        Episodic = "episodic",
        Procedural = "procedural",
        Profile = "profile",
    }

    /// What an agent may do in a mount.
    #[derive(Default)]
    FileAccess {
        #[default] None = "none",
        Read = "read",
        #[serde(alias = "read-write")] Write = "write",
    }
}

impl SideEffectClass {
    /// Whether the operation changes something other than the agent's own output.
    pub fn needs_execute(self) -> bool {
        self >= Self::InternalWrite
    }
}
