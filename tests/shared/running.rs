//! Starting, following and cancelling runs.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use super::served::*;
use crate::support::*;

#[test]
fn a_run_is_its_callers_and_records_the_version_that_it_pinned() {
    let served = Served::probing(CONFIG, json!({}));
    let (ada, entry) = (
        served.token("acme", "ada", "operator"),
        served.get(&served.owner, &format!("{ACME}/agents/probe")).expect(200),
    );
    let envelope = served.probe(&ada, json!([{ "post": { "n": 1 } }]));
    assert_eq!((&envelope["result"], &envelope["digest"]), (&json!([{ "n": 1 }]), &entry["digest"]));
    served.upload(ACME, probe(json!({ "version": "2.0.0" }))).expect(201);
    let run = envelope["run"].as_str().unwrap();
    assert_eq!(served.settled(run), envelope);
    let start = &served.get(&ada, &format!("{ACME}/runs/{run}/records?limit=1")).expect(200)["items"][0];
    assert_eq!(
        [&start["actor"], &start["body"]["definition"], &start["body"]["digest"], &start["body"]["tier"]],
        [&json!("did:remit:user:ada"), &entry["id"], &entry["digest"], &json!("standard")]
    );
    assert_eq!(served.probe(&ada, json!([]))["version"], "2.0.0");
    served.ask(&ada, json!({ "agent": entry["id"] })).problem(409, "agent_archived");
    served.ask(&ada, json!({ "agent": "absent" })).problem(404, "agent_not_found");
    served.ask(&ada, json!({ "agent": "probe", "task": "absent" })).problem(422, "bad_task");
    served.ask(&ada, json!({ "agent": "probe", "subject": "bob" })).problem(403, "permission_denied");
    for (query, versions) in
        [("actor=ada", "2.0.0 1.0.0"), ("version=1.0.0", "1.0.0"), ("import=tool:api/", "1.0.0"), ("until=1d", "")]
    {
        assert_eq!(served.column(&format!("{ACME}/runs?{query}"), "version").join(" "), versions);
    }
    served.audit();
}

