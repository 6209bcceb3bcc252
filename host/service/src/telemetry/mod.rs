//! Logs, metrics and traces.

use anyhow::Result;
use remit_journal::Commit;
use remit_runtime::Admitted;
use serde::Deserialize;

/// The operator's `[telemetry]` settings.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TelemetryConfig {}

impl TelemetryConfig {
    pub(crate) fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The variables or files that hold its secrets.
    pub(crate) fn secrets(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Follows the records of every run.
pub struct Telemetry {}

impl Telemetry {
    pub(crate) fn new(_: &TelemetryConfig, _is_server: bool) -> Result<Self> {
        Ok(Self {})
    }

    /// Is shown each commit once it is durable.
    pub(crate) fn see(&self, _project: &str, _: &Admitted, _: &Commit) {}

    /// Sends what has yet to be sent.
    pub(crate) async fn close(&self) {}
}
