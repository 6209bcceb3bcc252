//! A job is done when it is due, by one worker, and comes into being with its commit or not at all.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use remit_journal::{Commit, Time};
use remit_store::queue::{BoxFuture, Job};
use remit_store::{Store, Switch};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use super::{Draft, home};
use crate::support::*;

pub fn job(key: &str, payload: impl Into<Value>) -> Job {
    Job { key: key.into(), payload: payload.into(), run_at: Time::now() }
}

/// The table of jobs, for SQL.
pub fn table(home: &Home) -> &'static str {
    home.pick("jobs", "remit_queue._private_jobs")
}

/// Whether so many jobs are stored.
pub fn holds(home: &Home, count: usize) -> bool {
    let fails = home.pick("json('')", "(1 / (count(*) - count(*)))::TEXT");
    home.sql(&format!("SELECT CASE WHEN count(*) != {count} THEN {fails} END FROM {}", table(home))).is_ok()
}

/// Works on a store's jobs. A payload of `fail`, `panic` or `hang` makes it do that.
pub struct Worker {
    started: mpsc::UnboundedReceiver<(String, Value)>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<anyhow::Result<()>>,
}

impl Worker {
    pub fn start(store: &Store, at_once: usize) -> Self {
        let (store, (report, started), (stop, stopped)) =
            (store.clone(), mpsc::unbounded_channel(), oneshot::channel());
        let handler = move |project: remit_store::Project, payload: Value| -> BoxFuture<'static, _> {
            report.send((project.name().to_string(), payload.clone())).unwrap();
            Box::pin(async move {
                match payload.as_str() {
                    Some("fail") => anyhow::bail!("it was told to fail"),
                    Some("panic") => panic!("it was told to panic"),
                    Some("hang") => std::future::pending().await,
                    _ => Ok(()),
                }
            })
        };
        Self { started, stop, task: tokio::spawn(async move { store.work(at_once, handler, stopped.map(drop)).await }) }
    }

    /// The project and the payload of the next job that it starts.
    pub async fn next(&mut self) -> (String, Value) {
        tokio::time::timeout(Duration::from_secs(120), self.started.recv()).await.expect("no job starts").unwrap()
    }

    /// Stops it, and gives the payloads that `next` has not.
    pub async fn stop(mut self) -> Vec<Value> {
        self.stop.send(()).unwrap();
        self.task.await.unwrap().unwrap();
        std::iter::from_fn(|| self.started.try_recv().ok()).map(|(_, payload)| payload).collect()
    }
}

#[test]
fn a_job_replaces_only_its_own_projects_and_waits_for_its_time() {
    let (home, key, odd) = (home(), "k\0".repeat(2000), json!([{ "a\0": "\\u0000 é" }, 0.1, u64::MAX]));
    block_on(async {
        let store = home.store().await;
        let (p, q, soon) = (store.project("p"), store.project("q\0"), Time(Time::now().0 + 1_000_000));
        p.enqueue(job(&key, json!(["replaced"]))).await.unwrap();
        q.enqueue(Job { run_at: Time(i64::MIN), ..job(&key, odd.clone()) }).await.unwrap();
        p.enqueue(Job { run_at: soon, ..job(&key, json!(["kept"])) }).await.unwrap();
        p.enqueue(Job { run_at: Time(i64::MAX), ..job("never", 0) }).await.unwrap();
        let mut worker = Worker::start(&store, 1);
        assert_eq!(worker.next().await, ("q\0".into(), odd));
        assert_eq!(worker.next().await, ("p".into(), json!(["kept"])));
        assert!(Time::now() >= soon);
        assert!(worker.stop().await.is_empty() && holds(&home, 1));
    });
}

#[test]
fn nodes_that_start_together_do_each_job_once() {
    let mut home = Home::with_database("", admin_url().map(|admin| Database::copy(&admin, "template0")));
    home.is_altered = true.into();
    block_on(async {
        let stores = join_all((0..5).map(async |_| match &home.database {
            Some(database) => super::cluster::connect(&database.url).await,
            None => home.store().await,
        }))
        .await;
        for n in 0..200 {
            stores[n % 5].project("p").enqueue(job(&n.to_string(), n)).await.unwrap();
        }
        let workers = Vec::from_iter(stores.iter().map(|store| Worker::start(store, 2)));
        super::until(async || holds(&home, 0)).await;
        let mut done = join_all(workers.into_iter().map(Worker::stop)).await.concat();
        done.sort_by_key(Value::as_u64);
        assert_eq!(done, Vec::from_iter((0..200).map(Value::from)));
        assert_eq!(stores[0].restored_at().await.unwrap(), None);
    });
}

