//! What can befall a database that is across a network: lost replies, restarts, frozen nodes and a second key.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::cluster::{Cluster, connect};
use super::{Draft, find, home, until};
use crate::support::*;

/// The URL of a relay to `url`. While `is_armed`, it hangs up once in place of passing on a reply that holds `word`.
fn relay(url: &str, word: &'static [u8], is_armed: Arc<AtomicBool>) -> String {
    let server = url.rsplit_once('@').unwrap().1.split('/').next().unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let relayed = url.replace(&server, &listener.local_addr().unwrap().to_string());
    std::thread::spawn(move || {
        for mut client in listener.incoming().map(Result::unwrap) {
            let (mut server, is_armed) = (TcpStream::connect(&server).unwrap(), is_armed.clone());
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            std::thread::spawn(move || {
                let mut buffer = [0; 16384];
                while let Ok(length @ 1..) = server.read(&mut buffer) {
                    let is_cut =
                        buffer[..length].windows(word.len()).any(|part| part == word) && is_armed.swap(false, SeqCst);
                    if is_cut || client.write_all(&buffer[..length]).is_err() {
                        break;
                    }
                }
                client.shutdown(Shutdown::Both)
            });
        }
    });
    relayed
}

#[test]
#[ignore = "needs PostgreSQL: make test-postgres"]
fn a_commit_whose_reply_is_lost_is_written_once() {
    // A row of one `false` answers a plain append. `BEGIN` and `COMMIT` surround a signed one.
    for (word, is_signed) in [(&b"D\0\0\0\x0b\0\x01\0\0\0\x01\0"[..], false), (b"COMMIT", true), (b"INSERT 0 1", true)]
    {
        let (home, is_armed) = (home(), Arc::<AtomicBool>::default());
        let url = relay(&home.database.as_ref().unwrap().url, word, is_armed.clone());
        block_on(async {
            let (store, mut drafts) = (connect(&url).await, ["run_A", "run_B"].map(Draft::new));
            let project = store.project("p");
            project.commit(drafts[0].step()).await.unwrap();
            is_armed.store(true, SeqCst);
            let [a, b] =
                drafts.each_mut().map(|draft| project.commit(if is_signed { draft.end() } else { draft.step() }));
            tokio::try_join!(a, b).unwrap();
            assert!(!is_armed.load(SeqCst), "no reply was lost");
            let mut snapshot = store.snapshot().await.unwrap();
            assert_eq!(snapshot.records(("", 0)).await.unwrap().len(), 3);
            assert_eq!(snapshot.entries(0).await.unwrap().len(), if is_signed { 2 } else { 0 });
        });
    }
}

#[test]
#[ignore = "needs PostgreSQL: make test-postgres"]
fn a_node_goes_on_and_takes_its_lock_again_after_the_server_crashes() {
    let cluster = Arc::new(Cluster::start());
    let url = cluster.url.clone();
    block_on(async {
        let (project, seen) = (connect(&url).await.project("p"), connect(&url).await.project("p"));
        let (mut draft, crashing) = (Draft::new("run_A"), cluster.clone());
        project.commit(draft.step()).await.unwrap();
        assert!(seen.is_running(&find(&seen, "run_A").await));
        let restart = std::thread::spawn(move || crashing.order("restart").expect(0));
        while !restart.is_finished() {
            project.commit(draft.step()).await.unwrap();
        }
        restart.join().unwrap();
        until(async || seen.is_running(&find(&seen, "run_A").await)).await;
        let last = project.commit(draft.end()).await.unwrap().0.records;
        let mut clock = 0;
        while clock < last[0].clock {
            let page = seen.records("run_A", clock).await.unwrap();
            assert!(page.iter().zip(clock..).all(|(record, clock)| record.clock == clock) && !page.is_empty());
            clock += page.len() as u64;
        }
        assert_eq!(seen.entry("run_A").await.unwrap().unwrap().record, last[0].id);
    });
}

#[test]
#[ignore = "needs PostgreSQL: make test-postgres"]
fn a_frozen_node_loses_its_lock_and_takes_it_again_when_it_thaws() {
    let server = Server::start(|_, _| Reply::Hang);
    let home = Home::new(&server.as_api(""));
    home.write("agent.wasm", probe(json!({})));
    let mut child = home.start(&json!([{ "post": {} }]));
    server.wait_for(1);
    let signal = |name| {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap().success())
    };
    block_on(async {
        let store = home.store().await;
        assert!(store.abandoned().await.unwrap().is_empty());
        signal("STOP");
        until(async || store.abandoned().await.unwrap().len() == 1).await;
        signal("CONT");
        let project = store.project("local");
        until(async || project.is_running(&find(&project, "run_").await)).await;
    });
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
#[ignore = "needs PostgreSQL: make test-postgres"]
fn a_stalled_transaction_does_not_hold_its_project_for_ever() {
    let home = home();
    block_on(async {
        let project = home.store().await.project("p");
        let stalled = project.begin().await.unwrap();
        project.begin().await.unwrap().commit().await.unwrap();
        assert!(stalled.commit().await.is_err());
    });
}

#[test]
#[ignore = "needs PostgreSQL: make test-postgres"]
fn a_second_key_is_refused_until_it_replaces_the_first_which_then_signs_no_more() {
    let mut home = home();
    let old = home.remit(&["key"]).expect(0).stdout;
    block_on(async {
        let project = home.store().await.project("p");
        home.env.push(("REMIT_SIGNING_KEY", "ab".repeat(32)));
        assert_has(home.remit(&["runs"]).refusal(), &format!("REMIT_REPLACES_KEY={}", old.trim()));
        project.commit(Draft::new("run_A").end()).await.unwrap();
        home.env.push(("REMIT_REPLACES_KEY", old));
        home.remit(&["runs"]).expect(0);
        assert_has(project.commit(Draft::new("run_B").end()).await.unwrap_err().to_string(), "key has been replaced");
        assert!(project.records("run_B", 0).await.unwrap().is_empty());
    });
}

#[test]
#[ignore = "needs PostgreSQL: make test-postgres"]
fn a_server_that_is_not_on_loopback_must_prove_itself_unless_the_url_says_otherwise() {
    let home = home();
    // This address reaches the test's own server too.
    let url = home.database.as_ref().unwrap().url.replace("127.0.0.1", "0.0.0.0");
    assert_has(home.remit(&["runs", "--database", &url]).refusal(), "sslmode=disable");
    home.remit(&["runs", "--database", &format!("{url}?sslmode=disable")]).expect(0);
}

#[test]
#[ignore = "needs PostgreSQL: make test-postgres"]
fn a_server_proves_itself_by_a_certificate_for_its_name_from_a_known_authority() {
    let (cluster, mut home) = (Cluster::start(), Home::with_database(ECHO_API, None));
    cluster.order("secure").expect(0);
    home.env.push(("REMIT_SIGNING_KEY", SHARED_KEY.into()));
    let (url, authority) = (cluster.url.replace("127.0.0.1", "0.0.0.0"), cluster.file("ca.crt"));
    let named = format!("?sslrootcert={}", authority.display());
    home.write("agent.wasm", probe(json!({})));
    let run = |url: &str| home.remit(&["run", "agent.wasm", "--input", "[]", "--workspace", "work", "--database", url]);
    assert_has(run(&url).refusal(), "UnknownIssuer");
    assert_has(run(&format!("{}{named}&sslmode=verify-full", cluster.url)).refusal(), "not valid for name");
    run(&format!("{url}{named}")).expect(0);
    home.remit(&["verify", "--database", &format!("{url}{named}")]).expect(0);
}
