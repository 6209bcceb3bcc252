//! A tool as the operator writes it under `[tools.NAME]`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use remit_definition::spec::{ApprovalTier, SideEffectClass};
use serde::Deserialize;
use serde_json::Value;

/// What a tool is: its address, its credential and what each of its operations changes.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolConfig {
    pub(super) kind: Kind,
    pub(super) base_url: Option<String>,
    /// The environment variable that holds the tool's credential.
    pub api_key_env: Option<String>,
    pub(super) api_key_header: Option<String>,
    #[serde(default)]
    pub(super) headers: BTreeMap<String, String>,
    pub(super) timeout_ms: Option<u64>,
    pub(super) max_response_kb: Option<u64>,
    #[serde(default)]
    pub(super) operations: BTreeMap<String, OperationConfig>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Http,
    Echo,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OperationConfig {
    pub description: Option<String>,
    #[serde(default = "unclassified")]
    pub side_effect_class: SideEffectClass,
    pub approval_tier: Option<ApprovalTier>,
    #[serde(default)]
    pub idempotent: bool,
    #[serde(default)]
    pub requestable: bool,
    pub act: Option<Act>,
    /// A JSON Schema, or the path of a file that holds one.
    pub input_schema: Option<Value>,
    pub output_schema: Option<Value>,
    pub method: Option<String>,
    pub path: Option<String>,
    #[serde(default)]
    pub query: Vec<String>,
}

/// A kind of act that has a permission flag of its own.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Act {
    /// Needs `can_draft`.
    Draft,
    /// Needs `can_recommend`.
    Recommend,
}

fn unclassified() -> SideEffectClass {
    SideEffectClass::ExternalWrite
}

impl ToolConfig {
    /// The schema files that this names, given the folder of the config file.
    pub fn files(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        let schemas =
            self.operations.values().flat_map(|operation| [&operation.input_schema, &operation.output_schema]);
        schemas.filter_map(|schema| Some(folder.join(schema.as_ref()?.as_str()?)))
    }

    /// The same tool, with no credential to read.
    pub fn without_key(&self) -> Self {
        Self { api_key_env: None, api_key_header: None, ..self.clone() }
    }

    /// Each operation's name and class.
    pub fn classes(&self) -> BTreeMap<String, SideEffectClass> {
        self.operations.iter().map(|(name, operation)| (name.clone(), operation.side_effect_class)).collect()
    }
}
