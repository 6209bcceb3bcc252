//! What both databases promise.

pub mod cluster;
mod erasing;
mod load;
mod on_postgres;
mod queue;
mod queue_faults;
mod restores;
mod threads;

use futures_util::future::join_all;
use remit_journal::{Chain, Closing, Commit, Digest, Outcome, Payload, RunEnd, RunStart, Time, did, kind};
use remit_store::edge::{TaskFilter, Tasks};
use remit_store::{Project, Run, RunFilter, Store, Switch};

use crate::support::*;

/// Makes the commits of a run that no guest is behind.
struct Draft {
    chain: Chain,
    start: Option<RunStart>,
}

impl Draft {
    fn new(id: &str) -> Self {
        let (agent, version, caller, engine) = ("a".into(), "1".into(), did("operator", "tester"), "e".into());
        let start =
            RunStart { parent: None, agent, version, digest: Digest::of(b""), caller, engine, started_at: Time(1) };
        Self { chain: Chain::new(id.into()), start: Some(start) }
    }

    fn step(&mut self) -> Commit {
        self.step_with(json!({ "import": "tool:api/get", "status": "ok" }))
    }

    fn step_with(&mut self, body: Value) -> Commit {
        let record =
            self.chain.append(&did("agent", "a"), kind::CALL, Time::now(), &body, [Payload::whole("request", "{}")]);
        Commit {
            run: self.chain.thread().clone(),
            epoch: 0,
            start: self.start.take(),
            records: vec![record],
            closing: None,
        }
    }

    fn park(&mut self) -> Commit {
        Commit { closing: Some(Closing::Park), ..self.step() }
    }

    fn end(&mut self) -> Commit {
        let commit = self.step();
        let end = RunEnd {
            ending: Outcome::Completed.into(),
            usage: Default::default(),
            head: commit.records[0].id,
            ended_at: Time(2),
        };
        Commit { closing: Some(Closing::End(end)), ..commit }
    }
}

/// A home whose runs are drafts, which do not replay.
fn home() -> Home {
    let mut home = Home::new("");
    home.is_altered = true.into();
    home
}

async fn find(project: &Project, id: &str) -> Run {
    project.runs(RunFilter { prefix: id, limit: 1, ..Default::default() }).await.unwrap().remove(0)
}

async fn ids(project: &Project, filter: RunFilter<'_>) -> Vec<String> {
    project.runs(filter).await.unwrap().into_iter().map(|run| run.run).collect()
}

/// Writes `commits` in one group, and says of each whether its project had a switch on.
async fn together<const N: usize>(store: &Store, commits: [(&str, Commit); N]) -> Vec<anyhow::Result<bool>> {
    // SQLite's writer has a thread of its own, and would otherwise begin with the first.
    let in_the_way = store.project("other").begin().await.unwrap();
    let written = commits.map(|(project, commit)| store.project(project).commit(commit));
    in_the_way.commit().await.unwrap();
    join_all(written).await.into_iter().map(|written| Ok(written?.1)).collect()
}

#[test]
fn a_lost_run_fails_alone_in_a_shared_commit() {
    let home = home();
    block_on(async {
        let (store, other) = (home.store().await, home.store().await.project("p"));
        let (project, mut drafts) = (store.project("p"), ["run_A", "run_B", "run_C"].map(Draft::new));
        assert!(together(&store, drafts.each_mut().map(|draft| ("p", draft.step()))).await.iter().all(Result::is_ok));
        assert_eq!((store.stats().transactions, store.stats().records), (1, 3));
        other.take_over(&find(&other, "run_B").await).await.unwrap().unwrap();
        let written = together(&store, drafts.each_mut().map(|draft| ("p", draft.end()))).await;
        assert_eq!(written.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, true]);
        assert_has(written[1].as_ref().unwrap_err().to_string(), "another process has taken over");
        assert_eq!(project.records("run_B", 0).await.unwrap().len(), 1);
        assert!(store.project("q").commit(Commit { epoch: 1, ..drafts[1].step() }).await.is_err());
    });
}

#[test]
fn of_an_ending_and_a_takeover_that_race_exactly_one_wins() {
    let home = home();
    block_on(async {
        let (ours, theirs) = (home.store().await.project("p"), home.store().await.project("p"));
        for round in 0..60 {
            let id = format!("run_{round:02}");
            let mut draft = Draft::new(&id);
            ours.commit(draft.step()).await.unwrap();
            let run = find(&theirs, &id).await;
            let (ended, taken) = tokio::join!(ours.commit(draft.end()), theirs.take_over(&run));
            assert_ne!(ended.is_ok(), taken.as_ref().unwrap().is_some(), "{ended:?} {taken:?}");
            assert_eq!(find(&ours, &id).await.end.is_some(), ended.is_ok());
        }
    });
}

