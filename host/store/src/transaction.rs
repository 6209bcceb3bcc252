//! Write transactions, one at a time in each project.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::load::Counted;
use crate::log::{self, Mark};
use crate::project::Project;
use crate::query::{Begun, Query};

/// How long anything waits for a lock, a connection or a database that is down.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

/// The database was out of reach for that long. Whatever else is waiting need not try.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the store is unavailable: {0}")]
pub(crate) struct Unavailable(pub String);

/// Whether `error` says that the database is out of reach or too busy, so that the same may work later.
pub fn is_outage(error: &anyhow::Error) -> bool {
    // PostgreSQL's for a lost connection, no resources, a shutdown, a stalled transaction, a lock and a standby.
    const CLASSES: [&str; 6] = ["08", "53", "57P", "25P03", "55P03", "25006"];
    const SQLITE_BUSY: &str = "5";
    error.is::<Unavailable>()
        || error.chain().filter_map(|cause| cause.downcast_ref()).any(|error| match error {
            sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed => true,
            sqlx::Error::Database(error) => error.code().is_some_and(|code| {
                code == SQLITE_BUSY || code.len() == 5 && CLASSES.iter().any(|class| code.starts_with(class))
            }),
            _ => false,
        })
}

/// Admits transactions in order, and few enough that those waiting for a lock leave connections for reading.
#[derive(Debug, Clone)]
pub(crate) struct Turns(Arc<Semaphore>);

pub(crate) type Turn = OwnedSemaphorePermit;

impl Turns {
    pub fn new(at_once: usize) -> Self {
        Self(Arc::new(Semaphore::new(at_once)))
    }

    pub async fn take(&self) -> Result<Turn> {
        if let Ok(turn) = self.0.clone().try_acquire_owned() {
            return Ok(turn);
        }
        let turn = tokio::time::timeout(PATIENCE, self.0.clone().acquire_owned()).await;
        Ok(turn.map_err(|_| Unavailable("other transactions hold it".into()))??)
    }
}

/// Changes that are made together or not at all. Dropping it makes none.
///
/// Until it ends, write only through it: on SQLite any other write waits for it.
pub struct Transaction {
    pub(crate) begun: Begun,
    pub(crate) project: Project,
    /// Signed at the commit, so that the log's lock is the last to be taken and is held briefly.
    pub(crate) unsigned: Vec<Mark>,
    /// The bytes that it adds to its project, less those that it frees.
    pub(crate) grown: i64,
    pub(crate) counted: Counted,
    _turn: Turn,
}

impl Project {
    /// Begins a transaction, once every other of this project has ended, in any process.
    pub async fn begin(&self) -> Result<Transaction> {
        let turn = self.store.turns.take().await?;
        self.adopt(self.store.pool.begin(self.pick("BEGIN IMMEDIATE", "BEGIN")).await?, turn).await
    }

    /// Makes one of what the database has `begun` in `turn`.
    pub(crate) async fn adopt(&self, begun: Begun, turn: Turn) -> Result<Transaction> {
        let mut transaction = Transaction {
            begun,
            project: self.clone(),
            unsigned: Vec::new(),
            grown: 0,
            counted: Counted::default(),
            _turn: turn,
        };
        if let Some(lock) = self.pick(None, Some("SELECT pg_advisory_xact_lock(hashtextextended('project:' || $1, 0))"))
        {
            transaction.query(lock).run().await?;
        }
        Ok(transaction)
    }

    /// Counts `bytes` of records, which commits do not, since all of a project's would wait for one row.
    pub async fn count_stored(&self, bytes: u64) -> Result<()> {
        let mut transaction = self.begin().await?;
        transaction.grown = bytes as i64;
        transaction.commit().await
    }
}

impl Transaction {
    /// The name of its project. The instance's own scope is the project `""`.
    pub fn project_name(&self) -> &Arc<str> {
        &self.project.name
    }

    /// A query with the project's name bound as `$1`.
    pub(crate) fn query(&mut self, sql: &'static str) -> Query<'_> {
        self.begun.query(sql).bind(&self.project.name)
    }

    /// The one for this store's database.
    pub(crate) fn pick<T>(&self, sqlite: T, postgres: T) -> T {
        self.project.pick(sqlite, postgres)
    }

    /// Makes the changes, and returns when they are on disk and synced.
    pub async fn commit(mut self) -> Result<()> {
        let grown = self.grown;
        if grown != 0 {
            // A process that is killed takes a moment's growth with it, which may later be freed all the same.
            let count = self.query(
                "UPDATE projects SET stored_bytes = CASE WHEN stored_bytes + $2 > 0 THEN stored_bytes + $2 ELSE 0 END \
                WHERE project = $1",
            );
            count.bind(grown).run().await?;
        }
        log::enter(&mut self.begun, &self.project.store.signer, &self.unsigned).await?;
        self.begun.commit().await
    }
}
