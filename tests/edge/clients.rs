//! Just enough of an MCP client and of an A2A peer, with no library between a test and the wire.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout};
use std::time::Duration;

use tokio::runtime::Runtime;

use crate::shared::served::*;
use crate::support::*;

pub const CURRENT: &str = "2026-07-28";
pub const PREVIOUS: &str = "2025-11-25";
pub const JSON: (&str, &str) = ("content-type", "application/json");
pub const DESK: &str = "/a2a/acme/probe/desk";

pub fn rpc(id: u64, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

/// An MCP request of `revision`.
pub fn mcp(revision: &str, id: u64, method: &str, mut params: Value) -> Value {
    if revision == CURRENT {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = CURRENT.into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        params["_meta"]["io.modelcontextprotocol/clientInfo"] = json!({ "name": "test", "version": "1" });
    }
    rpc(id, method, params)
}

pub fn hello(revision: &str) -> Value {
    json!({ "protocolVersion": revision, "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } })
}

pub fn cancelled(id: u64) -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } })
}

pub fn steps(steps: Value) -> Value {
    json!({ "name": "probe", "arguments": { "input": steps } })
}

pub fn names(listed: &Value) -> Vec<&str> {
    listed["result"]["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

/// The text of a tool's result, which must be an error.
#[track_caller]
pub fn complaint(reply: &Value) -> &str {
    let result = &reply["result"];
    assert_eq!((&result["isError"], &result["structuredContent"]), (&json!(true), &Value::Null), "{reply}");
    result["content"][0]["text"].as_str().unwrap()
}

/// The answer to a request that says it is past the limit, and sends nothing.
pub fn announce_too_much(node: &Node, token: &str, path: &str) -> String {
    let mut stream = std::net::TcpStream::connect(node.url.trim_start_matches("http://")).unwrap();
    let headers = format!(
        "host: remit\r\nconnection: close\r\nauthorization: Bearer {token}\r\ncontent-length: {}",
        (17 << 20) + 1
    );
    write!(stream, "POST {path} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    std::io::read_to_string(stream).unwrap()
}

/// `remit mcp`.
pub struct Stdio {
    pub child: Child,
    output: BufReader<ChildStdout>,
    revision: &'static str,
}

impl Stdio {
    pub fn start(home: &Home, revision: &'static str, arguments: &[&str]) -> Self {
        let mut command = home.command(env!("CARGO_BIN_EXE_remit"));
        let mut child = command.arg("mcp").args(arguments).stdin(std::process::Stdio::piped()).spawn().unwrap();
        let mut client = Self { output: BufReader::new(child.stdout.take().unwrap()), child, revision };
        if revision != CURRENT {
            assert_eq!(client.ask("initialize", hello(revision))["result"]["protocolVersion"], revision);
            client.write(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        }
        client
    }

    pub fn write(&mut self, line: impl std::fmt::Display) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn send(&mut self, id: u64, method: &str, params: Value) {
        self.write(mcp(self.revision, id, method, params));
    }

    /// The next line, which must be a message of the protocol.
    pub fn read(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        let message: Value = serde_json::from_str(&line).unwrap_or_else(|_| panic!("this is no message: {line}"));
        assert_eq!(message["jsonrpc"], "2.0");
        message
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(0, method, params);
        std::iter::repeat_with(|| self.read()).find(|message| message["id"] == 0).unwrap()
    }

    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({ "name": name, "arguments": arguments }))
    }

    /// Closes its input, and gives its log.
    pub fn close(self) -> String {
        Output::from(self.child.wait_with_output().unwrap()).expect(0).stderr
    }
}

/// An answer that is read as it comes. Dropping it hangs up.
pub struct Events {
    response: reqwest::Response,
    runtime: Runtime,
    unread: String,
}

impl Events {
    pub fn open(node: &Node, token: &str, path: &str, headers: &[(&str, &str)], body: &Value) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let client =
            reqwest::Client::builder().tls_certs_only([]).no_proxy().timeout(Duration::from_secs(120)).build().unwrap();
        let request = client.post(format!("{}{path}", node.url)).bearer_auth(token).body(body.to_string());
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = runtime.block_on(async { request.send().await }).unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self { response, runtime, unread: String::new() }
    }
}

impl Iterator for Events {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        loop {
            while let Some(end) = self.unread.find('\n') {
                let line: String = self.unread.drain(..=end).collect();
                if let Some(data) = line.strip_prefix("data:") {
                    return Some(serde_json::from_str(data).unwrap());
                }
            }
            self.unread += str::from_utf8(&self.runtime.block_on(self.response.chunk()).unwrap()?).unwrap();
        }
    }
}

/// The probe's changes for an endpoint `desk` with these `terms`, which may reach every import unless they say otherwise.
pub fn with_profile(mut terms: Value) -> Value {
    let terms = terms.as_object_mut().unwrap();
    terms.entry("endpoint_ids").or_insert(json!(["desk"]));
    terms.entry("data_scopes").or_insert(json!(["*"]));
    json!({ "interop": { "a2a_profile": terms } })
}

/// A message with a new id, whose one part is `data`.
pub fn message(data: Value) -> Value {
    let id = format!("m{}", rand::random::<u64>());
    json!({ "message": { "messageId": id, "role": "ROLE_USER", "parts": [{ "data": data }] } })
}

pub fn state(task: &Value) -> &str {
    task["status"]["state"].as_str().unwrap_or_else(|| panic!("{task}")).trim_start_matches("TASK_STATE_")
}

pub fn result(task: &Value) -> &Value {
    &task["artifacts"][0]["parts"][0]["data"]
}

/// The holder of a token, at an A2A endpoint.
#[derive(Clone)]
pub struct Peer<'a> {
    pub node: &'a Node,
    pub token: String,
    pub path: &'a str,
}

impl<'a> Peer<'a> {
    const HEADERS: [(&'static str, &'static str); 2] = [JSON, ("a2a-version", "1.0")];

    /// A new peer of `acme`, at the probe's `desk`.
    pub fn new(served: &'a Served, name: &str) -> Self {
        Self { node: served, token: served.token("acme", name, "peer"), path: DESK }
    }

    pub fn post(&self, body: impl ToString) -> Answer {
        self.node
            .try_send(&self.token, &format!("POST {}", self.path), &Self::HEADERS, body.to_string().into())
            .unwrap()
    }

    pub fn card(&self) -> Answer {
        self.node.get(&self.token, &format!("{}/.well-known/agent-card.json", self.path))
    }

    #[track_caller]
    pub fn ask(&self, method: &str, params: Value) -> Value {
        let mut reply = self.post(rpc(7, method, params)).expect(200);
        assert_eq!((&reply["id"], &reply["error"]), (&json!(7), &Value::Null));
        reply["result"].take()
    }

    /// The message of the error, which must have `code`.
    #[track_caller]
    pub fn refused(&self, method: &str, params: Value, code: i32) -> String {
        let reply = self.post(rpc(7, method, params)).expect(200);
        assert_eq!(reply["error"]["code"], code, "{reply}");
        reply["error"]["message"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn send(&self, params: Value) -> Value {
        self.ask("SendMessage", params)["task"].take()
    }

    #[track_caller]
    pub fn get(&self, task: &Value) -> Value {
        self.ask("GetTask", json!({ "id": task["id"] }))
    }

    pub fn stream(&self, method: &str, params: Value) -> Events {
        Events::open(self.node, &self.token, self.path, &Self::HEADERS, &rpc(7, method, params))
    }
}
