//! What is SQLite's own: opening the file, lock files, and writing commits.

mod insert;
mod owner;
mod scribe;

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool, SqlitePoolOptions};

use crate::migrate::migrate;
use crate::query::Dialect;
use crate::transaction::PATIENCE;
pub(crate) use owner::LockFile;
pub(crate) use scribe::Scribe;

/// Every commit is synced, and what is erased is overwritten.
const PRAGMAS: [(&str, &str); 2] = [("synchronous", "FULL"), ("secure_delete", "ON")];

/// Gives every connection that is opened from now on the vector functions, and stops SQLite from
/// counting its memory, which takes one lock for all threads at every allocation.
#[allow(unsafe_code, reason = "both can be done only through SQLite's C interface")]
fn configure() {
    use libsqlite3_sys::{
        SQLITE_CONFIG_MEMSTATUS, sqlite3, sqlite3_api_routines, sqlite3_auto_extension, sqlite3_config,
    };
    use std::ffi::{c_char, c_int};
    type Init = unsafe extern "C" fn(*mut sqlite3, *mut *mut c_char, *const sqlite3_api_routines) -> c_int;

    static ONCE: std::sync::Once = std::sync::Once::new();
    // SAFETY: the crate declares its entry point without parameters; in C it has an extension's signature.
    // The option takes one integer, and is refused where SQLite is in use already.
    ONCE.call_once(|| unsafe {
        sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
        sqlite3_auto_extension(Some(std::mem::transmute::<*const (), Init>(sqlite_vec::sqlite3_vec_init as *const ())));
    });
}

pub(crate) async fn connect(path: &Path) -> Result<SqlitePool> {
    configure();
    // SQLite's busy timeout covers neither the switch to WAL nor two migrators at once.
    let lock = File::create(path.with_extension("lock"))?;
    let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
    let options = PRAGMAS
        .iter()
        .fold(SqliteConnectOptions::new(), |options, (name, value)| options.pragma(*name, *value))
        .filename(path)
        .create_if_missing(true)
        // For a new file. The log takes two system calls for each page, and larger pages slow a lone commit.
        .page_size(8192)
        .journal_mode(SqliteJournalMode::Wal)
        // In KiB. Ranking reads the length of each match, and one scope's lie scattered among the others'.
        .pragma("cache_size", "-8192")
        .busy_timeout(PATIENCE)
        .statement_cache_capacity(256);
    let pool = SqlitePoolOptions::new().max_connections(5).test_before_acquire(false).connect_with(options).await?;
    migrate(&mut *pool.acquire().await?, Dialect::Sqlite(())).await?;
    Ok(pool)
}
