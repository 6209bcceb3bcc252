//! The operator's `[tiers.NAME]` settings: what the actors of a tier may use.

use anyhow::{Result, ensure};
use remit_definition::{Catalog, Ceilings, ToolGrant};
use serde::Deserialize;

pub(crate) const DEFAULT_TIER: &str = "standard";
/// The tier of whoever runs `remit` on the machine itself. It cannot be given to anyone.
pub(crate) const OPERATOR_TIER: &str = "operator";
const BUILT_IN: [&str; 4] = ["*", "web", "memory-recall", "memory-propose"];

/// The caps are shared by all of a project's actors in the tier, since a project can make more actors.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Tier {
    /// Each is `*`, a tool, or `TOOL/OPERATION`.
    granted: Vec<String>,
    requestable: Vec<String>,
    pub limits: Ceilings,
    pub daily: Daily,
    pub concurrency: Option<u64>,
    pub storage_mb: u64,
    pub database_mb: Option<u64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Daily {
    pub runs: Option<u64>,
    pub tokens: Option<u64>,
    pub usd: Option<f64>,
}

/// What a member's project and tier allow their runs.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Allowance {
    pub tier: String,
    /// The project's tools and model routes.
    pub enabled: Vec<String>,
}

impl Default for Tier {
    fn default() -> Self {
        Self {
            granted: vec!["*".into()],
            requestable: Vec::new(),
            limits: Ceilings::default(),
            daily: Daily::default(),
            concurrency: None,
            storage_mb: 1024,
            database_mb: None,
        }
    }
}

fn lists(names: &[String], ToolGrant { tool, operation, .. }: &ToolGrant) -> bool {
    names.iter().any(|name| name == "*" || name == tool || name.split_once('/') == Some((tool, operation)))
}

impl Tier {
    /// Refuses a name that means nothing, since a misspelt `requestable` would leave the tool granted.
    pub fn check(&self, catalog: &Catalog) -> Result<()> {
        for name in self.granted.iter().chain(&self.requestable) {
            let is_known = match name.split_once('/') {
                Some((tool, operation)) => catalog.class(tool, operation).is_some(),
                None => catalog.tools.contains_key(name) || BUILT_IN.contains(&name.as_str()),
            };
            ensure!(is_known, "`{name}` is neither `*`, a tool of this instance, nor TOOL/OPERATION");
        }
        ensure!(self.concurrency != Some(0), "with `concurrency = 0`, no run could ever begin");
        ensure!(self.database_mb != Some(0), "with `database_mb = 0`, no run could ever begin");
        ensure!(self.daily.usd.is_none_or(|usd| usd >= 0.0), "a daily cap cannot be negative");
        Ok(())
    }

    pub fn is_requestable(&self, grant: &ToolGrant) -> bool {
        lists(&self.requestable, grant)
    }

    pub fn allows(&self, grant: &ToolGrant) -> bool {
        lists(&self.granted, grant) || self.is_requestable(grant)
    }
}

impl Allowance {
    pub fn enables(&self, name: &str) -> bool {
        self.enabled.iter().any(|enabled| enabled == name)
    }
}
