//! `remit serve` on a free port, and calls to it.

use std::io::{BufRead, BufReader, Read};
use std::process::Child;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use remit_build::Package;
use remit_definition::Manifest;
use remit_service::access::Access;
use remit_service::{Config, Instance};
use reqwest::header::HeaderMap;
use tokio::runtime::Runtime;

use crate::support::*;

/// How long anything is waited for.
const PATIENCE: Duration = Duration::from_secs(120);

/// Two tools, a model route and a tier.
pub const CONFIG: &str = r#"
[tools.api]
kind = "echo"
operations.get = { side_effect_class = "none" }
operations.post = { side_effect_class = "external-write", approval_tier = "none" }
[tools.payments]
kind = "echo"
operations.refund = { side_effect_class = "external-write" }
[models.default]
api = "openai-chat"
base_url = "http://127.0.0.1:1/v1"
model = "none"
[tiers.gold]
"#;

/// One `remit serve`, which ends when this is dropped.
pub struct Node {
    child: Child,
    pub url: String,
    /// The owner's token, if this node printed one.
    pub printed: Option<String>,
    client: reqwest::Client,
    runtime: Runtime,
}

/// An instance with one node, and the projects `acme` and `rival`.
pub struct Served {
    pub node: Node,
    pub home: Home,
    /// The token of the instance's owner.
    pub owner: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Node {
    pub fn start(home: &Home) -> Self {
        let mut child = home.spawn(&["serve", "--listen", "127.0.0.1:0"]);
        let (mut errors, mut said, mut printed) = (BufReader::new(child.stderr.take().unwrap()), String::new(), None);
        let url = loop {
            assert!(errors.read_line(&mut said).unwrap() > 0, "the server did not start:\n{said}");
            if let Some((_, url)) = said.split_once("Listening on ") {
                break url.trim().to_owned();
            }
        };
        if said.contains("owner's token") {
            printed = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().map(Result::unwrap);
        }
        std::thread::spawn(move || errors.lines().map_while(Result::ok).for_each(|line| eprintln!("server: {line}")));
        let client = reqwest::Client::builder().tls_certs_only([]).no_proxy().build().unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Self { child, url, printed, client, runtime }
    }

    /// Sends `request`, such as `GET /v1/me`. An empty token is none.
    pub fn send(&self, token: &str, request: &str, media_type: &str, body: Vec<u8>) -> Answer {
        self.try_send(token, request, &[("content-type", media_type)], body).unwrap()
    }

    /// The same with any `headers`, to a node that may not answer.
    pub fn try_send(
        &self,
        token: &str,
        request: &str,
        headers: &[(&str, &str)],
        body: Vec<u8>,
    ) -> reqwest::Result<Answer> {
        let (method, path) = request.split_once(' ').unwrap();
        let mut request = self.client.request(method.parse().unwrap(), format!("{}{path}", self.url));
        if !token.is_empty() {
            request = request.bearer_auth(token);
        }
        // The pool cannot see a connection close while nothing drives it.
        for (name, value) in headers.iter().chain([&("connection", "close")]) {
            request = request.header(*name, *value);
        }
        self.runtime.block_on(async {
            let response = request.timeout(PATIENCE).body(body).send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Ok(Answer { status, headers, text: response.text().await? })
        })
    }

    /// Asks for a run in `acme` under an idempotency key.
    pub fn start_once(&self, token: &str, key: &str, new: &Value) -> reqwest::Result<Answer> {
        let headers = [("content-type", "application/json"), ("idempotency-key", key)];
        self.try_send(token, &format!("POST {ACME}/runs"), &headers, new.to_string().into())
    }

    /// Sends the signal `name`, such as `HUP`.
    pub fn signal(&self, name: &str) {
        let order = format!("kill -{name} {}", self.child.id());
        assert!(std::process::Command::new("sh").args(["-c", &order]).status().unwrap().success());
    }

    /// The same with a JSON body, or none where it is null.
    pub fn call(&self, token: &str, request: &str, body: Value) -> Answer {
        self.send(token, request, "application/json", if body.is_null() { Vec::new() } else { body.to_string().into() })
    }

    pub fn get(&self, token: &str, path: &str) -> Answer {
        self.call(token, &format!("GET {path}"), Value::Null)
    }

    pub fn post(&self, token: &str, path: &str, body: Value) -> Answer {
        self.call(token, &format!("POST {path}"), body)
    }

    /// Sends SIGTERM, and gives the exit status and whatever else was printed.
    pub fn terminate(mut self) -> (Option<i32>, String) {
        self.signal("TERM");
        let mut rest = String::new();
        self.child.stdout.take().unwrap().read_to_string(&mut rest).unwrap();
        (self.child.wait().unwrap().code(), rest)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}

impl std::ops::Deref for Served {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

impl Served {
    pub fn new() -> Self {
        Self::of(Home::new(CONFIG))
    }

    pub fn of(home: Home) -> Self {
        let node = Node::start(&home);
        let owner = node.printed.clone().unwrap();
        for name in ["acme", "rival"] {
            node.post(&owner, "/v1/instance/projects", json!({ "name": name })).expect(201);
        }
        Self { node, home, owner }
    }

    /// Asks for a token, as the holder of `by`.
    pub fn issue(&self, by: &str, project: &str, actor: &str, role: &str) -> Answer {
        self.post(by, &format!("/v1/projects/{project}/tokens"), json!({ "actor": actor, "role": role }))
    }

    /// A token from the instance's owner.
    pub fn token(&self, project: &str, actor: &str, role: &str) -> String {
        self.issue(&self.owner, project, actor, role).field(201, "token")
    }

    /// Publishes a Markdown agent with these `keys` under `scope`, as the instance's owner.
    pub fn publish(&self, scope: &str, id: &str, keys: &str) -> Answer {
        let text = format!("---\n{keys}\n---\nDo the work.");
        self.post(&self.owner, &format!("{scope}/agents"), json!({ "name": format!("{id}.agent.md"), "text": text }))
    }

    pub fn upload(&self, scope: &str, component: Vec<u8>) -> Answer {
        self.send(&self.owner, &format!("POST {scope}/components"), "application/octet-stream", component)
    }

    pub fn prompt(&self, scope: &str, key: &str, content: &str) -> Answer {
        self.post(&self.owner, &format!("{scope}/prompts"), json!({ "key": key, "content": content }))
    }

    /// One field of each item of a list, as the instance's owner sees it.
    pub fn column(&self, path: &str, field: &str) -> Vec<String> {
        let page = self.get(&self.owner, path).expect(200);
        page["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item.pointer(&format!("/{field}")).unwrap().as_str().unwrap().into())
            .collect()
    }

    /// The same instance, opened in this process.
    pub async fn access(&self) -> Access {
        Access::open(Instance::open(self.home.locations(), Config::default(), 1).await.unwrap()).await.unwrap()
    }

    /// The manifest inside the component that `name` means in `acme`.
    pub fn manifest(&self, name: &str) -> Manifest {
        block_on(async {
            let member = self.access().await.local_operator("tester").enter("acme").await.unwrap();
            let component = member.resolve_agent(name).await.unwrap().component().await.unwrap();
            Package::read(component).unwrap().agent().manifest().clone()
        })
    }

    /// Runs `remit` against this server.
    pub fn remit(&self, token: &str, arguments: &[&str]) -> Output {
        let mut command = self.home.command(env!("CARGO_BIN_EXE_remit"));
        command.env("REMIT_TOKEN", token).args(["--url", &self.url]).args(arguments).output().unwrap().into()
    }
}

/// Runs in `acme`.
impl Served {
    /// An instance where `acme` may use all that `home`'s config has.
    pub fn enabled(home: Home) -> Self {
        let (everything, served) = (Config::load(&home.locations()).unwrap().enableable(), Self::of(home));
        served.change(ACME, json!({ "enable": everything }));
        served
    }

    /// The same, with the probe published.
    pub fn probing(config: &str, changes: Value) -> Self {
        let served = Self::enabled(Home::new(config));
        served.upload(ACME, probe(changes)).expect(201);
        served
    }

    pub fn change(&self, project: &str, change: Value) {
        self.call(&self.owner, &format!("PATCH {project}"), change).expect(200);
    }

    pub fn ask(&self, token: &str, new: Value) -> Answer {
        self.post(token, &format!("{ACME}/runs"), new)
    }

    /// Runs the probe on `steps` until it ends or waits.
    pub fn probe(&self, token: &str, steps: Value) -> Value {
        self.ask(token, json!({ "agent": "probe", "input": steps, "wait": true })).expect(200)
    }

    /// Starts the probe on `steps`, and gives the run's id.
    pub fn begin(&self, token: &str, steps: Value) -> String {
        self.ask(token, json!({ "agent": "probe", "input": steps })).field(202, "run")
    }

    /// The envelope of `run`, once it has ended or waits.
    pub fn settled(&self, run: &str) -> Value {
        self.get(&self.owner, &format!("{ACME}/runs/{run}?wait=true")).expect(200)
    }

    /// Says `verb` to the request that `envelope` waits on, and waits.
    pub fn decide(&self, token: &str, envelope: &Value, verb: &str) -> Answer {
        let decision = envelope["decision"].as_str().unwrap_or_else(|| panic!("{envelope}"));
        self.post(token, &format!("{ACME}/decisions/{decision}/{verb}"), json!({ "wait": true }))
    }

    /// Checks that the store verifies, and that each of the project's runs replays.
    pub fn audit(&self) {
        self.home.remit(&["verify"]).expect(0);
        for run in self.column(&format!("{ACME}/runs"), "run") {
            self.home.remit(&["replay", &run, "--project", "acme"]).expect(0);
        }
    }
}

/// A server that holds back `reply` until the latch is set.
pub fn held_back(reply: Value) -> (Server, Arc<OnceLock<()>>) {
    let latch = Arc::<OnceLock<()>>::default();
    let awaited = latch.clone();
    (Server::start(move |_, _| (awaited.wait(), Reply::ok(&reply)).1), latch)
}

/// Waits until `holds`.
#[track_caller]
pub fn until(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "it never came to hold");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// Does `work` on `N` threads at once, each with its number.
pub fn at_once<const N: usize, T: Send>(work: impl Fn(usize) -> T + Sync) -> [T; N] {
    let work = &work;
    std::thread::scope(|scope| {
        std::array::from_fn(|n| scope.spawn(move || work(n))).map(|thread| thread.join().unwrap())
    })
}

pub const ACME: &str = "/v1/projects/acme";
pub const RIVAL: &str = "/v1/projects/rival";
pub const INSTANCE: &str = "/v1/instance";

impl Answer {
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn field(&self, status: u16, name: &str) -> String {
        self.expect(status)[name].as_str().unwrap().into()
    }

    /// The detail of a problem that must have this `status` and `code`.
    #[track_caller]
    pub fn problem(&self, status: u16, code: &str) -> String {
        let problem = self.expect(status);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert_eq!((&problem["status"], &problem["code"]), (&json!(status), &json!(code)), "{problem}");
        problem["detail"].as_str().unwrap().into()
    }
}
