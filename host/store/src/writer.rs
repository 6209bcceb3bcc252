//! Group commit: whatever is waiting when one transaction ends shares the next.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use remit_journal::Commit;
use sqlx::{Connection, SqliteConnection, SqlitePool};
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
    pub fn spawn(pool: SqlitePool) -> Self {
        let (queue, waiting) = mpsc::unbounded_channel();
        let stats = Arc::<Mutex<CommitStats>>::default();
        tokio::spawn(serve(pool, waiting, stats.clone()));
        Self { queue, stats }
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

async fn serve(pool: SqlitePool, mut waiting: mpsc::UnboundedReceiver<Pending>, stats: Arc<Mutex<CommitStats>>) {
    let mut group = Vec::new();
    while waiting.recv_many(&mut group, MAX_GROUP).await > 0 {
        let written = async { write(&mut *pool.acquire().await?, &mut group).await }.await;
        if let Err(error) = &written {
            tracing::error!("the journal cannot be written: {error:#}");
        } else {
            let mut stats = stats.lock().expect("counting does not panic");
            stats.transactions += 1;
            stats.records += group.iter().map(|pending| pending.commit.records.len() as u64).sum::<u64>();
        }
        for Pending { commit, done, .. } in group.drain(..) {
            drop(done.send(written.as_ref().map(|()| commit).map_err(|error| anyhow!("{error}"))));
        }
    }
}

/// Writes `group` in one transaction, first turning away the commits that have lost their run.
async fn write(connection: &mut SqliteConnection, group: &mut Vec<Pending>) -> Result<()> {
    let mut transaction = connection.begin_with("BEGIN IMMEDIATE").await?;
    let continuing: Vec<&str> =
        group.iter().filter(|pending| pending.commit.start.is_none()).map(|pending| &*pending.commit.run).collect();
    let owners = owners(&mut transaction, &continuing).await?;
    let is_fenced = |Pending { project, commit, .. }: &mut Pending| {
        let owns = |(owner, epoch): &(String, i64)| **owner == **project && *epoch == commit.epoch;
        commit.start.is_none() && !owners.get(&*commit.run).is_some_and(owns)
    };
    for fenced in group.extract_if(.., is_fenced) {
        drop(fenced.done.send(Err(anyhow!("another process has taken over {}", fenced.commit.run))));
    }
    insert::all(&mut transaction, group).await?;
    Ok(transaction.commit().await?)
}

/// The project and ownership epoch of each of `runs`.
async fn owners(connection: &mut SqliteConnection, runs: &[&str]) -> Result<HashMap<String, (String, i64)>> {
    if runs.is_empty() {
        return Ok(HashMap::new());
    }
    // One row for all of them: each row that sqlx returns crosses a thread.
    let query = "SELECT json_group_object(runs.id, json_array(project, epoch)) \
                 FROM json_each($1) AS wanted JOIN runs ON runs.id = wanted.value";
    let found: String = sqlx::query_scalar(query).bind(serde_json::to_string(runs)?).fetch_one(connection).await?;
    Ok(serde_json::from_str(&found)?)
}
