//! A run's records between being made and being durable.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use remit_journal::body::Body;
use remit_journal::{Chain, Commit, Payload, Record, RunEnd, RunStart, Time};

/// How long a record that nothing depends on waits for a commit to ride along with.
pub(crate) const LINGER: Duration = Duration::from_millis(100);
const FIRST_EPOCH: i64 = 1;

/// Where a run's records go.
pub trait Sink: Send + Sync {
    /// Takes `commit` at once, and resolves when it is durable.
    fn commit(&self, commit: Commit) -> BoxFuture<'static, Result<()>>;
}

pub(crate) struct Recorder {
    chain: Chain,
    sink: Arc<dyn Sink>,
    start: Option<RunStart>,
    pending: Vec<Record>,
    /// At most one commit is on its way, so a failed one is never followed by another.
    in_flight: Option<BoxFuture<'static, Result<()>>>,
    broken: Option<String>,
}

impl Recorder {
    pub fn new(run: Arc<str>, start: RunStart, sink: Arc<dyn Sink>) -> Self {
        Self { chain: Chain::new(run), sink, start: Some(start), pending: Vec::new(), in_flight: None, broken: None }
    }

    pub fn run(&self) -> &Arc<str> {
        self.chain.thread()
    }

    pub fn append<'a>(
        &mut self,
        actor: &Arc<str>,
        kind: &'static str,
        at: Time,
        body: &impl Body,
        payloads: impl IntoIterator<Item = Payload<'a>>,
    ) -> &Record {
        self.pending.push_mut(self.chain.append(actor, kind, at, body, payloads))
    }

    /// Whether every record is known to be durable.
    pub fn is_synced(&self) -> bool {
        self.pending.is_empty() && self.in_flight.is_none()
    }

    /// Makes every record so far durable, with the outcome row if there is one.
    pub async fn sync(&mut self, end: Option<RunEnd>) -> Result<()> {
        self.land().await?;
        self.send(end);
        self.land().await
    }

    /// Sends the records that have lingered, without waiting for them.
    pub fn tend(&mut self, now: Time) -> Result<()> {
        if self.land().now_or_never().transpose()?.is_some()
            && self.pending.first().is_some_and(|oldest| now.0 - oldest.at.0 >= LINGER.as_micros() as i64)
        {
            self.send(None);
        }
        Ok(())
    }

    fn send(&mut self, end: Option<RunEnd>) {
        if !self.pending.is_empty() {
            let (start, records) = (self.start.take(), std::mem::take(&mut self.pending));
            let commit = Commit { run: self.run().clone(), epoch: FIRST_EPOCH, start, records, end };
            self.in_flight = Some(self.sink.commit(commit));
        }
    }

    async fn land(&mut self) -> Result<()> {
        if let Some(commit) = &mut self.in_flight {
            self.broken = commit.await.err().map(|error| format!("{error:#}"));
            self.in_flight = None;
        }
        match &self.broken {
            Some(cause) => Err(anyhow!("the run was stopped, because its journal cannot be written: {cause}")),
            None => Ok(()),
        }
    }
}
