//! Logs, metrics and traces, all drawn from the records of runs once they are durable.

mod config;
mod labels;
mod metrics;
mod otlp;
mod spans;
mod traces;

use anyhow::Result;
use remit_definition::Agent;
use remit_journal::{Closing, Commit, Digest, RunEnd};

use crate::access::Access;
pub use config::{LogFormat, TelemetryConfig};
use metrics::Metrics;
use traces::Tracer;

/// Follows the records of every run.
pub struct Telemetry {
    /// Only a server has anyone to give them to.
    metrics: Option<Metrics>,
    tracer: Option<Tracer>,
    logs_runs: bool,
}

impl Telemetry {
    /// A server does not start without its secrets. A command reads them only if it has something to send.
    pub(crate) fn new(config: &TelemetryConfig, is_server: bool) -> Result<Self> {
        if is_server {
            config.metrics.token()?;
            config.traces.iter().try_for_each(|traces| traces.headers().map(drop))?;
        }
        let metrics = is_server.then(|| Metrics::new(config.metrics.agents_per_project));
        let losses = metrics.as_ref().map(|metrics| metrics.trace_losses.clone()).unwrap_or_default();
        let tracer = config.traces.clone().map(|traces| Tracer::start(traces, losses));
        Ok(Self { metrics, tracer, logs_runs: is_server && config.log_runs })
    }

    /// Is shown each commit once it is durable.
    pub(crate) fn see(&self, project: &str, agent: &Agent, commit: &Commit) {
        if let Some(metrics) = &self.metrics {
            metrics.see(project, agent, commit);
        }
        if let Some(tracer) = &self.tracer {
            tracer.see(project, agent, commit);
        }
        if self.logs_runs {
            let (run, agent) = (&*commit.run, agent.id());
            match &commit.closing {
                Some(Closing::End(RunEnd { ending, usage, .. })) => {
                    let outcome = ending.outcome.as_str();
                    let (wall_ms, tokens, usd) = (usage.wall_ms, usage.tokens, usage.usd);
                    tracing::info!(project, run, agent, outcome, wall_ms, tokens, usd, "a run ended");
                }
                Some(Closing::Park) => tracing::info!(project, run, agent, "a run waits for a person"),
                None => {}
            }
        }
    }

    pub(crate) fn count_delivery(&self, webhook: &str, is_delivered: bool) {
        self.metrics.iter().for_each(|metrics| metrics.count_delivery(webhook, is_delivered));
    }

    /// Sends what has yet to be sent.
    pub(crate) async fn close(&self) {
        if let Some(tracer) = &self.tracer {
            tracer.flush().await;
        }
    }
}

impl Access {
    /// This node's metrics as OpenMetrics text, for the holder of the owner's token or of the one for metrics.
    pub async fn metrics(&self, token: &str) -> Result<String> {
        let instance = self.instance();
        let own = instance.config().telemetry.metrics.token().inspect_err(|error| tracing::warn!("{error:#}"));
        // Comparing digests takes a time that says nothing of the token.
        if own.ok().flatten().is_none_or(|own| Digest::of(own.as_bytes()) != Digest::of(token.trim().as_bytes())) {
            self.authenticate(token).await?.enter_instance()?;
        }
        instance.0.telemetry.metrics.as_ref().map_or(Ok(String::new()), |metrics| metrics.encode(instance.load()))
    }
}