#[test]
fn a_run_can_be_polled_and_followed_from_any_record() {
    let (api, latch) = held_back(json!("done"));
    let served = Served::probing(&api.as_api(""), json!({}));
    let path = format!("{ACME}/runs/{}", served.begin(&served.owner, json!([{ "post": {} }])));
    api.wait_for(1);
    assert_eq!(served.get(&served.owner, &path).field(200, "outcome"), "running");
    let follow = |headers: &[(&str, &str)]| {
        served.try_send(&served.owner, &format!("GET {path}/events?payloads=true"), headers, Vec::new()).unwrap()
    };
    let events = |answer: Answer| -> Vec<Value> {
        assert_eq!(answer.headers["content-type"], "text/event-stream");
        answer.text.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect()
    };
    let live = block_on(async {
        let client = reqwest::Client::builder().tls_certs_only([]).no_proxy().build().unwrap();
        let mut stream =
            client.get(format!("{}{path}/events", served.url)).bearer_auth(&served.owner).send().await.unwrap();
        let first = stream.chunk().await.unwrap().unwrap();
        latch.set(()).unwrap();
        String::from_utf8([first, stream.bytes().await.unwrap()].concat()).unwrap()
    });
    assert_eq!(Vec::from_iter(live.lines().filter_map(|line| line.strip_prefix("id: "))), ["0", "1", "2", "3"]);
    let records = served.get(&served.owner, &format!("{path}/records?payloads=true")).expect(200)["items"].take();
    assert_eq!(records[3]["payloads"]["result"], r#"["done"]"#);
    assert_eq!(json!(events(follow(&[]))), records);
    assert_eq!(events(follow(&[("last-event-id", "1")])), records.as_array().unwrap()[2..]);
    assert!(events(follow(&[("last-event-id", "3")])).is_empty());
    follow(&[("last-event-id", "x")]).problem(422, "bad_cursor");
}

#[test]
fn a_run_is_cancelled_by_its_caller_or_by_someone_who_may_stop_others() {
    let served = Served::probing(CONFIG, json!({}));
    let [ada, bob, boss] = [("ada", "operator"), ("bob", "operator"), ("boss", "manager")]
        .map(|(name, role)| served.token("acme", name, role));
    for (by, step) in [(&ada, json!({ "sleep": 500_000 })), (&boss, json!("spin"))] {
        let run = served.begin(&ada, json!([step]));
        let cancel = |token| served.post(token, &format!("{ACME}/runs/{run}/cancel"), Value::Null);
        cancel(&bob).problem(403, "permission_denied");
        assert!([200, 202].contains(&cancel(by).status));
        assert_eq!(served.settled(&run)["outcome"], "cancelled");
        cancel(by).problem(409, "run_ended");
    }
    until(|| served.get(&ada, &format!("{ACME}/switches")).expect(200)["switches"] == json!([]));
    served.audit();
}

#[test]
fn a_kill_switch_or_a_suspension_ends_runs_and_refuses_more_in_its_own_project_alone() {
    let served = Served::probing(CONFIG, json!({ "policy_bindings": { "kill_switch_group": "risky" } }));
    let (owner, new) = (&served.owner, json!({ "agent": "probe", "input": [], "wait": true }));
    served.upload(RIVAL, probe(json!({ "policy_bindings": { "kill_switch_group": "risky" } }))).expect(201);
    let switch = |to: &str, target: &Value| {
        drop(served.post(owner, &format!("{ACME}/switches/{to}"), target.clone()).expect(200))
    };
    for target in [json!({ "agent": "PROBE" }), json!({ "group": "risky" })] {
        let run = served.begin(owner, json!([{ "sleep": 500_000 }]));
        switch("on", &target);
        assert_eq!(served.settled(&run)["outcome"], "cancelled");
        served.ask(owner, new.clone()).problem(409, "kill_switch");
        assert_eq!(served.post(owner, &format!("{RIVAL}/runs"), new.clone()).field(200, "outcome"), "completed");
        switch("off", &target);
    }
    let run = served.begin(owner, json!([{ "sleep": 500_000 }]));
    served.change(ACME, json!({ "suspended": true }));
    assert_eq!(served.settled(&run)["outcome"], "cancelled");
    served.ask(owner, new).problem(403, "project_suspended");
}

#[test]
fn an_idempotency_key_gives_one_run_however_it_is_raced_and_is_its_callers_alone() {
    let api = Server::start(|request, _| Reply::ok(request.index));
    let served = Served::probing(&api.as_api(""), json!({}));
    let (ada, other) = (served.token("acme", "ada", "operator"), Node::start(&served.home));
    let new = |wait| json!({ "agent": "probe", "input": [{ "post": {} }], "wait": wait });
    let runs: [String; 8] = at_once(|n| {
        loop {
            match [&served.node, &other][n % 2].start_once(&ada, "k", &new(n < 4)).unwrap() {
                answer if answer.status == 429 => drop(answer.problem(429, "first_request_under_way")),
                answer => break answer.field(if n < 4 { 200 } else { answer.status }, "run"),
            }
        }
    });
    assert!(runs.iter().all(|run| *run == runs[0]), "{runs:?}");
    assert_eq!(served.start_once(&ada, "k", &new(true)).unwrap().expect(200)["result"], json!([0]));
    served.start_once(&ada, "k", &json!({ "agent": "probe" })).unwrap().problem(409, "idempotency_key_reused");
    served.start_once(&ada, &"k".repeat(257), &new(true)).unwrap().problem(422, "bad_idempotency_key");
    assert_eq!(served.start_once(&served.owner, "k", &new(true)).unwrap().expect(200)["result"], json!([1]));
    assert_eq!(api.requests().len(), 2);
}

#[test]
fn a_caller_who_hangs_up_at_any_moment_gets_one_run_by_asking_again_under_the_same_key() {
    let api = Server::start(|_, _| Reply::ok(1));
    let served = Served::probing(&api.as_api(""), json!({}));
    let (new, owner) = (json!({ "agent": "probe", "input": [{ "post": {} }], "wait": true }), &served.owner);
    let (address, body) = (served.url.trim_prefix("http://"), new.to_string());
    for key in 0..40 {
        let head = format!("POST {ACME}/runs HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {owner}");
        let rest = format!("content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        let mut connection = TcpStream::connect(address).unwrap();
        connection.write_all(format!("{head}\r\nidempotency-key: {key}\r\n{rest}").as_bytes()).unwrap();
        std::thread::sleep(Duration::from_micros(250 * key));
        drop(connection);
        until(|| match served.start_once(owner, &key.to_string(), &new).unwrap() {
            answer if answer.status == 429 => false,
            answer => answer.field(200, "outcome") == "completed",
        });
    }
    assert_eq!(api.requests().len(), 40);
}

#[test]
fn the_command_line_does_the_same_against_a_server() {
    let served = Served::probing(&ECHO_API.replace(r#", approval_tier = "none""#, ""), json!({}));
    let ada = served.token("acme", "ada", "manager");
    let remit = |line: &str| served.remit(&ada, &line.split(' ').collect::<Vec<_>>());
    let json = |line: &str, code| remit(&format!("{line} --json")).expect(code).json();
    assert_has(remit("run probe --preview").expect(0).stderr, "tool:api/post");
    assert_has(remit("run probe --workspace work").refusal(), "has no --workspace");
    assert_has(remit("run probe --allow-shell").refusal(), "--allow-shell");
    let post = r#"run probe --input [{"post":7}]"#;
    let waiting = json(&format!("{post} --idempotency-key k"), 3);
    assert_eq!(json(&format!("{post} --idempotency-key k"), 3)["decision"], waiting["decision"]);
    assert_eq!(json("decisions", 0)[0]["id"], waiting["decision"]);
    assert_eq!(json("approve last", 0)["result"], json!([7]));
    assert_has(remit("log last").expect(0).stdout, "tool:api/post");
    remit("export last -o run.export").expect(0);
    served.home.remit(&["verify", "run.export"]).expect(0);
    json(post, 3);
    assert_has(json("decline last --reason never", 0)["result"].to_string(), "denied");
    assert_eq!(json(&format!("{post} --no-wait"), 1)["reason"], "decision_required");

    assert_eq!(json(r#"run probe --input [{"sleep":500000}] --detach"#, 0)["outcome"], "running");
    remit("cancel last").expect(0);
    assert_eq!(served.settled("last")["outcome"], "cancelled");
    assert_eq!(json("runs --outcome completed", 0).as_array().unwrap().len(), 2);
    assert_has(remit("kill --agent probe").expect(0).stdout, "stopped by did:remit:user:ada");
    assert_has(remit(post).refusal(), "kill_switch");
    remit("kill --agent probe --lift").expect(0);
    assert_eq!(json("usage", 0)[0]["runs"], 4);
    assert_has(remit("reload").refusal(), "permission_denied");
    served.remit(&served.owner, &["reload"]).expect(0);
    assert_eq!(
        served.home.remit(&["run", "probe", "--input", "[]", "--project", "acme", "--json"]).expect(0).json()["result"],
        json!([])
    );
}
