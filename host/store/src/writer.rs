//! Group commit: whatever is waiting when one transaction ends shares the next.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use remit_journal::Commit;
use sqlx::pool::PoolConnection;
use sqlx::{Sqlite, SqliteConnection, SqlitePool};
use tokio::sync::{mpsc, oneshot};

use crate::insert;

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
    /// Gets the records back once they are durable.
    done: oneshot::Sender<Result<Commit>>,
}

#[derive(Debug, Clone)]
pub(crate) struct Writer {
    /// A run has one commit outstanding at a time, so the runs bound this queue.
    queue: mpsc::UnboundedSender<Pending>,
    stats: Arc<Mutex<CommitStats>>,
}

impl Writer {
    pub async fn spawn(pool: SqlitePool) -> Result<Self> {
        let connection = pool.acquire().await?;
        let (queue, waiting) = mpsc::unbounded_channel();
        let stats = Arc::<Mutex<CommitStats>>::default();
        tokio::spawn(serve(pool, connection, waiting, stats.clone()));
        Ok(Self { queue, stats })
    }

    /// Queues `commit` at once. The future only reports how it went.
    pub fn submit(&self, project: Arc<str>, commit: Commit) -> impl Future<Output = Result<Commit>> + use<> {
        let (done, outcome) = oneshot::channel();
        drop(self.queue.send(Pending { project, commit, done }));
        async { outcome.await.context("the store has closed")? }
    }

    pub fn stats(&self) -> CommitStats {
        *self.stats.lock().expect("counting does not panic")
    }
}

async fn serve(
    pool: SqlitePool,
    mut connection: PoolConnection<Sqlite>,
    mut waiting: mpsc::UnboundedReceiver<Pending>,
    stats: Arc<Mutex<CommitStats>>,
) {
    let (mut group, mut closing) = (Vec::new(), pool.close_event());
    while closing.do_until(waiting.recv_many(&mut group, MAX_GROUP)).await.is_ok_and(|count| count > 0) {
        let together = write(&mut connection, &group, &stats).await;
        let is_alone = group.len() == 1;
        for pending in group.drain(..) {
            let written = match &together {
                Ok(()) => Ok(()),
                Err(error) if is_alone => Err(anyhow!("{error}")),
                // One run's fault, such as a lost epoch, must not stop the others.
                Err(_) => write(&mut connection, std::slice::from_ref(&pending), &stats).await,
            };
            drop(pending.done.send(written.map(|()| pending.commit)));
        }
    }
}

/// Writes `group` in one transaction, or none of it.
async fn write(connection: &mut SqliteConnection, group: &[Pending], stats: &Mutex<CommitStats>) -> Result<()> {
    for mut query in insert::transaction(group) {
        if let Err(error) = query.build().execute(&mut *connection).await {
            // Fails where SQLite has rolled back already.
            drop(sqlx::query("ROLLBACK").execute(connection).await);
            return Err(error.into());
        }
    }
    let mut stats = stats.lock().expect("counting does not panic");
    stats.transactions += 1;
    stats.records += group.iter().map(|pending| pending.commit.records.len() as u64).sum::<u64>();
    Ok(())
}
