//! A store that has been restored knows it, whoever restored it and however.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use remit_journal::Time;
use remit_store::Store;

use super::cluster::{Cluster, connect};
use super::queue::{Worker, job};
use super::{Draft, home, until};
use crate::support::*;

async fn open(path: &Path) -> Store {
    Store::open(path, SHARED_KEY.parse().unwrap()).await.unwrap()
}

async fn restored_at(path: &Path) -> Option<Time> {
    let store = open(path).await;
    let at = store.restored_at().await.unwrap();
    store.close().await;
    at
}

#[test]
fn a_restore_can_be_noted_by_hand() {
    let home = home();
    block_on(async {
        let (store, before) = (home.store().await, Time::now());
        assert_eq!(store.restored_at().await.unwrap(), None);
        home.store().await.note_restore().await.unwrap();
        assert!(store.restored_at().await.unwrap() >= Some(before));
    });
}

#[test]
fn a_backup_is_whole_and_private_and_counts_as_a_restore_even_in_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let (path, backup) = (folder.path().join("remit.db"), folder.path().join("it's a copy?.db"));
    block_on(async {
        let (store, mut draft) = (open(&path).await, Draft::new("run_A"));
        let project = store.project("p");
        let mut step = async || project.commit_with(draft.step(), vec![job("k", 0)]).await.unwrap();
        step().await;
        tokio::select! {
            copied = store.back_up(&backup) => copied.unwrap(),
            _ = async { loop { step().await; } } => {}
        }
        let bytes = std::fs::read(&backup).unwrap();
        assert_eq!(backup.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_has(format!("{:#}", store.back_up(&backup).await.unwrap_err()), "exists already");
        assert_eq!(std::fs::read(&backup).unwrap(), bytes);
        store.close().await;
        assert_eq!(restored_at(&path).await, None);

        std::fs::write(&path, bytes).unwrap();
        let (before, store, after) = (Time::now(), open(&path).await, Time::now());
        assert!((before..=after).contains(&store.restored_at().await.unwrap().unwrap()));
        let records = store.project("p").records("run_A", 0).await.unwrap();
        assert!(!records.is_empty() && records.iter().zip(0..).all(|(record, clock)| record.clock == clock));
    });
}

#[test]
fn a_copied_file_is_a_restore_once_and_a_moved_one_is_none() {
    let folder = tempfile::tempdir().unwrap();
    let [first, moved, copied] = ["first.db", "moved.db", "copied.db"].map(|name| folder.path().join(name));
    block_on(async {
        open(&first).await.close().await;
        std::fs::copy(&first, &copied).unwrap();
        std::fs::rename(&first, &moved).unwrap();
        let bytes = std::fs::read(&moved).unwrap();
        assert_eq!(restored_at(&moved).await, None);
        assert!(std::fs::read(&moved).unwrap() == bytes, "opening it wrote to it");
        let at = restored_at(&copied).await;
        assert!(at.is_some() && restored_at(&copied).await == at);
    });
}

#[test]
#[ignore = "needs PostgreSQL: make test-postgres"]
fn a_dump_that_is_restored_and_a_new_timeline_are_noticed_without_a_superuser() {
    let cluster = Cluster::start();
    let [old, new] = [(); 2].map(|()| Database::copy(&cluster.url, "template0"));
    old.execute("CREATE ROLE plain LOGIN PASSWORD 'plain'").unwrap();
    let [old_url, new_url] = [&old, &new].map(|database| {
        let (address, name) = (database.url.split_once('@').unwrap().1, database.url.rsplit_once('/').unwrap().1);
        database.execute(&format!("CREATE EXTENSION vector; ALTER DATABASE {name} OWNER TO plain")).unwrap();
        format!("postgres://plain:plain@{address}")
    });
    let dump = cluster.file("dump");
    let tool = |name, arguments: &[&str]| {
        Output::from(cluster.tool(name).args(arguments).arg(&dump).output().unwrap()).expect(0)
    };
    block_on(async {
        let (store, mut draft) = (connect(&old_url).await, Draft::new("run_A"));
        store.project("p").commit_with(draft.step(), vec![job("k", "dumped")]).await.unwrap();
        assert_has(store.back_up(&dump).await.unwrap_err().to_string(), "pg_dump");
        tool("pg_dump", &["-Fc", "-d", &old_url, "-f"]);
        tool("pg_restore", &["--exit-on-error", "--no-comments", "-d", &new_url]);

        let restored = connect(&new_url).await;
        let at = restored.restored_at().await.unwrap();
        assert!(at.is_some() && connect(&new_url).await.restored_at().await.unwrap() == at);
        restored.project("p").commit(draft.end()).await.unwrap();
        assert_eq!(restored.project("p").used_imports("a").await.unwrap(), ["tool:api/get"]);
        let mut worker = Worker::start(&restored, 1);
        assert_eq!(worker.next().await.1, "dumped");
        worker.stop().await;
        assert_eq!(store.restored_at().await.unwrap(), None);

        old.execute("ALTER SYSTEM SET restore_command = 'false'").unwrap();
        std::fs::write(cluster.file("recovery.signal"), "").unwrap();
        cluster.order("restart").expect(0);
        until(async || store.restored_at().await.is_ok()).await;
        assert!(store.restored_at().await.unwrap() > at);
    });
}
