//! Group commit: whatever is waiting when one transaction ends shares the next.

use std::sync::{Arc, Mutex, Weak};

use anyhow::{Context, Result, anyhow};
use remit_journal::{Closing, Commit, RunEnd};
use sqlx::pool::CloseEvent;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{mpsc, oneshot};

use crate::log::Mark;
use crate::query::Dialect;
use crate::queue::Job;
use crate::transaction::Unavailable;
use crate::{postgres, sqlite};

type Scribe = Dialect<sqlite::Scribe, postgres::Scribe>;

const MAX_GROUP: usize = 1024;

/// What the writer has done.
#[derive(Debug, Clone, Copy, Default)]
pub struct CommitStats {
    /// Synced transactions.
    pub transactions: u64,
    /// Records in them.
    pub records: u64,
}

#[derive(Debug)]
pub(crate) struct Pending {
    pub project: Arc<str>,
    pub commit: Commit,
    pub jobs: Vec<Job>,
    /// Gets the records back once they are durable, and whether its project had a switch on then.
    done: oneshot::Sender<Result<(Commit, bool)>>,
}

impl Pending {
    /// Its run's outcome row, if it ends the run.
    pub fn end(&self) -> Option<&RunEnd> {
        match &self.commit.closing {
            Some(Closing::End(end)) => Some(end),
            _ => None,
        }
    }
}

/// The records of `group` that go in the signed log.
pub(crate) fn marks(group: &[Pending]) -> Vec<Mark> {
    let due = group.iter().map(|pending| &pending.commit).filter(|commit| commit.needs_signature());
    due.filter_map(|commit| commit.records.last()).map(Mark::of).collect()
}

/// The jobs that come with `group`, each with its project.
pub(crate) fn jobs(group: &[Pending]) -> Vec<(&str, &Job)> {
    group.iter().flat_map(|pending| pending.jobs.iter().map(|job| (&*pending.project, job))).collect()
}

/// Projects that had a switch on when a group was written. Those outside the group may be left out.
pub(crate) type Switched = Vec<Arc<str>>;

#[derive(Debug, Clone)]
pub(crate) struct Writer {
    /// A run has one commit outstanding at a time, so the runs bound this queue.
    queue: mpsc::UnboundedSender<Pending>,
    stats: Arc<Mutex<CommitStats>>,
    /// On SQLite, for as long as the writer goes on.
    connection: Weak<Mutex<rusqlite::Connection>>,
}

impl Writer {
    pub fn spawn(scribe: Scribe, closing: CloseEvent) -> Self {
        let (queue, mut waiting) = mpsc::unbounded_channel();
        let stats = Arc::<Mutex<CommitStats>>::default();
        let (runtime, counted) = (Handle::current(), stats.clone());
        let may_share = scribe.pick(false, runtime.runtime_flavor() == RuntimeFlavor::CurrentThread);
        let connection = match &scribe {
            Dialect::Sqlite(scribe) => Arc::downgrade(&scribe.connection),
            Dialect::Postgres(_) => Weak::new(),
        };
        // The queue closes last, so that `stopped` comes after the connection has closed.
        let serving = async move { serve(scribe, closing, &mut waiting, counted).await };
        match may_share {
            true => drop(runtime.spawn(serving)),
            // SQLite blocks its thread. And every run waits for the writer, which must not wait in line behind them.
            false => drop(std::thread::spawn(move || runtime.block_on(serving))),
        }
        Self { queue, stats, connection }
    }

    /// Begins a transaction on its connection to SQLite. Call it in a turn.
    pub fn lend(&self) -> Result<sqlite::Direct> {
        sqlite::Direct::begin(self.connection.upgrade().ok_or_else(|| Unavailable("it has closed".into()))?)
    }

    /// Queues `commit` at once, with `jobs` for the same transaction. The future only reports how it went.
    pub fn submit(
        &self,
        project: Arc<str>,
        commit: Commit,
        jobs: Vec<Job>,
    ) -> impl Future<Output = Result<(Commit, bool)>> + use<> {
        let (done, outcome) = oneshot::channel();
        drop(self.queue.send(Pending { project, commit, jobs, done }));
        async { outcome.await.context("the store has closed")? }
    }

    /// Resolves when it has let go of the database.
    pub async fn stopped(&self) {
        self.queue.closed().await;
    }

    pub fn stats(&self) -> CommitStats {
        *self.stats.lock().expect("counting does not panic")
    }
}

async fn serve(
    mut scribe: Scribe,
    mut closing: CloseEvent,
    waiting: &mut mpsc::UnboundedReceiver<Pending>,
    stats: Arc<Mutex<CommitStats>>,
) {
    let mut group = Vec::new();
    while closing.do_until(waiting.recv_many(&mut group, MAX_GROUP)).await.is_ok_and(|count| count > 0) {
        let turn = match &mut scribe {
            Dialect::Sqlite(scribe) => scribe.turns.take().await.map(Some),
            Dialect::Postgres(_) => Ok(None),
        };
        // With those that came while it waited.
        group.extend(std::iter::from_fn(|| waiting.try_recv().ok()).take(MAX_GROUP - group.len()));
        let (_turn, mut together) = match turn {
            Ok(turn) => (turn, write(&mut scribe, &group, &stats).await),
            Err(error) => (None, Err(error)),
        };
        let is_alone = group.len() == 1;
        for pending in group.drain(..) {
            let written = match &together {
                Ok(switched) => Ok(switched.contains(&pending.project)),
                Err(error) if let Some(outage) = error.downcast_ref::<Unavailable>() => Err(outage.clone().into()),
                Err(error) if is_alone => Err(anyhow!("{error}")),
                // One run's fault, such as a lost epoch, must not stop the others.
                Err(_) => write(&mut scribe, std::slice::from_ref(&pending), &stats)
                    .await
                    .map(|switched| switched.contains(&pending.project)),
            };
            if let Some(unavailable) = written.as_ref().err().and_then(|error| error.downcast_ref::<Unavailable>()) {
                together = Err(unavailable.clone().into());
            }
            drop(pending.done.send(written.map(|is_switched| (pending.commit, is_switched))));
        }
    }
}

async fn write(scribe: &mut Scribe, group: &[Pending], stats: &Mutex<CommitStats>) -> Result<Switched> {
    let switched = match scribe {
        Dialect::Sqlite(scribe) => scribe.write(group)?,
        Dialect::Postgres(scribe) => scribe.write(group).await?,
    };
    let mut stats = stats.lock().expect("counting does not panic");
    stats.transactions += 1;
    stats.records += group.iter().map(|pending| pending.commit.records.len() as u64).sum::<u64>();
    Ok(switched)
}
