//! A run's records between being made and being durable.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use remit_journal::body::Body;
use remit_journal::{Chain, Closing, Commit, Payload, Record, RunStart, Time};

use crate::admission::Admitted;
use crate::halt::Halt;
use crate::rate::Rate;

/// How long a record that nothing depends on waits for a commit to ride along with.
pub(crate) const LINGER: Duration = Duration::from_millis(100);

/// Where a run's records go.
pub trait Sink: Send + Sync {
    /// Takes `commit` at once, and resolves when it is durable.
    fn commit(&self, commit: Commit) -> BoxFuture<'static, Result<()>>;

    /// Where the records of a run of `agent` that this one starts go.
    fn for_child(&self, agent: &Arc<Admitted>) -> Arc<dyn Sink>;

    /// Counts a call against limits that cover all of the agent's runs, or else says which of them is reached. A sink
    /// that keeps nothing knows of no other run.
    fn take_rates(&self, _: &[Arc<Rate>]) -> BoxFuture<'static, Result<Option<usize>>> {
        Box::pin(async { Ok(None) })
    }
}

pub(crate) struct Recorder {
    chain: Chain,
    epoch: i64,
    sink: Arc<dyn Sink>,
    start: Option<RunStart>,
    pending: Vec<Record>,
    /// At most one commit is on its way, so a failed one is never followed by another.
    in_flight: Option<BoxFuture<'static, Result<()>>>,
    broken: Option<String>,
}

impl Recorder {
    /// Goes on from `chain`. A new run has a `start` row.
    pub fn new(chain: Chain, epoch: i64, start: Option<RunStart>, sink: Arc<dyn Sink>) -> Self {
        Self { chain, epoch, sink, start, pending: Vec::new(), in_flight: None, broken: None }
    }

    pub fn sink(&self) -> &dyn Sink {
        &*self.sink
    }

    /// The clock of the next record.
    pub fn clock(&self) -> u64 {
        self.chain.clock()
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

    /// Whether the store is known to have the run.
    pub fn is_stored(&self) -> bool {
        self.start.is_none() && self.in_flight.is_none()
    }

    /// Takes no more records, so that the run is left as if its process had died.
    pub fn give_up(&mut self, cause: &anyhow::Error) -> Halt {
        (self.in_flight, self.broken) = (None, Some(format!("{cause:#}")));
        Halt::fault(cause)
    }

    /// Makes every record so far durable.
    pub async fn sync(&mut self, closing: Option<Closing>) -> Result<()> {
        self.land().await?;
        self.send(closing);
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

    fn send(&mut self, closing: Option<Closing>) {
        if !self.pending.is_empty() {
            let (start, records) = (self.start.take(), std::mem::take(&mut self.pending));
            let commit = Commit { run: self.run().clone(), epoch: self.epoch, start, records, closing };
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
