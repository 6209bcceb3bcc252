//! Markdown agents, against a model server on loopback that answers at once.

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures_util::FutureExt;
use remit_build::Package;
use serde_json::json;

use crate::measure::{Row, Target, Unit, medians};
use crate::process::{one_step, peer};
use crate::server::{Reply, Server};
use crate::workload::{Workload, output};

const TURNS: usize = 20;
const ROUNDS: usize = 11;
/// The conversations in a process that has warmed up, of which the later half is timed.
const WARM: usize = 12;
const DEFINITION: &str = "---\ntools: echo/read\n---\nYou repeat things.\n";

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

    fn route(&self) -> String {
        format!("{}/v1", self.server.url)
    }

    /// When the first request came, and the seconds from each to the next in the later half of the conversations.
    fn conversations(&self) -> Result<(Instant, f64)> {
        let arrivals = std::mem::take(&mut *self.arrivals.lock().expect("noting does not panic"));
        ensure!(!arrivals.is_empty() && arrivals.len().is_multiple_of(TURNS), "{} requests came", arrivals.len());
        let later = arrivals.chunks(TURNS).skip(arrivals.len() / TURNS / 2);
        let turns = Vec::from_iter(later.map(|each| (each[TURNS - 1] - each[0]).as_secs_f64() / (TURNS - 1) as f64));
        Ok((arrivals[0], turns.iter().sum::<f64>() / turns.len() as f64))
    }

    fn time(&self, command: &mut Command) -> Result<(Instant, f64)> {
        output(command.env("OPENAI_BASE_URL", self.route()).env("OPENAI_API_KEY", "x"))?;
        self.conversations()
    }
}

/// `remit run` of a definition that has just been written.
fn run(workload: &Workload) -> Result<Command> {
    let definition = workload.fresh_dir()?.join("echoer.agent.md");
    std::fs::write(&definition, DEFINITION)?;
    let mut remit = workload.remit();
    remit.arg("run").arg(definition).args(["Go.", "--model", "openai/instant"]);
    Ok(remit)
}

pub fn first_request(workload: &Workload) -> Result<Row> {
    let (model, mut script) = (Model::start(), one_step(workload)?);
    let times = medians(ROUNDS, async || {
        let (mut remit, data, started) = (run(workload)?, workload.fresh_dir()?, Instant::now());
        let remit = (model.time(remit.env("REMIT_DATA", data))?.0 - started).as_secs_f64();
        let started = Instant::now();
        output(&mut script).map(|_| [remit, started.elapsed().as_secs_f64()])
    });
    let [remit, other] = times.now_or_never().context("nothing here waits")??;
    Ok(Row {
        unit: Unit::Seconds,
        remit,
        other,
        other_name: "a one-step LangGraph script".into(),
        target: Target::FasterBy(1.0),
    })
}

/// Compares the time for a turn, each side holding `conversations` in one process.
fn turns(workload: &Workload, conversations: usize, remit: impl AsyncFn(&Model) -> Result<f64>) -> Result<Row> {
    let model = Model::start();
    let agent = || {
        model.time(peer("agent.py")?.arg(workload.fresh_dir()?.join("checkpoints.db")).arg(conversations.to_string()))
    };
    let times = medians(ROUNDS, async || Ok([remit(&model).await?, agent()?.1]));
    let [remit, other] = tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(times)?;
    Ok(Row {
        unit: Unit::Seconds,
        remit,
        other,
        other_name: "LangGraph's agent".into(),
        target: Target::FasterBy(10.0),
    })
}

pub fn turn_in_new_process(workload: &Workload) -> Result<Row> {
    turns(workload, 1, async |model| Ok(model.time(&mut run(workload)?)?.1))
}

pub fn turn_in_warm_process(workload: &Workload) -> Result<Row> {
    turns(workload, WARM, async |model| {
        let (folder, tools) = (workload.fresh_dir()?, std::fs::read_to_string(&workload.config)?);
        let (config, definition) = (folder.join("remit.toml"), folder.join("echoer.agent.md"));
        std::fs::write(
            &config,
            format!("{tools}[models.default]\napi = 'openai-chat'\nmodel = 'instant'\nbase_url = '{}'", model.route()),
        )?;
        std::fs::copy(workload.config.with_file_name("echo.cedar"), folder.join("echo.cedar"))?;
        std::fs::write(&definition, DEFINITION)?;
        output(workload.remit().arg("build").arg(definition))?;
        let agent = workload.admit_under(config, Package::read(std::fs::read(folder.join("echoer.wasm"))?)?).await?;
        for _ in 0..WARM {
            agent.run("\"Go.\"", None).await?;
        }
        Ok(model.conversations()?.1)
    })
}
