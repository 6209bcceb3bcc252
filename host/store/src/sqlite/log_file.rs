//! The write-ahead log, which holds pages as they were before anything in them was erased.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use sqlx::{ConnectOptions, Connection, SqlitePool};
use tokio::sync::Mutex;

use crate::transaction::{PATIENCE, Turns};

/// The pages that it holds before they are copied to the database. A short log is soon written over,
/// which syncs faster than growing it. Under load, each copying holds up everyone, so it is done less often.
pub(super) const QUIET_PAGES: u32 = 500;
pub(super) const BUSY_PAGES: u32 = 4000;

/// Nobody can write while the log waits for its readers to leave, so it waits briefly, and tries again after a pause.
const WAIT_BRIEFLY: &str = "PRAGMA busy_timeout = 20";
const PAUSE: Duration = Duration::from_millis(200);

/// When the log was last about to be emptied, and then was. Those who want that wait in line here, so that one
/// emptying serves them all and their attempts do not add up to keep writers out.
#[derive(Debug, Clone, Default)]
pub(crate) struct Emptying(Arc<Mutex<Option<Instant>>>);

impl Emptying {
    /// Copies the log to the database and empties it. False where a reader has kept it in use for too long.
    pub async fn empty_log(&self, pool: &SqlitePool, turns: &Turns) -> Result<bool> {
        let asked = Instant::now();
        let mut emptied = self.0.lock().await;
        while *emptied < Some(asked) && asked.elapsed() < PATIENCE {
            match try_to_empty(pool, turns).await? {
                None => tokio::time::sleep(PAUSE).await,
                began => *emptied = began,
            }
        }
        Ok(*emptied >= Some(asked))
    }
}

/// When it began, if it succeeded.
async fn try_to_empty(pool: &SqlitePool, turns: &Turns) -> Result<Option<Instant>> {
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
