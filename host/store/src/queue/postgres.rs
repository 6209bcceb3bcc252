//! The queue on PostgreSQL, which is graphile_worker.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use graphile_worker::{IntoTaskHandlerResult, TaskHandler, WorkerContext, WorkerOptions};
use remit_journal::{Digest, Time};
use sqlx::postgres::PgConnectOptions;
use sqlx::{PgConnection, PgPool};
use tokio::sync::oneshot;
use tokio::time::sleep;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::attempt::{ATTEMPTS, Handler, Stored};
use super::{GRACE, HEARTBEAT, Job, LEASE, POLL, Stop};
use crate::postgres::pool;

/// A worker's own, of which one listens for new jobs.
const CONNECTIONS: u32 = 3;

const RETRY: Duration = Duration::from_millis(500);

/// The last microsecond of the year 9999. PostgreSQL refuses times that are much later.
const LATEST: i64 = 253_402_300_799_999_999;

/// Without these, each look for due jobs and each sweep for dead workers reads every job.
const INDEXES: &str = "SELECT pg_advisory_xact_lock(hashtextextended('queue', 0)); \
    CREATE INDEX IF NOT EXISTS jobs_by_time ON remit_queue._private_jobs (run_at) WHERE is_available; \
    CREATE INDEX IF NOT EXISTS jobs_by_worker ON remit_queue._private_jobs (locked_by) WHERE locked_by IS NOT NULL";

impl TaskHandler for Stored {
    const IDENTIFIER: &'static str = "job";

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        let handler: &Handler = context.get_ext().expect("a worker has a handler");
        // The library takes one job for each place at each poll. A late one shows a backlog, so it is told to look again.
        if Time::now().0 - context.job().run_at().timestamp_micros() > POLL.as_micros() as i64 {
            drop(sqlx::raw_sql(r#"NOTIFY "jobs:insert""#).execute(context.pg_pool()).await);
        }
        // The library would keep a job whose last attempt fails, so that one is reported as done.
        handler.attempt(self, (*context.job().attempts()).into()).await.then_some(()).ok_or("see the log")
    }
}

fn worker(pool: &PgPool) -> WorkerOptions {
    let options = WorkerOptions::default().pg_pool(pool.clone()).schema("remit_queue");
    options.listen_os_shutdown_signals(false).define_job::<Stored>()
}

/// Installs the queue's schema. Any number of nodes may do so at once.
pub(crate) async fn install(options: &PgConnectOptions) -> Result<()> {
    let pool = pool(options, 1);
    worker(&pool).init().with_subscriber(NoSubscriber::new()).await.context("cannot install the queue")?;
    sqlx::raw_sql(INDEXES).execute(&pool).await?;
    pool.close().await;
    Ok(())
}

/// Adds `jobs`, each to the project that it comes with. Of several with one key, the last stays.
pub(crate) async fn add(connection: &mut PgConnection, jobs: &[(&str, &Job)]) -> Result<()> {
    let mut by_key = BTreeMap::new();
    for &(project, job) in jobs {
        // The library's keys are shared by all projects, and bounded in length.
        let key = Digest::of(&serde_json::to_vec(&(project, &job.key))?).to_string();
        let stored = Stored { project: project.into(), key: job.key.clone(), payload: job.payload.to_string() };
        by_key.insert(key, (serde_json::to_string(&stored)?, job.run_at.0.clamp(0, LATEST)));
    }
    let (keys, (stored, times)): (Vec<_>, (Vec<_>, Vec<_>)) = by_key.into_iter().unzip();
    let query = "SELECT FROM remit_queue.add_jobs(ARRAY( \
        SELECT ($1, job::JSON, NULL, to_timestamp(0) + at * INTERVAL '1 microsecond', $2, key, NULL, NULL) \
        ::remit_queue.job_spec FROM unnest($3, $4, $5) AS jobs (key, job, at)))";
    let query = sqlx::query(query).bind(Stored::IDENTIFIER).bind(ATTEMPTS).bind(keys).bind(stored).bind(times);
    Ok(query.execute(connection).await.map(drop)?)
}

/// The library has a thread of its own. So a busy runtime does not pass for a dead one, and its log, which
/// shows payloads, can be turned off.
pub(super) async fn work(options: &PgConnectOptions, at_once: usize, handler: Handler, stop: Stop) -> Result<()> {
    let (options, (going_on, dropped), (report, ended)) =
        (options.clone(), oneshot::channel::<()>(), oneshot::channel());
    let serve = async move {
        let (pool, stop) = (pool(&options, CONNECTIONS), dropped.map(drop).boxed().shared());
        tokio::select! {
            () = keep_working(&pool, at_once, handler, stop.clone()) => {}
            () = tidy(&pool) => {}
            // Where the database is down, the jobs in hand cannot be given back.
            () = stop.then(|()| sleep(GRACE + Duration::from_secs(2))) => {}
        }
        drop(tokio::time::timeout(RETRY, pool.close()).await);
    };
    std::thread::Builder::new().name("queue".into()).spawn(move || {
        let _quiet = tracing::subscriber::set_default(NoSubscriber::new());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        report.send(runtime.map(|runtime| runtime.block_on(serve)))
    })?;
    let mut ended = ended.map(|ended| Ok(ended.context("the queue's worker has panicked")??));
    tokio::select! {
        ended = &mut ended => return ended,
        () = stop => drop(going_on),
    }
    ended.await
}

/// A worker ends when the database fails it, so this starts one after another. Each has a new name, so the sweep
/// frees what the last one held. The library's local queue would go on under its name, and keep a job whose fetch
/// had lost its reply.
async fn keep_working(pool: &PgPool, at_once: usize, handler: Handler, stop: Stop) {
    let mut is_reported = false;
    loop {
        let options = worker(pool)
            .add_extension(handler.clone())
            .concurrency(at_once)
            .poll_interval(POLL)
            .heartbeat_interval(HEARTBEAT)
            .sweep_interval(HEARTBEAT)
            .sweep_threshold(LEASE)
            .recovery_delay(Duration::ZERO)
            .shutdown_signal(stop.clone())
            .shutdown_grace_period(GRACE)
            .shutdown_interrupted_job_retry_delay(Duration::ZERO);
        let worked = async {
            let worker = options.init().await?;
            is_reported = false;
            anyhow::Ok(worker.run().await?)
        };
        if let Err(error) = worked.await
            && !std::mem::replace(&mut is_reported, true)
        {
            handler.log(move || tracing::warn!("cannot take jobs from the queue, and will keep trying: {error}")).await;
        }
        tokio::select! {
            () = stop.clone() => return,
            () = sleep(RETRY) => {}
        }
    }
}

/// Removes, for ever, the jobs that were replaced while they ran and then did not succeed. The library keeps them.
async fn tidy(pool: &PgPool) {
    let query = "DELETE FROM remit_queue._private_jobs \
        WHERE id = ANY (ARRAY(SELECT id FROM remit_queue._private_job_retirements)) AND locked_at IS NULL";
    loop {
        // What a failure leaves is removed the next time.
        drop(sqlx::raw_sql(query).execute(pool).await);
        sleep(LEASE).await;
    }
}
