//! Shows that this process lives, by an advisory lock that PostgreSQL frees when the process dies or falls silent.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::{CONNECT_TIMEOUT, connect, watched};

const PING: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(200);

/// Holds the lock until it is released or dropped.
#[derive(Debug)]
pub(crate) struct SessionLock(mpsc::Sender<()>);

impl SessionLock {
    /// Takes the lock of the owner `name`. A thread of its own keeps it, so that a busy runtime does not pass for a dead one.
    pub async fn take(options: &PgConnectOptions, name: Arc<str>) -> Result<Self> {
        let (options, (stop, mut stopped), (report, taken)) = (watched(options), mpsc::channel(1), oneshot::channel());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let keep = async move {
            let mut connection = match lock(&options, &name).await {
                Ok(connection) => connection,
                Err(error) => return drop(report.send(Err(error))),
            };
            drop(report.send(Ok(())));
            tokio::select! {
                () = hold(&mut connection, &options, &name) => {}
                _ = stopped.recv() => {}
            }
            // Closing would free it too, but not by the time that `release` returns.
            drop(timeout(PING, sqlx::raw_sql("SELECT pg_advisory_unlock_all()").execute(&mut connection)).await);
            drop(timeout(PING, connection.close()).await);
        };
        std::thread::Builder::new().name("session-lock".into()).spawn(move || runtime.block_on(keep))?;
        taken.await?.map(|()| Self(stop))
    }

    pub async fn release(&self) {
        if self.0.send(()).await.is_ok() {
            self.0.closed().await;
        }
    }
}

async fn lock(options: &PgConnectOptions, name: &str) -> Result<PgConnection> {
    let mut connection = connect(options).await?;
    let lock = sqlx::query("SELECT pg_advisory_lock(owner_lock($1))").bind(name);
    timeout(CONNECT_TIMEOUT, lock.execute(&mut connection)).await??;
    Ok(connection)
}

/// Pings for ever, and takes the lock again whenever it has been lost.
async fn hold(connection: &mut PgConnection, options: &PgConnectOptions, name: &str) {
    loop {
        sleep(PING).await;
        // A query, because only that restarts the server's idle timer for certain.
        if let Ok(Ok(_)) = timeout(CONNECT_TIMEOUT, sqlx::raw_sql("SELECT").execute(&mut *connection)).await {
            continue;
        }
        tracing::warn!("lost the database; until it is back, other nodes may take over this one's runs");
        *connection = loop {
            match lock(options, name).await {
                Ok(connection) => break connection,
                Err(_) => sleep(RETRY).await,
            }
        };
    }
}
