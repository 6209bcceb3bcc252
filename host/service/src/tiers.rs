//! The operator's `[tiers.NAME]` settings: what the actors of a tier may use.

use serde::Deserialize;

pub(crate) const DEFAULT_TIER: &str = "standard";
/// The tier of whoever runs `remit` on the machine itself. It cannot be given to anyone.
pub(crate) const OPERATOR_TIER: &str = "operator";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Tier {}
