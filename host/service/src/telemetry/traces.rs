//! Carries records to a task that makes spans of them and exports those. No run waits for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use remit_definition::{Agent, TraceLevel};
use remit_journal::{Commit, Record, Time, kind};
use serde_json::Map;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::config::TracesConfig;
use super::spans::{Stretch, Subject};
use super::{labels, otlp};
use crate::audit_mode::is_thinned;

/// How much of records may wait while a collector is slow. The rest are dropped.
const WAITING_BYTES: usize = 64 << 20;
const BATCH_BYTES: usize = 1 << 20;
const INTERVAL: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(10);
/// How long a process that is ending waits for the collector.
const LAST_CALL: Duration = Duration::from_millis(1500);

pub(super) struct Tracer {
    queue: mpsc::UnboundedSender<Message>,
    room: Arc<Semaphore>,
    default_level: TraceLevel,
    allows_content: bool,
    losses: Counter,
}

enum Message {
    Records {
        /// Where the first record starts the run or takes it up.
        begins: Option<Subject>,
        records: Vec<Record>,
        is_last: bool,
        _room: OwnedSemaphorePermit,
    },
    Flush(oneshot::Sender<()>),
}

impl Tracer {
    pub fn start(config: TracesConfig, losses: Counter) -> Self {
        let (queue, waiting) = mpsc::unbounded_channel();
        let (default_level, allows_content) = (config.default_level, config.content);
        let exporter = Exporter {
            config,
            losses: losses.clone(),
            open: HashMap::new(),
            batch: Vec::new(),
            bytes: 0,
            is_failing: false,
        };
        tokio::spawn(exporter.serve(waiting));
        Self { queue, room: Semaphore::new(WAITING_BYTES).into(), default_level, allows_content, losses }
    }

    pub fn see(&self, project: &str, agent: &Agent, commit: &Commit) {
        let word = agent.definition().observability.trace_level.as_deref();
        let level = word.map_or(self.default_level, |word| TraceLevel::parse(word).unwrap_or(TraceLevel::None));
        if level == TraceLevel::None {
            return;
        }
        // What an `audit_mode` keeps out of the journal must not live on in a collector.
        let has_content = self.allows_content && level == TraceLevel::Full && !is_thinned(agent);
        let size = |record: &Record| record.size() - if has_content { 0 } else { record.parts.len() as u64 };
        let size = u32::try_from(commit.records.iter().map(size).sum::<u64>()).unwrap_or(u32::MAX);
        let Ok(_room) = self.room.clone().try_acquire_many_owned(size) else {
            self.losses.inc();
            return;
        };
        let copy = |record: &Record| Record {
            thread: record.thread.clone(),
            actor: record.actor.clone(),
            kind: record.kind.clone(),
            body: record.body.clone(),
            parts: if has_content { record.parts.clone() } else { Vec::new() },
            ..*record
        };
        let is_first = commit.records.first().is_some_and(|first| [kind::START, kind::RESUME].contains(&&*first.kind));
        let begins = is_first.then(|| {
            let declared =
                labels::declared(agent).into_iter().map(|(key, value)| (format!("remit.{key}"), value.into()));
            let mut attributes = Map::from_iter(declared);
            attributes.insert("remit.project".into(), project.into());
            attributes.insert("gen_ai.agent.version".into(), agent.definition().version().into());
            Subject { agent: agent.id().into(), level, has_content, attributes }
        });
        let (records, is_last) = (commit.records.iter().map(copy).collect(), commit.closing.is_some());
        drop(self.queue.send(Message::Records { begins, records, is_last, _room }));
    }

    /// Exports the spans that have ended.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        drop(self.queue.send(Message::Flush(done)));
        if tokio::time::timeout(LAST_CALL, flushed).await.is_err() {
            tracing::warn!("the last spans may be lost, because the collector did not answer in time");
        }
    }
}

struct Exporter {
    config: TracesConfig,
    losses: Counter,
    open: HashMap<Arc<str>, Stretch>,
    batch: Vec<String>,
    bytes: usize,
    /// Keeps an outage to one line of the log.
    is_failing: bool,
}

impl Exporter {
    async fn serve(mut self, mut waiting: mpsc::UnboundedReceiver<Message>) {
        let mut ticks = tokio::time::interval(INTERVAL);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                message = waiting.recv() => match message {
                    Some(Message::Records { begins, records, is_last, _room }) => self.take(begins, &records, is_last).await,
                    Some(Message::Flush(done)) => {
                        self.export().await;
                        done.send(()).ok();
                    }
                    None => return,
                },
                _ = ticks.tick() => {
                    // A run that this node has lost never ends here.
                    let oldest = Time(Time::now().0 - Time::DAY);
                    self.open.retain(|_, stretch| !stretch.is_older(oldest));
                    self.export().await;
                }
            }
        }
    }

    async fn take(&mut self, begins: Option<Subject>, records: &[Record], is_last: bool) {
        let (Some(first), Some(last)) = (records.first(), records.last()) else { return };
        let earlier = self.open.remove(&first.thread);
        let Some(mut stretch) = begins.map(|subject| Stretch::begin(subject, first, &self.open)).or(earlier) else {
            return;
        };
        for record in records {
            if let Some(span) = stretch.push(record) {
                self.add(span).await;
            }
        }
        match is_last {
            true => self.add(stretch.end(last)).await,
            false => drop(self.open.insert(first.thread.clone(), stretch)),
        }
    }

    async fn add(&mut self, span: String) {
        self.bytes += span.len();
        self.batch.push(span);
        if self.bytes >= BATCH_BYTES {
            self.export().await;
        }
    }

    async fn export(&mut self) {
        if std::mem::take(&mut self.bytes) == 0 {
            return;
        }
        let (config, body) = (&self.config, otlp::request(&std::mem::take(&mut self.batch)));
        let sent = async { config.url.post(config.headers()?, body, TIMEOUT).await }.await;
        self.losses.inc_by(sent.is_err().into());
        if !std::mem::replace(&mut self.is_failing, sent.is_err())
            && let Err(error) = sent
        {
            tracing::warn!("spans are being lost: {error:#}");
        }
    }
}
