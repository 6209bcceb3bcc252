//! The write-ahead log, which holds pages as they were before anything in them was erased.

use std::time::Instant;

use anyhow::Result;
use sqlx::{ConnectOptions, Connection, SqlitePool};

use crate::transaction::Turns;

/// The pages that it holds before they are copied to the database. A short log is soon written over,
/// which syncs faster than growing it. Under load, each copying holds up everyone, so it is done less often.
pub(super) const QUIET_PAGES: u32 = 500;
pub(super) const BUSY_PAGES: u32 = 4000;

/// Nobody can write while the log waits for its readers to leave, so it waits briefly.
const WAIT_BRIEFLY: &str = "PRAGMA busy_timeout = 20";

/// Copies the log to the database and empties it, unless a reader is using it. Says when it began to, if it did.
pub(crate) async fn empty_log(pool: &SqlitePool, turns: &Turns) -> Result<Option<Instant>> {
    // One of the pool's would keep pages in its cache, and could write them to the log again.
    let mut connection = pool.connect_options().connect().await?;
    sqlx::query(WAIT_BRIEFLY).execute(&mut connection).await?;
    let (turn, began) = (turns.take().await?, Instant::now());
    let is_busy: bool = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&mut connection).await?;
    drop(turn);
    Ok(connection.close().await.map(|()| (!is_busy).then_some(began))?)
}

/// Copies what it can of the log to the database. Otherwise whichever program closes it last would, without wiping its pages.
pub(crate) async fn settle_log(pool: &SqlitePool) {
    // What this leaves is safe in the log.
    drop(sqlx::query("PRAGMA wal_checkpoint(PASSIVE)").execute(pool).await);
}
