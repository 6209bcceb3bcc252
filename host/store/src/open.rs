//! Opens the database, and brings its schema up to date.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use remit_journal::proof::Key;
use sqlx::SqlStr;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool, SqlitePoolOptions, SqliteSynchronous};

use crate::log::Signer;
use crate::ownership::Owner;
use crate::project::Project;
use crate::query::{Pool, on_both};
use crate::transaction::{PATIENCE, Turns};
use crate::writer::{CommitStats, Writer};

/// A migration's name, and its text for SQLite and for PostgreSQL.
macro_rules! migration {
    ($name:literal) => {
        (
            $name,
            include_str!(concat!("../../../migrations/sqlite/", $name, ".sql")),
            include_str!(concat!("../../../migrations/postgres/", $name, ".sql")),
        )
    };
}

const MIGRATIONS: &[(&str, &str, &str)] =
    &[migration!("0001_journal"), migration!("0002_threads"), migration!("0003_memory"), migration!("0004_access")];

/// An open database.
#[derive(Debug, Clone)]
pub struct Store {
    pub(crate) pool: Pool,
    pub(crate) writer: Writer,
    pub(crate) owner: Arc<Owner>,
    pub(crate) signer: Arc<Signer>,
    pub(crate) turns: Turns,
}

impl Store {
    /// Opens the database at `path`, creating it if need be. Every commit is synced.
    /// Runs are signed with `key`.
    pub async fn open(path: &Path, key: Key) -> Result<Self> {
        let pool = connect(path).await.with_context(|| format!("cannot open the store {}", path.display()))?;
        let owner = Arc::new(Owner::new(&path.with_file_name("owners"))?);
        let (signer, turns) = (Arc::new(Signer::new(key)), Turns::new(1));
        let writer = Writer::spawn(pool.clone(), signer.clone(), owner.name.as_str().into()).await?;
        Ok(Self { pool: Pool::Sqlite(pool), writer, owner, signer, turns })
    }

    /// The handle through which one project's data is reached.
    pub fn project(&self, name: &str) -> Project {
        Project { name: name.into(), store: Arc::new(self.clone()) }
    }

    /// How much has been written since the store was opened.
    pub fn stats(&self) -> CommitStats {
        self.writer.stats()
    }

    /// Closes the database, folding its write-ahead log into the main file.
    pub async fn close(&self) {
        on_both!(&self.pool, pool => pool.close().await);
    }
}

/// Gives every connection that is opened from now on the vector functions.
#[allow(unsafe_code, reason = "sqlite-vec can be registered only through SQLite's C interface")]
fn register_vectors() {
    use libsqlite3_sys::{sqlite3, sqlite3_api_routines, sqlite3_auto_extension};
    use std::ffi::{c_char, c_int};
    type Init = unsafe extern "C" fn(*mut sqlite3, *mut *mut c_char, *const sqlite3_api_routines) -> c_int;

    static ONCE: std::sync::Once = std::sync::Once::new();
    // SAFETY: the crate declares its entry point without parameters; in C it has an extension's signature.
    ONCE.call_once(|| unsafe {
        sqlite3_auto_extension(Some(std::mem::transmute::<*const (), Init>(sqlite_vec::sqlite3_vec_init as *const ())));
    });
}

async fn connect(path: &Path) -> Result<SqlitePool> {
    register_vectors();
    // SQLite's busy timeout covers neither the switch to WAL nor two migrators at once.
    let lock = File::create(path.with_extension("lock"))?;
    let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("secure_delete", "ON")
        .busy_timeout(PATIENCE)
        .statement_cache_capacity(256);
    let pool = SqlitePoolOptions::new().max_connections(4).test_before_acquire(false).connect_with(options).await?;
    let migrations = (1..).zip(MIGRATIONS).map(|(version, &(name, sql, _))| {
        Migration::new(version, name.into(), MigrationType::Simple, SqlStr::from_static(sql), false)
    });
    match Migrator::with_migrations(migrations.collect()).run(&pool).await {
        Err(MigrateError::VersionMissing(_)) => bail!("a newer Remit has written to it; upgrade Remit"),
        migrated => migrated?,
    }
    Ok(pool)
}
