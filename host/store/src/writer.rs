//! Group commit: whatever is waiting when one transaction ends shares the next.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use remit_journal::Commit;
use sqlx::pool::PoolConnection;
use sqlx::{Sqlite, SqlitePool};
use tokio::sync::{mpsc, oneshot};

use crate::insert;
use crate::log::{self, Mark, Signer};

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
    /// Gets the records back once they are durable, and whether any switch was on then.
    done: oneshot::Sender<Result<(Commit, bool)>>,
}

#[derive(Debug, Clone)]
pub(crate) struct Writer {
    /// A run has one commit outstanding at a time, so the runs bound this queue.
    queue: mpsc::UnboundedSender<Pending>,
    stats: Arc<Mutex<CommitStats>>,
}

impl Writer {
    pub async fn spawn(pool: SqlitePool, signer: Arc<Signer>, owner: Arc<str>) -> Result<Self> {
        let connection = pool.acquire().await?;
        let (queue, waiting) = mpsc::unbounded_channel();
        let stats = Arc::<Mutex<CommitStats>>::default();
        tokio::spawn(serve(pool, Scribe { connection, signer, owner, stats: stats.clone() }, waiting));
        Ok(Self { queue, stats })
    }

    /// Queues `commit` at once. The future only reports how it went.
    pub fn submit(&self, project: Arc<str>, commit: Commit) -> impl Future<Output = Result<(Commit, bool)>> + use<> {
        let (done, outcome) = oneshot::channel();
        drop(self.queue.send(Pending { project, commit, done }));
        async { outcome.await.context("the store has closed")? }
    }

    pub fn stats(&self) -> CommitStats {
        *self.stats.lock().expect("counting does not panic")
    }
}

struct Scribe {
    connection: PoolConnection<Sqlite>,
    signer: Arc<Signer>,
    owner: Arc<str>,
    stats: Arc<Mutex<CommitStats>>,
}

async fn serve(pool: SqlitePool, mut scribe: Scribe, mut waiting: mpsc::UnboundedReceiver<Pending>) {
    let (mut group, mut closing) = (Vec::new(), pool.close_event());
    while closing.do_until(waiting.recv_many(&mut group, MAX_GROUP)).await.is_ok_and(|count| count > 0) {
        let together = scribe.write(&group).await;
        let is_alone = group.len() == 1;
        for pending in group.drain(..) {
            let written = match &together {
                Ok(is_any_switch_on) => Ok(*is_any_switch_on),
                Err(error) if is_alone => Err(anyhow!("{error}")),
                // One run's fault, such as a lost epoch, must not stop the others.
                Err(_) => scribe.write(std::slice::from_ref(&pending)).await,
            };
            drop(pending.done.send(written.map(|is_any_switch_on| (pending.commit, is_any_switch_on))));
        }
    }
}

impl Scribe {
    /// Writes `group` in one transaction, or none of it.
    async fn write(&mut self, group: &[Pending]) -> Result<bool> {
        let written = self.transact(group).await;
        if written.is_ok() {
            let mut stats = self.stats.lock().expect("counting does not panic");
            stats.transactions += 1;
            stats.records += group.iter().map(|pending| pending.commit.records.len() as u64).sum::<u64>();
        } else {
            // Fails where SQLite has rolled back already.
            drop(sqlx::query("ROLLBACK").execute(&mut *self.connection).await);
        }
        written
    }

    async fn transact(&mut self, group: &[Pending]) -> Result<bool> {
        let due = group.iter().map(|pending| &pending.commit).filter(|commit| commit.needs_signature());
        let last_records: Vec<_> = due.filter_map(|commit| commit.records.last()).map(Mark::of).collect();
        let mut signed = None;
        if !last_records.is_empty() {
            let latest =
                sqlx::query("BEGIN IMMEDIATE; SELECT * FROM checkpoint").fetch_all(&mut *self.connection).await?.pop();
            signed = Some(self.signer.sign(latest.map(|row| log::checkpoint(&row.into())).transpose()?, &last_records));
        }
        let mut switches = Vec::new();
        for mut query in insert::transaction(group, &self.owner, signed) {
            switches = query.build().fetch_all(&mut *self.connection).await?;
        }
        Ok(!switches.is_empty())
    }
}
