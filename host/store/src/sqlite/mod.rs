//! What is SQLite's own: opening the file, lock files, and writing commits.

mod insert;
mod owner;
mod scribe;

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool, SqlitePoolOptions, SqliteSynchronous};

use crate::migrate::migrate;
use crate::query::Dialect;
use crate::transaction::PATIENCE;
pub(crate) use owner::LockFile;
pub(crate) use scribe::Scribe;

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

pub(crate) async fn connect(path: &Path) -> Result<SqlitePool> {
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
        // In KiB. Ranking reads the length of each match, and one scope's lie scattered among the others'.
        .pragma("cache_size", "-8192")
        .busy_timeout(PATIENCE)
        .statement_cache_capacity(256);
    let pool = SqlitePoolOptions::new().max_connections(6).test_before_acquire(false).connect_with(options).await?;
    migrate(&mut *pool.acquire().await?, Dialect::Sqlite(())).await?;
    Ok(pool)
}
