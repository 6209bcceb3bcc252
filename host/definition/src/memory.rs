//! The grants of a memory profile. Memory is reached through two tools; without them it grants nothing.

use crate::diagnostic::Diagnostic;
use crate::grants::{Capability, ToolGrant};
use crate::names::fold;
use crate::prose;
use crate::spec::{Definition, FileAccess, ForgetAuthority, Mount, PromotionAuthority, RecallScope, Tier};

const RECALL: &str = "memory-recall";
const PROPOSE: &str = "memory-propose";
pub(crate) const TOOLS: [&str; 2] = [RECALL, PROPOSE];

/// One use of memory.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MemoryAction {
    /// Recalling from a tier.
    Read(Tier),
    /// Proposing a write to a tier.
    Propose(Tier),
    /// Proposing an erasure.
    Forget,
    /// Committing proposals.
    Commit,
}

impl MemoryAction {
    /// Every use that can be granted.
    pub fn all() -> impl Iterator<Item = Self> {
        Tier::ALL.iter().flat_map(|&tier| [Self::Read(tier), Self::Propose(tier)]).chain([Self::Forget, Self::Commit])
    }

    /// The import that grants it.
    pub fn import(self) -> String {
        match self {
            Self::Read(tier) => format!("memory:{tier}/read"),
            Self::Propose(tier) => format!("memory:{tier}/propose"),
            Self::Forget => "memory:control/forget".into(),
            Self::Commit => "memory:control/commit".into(),
        }
    }

    /// The interface in `wit/memory.wit` that the import is a copy of.
    pub fn shape(self) -> &'static str {
        match self {
            Self::Read(Tier::Working) => "working-read",
            Self::Read(Tier::Canonical) => "canonical-read",
            Self::Read(Tier::Semantic) => "semantic-read",
            Self::Read(Tier::Graph) => "graph-read",
            Self::Read(Tier::Temporal) => "temporal-read",
            Self::Read(Tier::Audit) => "audit-read",
            Self::Read(Tier::Episodic | Tier::Procedural | Tier::Profile) => "notes-read",
            Self::Propose(Tier::Working) => "working-propose",
            Self::Propose(Tier::Canonical) => "canonical-propose",
            Self::Propose(Tier::Graph) => "graph-propose",
            Self::Propose(Tier::Temporal) => "temporal-propose",
            Self::Propose(_) => "notes-propose",
            Self::Forget => "forget",
            Self::Commit => "curate",
        }
    }
}

impl Tier {
    /// Whether its records are found by ranked search.
    pub fn is_searched(self) -> bool {
        matches!(self, Self::Semantic | Self::Episodic | Self::Procedural | Self::Profile)
    }

    /// Whether a record replaces the last one with its key.
    pub fn is_keyed(self) -> bool {
        !matches!(self, Self::Graph | Self::Temporal | Self::Audit | Self::Episodic)
    }
}

impl Mount {
    /// The tier whose reference documents this holds.
    pub fn tier(self) -> Option<Tier> {
        Tier::ALL.iter().copied().find(|tier| tier.as_str() == self.as_str() && self != Self::Working)
    }
}

/// The memory tool that `name` means, however it is spelt.
pub(crate) fn tool_named(name: &str) -> Option<&'static str> {
    TOOLS.into_iter().find(|tool| fold(name.trim_start_matches("tool:")) == fold(tool))
}

/// `bound` holds the entries of `tool_permissions` that name a memory tool.
pub(crate) fn resolve(definition: &Definition, bound: &[ToolGrant], found: &mut Vec<Diagnostic>) -> Vec<Capability> {
    let profile = &definition.memory_profile;
    let [recall, propose] = TOOLS.map(|name| {
        let mut entries = bound.iter().filter(|grant| grant.tool == name);
        let first = entries.next();
        found.extend(entries.map(|again| {
            let error = Diagnostic::error(format!("`{name}` is listed twice")).help("list it once");
            error.key(format!("tool_permissions/{}", again.entry))
        }));
        first
    });
    let (mut reads, mut writes) = (Vec::new(), Vec::new());
    for (tier, key, access) in profile.tiers() {
        let key = format!("memory_profile/{key}");
        let (may_read, may_propose) = crate::agent::take(prose::memory_access(access), &key, found);
        reads.extend((may_read && profile.recall_scope != RecallScope::None).then_some(MemoryAction::Read(tier)));
        writes.extend(may_propose.then_some(MemoryAction::Propose(tier)));
    }
    let control = [
        (profile.forget_authority == ForgetAuthority::Propose).then_some(MemoryAction::Forget),
        (profile.promotion_authority == PromotionAuthority::Commit).then_some(MemoryAction::Commit),
    ];
    check_mounts(definition, if recall.is_some() { &reads } else { &[] }, found);

    let wanted = reads.into_iter().map(|action| (action, recall));
    let wanted = wanted.chain(writes.into_iter().map(|action| (action, propose)));
    let wanted: Vec<_> =
        wanted.chain(control.into_iter().flatten().map(|action| (action, propose.or(recall)))).collect();
    if wanted.iter().any(|(_, tool)| tool.is_none()) {
        let note =
            format!("some of this profile grants nothing: reading needs the tool `{RECALL}`, and writing `{PROPOSE}`");
        found.push(Diagnostic::note(note).key("memory_profile"));
    }
    wanted.into_iter().filter_map(|(action, tool)| Some(Capability::Memory(action, tool?.clone()))).collect()
}

fn check_mounts(definition: &Definition, reads: &[MemoryAction], found: &mut Vec<Diagnostic>) {
    for (tier, access) in definition.files.iter().filter_map(|(mount, access)| Some((mount.tier()?, *access))) {
        let error = match access {
            FileAccess::Write => Diagnostic::error(format!("the reference documents of {tier} memory are read-only"))
                .help("write `read`"),
            FileAccess::Read if !reads.contains(&MemoryAction::Read(tier)) => Diagnostic::error(format!(
                "this mount needs the right to read {tier} memory"
            ))
            .help(format!("set `{tier}_memory_access: read` under `memory_profile`, and grant the tool `{RECALL}`")),
            _ => continue,
        };
        found.push(error.key(format!("files/{tier}")));
    }
}
