//! Group commit: whatever is waiting when one transaction ends shares the next.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use remit_journal::Commit;
use sqlx::pool::PoolConnection;
use sqlx::{QueryBuilder, Sqlite, SqliteConnection, SqlitePool};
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
        let written = write(&mut connection, &mut group).await;
        if let Err(error) = &written {
            // Fails where SQLite has rolled back already.
            drop(sqlx::query("ROLLBACK").execute(&mut *connection).await);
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
///
/// Every query, and every row, crosses to the connection's thread and back, which costs about as
/// much as the work. So BEGIN and COMMIT travel with their neighbours, and one row answers for all.
async fn write(connection: &mut SqliteConnection, group: &mut Vec<Pending>) -> Result<()> {
    let continuing: Vec<&str> =
        group.iter().filter(|pending| pending.commit.start.is_none()).map(|pending| &*pending.commit.run).collect();
    let begin = "BEGIN IMMEDIATE; SELECT json_group_object(runs.id, json_array(project, epoch)) \
                 FROM json_each(?) AS wanted JOIN runs ON runs.id = wanted.value";
    let owners: Vec<String> =
        sqlx::query_scalar(begin).bind(serde_json::to_string(&continuing)?).fetch_all(&mut *connection).await?;
    let owners: HashMap<String, (String, i64)> = serde_json::from_str(&owners.concat())?;
    let is_fenced = |Pending { project, commit, .. }: &mut Pending| {
        let owns = |(owner, epoch): &(String, i64)| **owner == **project && *epoch == commit.epoch;
        commit.start.is_none() && !owners.get(&*commit.run).is_some_and(owns)
    };
    for fenced in group.extract_if(.., is_fenced) {
        drop(fenced.done.send(Err(anyhow!("another process has taken over {}", fenced.commit.run))));
    }
    let mut statements = insert::statements(group);
    match statements.last_mut() {
        Some(last) => drop(last.push("; COMMIT")),
        None => statements.push(QueryBuilder::new("COMMIT")),
    }
    for mut statement in statements {
        statement.build().execute(&mut *connection).await?;
    }
    Ok(())
}
