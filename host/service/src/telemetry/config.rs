//! The operator's `[telemetry]` settings.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use remit_connect::read_secret;
use remit_definition::TraceLevel;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;

use crate::webhooks::Outlet;

/// The operator's `[telemetry]` settings.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TelemetryConfig {
    /// How a server writes its log. Unset, that is text on a terminal and JSON elsewhere.
    pub logs: Option<LogFormat>,
    pub(super) log_runs: bool,
    pub(super) metrics: MetricsConfig,
    pub(super) traces: Option<TracesConfig>,
}

/// How a log is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    /// For people.
    Text,
    /// One object a line.
    Json,
}

#[derive(PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct MetricsConfig {
    pub token_env: Option<String>,
    pub agents_per_project: usize,
}

impl Default for MetricsConfig {
    fn default() -> Self {
        Self { token_env: None, agents_per_project: 100 }
    }
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TracesConfig {
    pub url: Outlet,
    /// For each header, the variable or file that holds its value.
    #[serde(default)]
    headers_env: BTreeMap<String, String>,
    /// For an agent that names none.
    #[serde(default)]
    pub default_level: TraceLevel,
    #[serde(default)]
    pub content: bool,
}

impl TracesConfig {
    pub fn headers(&self) -> Result<HeaderMap> {
        let header = |(name, source): (&String, &String)| {
            let value = read_secret(source)?.parse::<HeaderValue>();
            let mut value = value.with_context(|| format!("{source} cannot be sent in a header"))?;
            value.set_sensitive(true);
            anyhow::Ok((name.parse::<HeaderName>()?, value))
        };
        self.headers_env.iter().map(header).collect::<Result<_>>().context("[telemetry.traces]")
    }
}

impl TelemetryConfig {
    pub(crate) fn check(&self) -> Result<()> {
        for name in self.traces.iter().flat_map(|traces| traces.headers_env.keys()) {
            ensure!(name.parse::<HeaderName>().is_ok(), "`{name}` is not a header name");
        }
        Ok(())
    }

    /// The variables or files that hold its secrets.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let headers = self.traces.iter().flat_map(|traces| traces.headers_env.values());
        headers.chain(&self.metrics.token_env).cloned().collect()
    }
}

impl MetricsConfig {
    /// The token that reads metrics and nothing else, if there is one.
    pub fn token(&self) -> Result<Option<String>> {
        let token = self.token_env.as_deref().map(read_secret).transpose().context("[telemetry.metrics]")?;
        let is_long = token.as_ref().is_none_or(|token| token.len() >= 16);
        ensure!(is_long, "[telemetry.metrics]: the token needs at least 16 characters");
        Ok(token)
    }
}
