//! What is SQLite's own: opening the file, lock files, writing commits, and leaving no copy of what is erased.

mod direct;
mod insert;
mod log_file;
mod owner;
mod page;
mod scribe;
mod wiping;

use std::ffi::{c_char, c_int};
use std::fs::File;
use std::path::Path;

use anyhow::Result;
use sqlx::ConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool, SqlitePoolOptions};

use crate::migrate::migrate;
use crate::query::{CACHED_STATEMENTS, Dialect};
use crate::transaction::PATIENCE;
pub(crate) use direct::{Direct, Row};
pub(crate) use log_file::{empty_log, settle_log};
pub(crate) use owner::LockFile;
pub(crate) use scribe::Scribe;

/// Every commit is synced, and what is erased is overwritten.
const PRAGMAS: [(&str, &str); 2] = [("synchronous", "FULL"), ("secure_delete", "ON")];

/// Offers connections the vector functions and [`wiping`], and sets what no pragma can.
#[allow(unsafe_code, reason = "this can be done only through SQLite's C interface")]
fn configure() {
    use libsqlite3_sys::{
        SQLITE_CONFIG_MEMSTATUS, SQLITE_DBCONFIG_ENABLE_QPSG, sqlite3, sqlite3_api_routines, sqlite3_auto_extension,
        sqlite3_config, sqlite3_db_config,
    };
    type Init = unsafe extern "C" fn(*mut sqlite3, *mut *mut c_char, *const sqlite3_api_routines) -> c_int;

    /// Otherwise a statement whose limit is a placeholder is compiled again each time that it runs.
    unsafe extern "C" fn keep_plans(
        database: *mut sqlite3,
        _: *mut *mut c_char,
        _: *const sqlite3_api_routines,
    ) -> c_int {
        // SAFETY: SQLite passes an open connection. The option takes an integer and a pointer, which may be null.
        unsafe { sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_QPSG, 1, std::ptr::null_mut::<c_int>()) }
    }

    static ONCE: std::sync::Once = std::sync::Once::new();
    // SAFETY: the crate declares its entry point without parameters; in C it has an extension's signature.
    // The option takes one integer, and is refused where SQLite is in use already.
    ONCE.call_once(|| unsafe {
        // Counting its memory takes one lock for all threads at every allocation.
        sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
        sqlite3_auto_extension(Some(keep_plans));
        sqlite3_auto_extension(Some(std::mem::transmute::<*const (), Init>(sqlite_vec::sqlite3_vec_init as *const ())));
        wiping::register();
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
        .vfs(wiping::NAME.to_str()?)
        // Otherwise any small write would copy the log that a busy writer lets grow.
        .pragma("wal_autocheckpoint", log_file::BUSY_PAGES.to_string())
        .create_if_missing(true)
        // For a new file. The log takes two system calls for each page, and larger pages slow a lone commit.
        .page_size(8192)
        .journal_mode(SqliteJournalMode::Wal)
        // In KiB. Ranking reads the length of each match, and one scope's lie scattered among the others'.
        .pragma("cache_size", "-8192")
        .busy_timeout(PATIENCE)
        .disable_statement_logging()
        .statement_cache_capacity(CACHED_STATEMENTS);
    let pool = SqlitePoolOptions::new().max_connections(5).test_before_acquire(false).connect_with(options).await?;
    migrate(&mut *pool.acquire().await?, Dialect::Sqlite(())).await?;
    Ok(pool)
}
