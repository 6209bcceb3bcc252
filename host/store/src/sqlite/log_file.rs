//! The write-ahead log, which holds pages as they were before anything in them was erased.

use std::time::{Duration, Instant};

use anyhow::Result;
use sqlx::{ConnectOptions, Connection, SqlitePool};

use crate::transaction::{PATIENCE, Turns};

/// The pages that it holds before they are copied to the database. A short log is soon written over,
/// which syncs faster than growing it. Under load, each copying holds up everyone, so it is done less often.
pub(super) const QUIET_PAGES: u32 = 500;
pub(super) const BUSY_PAGES: u32 = 4000;

/// Nobody can write while the log waits for its readers to leave, so it waits briefly, and tries again after a pause.
const WAIT_BRIEFLY: &str = "PRAGMA busy_timeout = 20";
const PAUSE: Duration = Duration::from_millis(200);

/// Copies the log to the database and empties it. False where a reader has kept it in use for too long.
/// Those who want this wait in `line`, so that their attempts do not add up to keep writers out.
pub(crate) async fn empty_log(pool: &SqlitePool, turns: &Turns, line: &Turns) -> Result<bool> {
    let began = Instant::now();
    let Ok(_first) = line.take().await else { return Ok(false) };
    // One of the pool's would keep pages in its cache, and could write them to the log again.
    let mut connection = pool.connect_options().connect().await?;
    sqlx::query(WAIT_BRIEFLY).execute(&mut connection).await?;
    let is_empty = loop {
        let turn = turns.take().await?;
        let is_busy: bool = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&mut connection).await?;
        drop(turn);
        if !is_busy || began.elapsed() > PATIENCE {
            break !is_busy;
        }
        tokio::time::sleep(PAUSE).await;
    };
    Ok(connection.close().await.map(|()| is_empty)?)
}

/// Copies what it can of the log to the database. Otherwise whichever program closes it last would, without wiping its pages.
pub(crate) async fn settle_log(pool: &SqlitePool) {
    // What this leaves is safe in the log.
    drop(sqlx::query("PRAGMA wal_checkpoint(PASSIVE)").execute(pool).await);
}
