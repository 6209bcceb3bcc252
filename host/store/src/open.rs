//! Opens the database, and brings its schema up to date.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use remit_journal::proof::Key;
use sqlx::SqlStr;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool, SqlitePoolOptions, SqliteSynchronous};

use crate::ownership::Owner;
use crate::project::Project;
use crate::writer::{CommitStats, Writer};

const MIGRATIONS: [(&str, &str); 1] = [("journal", include_str!("../../../migrations/sqlite/0001_journal.sql"))];
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// An open database.
#[derive(Debug, Clone)]
pub struct Store {
    pub(crate) pool: SqlitePool,
    writer: Writer,
    owner: Arc<Owner>,
}

impl Store {
    /// Opens the database at `path`, creating it if need be. Every commit is synced.
    /// Runs are signed with `key`.
    pub async fn open(path: &Path, key: Key) -> Result<Self> {
        let pool = connect(path).await.with_context(|| format!("cannot open the store {}", path.display()))?;
        let owner = Arc::new(Owner::new(&path.with_file_name("owners"))?);
        Ok(Self { writer: Writer::spawn(pool.clone(), key, owner.name.as_str().into()).await?, pool, owner })
    }

    /// The handle through which one project's data is reached.
    pub fn project(&self, name: &str) -> Project {
        Project { name: name.into(), pool: self.pool.clone(), writer: self.writer.clone(), owner: self.owner.clone() }
    }

    /// How much has been written since the store was opened.
    pub fn stats(&self) -> CommitStats {
        self.writer.stats()
    }

    /// Closes the database, folding its write-ahead log into the main file.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}

async fn connect(path: &Path) -> Result<SqlitePool> {
    // SQLite's busy timeout covers neither the switch to WAL nor two migrators at once.
    let lock = File::create(path.with_extension("lock"))?;
    let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("secure_delete", "ON")
        .busy_timeout(BUSY_TIMEOUT)
        .statement_cache_capacity(256);
    let pool = SqlitePoolOptions::new().max_connections(4).test_before_acquire(false).connect_with(options).await?;
    let migrations = (1..).zip(MIGRATIONS).map(|(version, (name, sql))| {
        Migration::new(version, name.into(), MigrationType::Simple, SqlStr::from_static(sql), false)
    });
    match Migrator::with_migrations(migrations.collect()).run(&pool).await {
        Err(MigrateError::VersionMissing(_)) => bail!("a newer Remit has written to it; upgrade Remit"),
        migrated => migrated?,
    }
    Ok(pool)
}
