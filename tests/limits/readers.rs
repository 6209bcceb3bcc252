//! However many of a project's requests wait on runs or read large ones, they hold only so much of a node.

use std::time::Duration;

use axum::body::Body;
use tower::ServiceExt;

use crate::shared::served::*;
use crate::support::*;

/// A run of the probe whose records take about 2 MB.
fn large_run(served: &Served) -> String {
    served.probe(&served.owner, json!([{ "get_bytes": 2_000_000 }]))["run"].as_str().unwrap().to_owned()
}

#[test]
fn a_project_whose_room_is_full_gets_no_stream_wait_or_large_answer_and_others_do() {
    let served = Served::probing(ECHO_API, json!({}));
    let (large, live) = (large_run(&served), served.begin(&served.owner, json!([{ "sleep": 500_000 }])));
    served.remit(&served.owner, &["project", "create", "other"]).expect(0);
    block_on(async {
        let access = served.access().await;
        let get = async |path: String| {
            let request = axum::http::Request::get(format!("{ACME}/runs/{path}"));
            let request = request.header("authorization", format!("Bearer {}", served.owner)).body(Body::empty());
            remit_server::router(access.clone()).oneshot(request.unwrap()).await.unwrap()
        };
        let member = async |project| access.local_operator("tester").enter(project).await.unwrap();
        let (ours, half) = (member("acme").await, 512 << 20);
        let unsent = get(format!("{large}/journal")).await;
        let first_half = ours.hold_for(half).unwrap();
        assert!(unsent.status() == 200 && ours.hold_for(half).is_err(), "an unsent answer keeps its places");
        drop(unsent);

        let full = (first_half, ours.hold_for(half).unwrap());
        for (path, status) in [
            (format!("{large}/journal"), 429),
            (format!("{live}/events"), 429),
            (format!("{live}?wait=true"), 200),
            (large.clone(), 200),
        ] {
            assert_eq!(get(path.clone()).await.status(), status, "{path}");
        }
        drop(full.1);
        let nearly = ours.hold_for(half - (1 << 20)).unwrap();
        assert_eq!(get(format!("{large}/records")).await.status(), 200);
        assert_eq!(get(format!("{large}/records?payloads=true")).await.status(), 429);
        assert!(member("other").await.hold_for(half).is_ok());
        drop((full.0, nearly));
        assert_eq!(get(format!("{live}/events")).await.status(), 200);
    });
}

#[test]
fn large_runs_are_read_one_at_a_time_and_small_ones_meanwhile() {
    let served = Served::probing(ECHO_API, json!({}));
    let (large, small) = (large_run(&served), served.probe(&served.owner, json!([]))["run"].take());
    block_on(async {
        let project = served.home.store().await.project("acme");
        let [mut first, mut second, mut other] =
            [&large, &large, small.as_str().unwrap()].map(|run| project.pages(run));
        let page = first.next().await.unwrap();
        assert!(other.next().await.unwrap().is_some());
        let mut waiting = std::pin::pin!(second.next());
        assert!(tokio::time::timeout(Duration::from_millis(500), &mut waiting).await.is_err());
        drop(first);
        assert_eq!(waiting.await.unwrap(), page);
    });
}

#[test]
fn no_reader_of_a_large_run_holds_up_its_cancelling() {
    let served = Served::probing(&ECHO_API.replace(r#", approval_tier = "none""#, ""), json!({}));
    let waiting = served.probe(&served.owner, json!([{ "get_bytes": 2_000_000 }, { "post": 1 }]));
    assert_eq!(waiting["outcome"], "waiting");
    let run = waiting["run"].as_str().unwrap();
    block_on(async {
        let member = served.access().await.local_operator("tester").enter("acme").await.unwrap();
        let mut reader = member.project.pages(run);
        while reader.next().await.unwrap().is_some() {}
        let cancelling = tokio::spawn({
            let (member, run) = (member.clone(), run.to_owned());
            async move { member.cancel(&run).await }
        });
        while member.project.run(run).await.unwrap().unwrap().end.is_none() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        drop(reader);
        cancelling.await.unwrap().unwrap();
    });
}
