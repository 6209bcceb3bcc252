//! A durable queue of jobs, which any node may add to and any node may work on.
//!
//! A job runs at least once: one whose node dies or falls silent is given to another.

mod attempt;
pub(crate) mod postgres;
pub(crate) mod sqlite;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::FutureExt;
pub use futures_util::future::BoxFuture;
use futures_util::future::Shared;
use remit_journal::{Commit, Time};
use serde_json::Value;

use crate::open::Store;
use crate::project::Project;
use crate::query::Dialect;
use attempt::Handler;

/// How often a worker looks for jobs that have come due.
const POLL: Duration = Duration::from_millis(400);

/// How often a worker shows that it still has its jobs.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// After this long without a heartbeat, its jobs are given to others.
const LEASE: Duration = Duration::from_secs(30);

/// How long the jobs in hand may go on once a worker is told to stop.
const GRACE: Duration = Duration::from_secs(5);

type Stop = Shared<BoxFuture<'static, ()>>;

/// Work for later, or for another node.
#[derive(Debug, Clone)]
pub struct Job {
    /// Its name in its project. It replaces a queued job of the same name. One that has started goes on, but is
    /// not tried again.
    pub key: String,
    /// What the handler is given.
    pub payload: Value,
    /// It does not start before this.
    pub run_at: Time,
}

impl Project {
    /// Adds `job`, and returns when it is on disk and synced.
    pub async fn enqueue(&self, job: Job) -> Result<()> {
        if let Dialect::Postgres(pool) = &self.store.pool {
            return postgres::add(&mut *pool.acquire().await?, &[(&*self.name, &job)]).await;
        }
        self.query(sqlite::ADD).bind(job.key).bind(job.payload.to_string()).bind(job.run_at).run().await.map(drop)
    }

    /// As [`Project::commit`], and adds `jobs` in the transaction that stores the commit.
    pub fn commit_with(&self, commit: Commit, jobs: Vec<Job>) -> impl Future<Output = Result<(Commit, bool)>> + use<> {
        self.store.writer.submit(self.name.clone(), commit, jobs)
    }
}

impl Store {
    /// Gives the due jobs of all projects to `handler`, `at_once` at a time, until `stop`. It outlasts a database
    /// that is down.
    ///
    /// A job that fails or panics is tried again for about a day. One that is still running five seconds after
    /// `stop` is cancelled, and goes back in the queue.
    pub async fn work(
        &self,
        at_once: usize,
        handler: impl Fn(Project, Value) -> BoxFuture<'static, Result<()>> + Send + Sync + 'static,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> Result<()> {
        ensure!(at_once > 0, "a worker must take at least one job at a time");
        let (handler, stop) = (Handler::new(self.clone(), Arc::new(handler)), stop.boxed().shared());
        match &self.pool {
            Dialect::Sqlite(_) => sqlite::work(self, at_once, handler, stop).await,
            Dialect::Postgres(pool) => postgres::work(&pool.connect_options(), at_once, handler, stop).await?,
        }
        Ok(())
    }
}
