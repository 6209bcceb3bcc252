//! What is erased leaves SQLite's files, and others go on writing meanwhile.

#[path = "../../host/store/src/sqlite/page.rs"]
mod page;

use std::collections::BTreeSet;

use remit_journal::{Payload, did, kind};
use remit_store::Project;
use sqlx::ConnectOptions;

use crate::support::*;

async fn say(project: &Project, thread: usize) {
    let (mut transaction, actor) = (project.begin().await.unwrap(), did("operator", "tester"));
    let (id, text) = (format!("t{thread}"), format!("<secret {thread}>"));
    let payloads = [Payload::whole("text", &text)];
    transaction.append(&id, "chat", &actor, kind::MESSAGE, &json!({ "n": 1 }), &payloads).await.unwrap();
    transaction.commit().await.unwrap();
}

fn secrets(home: &Home) -> BTreeSet<usize> {
    home.stored_bytes().split("<secret ").filter_map(|rest| rest.split_once('>')?.0.parse().ok()).collect()
}

async fn outsider(home: &Home) -> sqlx::SqliteConnection {
    sqlx::sqlite::SqliteConnectOptions::new().filename(home.path("data/remit/remit.db")).connect().await.unwrap()
}

#[test]
fn rows_that_have_moved_between_pages_leave_no_copy_and_the_rest_stays_whole() {
    // As with memories by their subject, an index is filled out of order. Some of its rows overflow their page.
    const FILL: &str = "PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 0; \
        CREATE TABLE notes (n INTEGER PRIMARY KEY, text TEXT UNIQUE); \
        WITH RECURSIVE each (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM each WHERE n < 1999) INSERT INTO notes \
        SELECT n, (n * 7919 % 2003) || replace(hex(zeroblob(2 + n * 31 % 200)), '00', '<secret ' || n || '>') FROM each";
    let home = Home::with_database("", None);
    block_on(async {
        let (project, mut notes) = (home.store().await.project("p"), outsider(&home).await);
        sqlx::raw_sql(FILL).execute(&mut notes).await.unwrap();
        for tenth in 0..9 {
            sqlx::query("DELETE FROM notes WHERE n % 10 = $1").bind(tenth as i64).execute(&mut notes).await.unwrap();
            project.scrub().await.unwrap();
            let kept = BTreeSet::from_iter((0..2000).filter(|n| n % 10 > tenth));
            assert_eq!(&secrets(&home) ^ &kept, [].into());
        }
        let verdict: String = sqlx::query_scalar("PRAGMA integrity_check").fetch_one(&mut notes).await.unwrap();
        assert_eq!(verdict, "ok");
    });
}

#[test]
fn a_reader_delays_an_erasure_and_nobody_else() {
    let home = Home::with_database("", None);
    block_on(async {
        let store = home.store().await;
        let (ours, theirs, mut reader) = (store.project("ours"), store.project("theirs"), outsider(&home).await);
        say(&ours, 1).await;
        sqlx::raw_sql("BEGIN; SELECT count(*) FROM records").execute(&mut reader).await.unwrap();
        ours.erase_all("t1").await.unwrap();
        let scrubbing = tokio::spawn(async move { ours.scrub().await });
        for _ in 0..10 {
            tokio::time::sleep(std::time::Duration::from_millis(30)).await;
            say(&theirs, 2).await;
        }
        assert!(!scrubbing.is_finished());
        sqlx::raw_sql("COMMIT").execute(&mut reader).await.unwrap();
        scrubbing.await.unwrap().unwrap();
        assert_eq!(secrets(&home), [2].into());
    });
}

#[test]
fn only_a_page_that_is_sure_to_be_of_a_b_tree_is_wiped() {
    let gap = |start: [u8; 7], pages| page::gap(&[&start[..], &[7; 505]].concat(), pages);
    let (leaf, inner) = ([13, 0, 0, 0, 3, 1, 0], [2, 0, 0, 0, 3, 1, 0]);
    assert_eq!([gap(leaf, 1000), gap(inner, 1000)], [Some(14..256), Some(18..256)]);
    let (overflow, pointer_map, torn) = ([0, 0, 0, 9, 3, 1, 0], [2, 0, 0, 0, 0, 1, 0], [13, 0, 0, 0, 3, 9, 0]);
    assert_eq!([overflow, pointer_map, torn].map(|start| gap(start, 1000)), [None, None, None]);
    assert_eq!(gap(inner, 1 << 24), None, "in so large a file, it could be an overflow page");
}

#[test]
fn no_page_is_left_for_a_program_that_only_has_the_database_open_to_copy() {
    let home = Home::with_database("", None);
    block_on(async {
        let (store, mut browser) = (home.store().await, outsider(&home).await);
        sqlx::raw_sql("SELECT count(*) FROM records").execute(&mut browser).await.unwrap();
        say(&store.project("p"), 1).await;
        store.close().await;
        assert_has(String::from_utf8_lossy(&std::fs::read(home.path("data/remit/remit.db")).unwrap()), "<secret 1>");
    });
}

#[test]
fn compacting_gives_back_the_space_of_what_was_pruned() {
    let mut home = Home::with_database("[retention]\nunclassed = 0", None);
    home.is_altered = true.into();
    home.write("agent.wasm", wat_agent(json!({}), "", "unreachable"));
    home.write("input.json", json!("x".repeat(900_000)).to_string());
    home.remit(&["run", "agent.wasm", "--input", "@input.json"]).expect(1);
    let size = |arguments: &[&str]| {
        home.remit(arguments).expect(0);
        home.path("data/remit/remit.db").metadata().unwrap().len()
    };
    let (pruned, compacted) = (size(&["prune"]), size(&["prune", "--compact"]));
    assert!(compacted + 800_000 < pruned, "{pruned} {compacted}");
    home.remit(&["verify"]).expect(0);

    let on_either_database = Home::new(ECHO_API);
    let run = on_either_database.run(probe(json!({})), json!([{ "get": "kept" }]));
    on_either_database.remit(&["prune", "--compact"]).expect(0);
    assert_eq!(on_either_database.records("last"), run.records);
}
