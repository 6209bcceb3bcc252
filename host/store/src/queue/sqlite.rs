//! The queue on SQLite: a table in which a worker holds a job by putting off its time.

use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use remit_journal::Time;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::attempt::{Handler, Stored, backoff};
use super::{GRACE, HEARTBEAT, LEASE, POLL, Stop};
use crate::open::Store;
use crate::query::{Query, Row};

pub(crate) const ADD: &str = "REPLACE INTO jobs (project, key, payload, run_at) VALUES ($1, $2, $3, $4)";

pub(super) async fn work(store: &Store, at_once: usize, handler: Handler, stop: Stop) {
    let (mut running, mut is_failing) = (JoinSet::new(), false);
    loop {
        let taken = take(store, at_once - running.len()).await;
        if let Some(error) = taken.as_ref().err().filter(|_| !is_failing) {
            tracing::warn!("cannot take jobs from the queue, and will keep trying: {error:#}");
        }
        is_failing = taken.is_err();
        for job in taken.unwrap_or_default() {
            running.spawn(run(store.clone(), job, handler.clone(), stop.clone()));
        }
        tokio::select! {
            biased;
            () = stop.clone() => break,
            Some(_) = running.join_next() => while running.try_join_next().is_some() {},
            () = sleep(POLL) => {}
        }
    }
    running.join_all().await;
}

struct Taken {
    id: i64,
    failures: i64,
    job: Stored,
}

/// Takes up to `most` of the jobs that are due. Where there are none, it only reads.
async fn take(store: &Store, most: usize) -> Result<Vec<Taken>> {
    let due = store.query("SELECT 1 FROM jobs WHERE run_at <= $1 LIMIT 1").bind(Time::now());
    if most == 0 || due.one().await?.is_none() {
        return Ok(Vec::new());
    }
    let query = "UPDATE jobs SET run_at = $1 \
        WHERE id IN (SELECT id FROM jobs WHERE run_at <= $2 ORDER BY run_at LIMIT $3) RETURNING *";
    let taken = |row: &Row| {
        let job = Stored { project: row.get("project")?, key: row.get("key")?, payload: row.get("payload")? };
        Ok(Taken { id: row.get("id")?, failures: row.get("failures")?, job })
    };
    let _turn = store.turns.take().await?;
    store.query(query).bind(after(LEASE)).bind(Time::now()).bind(most as i64).map(taken).await
}

/// Holds a job through one attempt, and then removes it or puts it back.
async fn run(store: Store, Taken { id, failures, job }: Taken, handler: Handler, stop: Stop) {
    let put_off = |wait, failures: i64| {
        store
            .query("UPDATE jobs SET run_at = $2, failures = $3 WHERE id = $1")
            .bind(id)
            .bind(after(wait))
            .bind(failures)
    };
    let last = {
        let mut attempt = pin!(handler.attempt(job, failures + 1));
        let mut cut_off = pin!(async {
            stop.await;
            sleep(GRACE).await;
        });
        loop {
            tokio::select! {
                biased;
                is_over = &mut attempt => break if is_over {
                    store.query("DELETE FROM jobs WHERE id = $1").bind(id)
                } else {
                    put_off(backoff(failures + 1), failures + 1)
                },
                () = &mut cut_off => break put_off(Duration::ZERO, failures),
                () = sleep(HEARTBEAT) => write(put_off(LEASE, failures)).await,
            }
        }
    };
    write(last).await;
}

async fn write(query: Query<'_>) {
    if let Err(error) = query.run().await {
        tracing::warn!("cannot note how a job stands, so it may run again: {error:#}");
    }
}

fn after(wait: Duration) -> Time {
    Time(Time::now().0 + wait.as_micros() as i64)
}
