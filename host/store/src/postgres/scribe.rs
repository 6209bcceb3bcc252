//! Writes a group of commits in one transaction, exactly once, across lost connections.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use sqlx::PgConnection;
use sqlx::postgres::{PgConnectOptions, PgDatabaseError, PgSeverity};
use tokio::time::{Instant, sleep, timeout};

use super::{connect, insert, plain};
use crate::log::Signer;
use crate::queue;
use crate::transaction::{PATIENCE, Unavailable};
use crate::writer::{Pending, Switched, jobs, marks};

const RETRY: Duration = Duration::from_millis(100);

pub(crate) struct Scribe {
    options: Box<PgConnectOptions>,
    connection: Option<PgConnection>,
    signer: Arc<Signer>,
    owner: Arc<str>,
}

impl Scribe {
    pub fn new(options: PgConnectOptions, signer: Arc<Signer>, owner: Arc<str>) -> Self {
        Self { options: options.into(), connection: None, signer, owner }
    }

    /// Writes all of `group` or none of it, and says which projects had a switch on.
    ///
    /// Where the connection is lost, the group may or may not have been committed. Sending it again is safe, because a
    /// thread has one record for each clock: the second attempt waits for the first, and is refused if that succeeded.
    pub async fn write(&mut self, group: &[Pending]) -> Result<Switched> {
        let mut first_loss = None;
        loop {
            // Longer than any wait for a lock, so only a server that has fallen silent runs into it.
            let loss = match timeout(2 * PATIENCE, self.attempt(group)).await {
                Ok(Ok(answer)) => return answer,
                Ok(Err(loss)) => loss,
                Err(_) => anyhow!("the server does not answer"),
            };
            if first_loss.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                return Err(Unavailable(format!("{loss:#}")).into());
            }
            sleep(RETRY).await;
        }
    }

    /// The server's answer, or why there was none. The connection is kept only where there was one.
    async fn attempt(&mut self, group: &[Pending]) -> Result<Result<Switched>> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => connect(&self.options).await?,
        };
        let answer = match self.transact(&mut connection, group).await {
            Err(error) if is_loss(&error) => return Err(error),
            Err(refusal) => {
                sqlx::raw_sql("ROLLBACK").execute(&mut connection).await?;
                match group {
                    // Any switch may be on by now.
                    [alone] if insert::is_written(&mut connection, alone).await? => Ok(vec![alone.project.clone()]),
                    _ => Err(refusal.downcast().map_or_else(|other| other, plain)),
                }
            }
            written => written,
        };
        self.connection = Some(connection);
        Ok(answer)
    }

    /// One round trip, unless something in `group` is signed or has jobs.
    async fn transact(&self, connection: &mut PgConnection, group: &[Pending]) -> Result<Switched> {
        let (marks, jobs) = (marks(group), jobs(group));
        if marks.is_empty() && jobs.is_empty() {
            return insert::append(connection, group, &self.owner).await;
        }
        sqlx::raw_sql("BEGIN").execute(&mut *connection).await?;
        let switched = insert::append(connection, group, &self.owner).await?;
        if !jobs.is_empty() {
            queue::postgres::add(connection, &jobs).await?;
        }
        if !marks.is_empty() {
            insert::enter(connection, &self.signer, &marks).await?;
        }
        sqlx::raw_sql("COMMIT").execute(connection).await?;
        Ok(switched)
    }
}

/// Whether `error` is the connection's, and not the statement's.
fn is_loss(error: &anyhow::Error) -> bool {
    const READ_ONLY: &str = "25006";
    match error.downcast_ref() {
        Some(sqlx::Error::Database(error)) => {
            let error: &PgDatabaseError = error.downcast_ref();
            // After a failover, the old primary may answer as a standby.
            error.severity() != PgSeverity::Error || error.code() == READ_ONLY
        }
        Some(sqlx::Error::Encode(_)) | None => false,
        Some(_) => true,
    }
}
