//! Markdown agents, against a model server on loopback that answers at once.

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures_util::FutureExt;
use serde_json::json;

use crate::measure::{Row, Target, medians};
use crate::process::{one_step, peer};
use crate::server::{Reply, Server};
use crate::workload::{Workload, output};

const TURNS: usize = 20;
const ROUNDS: usize = 11;

/// Asks for the tool `echo_read` until the last turn, and notes when each request comes.
struct Model {
    server: Server,
    arrivals: Arc<Mutex<Vec<Instant>>>,
}

impl Model {
    fn start() -> Self {
        let arrivals = Arc::new(Mutex::new(Vec::new()));
        let noted = arrivals.clone();
        let server = Server::start(move |request, _| {
            noted.lock().expect("noting does not panic").push(Instant::now());
            let arguments = json!({ "text": format!("{:059}", request.index) }).to_string();
            let call = json!({ "id": format!("call_{}", request.index), "type": "function", "function": { "name": "echo_read", "arguments": arguments } });
            let (message, finish) = match request.index % TURNS + 1 {
                TURNS => (json!({ "role": "assistant", "content": "Done." }), "stop"),
                _ => (json!({ "role": "assistant", "content": null, "tool_calls": [call] }), "tool_calls"),
            };
            let usage = json!({ "prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110 });
            Reply::ok(json!({ "id": format!("reply-{}", request.index), "model": "instant", "choices": [{ "index": 0, "message": message, "finish_reason": finish }], "usage": usage }))
                .header("content-type", "application/json")
        });
        Self { server, arrivals }
    }

    /// Runs `command` against this model. Gives the seconds to its first request, and from each
    /// request to the next in its last conversation.
    fn time(&self, command: &mut Command) -> Result<(f64, f64)> {
        let started = Instant::now();
        output(command.env("OPENAI_BASE_URL", format!("{}/v1", self.server.url)).env("OPENAI_API_KEY", "x"))?;
        let arrivals = std::mem::take(&mut *self.arrivals.lock().expect("noting does not panic"));
        ensure!(!arrivals.is_empty() && arrivals.len().is_multiple_of(TURNS), "{} requests came", arrivals.len());
        let last = &arrivals[arrivals.len() - TURNS..];
        Ok(((arrivals[0] - started).as_secs_f64(), (last[TURNS - 1] - last[0]).as_secs_f64() / (TURNS - 1) as f64))
    }
}

/// `remit run` of a definition that has just been written.
fn run(workload: &Workload) -> Result<Command> {
    let definition = workload.fresh_dir()?.join("echoer.agent.md");
    std::fs::write(&definition, "---\ntools: echo/read\n---\nYou repeat things.\n")?;
    let mut remit = workload.remit();
    remit.arg("run").arg(definition).args(["Go.", "--model", "openai/instant"]);
    Ok(remit)
}

pub fn first_request(workload: &Workload) -> Result<Row> {
    let (model, mut script) = (Model::start(), one_step(workload)?);
    let times = medians(ROUNDS, async || {
        let (remit, _) = model.time(run(workload)?.env("REMIT_DATA", workload.fresh_dir()?))?;
        let started = Instant::now();
        output(&mut script).map(|_| [remit, started.elapsed().as_secs_f64()])
    });
    let [remit, other] = times.now_or_never().context("nothing here waits")??;
    Ok(Row { remit, other, other_name: "a one-step LangGraph script".into(), target: Target::FasterBy(1.0) })
}

pub fn one_turn(workload: &Workload) -> Result<Row> {
    let (model, mut agent) = (Model::start(), peer("agent.py")?);
    agent.arg(workload.fresh_dir()?.join("checkpoints.db"));
    let times = medians(ROUNDS, async || Ok([model.time(&mut run(workload)?)?.1, model.time(&mut agent)?.1]));
    let [remit, other] = times.now_or_never().context("nothing here waits")??;
    Ok(Row { remit, other, other_name: "LangGraph's agent".into(), target: Target::FasterBy(10.0) })
}
