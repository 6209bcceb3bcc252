//! How much of a run goes into traces.

use serde::Deserialize;

/// What `observability.trace_level` can say, from least to most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TraceLevel {
    /// Nothing.
    None,
    /// The run alone.
    Minimal,
    /// Also its calls to models, tools and agents, and every call that does not end well.
    #[default]
    Standard,
    /// Every call, and its content where the operator allows that.
    Full,
}

impl TraceLevel {
    /// The level that `word` names, in any letter case.
    pub fn parse(word: &str) -> Option<Self> {
        let levels =
            [("none", Self::None), ("minimal", Self::Minimal), ("standard", Self::Standard), ("full", Self::Full)];
        levels.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim())).map(|(_, level)| level)
    }
}
