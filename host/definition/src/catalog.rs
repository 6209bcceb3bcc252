//! What an instance offers to the definitions that are built on it.

use std::collections::BTreeMap;

use crate::spec::SideEffectClass;

/// The tools that short names in `tools` can resolve to.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    /// Each tool's operations, with the operator's class for each.
    pub tools: BTreeMap<String, BTreeMap<String, SideEffectClass>>,
    /// What a Markdown definition with no `tools` key asks for.
    pub default_tools: Vec<String>,
}