#[test]
fn a_run_is_abandoned_only_once_no_live_process_holds_it() {
    let home = home();
    block_on(async {
        let (store, observer) = (home.store().await, home.store().await);
        let (project, seen) = (store.project("p"), observer.project("p"));
        let [mut held, mut released, mut waiting, mut ended] = ["run_A", "run_B", "run_C", "run_D"].map(Draft::new);
        for commit in
            [held.step(), released.step(), waiting.park(), ended.step(), ended.end(), Draft::new("run_E").end()]
        {
            project.commit(commit).await.unwrap();
        }
        assert_eq!(store.held().await.unwrap(), ["run_A", "run_B"].map(|run| ("p".to_owned(), run.to_owned())));
        assert!(observer.held().await.unwrap().is_empty() && observer.abandoned().await.unwrap().is_empty());
        assert!(seen.is_running(&find(&seen, "run_B").await) && !seen.release("run_B").await.unwrap());

        assert!(project.release("run_B").await.unwrap() && !project.release("run_D").await.unwrap());
        let run = find(&project, "run_B").await;
        assert!(!run.is_waiting() && !project.is_running(&run) && project.commit(released.step()).await.is_err());
        let abandoned = async |count| {
            until(async || observer.abandoned().await.unwrap().len() >= count).await;
            Vec::from_iter(
                observer.abandoned().await.unwrap().iter().map(|(project, run)| format!("{project} {}", run.run)),
            )
        };
        assert_eq!(abandoned(1).await, ["p run_B"]);
        store.close().await;
        drop((store, project));
        assert_eq!(abandoned(2).await, ["p run_A", "p run_B"]);
        for (outcome, expected) in
            [("unended", &["run_C", "run_B", "run_A"][..]), ("waiting", &["run_C"]), ("completed", &["run_E", "run_D"])]
        {
            assert_eq!(
                ids(&seen, RunFilter { outcome: Some(outcome), limit: 9, ..Default::default() }).await,
                expected
            );
        }
    });
}

#[test]
fn a_projects_waiting_runs_are_counted_however_many_others_wait() {
    let home = home();
    block_on(async {
        let store = home.store().await;
        let [quiet, busy] = ["quiet", "busy"].map(|name| store.project(name));
        quiet.commit(Draft::new("run_A").park()).await.unwrap();
        let parked = join_all((0..1001).map(|number| busy.commit(Draft::new(&format!("run_B{number}")).park()))).await;
        assert!(parked.iter().all(Result::is_ok));
        assert_eq!([quiet.count_waiting(1000).await.unwrap(), busy.count_waiting(1000).await.unwrap()], [1, 1000]);
    });
}

#[test]
fn a_run_that_has_waited_is_held_again_by_whoever_takes_it_up() {
    let home = home();
    block_on(async {
        let store = home.store().await;
        let (project, [mut at_once, mut later]) = (store.project("p"), ["run_A", "run_B"].map(Draft::new));
        for commit in [at_once.park(), later.step(), later.park()] {
            project.commit(commit).await.unwrap();
        }
        for (held, run) in ["run_A", "run_B"].into_iter().enumerate() {
            assert_eq!(store.held().await.unwrap().len(), held);
            project.take_over(&find(&project, run).await).await.unwrap().unwrap();
        }
        assert_eq!(store.held().await.unwrap().len(), 2);
    });
}

