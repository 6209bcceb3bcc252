//! What an instance offers to the definitions that are built on it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::prompt::PromptLimits;
use crate::spec::SideEffectClass;

/// The tool and operation that run a command. Any definition may ask for it; few runs get it.
pub const SHELL: (&str, &str) = ("shell", "run");
/// The tool and operation that fetch a page from a host that the operator lists.
pub const WEB: (&str, &str) = ("web", "fetch");

/// The tools that short names in `tools` can resolve to.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    /// Each tool's operations, with the operator's class for each.
    pub tools: BTreeMap<String, BTreeMap<String, SideEffectClass>>,
    /// What a Markdown definition with no `tools` key asks for.
    pub default_tools: Vec<String>,
    /// How large a prompt may be.
    pub prompt_limits: PromptLimits,
}

/// What an instance says of one operation, for those who write calls to it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    /// What it does.
    pub description: Option<String>,
    /// The JSON Schema of its arguments.
    pub input: Option<Value>,
    /// The JSON Schema of its result.
    pub output: Option<Value>,
}

/// The signatures of an agent's operations, by import.
pub type Signatures = BTreeMap<String, Signature>;

impl Catalog {
    /// The class of an operation that this instance has, or that is built in.
    pub fn class(&self, tool: &str, operation: &str) -> Option<SideEffectClass> {
        match (tool, operation) {
            SHELL => Some(SideEffectClass::InternalWrite),
            WEB => Some(SideEffectClass::None),
            _ => self.tools.get(tool)?.get(operation).copied(),
        }
    }
}
