//! Drops the copies of erased data that a database leaves.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::sync::Mutex;

use crate::project::Project;
use crate::query::Dialect;
use crate::sqlite;
use crate::transaction::PATIENCE;

/// Between attempts, so that they do not add up to keep writers out.
const PAUSE: Duration = Duration::from_millis(200);

/// When the last purge that succeeded began. Those who want one wait in line here, so that one serves them all.
#[derive(Debug, Clone, Default)]
pub(crate) struct Purged(Arc<Mutex<Option<Instant>>>);

impl Project {
    /// Drops the copies in which erased payloads would linger, as far as that can be done now: SQLite's write-ahead log,
    /// or PostgreSQL's dead rows.
    pub async fn purge(&self) -> Result<()> {
        self.await_purge().await.map(drop)
    }

    /// False where none that began after this has succeeded in time.
    async fn await_purge(&self) -> Result<bool> {
        let asked = Instant::now();
        let mut purged = self.store.purged.0.lock().await;
        while *purged < Some(asked) && asked.elapsed() < PATIENCE {
            match self.try_to_purge().await? {
                None => tokio::time::sleep(PAUSE).await,
                began => *purged = began,
            }
        }
        Ok(*purged >= Some(asked))
    }

    /// When it began, if it succeeded.
    async fn try_to_purge(&self) -> Result<Option<Instant>> {
        match &self.store.pool {
            Dialect::Sqlite(pool) => sqlite::empty_log(pool, &self.store.turns).await,
            Dialect::Postgres(_) => {
                let (began, vacuum) =
                    (Instant::now(), "VACUUM (SKIP_LOCKED, INDEX_CLEANUP off, TRUNCATE false) records");
                self.store.query(vacuum).run().await.map(|_| Some(began))
            }
        }
    }

    /// The same as [`Project::purge`] for memories too, and it fails where any copy is left.
    pub async fn scrub(&self) -> Result<()> {
        match self.pick(None, Some("VACUUM records, memories, memory_index, memory_terms, memory_vectors")) {
            Some(vacuum) => drop(self.store.query(vacuum).run().await?),
            None => ensure!(
                self.await_purge().await?,
                "the store has been under a long read, so its write-ahead log could not be emptied"
            ),
        }
        Ok(())
    }

    /// Writes every project's data afresh. That gives free space back to the system, and every write waits for it.
    pub async fn compact(&self) -> Result<()> {
        self.store.query(self.pick("VACUUM", "VACUUM FULL records, memories, components")).run().await?;
        self.scrub().await
    }
}
