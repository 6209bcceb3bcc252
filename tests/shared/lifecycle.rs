//! A server that is stopped, killed, restored or given a new config.

use super::served::*;
use crate::support::*;

/// Answers every request but the first.
fn hanging_once() -> Server {
    Server::start(|request, _| if request.index == 0 { Reply::Hang } else { Reply::ok(request.index) })
}

fn restarted(Served { node, home, owner }: Served, meanwhile: impl FnOnce(Node, &Home)) -> Served {
    meanwhile(node, &home);
    Served { node: Node::start(&home), home, owner }
}

#[test]
fn a_stopping_server_refuses_new_runs_and_finishes_those_that_it_has() {
    let (api, latch) = held_back(json!(1));
    let served = Served::probing(&api.as_api(""), json!({}));
    let caller = std::thread::scope(|scope| {
        let caller = scope.spawn(|| {
            served.remit(&served.owner, &["run", "probe", "--input", r#"[{"post":{}}]"#, "--project", "acme", "--json"])
        });
        api.wait_for(1);
        served.signal("TERM");
        until(|| served.get("", "/healthz").status == 503);
        served.ask(&served.owner, json!({ "agent": "probe" })).problem(503, "draining");
        latch.set(()).unwrap();
        caller.join().unwrap()
    });
    assert_eq!(caller.expect(0).json()["result"], json!([1]));
    assert_eq!(served.node.terminate().0, Some(0));
}

#[test]
fn runs_that_outlast_the_drain_go_on_at_the_next_start() {
    let api = hanging_once();
    let config = api.as_api("") + "\n[server]\ndrain_seconds = 0";
    let served = Served::probing(&config, json!({ "runtime_policy": { "concurrency_limit": 1 } }));
    let begun = served.begin(&served.owner, json!([{ "get": { "id": 1 } }]));
    api.wait_for(1);
    let in_line = served.begin(&served.owner, json!([{ "get": { "id": 2 } }]));
    let served = restarted(served, |node, _| assert_eq!(node.terminate().0, Some(0)));
    assert!([begun, in_line].iter().all(|run| served.settled(run)["outcome"] == "completed"));
    served.audit();
}

#[test]
fn an_effect_that_a_killed_server_had_begun_waits_for_a_person_and_is_not_repeated() {
    let api = hanging_once();
    let served = Served::probing(&api.as_api(""), json!({}));
    let run = served.begin(&served.owner, json!([{ "post": {} }, { "post": {} }]));
    api.wait_for(1);
    let served = restarted(served, |node, _| drop(node));
    assert_eq!(served.settled(&run)["outcome"], "waiting");
    assert_eq!(served.column(&format!("{ACME}/decisions"), "subject"), ["unknown_result"]);
    let settled = served.post(
        &served.owner,
        &format!("{ACME}/decisions/{run}/approve"),
        json!({ "result": "seen", "wait": true }),
    );
    assert_eq!(settled.expect(200)["result"], json!(["seen", 1]));
    served.audit();
}

#[test]
fn after_a_restore_unfinished_runs_wait_for_a_person() {
    let api = Server::start(|request, _| if request.index < 2 { Reply::Hang } else { Reply::ok(1) });
    let served = Served::probing(&api.as_api(""), json!({}));
    let runs = [(); 2].map(|()| served.begin(&served.owner, json!([{ "get": { "id": 1 } }, { "post": {} }])));
    api.wait_for(2);
    let served = restarted(served, |node, home| {
        if home.database.is_some() {
            drop(node);
            return drop(home.remit(&["restored"]).expect(0));
        }
        home.remit(&["backup", "copy.db"]).expect(0);
        drop(node);
        for name in ["remit.db-wal", "remit.db-shm"] {
            std::fs::remove_file(home.path("data/remit").join(name)).unwrap();
        }
        std::fs::copy(home.path("copy.db"), home.path("data/remit/remit.db")).unwrap();
    });
    let [kept, given_up] = runs.map(|run| served.settled(&run));
    assert_eq!(
        (served.column(&format!("{ACME}/decisions"), "subject"), api.requests().len()),
        (vec!["restored".to_owned(); 2], 2)
    );
    assert_eq!(served.decide(&served.owner, &given_up, "decline").field(200, "outcome"), "cancelled");
    assert_eq!(served.decide(&served.owner, &kept, "approve").expect(200)["result"], json!([1, 1]));
    served.audit();
}

#[test]
fn a_reload_brings_new_settings_and_policies_and_a_faulty_one_changes_nothing() {
    let served = Served::probing(ECHO_API, json!({}));
    let posted = || served.probe(&served.owner, json!([{ "post": 1 }]))["result"][0].to_string();
    let reload = || served.post(&served.owner, &format!("{INSTANCE}/reload"), Value::Null);
    let configure = |more: &str| served.home.write("config/remit/remit.toml", format!("{ECHO_API}{more}"));
    configure("[policy.packs]\nall = 'all.cedar'");
    served.home.write("config/remit/all.cedar", "forbid (principal, action, resource);");
    assert_eq!((posted(), reload().status), ("1".into(), 204));
    assert_has(posted(), "denied");

    served.home.write("config/remit/all.cedar", "forbid (");
    assert_has(reload().problem(422, "bad_config"), "all.cedar");
    configure("[teirs]");
    assert_has(reload().problem(422, "bad_config"), "did you mean `tiers`");
    configure("[server]\nsandboxes = 9");
    assert_has(reload().problem(422, "bad_config"), "restart");
    assert_has(posted(), "denied");
    configure("");
    served.signal("HUP");
    until(|| posted() == "1");
}
