//! Tells the operator's own services of decision requests and emitted events.

use anyhow::Result;
use remit_journal::Commit;
use remit_runtime::Admitted;
use remit_store::Project;
use remit_store::queue::Job;
use serde::Deserialize;
use serde_json::Value;

use crate::config::Config;
use crate::instance::Instance;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WebhookConfig {}

impl WebhookConfig {
    pub fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The variables or files that hold its secrets.
    pub fn secrets(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The deliveries that `commit` calls for. Each payload is an object with the key `webhook`.
pub(crate) fn jobs(_: &Config, _: &Project, _: &Admitted, _: &Commit) -> Vec<Job> {
    Vec::new()
}

impl Instance {
    pub(crate) async fn deliver(&self, _: &Project, _: Value) -> Result<()> {
        Ok(())
    }
}
