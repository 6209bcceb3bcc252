//! Threads that are not runs are chained, signed and scoped like runs.

use futures_util::future::join_all;
use remit_journal::{Payload, Record, did};
use remit_store::{Project, Transaction};

use crate::support::*;

async fn append(transaction: &mut Transaction, thread: &str) -> anyhow::Result<Record> {
    let (actor, payloads) = (did("operator", "tester"), [Payload::whole("text", "a private word")]);
    transaction.append(thread, "chat", &actor, "core.user.message.v1", &json!({ "n": 1 }), &payloads).await
}

async fn say(project: Project, thread: String) -> anyhow::Result<Record> {
    let mut transaction = project.begin().await?;
    let record = append(&mut transaction, &thread).await?;
    transaction.commit().await.map(|()| record)
}

#[test]
fn many_writers_make_one_chain_for_each_thread_and_one_log() {
    let home = Home::new("");
    block_on(async {
        let stores = [home.store().await, home.store().await];
        let sayings =
            (0..60).map(|n| tokio::spawn(say(stores[n % 2].project(&format!("p{}", n % 3)), format!("t{}", n % 3))));
        assert!(join_all(sayings).await.into_iter().all(|said| said.unwrap().is_ok()));
        assert_eq!(stores[0].project("p1").records("t1", 0).await.unwrap().len(), 20);
    });
    assert_eq!(home.remit(&["verify", "--json"]).expect(0).json()["records"], 60);
}

#[test]
fn a_thread_is_its_projects_alone_and_a_dropped_transaction_leaves_nothing() {
    let home = Home::new("");
    block_on(async {
        let store = home.store().await;
        let (ours, theirs) = (store.project("ours"), store.project("theirs"));
        let mut transaction = ours.begin().await.unwrap();
        append(&mut transaction, "dropped").await.unwrap();
        drop(transaction);
        let mut transaction = ours.begin().await.unwrap();
        let first = append(&mut transaction, "a").await.unwrap();
        append(&mut transaction, "b").await.unwrap();
        transaction.commit().await.unwrap();

        let listed = async |project: &Project, after, limit| {
            Vec::from_iter(project.threads("chat", after, limit).await.unwrap().into_iter().map(|thread| thread.id))
        };
        assert_eq!([listed(&ours, None, 1).await, listed(&ours, Some("a"), 9).await], [["a"], ["b"]]);
        assert!(listed(&theirs, None, 9).await.is_empty() && theirs.records("a", 0).await.unwrap().is_empty());
        assert!(ours.thread("a").await.unwrap().is_some() && theirs.thread("a").await.unwrap().is_none());
        assert!(say(theirs.clone(), "a".into()).await.is_err() && say(ours.clone(), "run_A".into()).await.is_err());
        theirs.erase_all("a").await.unwrap();
        assert_eq!(ours.records("a", 0).await.unwrap(), [first]);

        assert_has(home.stored_bytes(), "a private word");
        for thread in ["a", "b"] {
            ours.erase_all(thread).await.unwrap();
        }
        ours.purge().await.unwrap();
    });
    assert!(!home.stored_bytes().contains("a private word"));
    home.remit(&["verify"]).expect(0);
}

#[test]
fn a_change_to_a_thread_is_located() {
    for (change, fault) in [
        ("UPDATE records SET actor = 'someone' WHERE clock = 1", "t: record 1 does not match its id"),
        ("DELETE FROM records WHERE clock = 2", "t: record 2 was signed, and has been removed"),
        ("DELETE FROM log WHERE clock = 2", "t: its last record is not in the signed log"),
        ("DELETE FROM threads", "t: record 0 belongs to no run"),
    ] {
        let home = Home::new("");
        block_on(async {
            let project = home.store().await.project("p");
            for _ in 0..3 {
                say(project.clone(), "t".into()).await.unwrap();
            }
        });
        assert_has(home.sql(change).unwrap_err().to_string(), "append-only");
        home.drop_triggers(&["records_are_append_only", "records_are_kept", "log_is_kept", "threads_are_kept"]);
        home.sql(change).unwrap();
        assert_has(home.remit(&["verify"]).expect(1).stdout, fault);
    }
}

#[test]
fn changes_at_the_same_moment_share_a_transaction_and_its_fate() {
    let home = Home::new("");
    block_on(async {
        let project = home.store().await.project("p");
        let shared = |thread: &'static str| {
            project.share(move |transaction| Box::pin(async move { Ok(append(transaction, thread).await?.clock) }))
        };
        assert_eq!(Vec::from_iter(join_all(["a"; 70].map(shared)).await.into_iter().flatten()), Vec::from_iter(0..70));
        assert!(join_all(["a", "run_A"].map(shared)).await.iter().all(Result::is_err));
        drop(futures_util::FutureExt::now_or_never(shared("a")));
        assert_eq!(shared("a").await.unwrap(), 70, "neither the failed one nor the abandoned one was made");
    });
    home.remit(&["verify"]).expect(0);
}

#[test]
fn a_shared_change_that_panics_is_undone_and_leaves_the_store_writable() {
    let home = Home::new("");
    block_on(async {
        let project = home.store().await.project("p");
        let shared = |panics: bool| {
            project.share(move |transaction| {
                Box::pin(async move {
                    let clock = append(transaction, "a").await?.clock;
                    assert!(!panics, "as planned");
                    Ok(clock)
                })
            })
        };
        assert!(shared(true).await.is_err());
        assert_eq!(shared(false).await.unwrap(), 0);
    });
    home.remit(&["verify"]).expect(0);
}

#[test]
fn slow_changes_leave_the_rest_to_a_later_transaction_and_each_caller_learns_the_truth() {
    let home = Home::new("");
    block_on(async {
        let project = home.store().await.project("p");
        let slow = |thread: &'static str| {
            project.share(move |transaction| {
                Box::pin(async move {
                    tokio::time::sleep(std::time::Duration::from_millis(25)).await;
                    Ok(append(transaction, thread).await?.clock)
                })
            })
        };
        let clocks = join_all(["a", "a", "a", "run_A", "a"].map(slow)).await.into_iter().map(Result::ok);
        assert_eq!(Vec::from_iter(clocks), [Some(0), Some(1), None, None, Some(2)]);
    });
}
