//! The queue outlasts frozen workers and a server that crashes, and is not slowed by jobs that are far off.

use std::process::{Command, Stdio};

use futures_util::FutureExt;
use remit_journal::Time;
use remit_service::Locations;
use remit_store::queue::Job;

use super::cluster::{Cluster, connect};
use super::queue::{Worker, holds, job};
use super::{Draft, home, until};
use crate::support::*;

/// Set where this test binary is started again, to be the worker that freezes.
const AS_WORKER: &str = "REMIT_TEST_WORKER_DATA";

#[test]
fn a_frozen_workers_job_goes_to_another_and_a_live_ones_does_not() {
    if let Some(data) = std::env::var_os(AS_WORKER) {
        let locations =
            Locations { config: None, data: Some(data.into()), database: std::env::var("REMIT_DATABASE").ok() };
        let freeze = |_, _| {
            Command::new("sh").args(["-c", &format!("kill -STOP {}", std::process::id())]).status().unwrap();
            std::future::pending().boxed()
        };
        return block_on(async {
            locations.open_store().await.unwrap().unwrap().work(1, freeze, std::future::pending()).await.unwrap()
        });
    }
    let home = home();
    block_on(async {
        let store = home.store().await;
        let mut live = Worker::start(&store, 1);
        store.project("live").enqueue(job("k", "hang")).await.unwrap();
        live.next().await;
        store.project("frozen").enqueue(job("k", 0)).await.unwrap();

        let mut command = home.command(std::env::current_exe().unwrap().to_str().unwrap());
        command.arg("a_frozen_workers_job").env(AS_WORKER, home.path("data/remit")).env_remove("REMIT_TEST_POSTGRES");
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        let state =
            || Command::new("ps").args(["-o", "state=", "-p", &child.id().to_string()]).output().unwrap().stdout;
        until(async || state().starts_with(b"T")).await;

        let mut other = Worker::start(&store, 2);
        let first = other.next().await;
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(first.0, "frozen");
        assert!(other.stop().await.is_empty() && live.stop().await.is_empty());
    });
}

#[test]
#[ignore = "needs PostgreSQL: make test-postgres"]
fn a_worker_goes_on_after_the_server_crashes_and_stops_while_it_is_down() {
    let cluster = Cluster::start();
    block_on(async {
        let store = connect(&cluster.url).await;
        let (project, mut worker) = (store.project("p"), Worker::start(&store, 2));
        project.enqueue(job("before", "before")).await.unwrap();
        assert_eq!(worker.next().await.1, "before");
        cluster.order("restart").expect(0);
        project.enqueue(job("after", "after")).await.unwrap();
        // The crash may have come before the first was noted as done.
        while worker.next().await.1 != "after" {}
        assert_eq!(store.restored_at().await.unwrap(), None);
        cluster.order("stop").expect(0);
        assert!(worker.stop().await.iter().all(|payload| payload == "before"));
    });
}

#[test]
#[ignore = "needs PostgreSQL: make test-postgres"]
fn jobs_that_are_far_off_are_not_read() {
    let home = home();
    let database = home.database.as_ref().unwrap();
    let query = async |sql: &str| database.execute(sql).unwrap().remove(0);
    // A session's counts are whole only once it has ended.
    let blocks_read = async || {
        let sessions = "SELECT count(*)::TEXT FROM pg_stat_activity WHERE datname = current_database()";
        until(async || query(sessions).await == "1").await;
        let blocks = "SELECT (heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read)::TEXT \
            FROM pg_statio_all_tables WHERE relname = '_private_jobs'";
        query(blocks).await.parse::<u64>().unwrap()
    };
    block_on(async {
        let (store, run_at) = (home.store().await, Time(Time::now().0 + 7 * 86_400_000_000));
        let jobs = (0..100_000).map(|n| Job { run_at, ..job(&n.to_string(), n) }).collect::<Vec<_>>();
        let mut draft = Draft::new("run_A");
        for jobs in jobs.chunks(2000) {
            store.project("p").commit_with(draft.step(), jobs.into()).await.unwrap();
        }
        store.close().await;
        database.execute("VACUUM ANALYZE").unwrap();
        assert!(holds(&home, 100_000));

        let (before, store) = (blocks_read().await, home.store().await);
        let mut worker = Worker::start(&store, 2);
        for n in 0..10 {
            store.project("p").enqueue(job("now", n)).await.unwrap();
            assert_eq!(worker.next().await.1, n);
        }
        worker.stop().await;
        store.close().await;
        let read = blocks_read().await - before;
        let size = query("SELECT relpages::TEXT FROM pg_class WHERE relname = '_private_jobs'").await;
        assert!(read < size.parse().unwrap(), "it read {read} blocks, and the table has {size}");
    });
}
