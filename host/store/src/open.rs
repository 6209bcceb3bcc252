//! Opens a store on either database.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use remit_journal::proof::{Key, PublicKey};

use crate::copies::Purged;
use crate::lines::Lines;
use crate::log::Signer;
use crate::ownership::Owner;
use crate::project::Project;
use crate::query::{Dialect, Pool, on_both};
use crate::sharing::Sharing;
use crate::transaction::Turns;
use crate::writer::{CommitStats, Writer};
use crate::{postgres, sqlite};

/// An open database.
#[derive(Debug, Clone)]
pub struct Store {
    pub(crate) pool: Pool,
    pub(crate) writer: Writer,
    pub(crate) owner: Arc<Owner>,
    pub(crate) signer: Arc<Signer>,
    pub(crate) turns: Turns,
    pub(crate) purged: Purged,
    pub(crate) sharing: Sharing,
    pub(crate) lines: Arc<Lines>,
}

impl Store {
    /// Opens the SQLite database at `path`, creating it if need be. Every commit is synced.
    /// Runs are signed with `key`.
    pub async fn open(path: &Path, key: Key) -> Result<Self> {
        let pool = sqlite::connect(path).await.with_context(|| format!("cannot open the store {}", path.display()))?;
        let lock = sqlite::LockFile::new(&path.with_file_name("owners"))?;
        let owner = Arc::new(Owner { name: lock.name.as_str().into(), lock: Dialect::Sqlite(lock) });
        let (signer, turns) = (Arc::new(Signer::new(key)), Turns::new(1));
        let scribe = sqlite::Scribe::new(path, signer.clone(), owner.name.clone(), turns.clone())?;
        let writer = Writer::spawn(Dialect::Sqlite(scribe), pool.close_event());
        Self::of(Pool::Sqlite(pool), writer, owner, signer, turns).await
    }

    /// Opens the PostgreSQL database at `url`, creating its tables if need be. All who open it must sign
    /// with one `key`. Another is refused, unless `replaces` names the one in use.
    pub async fn connect(url: &str, key: Key, replaces: Option<PublicKey>) -> Result<Self> {
        let (options, name) = (postgres::options(url)?, Arc::<str>::from(ulid::Ulid::generate().to_string()));
        let opening = async {
            postgres::prepare(&options, key.public(), replaces).await?;
            postgres::SessionLock::take(&options, name.clone()).await
        };
        let lock = opening.await.with_context(|| format!("cannot open the store {}", postgres::describe(&options)))?;
        let (pool, signer) = (postgres::pool(&options, postgres::CONNECTIONS), Arc::new(Signer::new(key)));
        let writer = Writer::spawn(
            Dialect::Postgres(postgres::Scribe::new(options, signer.clone(), name.clone())),
            pool.close_event(),
        );
        let owner = Arc::new(Owner { name, lock: Dialect::Postgres(lock) });
        Self::of(Pool::Postgres(pool), writer, owner, signer, Turns::new(postgres::CONNECTIONS as usize / 2)).await
    }

    async fn of(pool: Pool, writer: Writer, owner: Arc<Owner>, signer: Arc<Signer>, turns: Turns) -> Result<Self> {
        let (purged, sharing, lines) = Default::default();
        let store = Self { pool, writer, owner, signer, turns, purged, sharing, lines };
        store.recognise().await.map(|()| store)
    }

    /// The handle through which one project's data is reached.
    pub fn project(&self, name: &str) -> Project {
        Project { name: name.into(), store: Arc::new(self.clone()), is_for_host: false }
    }

    /// How much has been written since the store was opened.
    pub fn stats(&self) -> CommitStats {
        self.writer.stats()
    }

    /// How much room its disk has left. That of a PostgreSQL server cannot be seen.
    pub fn free_bytes(&self) -> Result<Option<u64>> {
        match &self.owner.lock {
            Dialect::Sqlite(lock) => lock.free_bytes().map(Some),
            Dialect::Postgres(_) => Ok(None),
        }
    }

    /// Closes the database. SQLite folds its write-ahead log into the main file; PostgreSQL frees this process's runs.
    pub async fn close(&self) {
        if let Dialect::Sqlite(pool) = &self.pool {
            sqlite::settle_log(pool).await;
        }
        on_both!(&self.pool, pool => pool.close().await);
        match &self.owner.lock {
            Dialect::Sqlite(_) => {
                self.writer.stopped().await;
                // A shared transaction may still have the writer's connection.
                drop(self.turns.take().await);
            }
            Dialect::Postgres(lock) => lock.release().await,
        }
    }
}
