//! Webhooks: what is sent, to whom, how it is signed, and what follows a failure.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::served::*;
use crate::support::*;

const KEY: [u8; 32] = [7; 32];

fn secret(key: [u8; 32]) -> String {
    format!("whsec_{}", BASE64.encode(key))
}

fn hook(name: &str, receiver: &Server, settings: &str) -> String {
    format!("[webhooks.{name}]\nurl = \"{}/{name}\"\nsecret_env = \"HOOK_SECRET\"\n{settings}\n", receiver.url)
}

/// A home in which the probe's `post` waits for a person.
fn home(hooks: &str) -> Home {
    let mut home = Home::new(&format!("{}{hooks}", ECHO_API.replace(r#", approval_tier = "none""#, "")));
    home.env.push(("HOOK_SECRET", secret(KEY)));
    home
}

/// Publishes the probe as `probe` in both projects.
pub fn with_probe(home: Home, changes: Value) -> Served {
    let served = Served::of(home);
    for project in [ACME, RIVAL] {
        served.call(&served.owner, &format!("PATCH {project}"), json!({ "enable": ["api"] })).expect(200);
        served.upload(project, probe(changes.clone())).expect(201);
    }
    served
}

pub fn run(served: &Served, project: &str, agent: &str, input: Value) -> Value {
    served
        .post(&served.owner, &format!("{project}/runs"), json!({ "agent": agent, "input": input, "wait": true }))
        .expect(200)
}

fn is_signed(request: &Request, key: [u8; 32]) -> bool {
    let signed =
        [request.headers["webhook-id"].as_str(), &request.headers["webhook-timestamp"], &request.body].join(".");
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), signed.as_ref());
    request.headers["webhook-signature"].split(' ').any(|signature| signature == format!("v1,{}", BASE64.encode(tag)))
}

fn accepting() -> Server {
    Server::start(|_, _| Reply::ok(""))
}

#[test]
fn requests_and_events_arrive_signed_under_their_records_ids() {
    let receiver = accepting();
    let served = with_probe(home(&hook("all", &receiver, "")), json!({}));
    let steps =
        json!([{ "emit": "undeclared" }, { "emit": "probed" }, { "emit": "probed" }, { "post": { "part": "bolt" } }]);
    let envelope = run(&served, ACME, "probe", steps);
    receiver.wait_for(3);
    let ids = served.column(&format!("{ACME}/runs/last/records"), "id");
    let mut requests = receiver.requests();
    requests.sort_by_key(|request| request.json()["data"]["clock"].as_u64());
    for request in &requests {
        let data = &request.json()["data"];
        assert!(is_signed(request, KEY) && !is_signed(request, [8; 32]));
        assert_eq!(request.headers["webhook-id"], ids[data["clock"].as_u64().unwrap() as usize]);
        assert_eq!(json!([data["project"], data["run"], data["agent"]]), json!(["acme", envelope["run"], "probe"]));
    }
    for event in requests[..2].iter().map(Request::json) {
        assert_eq!(
            json!([event["type"], event["data"]["name"], event["data"]["payload"]]),
            json!(["event.emitted", "probed", { "n": 1 }])
        );
    }
    let asked = requests[2].json();
    assert_eq!(
        json!([asked["type"], asked["data"]["decision"], asked["data"]["import"], asked["data"]["request"]]),
        json!(["decision.requested", envelope["decision"], "tool:api/post", r#"{"part":"bolt"}"#])
    );
}

#[test]
fn content_that_an_earlier_record_holds_arrives_too() {
    let receiver = accepting();
    let served = with_probe(home(&hook("all", &receiver, "")), json!({}));
    let long = json!("bolt ".repeat(100));
    run(&served, ACME, "probe", json!([{ "get": long }, "now", { "post": long }]));
    receiver.wait_for(1);
    assert_eq!(receiver.last().json()["data"]["request"].as_str(), Some(long.to_string().as_str()));
}

#[test]
fn a_webhook_gets_only_its_events_its_projects_and_the_content_that_it_may_have() {
    let receiver = accepting();
    let hooks = [
        hook("asks", &receiver, "events = ['decision.requested']\nprojects = [' ACME']\ncontent = false"),
        hook("rivals", &receiver, "events = ['event.emitted']\nprojects = ['rival']\ncontent = false"),
    ];
    let served = with_probe(home(&hooks.concat()), json!({}));
    for project in [ACME, RIVAL] {
        run(&served, project, "probe", json!([{ "emit": "probed" }, { "post": "bolt" }]));
    }
    receiver.wait_for(2);
    // Stopping lets the deliveries in hand finish.
    assert_eq!(served.node.terminate().0, Some(0));
    let told = |request: &Request| {
        let Value::Object(data) = &request.json()["data"] else { panic!("{request:?}") };
        assert!(["request", "message", "payload"].iter().all(|key| data.get(*key).is_none_or(Value::is_null)));
        format!("{} {} {}", request.line, data["project"], request.json()["type"])
    };
    let mut told: Vec<_> = receiver.requests().iter().map(told).collect();
    told.sort();
    assert_eq!(told, [r#"POST /asks "acme" "decision.requested""#, r#"POST /rivals "rival" "event.emitted""#]);
}

#[test]
fn a_redirect_or_a_silence_is_a_failure_and_is_tried_again_under_the_same_id() {
    let elsewhere = accepting();
    let location = elsewhere.url.clone();
    let receiver = Server::start(move |request, server| {
        match (server.lines().iter().filter(|line| **line == request.line).count(), request.line.as_str()) {
            (1, "POST /moved") => Reply::status(307, "").header("location", &location),
            (1, _) => Reply::Hang,
            _ => Reply::ok(""),
        }
    });
    let hooks = hook("moved", &receiver, "") + &hook("silent", &receiver, "timeout_ms = 200");
    let served = with_probe(home(&hooks), json!({}));
    run(&served, ACME, "probe", json!([{ "emit": "probed" }]));
    receiver.wait_for(4);
    let requests = receiver.requests();
    assert!(requests.iter().all(|request| request.headers["webhook-id"] == requests[0].headers["webhook-id"]));
    assert_eq!(elsewhere.lines(), [""; 0]);
    let metrics = served.get(&served.owner, "/metrics").text;
    for name in ["moved", "silent"] {
        assert_has(&metrics, &format!("remit_webhook_attempts_total{{webhook=\"{name}\",result=\"failed\"}} 1\n"));
    }
}

#[test]
fn a_named_local_project_is_delivered_by_the_next_server_less_what_was_erased() {
    let (receiver, home) = (accepting(), home(""));
    home.write("secrets", format!("\u{feff}{}\r\n{}\r\n", secret(KEY), secret([8; 32])));
    let named =
        hook("named", &receiver, "projects = ['local']").replace("HOOK_SECRET", home.path("secrets").to_str().unwrap());
    home.write("config/remit/remit.toml", [ECHO_API, &named, &hook("shared", &receiver, "")].concat());
    home.run(probe(json!({ "memory_profile": { "retention_class": "ephemeral" } })), json!([{ "emit": "probed" }]));
    home.remit(&["prune"]).expect(0);
    home.is_altered.store(true, std::sync::atomic::Ordering::Relaxed);
    assert_eq!(receiver.lines(), [""; 0]);

    let node = Node::start(&home);
    receiver.wait_for(1);
    node.terminate();
    let request = receiver.last();
    assert_eq!(receiver.lines(), ["POST /named"]);
    assert!(is_signed(&request, KEY) && is_signed(&request, [8; 32]));
    assert_eq!(
        (&request.json()["data"]["project"], &request.json()["data"]["payload"]),
        (&json!("local"), &Value::Null)
    );
}

#[test]
fn a_webhook_that_could_not_work_is_refused_with_its_cause() {
    let good = "url = 'https://example.com'\nsecret_env = 'S'\n";
    for (settings, cause) in [
        ("url = 'ftp://example.com'\nsecret_env = 'S'".into(), "`url` is not an address"),
        ("url = 'https://me:hunter2@example.com'\nsecret_env = 'S'".into(), "holds a credential"),
        ("url = 'https://example.com'".into(), "secret_env"),
        (format!("{good}events = ['event.emited']"), "did you mean `event.emitted`"),
        (format!("{good}projects = []"), "nothing would be sent"),
        (format!("{good}timeout_ms = 0"), "`timeout_ms` is from 1"),
    ] {
        let refusal = Home::new(&format!("[webhooks.ops]\n{settings}")).remit(&["project", "list"]).refusal();
        assert_has(&refusal, cause);
        assert!(!refusal.contains("hunter2"));
    }
}