#[test]
fn jobs_are_added_with_their_commit_or_not_at_all() {
    let home = home();
    block_on(async {
        let store = home.store().await;
        let (project, [mut a, mut b]) = (store.project("p"), ["run_A", "run_B"].map(Draft::new));
        project.commit_with(a.step(), vec![job("step", "replaced"), job("step", "step")]).await.unwrap();
        project.commit(b.step()).await.unwrap();
        let (ended, lost) = tokio::join!(
            project.commit_with(a.end(), vec![job("end", "end")]),
            project.commit_with(Commit { epoch: 7, ..b.step() }, vec![job("lost", "lost")]),
        );
        assert!(ended.is_ok() && lost.is_err() && holds(&home, 2));
        let mut worker = Worker::start(&store, 1);
        assert_eq!([worker.next().await.1, worker.next().await.1], ["step", "end"]);
        assert!(worker.stop().await.is_empty());

        home.sql(&format!("ALTER TABLE {} RENAME TO gone", table(&home))).unwrap();
        assert!(project.commit_with(Draft::new("run_C").step(), vec![job("k", 0)]).await.is_err());
        assert!(project.records("run_C", 0).await.unwrap().is_empty());
    });
}

#[test]
fn a_job_that_fails_or_panics_is_tried_again_and_dropped_at_last() {
    let home = home();
    block_on(async {
        let store = home.store().await;
        for payload in ["fail", "panic"] {
            let (mut worker, before) = (Worker::start(&store, 1), Time::now());
            store.project("p").enqueue(job("k", payload)).await.unwrap();
            assert_eq!([worker.next().await.1, worker.next().await.1], [payload; 2]);
            assert!(Time::now().0 - before.0 > 2_700_000, "it did not back off");
            assert!(worker.stop().await.is_empty() && holds(&home, 1));

            let spent = home.pick("failures = 12, run_at = 0", "attempts = 12, run_at = now()");
            home.sql(&format!("UPDATE {} SET {spent}", table(&home))).unwrap();
            let mut worker = Worker::start(&store, 1);
            assert_eq!(worker.next().await.1, payload);
            assert!(worker.stop().await.is_empty() && holds(&home, 0));
        }
    });
}

#[test]
fn a_stop_gives_back_the_jobs_in_hand_unless_they_were_replaced() {
    let home = home();
    block_on(async {
        let (store, mut worker) = (home.store().await, Worker::start(&home.store().await, 2));
        for project in ["kept", "replaced"] {
            store.project(project).enqueue(job("k", "hang")).await.unwrap();
            assert_eq!(worker.next().await.0, project);
        }
        store.project("replaced").enqueue(job("k", "new")).await.unwrap();
        assert!(worker.stop().await.is_empty(), "it took more than two at once");

        let mut worker = Worker::start(&store, 3);
        let mut started = [worker.next().await, worker.next().await];
        started.sort_by_key(|(project, _)| project.clone());
        assert_eq!(started, [("kept".into(), json!("hang")), ("replaced".into(), json!("new"))]);
        super::until(async || holds(&home, 1)).await;
        assert!(worker.stop().await.is_empty());
    });
}

#[test]
fn a_commit_hears_only_of_its_own_projects_switches() {
    let home = home();
    block_on(async {
        let store = home.store().await;
        let switch = Switch { kind: "agent".into(), name: "a".into(), by: "me".into(), at: Time(1) };
        let mut transaction = store.project("q").begin().await.unwrap();
        transaction.set_switch(&switch).await.unwrap();
        transaction.commit().await.unwrap();
        let commits = [("r", "run_A"), ("q", "run_B"), ("p", "run_C"), ("q", "run_D")]
            .map(|(project, run)| (project, Draft::new(run).step()));
        let heard = Vec::from_iter(super::together(&store, commits).await.into_iter().map(Result::unwrap));
        assert_eq!((heard, store.stats().transactions), (vec![false, true, false, true], 1));
    });
}