/// Waits until `holds`.
async fn until(holds: impl AsyncFn() -> bool) {
    for _ in 0..1200 {
        if holds().await {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    panic!("it never came to hold");
}

#[test]
fn runs_come_in_pages_and_by_parent() {
    let home = home();
    block_on(async {
        let project = home.store().await.project("p");
        for (id, parent) in [("run_A", None), ("run_B", Some("run_A")), ("run_C", None), ("run_D", Some("run_A"))] {
            let mut draft = Draft::new(id);
            draft.start.as_mut().unwrap().parent = parent.map(Into::into);
            project.commit(draft.end()).await.unwrap();
        }
        let two = RunFilter { limit: 2, ..Default::default() };
        assert_eq!(ids(&project, two).await, ["run_D", "run_C"]);
        assert_eq!(ids(&project, RunFilter { before: Some("run_C"), ..two }).await, ["run_B", "run_A"]);
        assert_eq!(ids(&project, RunFilter { before: Some("run_D"), prefix: "run_A", ..two }).await, ["run_A"]);
        assert_eq!(ids(&project, RunFilter { parent: Some("run_A"), ..two }).await, ["run_D", "run_B"]);
    });
}

#[test]
fn each_task_is_listed_once_however_far_the_tally_has_got() {
    let home = home();
    block_on(async {
        let project = home.store().await.project("p");
        let begin = async |id: &str, endpoint: &str| {
            let (mut draft, origin) =
                (Draft::new(id), json!({ "endpoint": endpoint, "message": id, "context": id, "correlation": id }));
            project.commit(draft.step_with(json!({ "a2a": origin }))).await.unwrap();
            draft
        };
        let caller = did("operator", "tester");
        let tasks = Tasks { project: &project, caller: &caller, agent: "a", endpoint: "desk" };
        let listed = async |filter: TaskFilter| {
            let (rows, count) = tasks.list(&TaskFilter { limit: 9, ..filter }).await.unwrap();
            assert_eq!(rows.len() as u64, count);
            Vec::from_iter(rows.into_iter().map(|row| row.run.run)).join(" ")
        };
        for (id, endpoint) in [("run_A", "desk"), ("run_B", "other")] {
            project.commit(begin(id, endpoint).await.end()).await.unwrap();
        }
        let (mut parked, _running) = (begin("run_C", "desk").await, begin("run_D", "desk").await);
        project.commit(parked.park()).await.unwrap();
        project.tally().await.unwrap();
        project.commit(begin("run_E", "desk").await.end()).await.unwrap();
        for _ in 0..2 {
            assert_eq!(listed(TaskFilter::default()).await, "run_C run_D run_E run_A");
            assert_eq!(
                listed(TaskFilter { outcomes: Some(vec!["completed"]), ..Default::default() }).await,
                "run_E run_A"
            );
            assert_eq!(listed(TaskFilter { context: Some("run_E".into()), ..Default::default() }).await, "run_E");
            project.tally().await.unwrap();
        }
    });
}

#[test]
fn text_with_nul_stays_as_it_was_given() {
    let (home, odd) = (home(), "a\0b\x01\x01\x02 \\u0000");
    block_on(async {
        let store = home.store().await;
        let (project, mut draft) = (store.project(odd), Draft::new("run_A"));
        draft.start.as_mut().unwrap().agent = odd.into();
        let (commit, _) = project
            .commit(draft.step_with(json!({ "note": odd, "import": "i\\u0000", "status": "ok" })))
            .await
            .unwrap();
        assert_eq!(project.records("run_A", 0).await.unwrap(), commit.records);
        assert_eq!(project.agents().await.unwrap(), [(odd.into(), 1)]);
        assert_eq!(project.used_imports(odd).await.unwrap(), ["i\\u0000"]);
        assert!(project.effects(odd).await.unwrap().is_empty());
        assert!(store.project("a").agents().await.unwrap().is_empty());

        for name in [odd.to_uppercase(), odd.into()] {
            let mut transaction = project.begin().await.unwrap();
            transaction.set_switch(&Switch { kind: "agent".into(), name, by: odd.into(), at: Time(1) }).await.unwrap();
            transaction.commit().await.unwrap();
        }
        assert_eq!(Vec::from_iter(project.switches().await.unwrap().into_iter().map(|switch| switch.by)), [odd]);
        assert!(project.commit(draft.step()).await.unwrap().1);
        assert!(project.begin().await.unwrap().lift_switch("agent", odd).await.unwrap());
    });
}

#[test]
fn a_database_is_refused_without_a_key_or_a_good_url_and_its_password_is_never_shown() {
    let mut home = Home::with_database("", None);
    let refusal = |home: &Home, url: &str| {
        let refusal = home.remit(&["runs", "--database", url]).refusal();
        assert!(!refusal.contains("hunter2"), "{refusal}");
        refusal
    };
    // It is no database, so nothing that gets as far as connecting succeeds.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    assert_has(refusal(&home, &format!("postgres://u:hunter2@{address}/d")), "openssl rand -hex 32");
    home.env.push(("REMIT_SIGNING_KEY", SHARED_KEY.into()));
    for (url, cause) in [
        (format!("mysql://u:hunter2@{address}/d"), "must start with postgres://"),
        (format!("postgres://{address}/hunter2@{address}/d"), "percent-encoded"),
        (format!("postgres://{address}/d?sslmode=hunter2"), "malformed"),
        (format!("postgres://{address}/d?pasword=hunter2"), "a parameter other than"),
        (format!(" PostgreSQL://u:hunter2@{address}/d\r\n"), &format!("cannot open the store d on {address}")),
    ] {
        assert_has(refusal(&home, &url), cause);
    }
}
