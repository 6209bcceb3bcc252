//! Prometheus metrics, for this node since it started.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::RwLock;
use std::sync::atomic::AtomicU64;

use anyhow::Result;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use remit_definition::Agent;
use remit_journal::{Closing, Commit, Outcome, body, kind};

use super::labels::{self, Labels};
use crate::node::Load;

/// What stands for the agents of a project beyond its share of series. No agent can have this id.
const OTHER: &str = "(other)";
const BUCKETS: [f64; 10] = [0.005, 0.025, 0.1, 0.5, 2.0, 10.0, 30.0, 120.0, 600.0, 3600.0];

type Dollars = Counter<f64, AtomicU64>;

pub(super) struct Metrics {
    registry: Registry,
    runs: Family<Labels, Counter>,
    durations: Family<Labels, Histogram>,
    calls: Family<Labels, Counter>,
    requests: Family<Labels, Counter>,
    tokens: Family<Labels, Counter>,
    dollars: Family<Labels, Dollars>,
    deliveries: Family<Labels, Counter>,
    pub trace_losses: Counter,
    /// Live runs, queued runs, and whether the node is draining.
    load: [Gauge; 3],
    /// Each project's series, by the hash of what an agent's labels are made from. `None` is for [`OTHER`].
    series: RwLock<HashMap<String, HashMap<Option<u64>, Series>>>,
    hasher: RandomState,
    agents_per_project: usize,
}

/// One agent's own handles, so that counting builds no labels.
struct Series {
    runs: [Counter; Outcome::ENDED.len()],
    duration: Histogram,
    calls: [Counter; 5],
    requests: Counter,
    tokens: [Counter; 2],
    dollars: Dollars,
}

/// In the order of [`body::Status`].
const STATUSES: [&str; 5] = ["ok", "error", "denied", "unknown", "dropped"];

fn registered<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new(agents_per_project: usize) -> Self {
        let mut registry = Registry::with_prefix("remit");
        let all = &mut registry;
        let durations: Family<Labels, Histogram> = Family::new_with_constructor(|| Histogram::new(BUCKETS));
        Self {
            runs: registered(all, "runs", "Runs that ended, by outcome", Family::default()),
            durations: registered(all, "run_duration_seconds", "The wall-clock time that runs used", durations),
            calls: registered(all, "calls", "Host calls that ended, by status", Family::default()),
            requests: registered(all, "decision_requests", "Questions that were put to people", Family::default()),
            tokens: registered(all, "tokens", "Model tokens, by direction", Family::default()),
            dollars: registered(all, "spend_usd", "Dollars spent on models", Family::default()),
            deliveries: registered(all, "webhook_attempts", "Attempts at webhooks, by result", Family::default()),
            trace_losses: registered(all, "trace_losses", "Times that spans were dropped", Counter::default()),
            load: [
                ("live_runs", "Runs that are under way or in line"),
                ("queued_runs", "Runs that are in line"),
                ("draining", "Whether the node is stopping"),
            ]
            .map(|(name, help)| registered(all, name, help, Gauge::default())),
            registry,
            series: RwLock::default(),
            hasher: RandomState::new(),
            agents_per_project,
        }
    }

    /// Every series starts at zero, so that its first rise can be seen.
    fn series(&self, project: &str, agent: Option<&Agent>) -> Series {
        let mut labels =
            vec![("project".into(), project.into()), ("agent".into(), agent.map_or(OTHER, Agent::id).into())];
        labels.extend(agent.into_iter().flat_map(labels::declared));
        let with = |name: &str, value: &str| [labels.as_slice(), &[(name.into(), value.into())]].concat();
        Series {
            runs: Outcome::ENDED.map(|outcome| self.runs.get_or_create_owned(&with("outcome", outcome.as_str()))),
            duration: self.durations.get_or_create_owned(&labels),
            calls: STATUSES.map(|status| self.calls.get_or_create_owned(&with("status", status))),
            requests: self.requests.get_or_create_owned(&labels),
            tokens: ["input", "output"].map(|way| self.tokens.get_or_create_owned(&with("direction", way))),
            dollars: self.dollars.get_or_create_owned(&labels),
        }
    }

    pub fn see(&self, project: &str, agent: &Agent, commit: &Commit) {
        let declared = &agent.definition().observability;
        let key = Some(self.hasher.hash_one((agent.id(), &declared.cost_center, &declared.metric_tags)));
        let known = self.series.read().expect("counting does not panic");
        if let Some(series) = known.get(project).and_then(|known| known.get(&key).or_else(|| known.get(&None))) {
            return series.count(commit);
        }
        drop(known);
        let mut known = self.series.write().expect("counting does not panic");
        let known = known.entry(project.into()).or_default();
        let key = key.filter(|_| known.len() < self.agents_per_project || known.contains_key(&key));
        known.entry(key).or_insert_with(|| self.series(project, key.map(|_| agent))).count(commit);
    }

    pub fn count_delivery(&self, webhook: &str, is_delivered: bool) {
        for (result, happened) in [("delivered", is_delivered), ("failed", !is_delivered)] {
            let labels = vec![("webhook".into(), webhook.into()), ("result".into(), result.into())];
            self.deliveries.get_or_create(&labels).inc_by(happened.into());
        }
    }

    pub fn encode(&self, Load { live, queued, is_draining }: Load) -> Result<String> {
        for (gauge, value) in self.load.iter().zip([live, queued, is_draining.into()]) {
            gauge.set(value as i64);
        }
        let mut text = String::new();
        Ok(encode(&mut text, &self.registry).map(|()| text)?)
    }
}

impl Series {
    fn count(&self, commit: &Commit) {
        let mut calls = [0; STATUSES.len()];
        for record in &commit.records {
            match &*record.kind {
                // Nearly every call ends well, which a search tells faster than a parser.
                kind::CALL | kind::RESULT if record.body.contains(r#","status":"ok""#) => calls[0] += 1,
                kind::CALL | kind::RESULT => {
                    if let Ok(body::Call { status: Some(status), .. }) = record.body() {
                        calls[status as usize] += 1;
                    }
                }
                kind::TURN => {
                    if let Ok(body::Turn { input_tokens, output_tokens, usd, .. }) = record.body() {
                        self.tokens[0].inc_by(input_tokens);
                        self.tokens[1].inc_by(output_tokens);
                        self.dollars.inc_by(usd);
                    }
                }
                kind::REQUEST => drop(self.requests.inc()),
                _ => {}
            }
        }
        for (counter, count) in self.calls.iter().zip(calls).filter(|(_, count)| *count > 0) {
            counter.inc_by(count);
        }
        if let Some(Closing::End(end)) = &commit.closing
            && let Some(at) = Outcome::ENDED.iter().position(|outcome| *outcome == end.ending.outcome)
        {
            self.runs[at].inc();
            self.duration.observe(end.usage.wall_ms as f64 / 1000.0);
        }
    }
}
