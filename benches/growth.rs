//! Commands on an input of a large usual size, and on ten times that.

use std::process::Command;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use serde_json::{Value, json};

use crate::measure::{Unit, medians, timed};
use crate::servers::Site;
use crate::workload::{Workload, output};

const CONFIG: &str = r#"
[tools.echo]
kind = "echo"
operations.read = { side_effect_class = "none" }
operations.effect = { side_effect_class = "external-write" }

[tools.api]
kind = "echo"
operations.get = { side_effect_class = "none" }
operations.post = { side_effect_class = "external-write" }

[retention]
unclassed = 0
"#;

/// A new instance, and a folder to work in that has the echo agent and the tests' probe.
struct Desk<'a> {
    site: Site<'a>,
    folder: std::path::PathBuf,
}

/// What is done, to how many of what, and how to set up its command.
type Job = (&'static str, usize, &'static str, fn(&Desk<'_>, usize) -> Result<Command>);

const JOBS: [Job; 15] = [
    ("`check`", 39, "tools", |desk, size| {
        let tool = |number| json!({ "tool_id": format!("t{number}"), "operation_scope": "a", "rate_limits": "9/min" });
        desk.given("a.agent.yaml", json!({ "tool_permissions": list(size, tool) }), "check a.agent.yaml")
    }),
    ("`check`", 200, "properties of a schema", |desk, size| {
        let property = |number| (format!("p{number}"), json!({ "type": "string", "maxLength": 9 }));
        let schema = json!({ "properties": Value::from_iter((0..size).map(property)) });
        desk.given("a.agent.yaml", json!({ "contracts": { "output_schema": schema } }), "check a.agent.yaml")
    }),
    ("`build`", 20, "steps of a workflow", |desk, size| {
        let step =
            |number| json!({ "id": format!("s{number}"), "tool": "echo/read", "with": { "text": "{{ input }}" } });
        desk.given("a.workflow.yaml", json!({ "steps": list(size, step) }), "build a.workflow.yaml -o a.wasm")
    }),
    ("`publish`", 2000, "words of instructions", |desk, size| {
        output(&mut desk.remit("project create p"))?;
        let text = format!("---\ntools: []\n---\n{}", "Answer briefly.\n".repeat(size / 2));
        desk.given("a.agent.md", text, "publish a.agent.md --project p")
    }),
    ("`run`, compiling", 200, "functions", |desk, size| {
        let function =
            |number| format!("(func (result i32) i32.const 1 {})", format!("i32.load offset={number} ").repeat(50));
        let module = format!(
            r#"(module (memory (export "memory") 1) (data (i32.const 16) "\00\00\00\00\40\00\00\00\04") (data (i32.const 64) "null")
              (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) i32.const 1024)
              (func (export "remit:agent/task@1.0.0#run") (param i32 i32 i32 i32) (result i32) i32.const 16) {})"#,
            String::from_iter((0..size).map(function))
        );
        let echo = remit_build::Package::read(std::fs::read(desk.folder.join("echo.wasm"))?)?;
        std::fs::write(
            desk.folder.join("a.wasm"),
            remit_build::encode(&wat::parse_str(module)?, echo.agent())?.package.bytes(),
        )?;
        Ok(desk.remit("run a.wasm"))
    }),
    ("`run`", 500, "KB of context", |desk, size| {
        desk.after_reads(0, "runs")?;
        desk.given("c.json", list(size, |_| json!("x".repeat(1000))), "run echo.wasm --input {} --context @c.json")
    }),
    ("`run`, searching", 1000, "files", |desk, size| {
        for number in 0..size {
            let folder = desk.folder.join(format!("work/{}", number / 50));
            std::fs::create_dir_all(&folder)?;
            std::fs::write(folder.join(number.to_string()), "A line of text.\n".repeat(250))?;
        }
        let steps = json!([{ "workspace": { "search": [".", "absent", null] } }]);
        let mut run = desk.given("steps.json", steps, "run probe.wasm --input @steps.json --workspace work")?;
        output(&mut run).map(|_| run)
    }),
    ("`run`", 5000, "reads", |desk, size| desk.after_reads(0, &reading(size))),
    ("`log`", 5000, "reads", |desk, size| desk.after_reads(size, "log")),
    ("`export`", 5000, "reads", |desk, size| desk.after_reads(size, EXPORT)),
    ("`verify` of an export", 5000, "reads", |desk, size| {
        output(&mut desk.after_reads(size, EXPORT)?).map(|_| desk.remit("verify run.remit"))
    }),
    ("`replay`", 5000, "reads", |desk, size| desk.after_reads(size, "replay last")),
    ("`prune`", 5000, "reads", |desk, size| desk.after_reads(size, "prune")),
    ("`memory import`", 1000, "records", import),
    ("`memory forget --subject`", 1000, "records", |desk, size| {
        output(&mut import(desk, size)?).map(|_| desk.remit("memory forget --subject ada"))
    }),
];

const EXPORT: &str = "export last -o run.remit";

fn list(size: usize, item: impl Fn(usize) -> Value) -> Value {
    (0..size).map(item).collect()
}

fn reading(reads: usize) -> String {
    format!("run echo.wasm --input {}", json!({ "reads": reads }))
}

fn import(desk: &Desk<'_>, size: usize) -> Result<Command> {
    let line = |number| {
        format!(
            "{}\n",
            json!({ "retention_class": "durable", "text": format!("Order {number} came late and was refunded") })
        )
    };
    desk.given("m.jsonl", String::from_iter((0..size).map(line)), "memory import m.jsonl --tier episodic --subject ada")
}

impl Desk<'_> {
    fn remit(&self, arguments: &str) -> Command {
        let mut remit = self.site.remit();
        remit.current_dir(&self.folder).args(arguments.split(' '));
        remit
    }

    fn given(&self, file: &str, content: impl ToString, arguments: &str) -> Result<Command> {
        std::fs::write(self.folder.join(file), content.to_string())?;
        Ok(self.remit(arguments))
    }

    /// The run also leaves its compiled code.
    fn after_reads(&self, reads: usize, arguments: &str) -> Result<Command> {
        output(&mut self.remit(&reading(reads))).map(|_| self.remit(arguments))
    }
}

pub fn run(workload: &Workload) -> Result<()> {
    println!("| Command | Of | Takes | Of ten times that | Ratio |\n|---|---|---|---|---|");
    let probe = workload.rust_agent("tests/guests/probe")?;
    for (name, size, what, set_up) in JOBS {
        let time = async |size| {
            let desk = Desk { site: Site::new(workload, Some(CONFIG), "")?, folder: workload.fresh_dir()? };
            std::fs::copy(&workload.component, desk.folder.join("echo.wasm"))?;
            std::fs::copy(&probe, desk.folder.join("probe.wasm"))?;
            let mut command = set_up(&desk, size)?;
            timed(async { output(&mut command).map(drop) }).await
        };
        let times = medians(3, async || Ok([time(size).await?, time(10 * size).await?]));
        let [usual, large] = times.now_or_never().context("nothing here waits")??;
        let [shown, shown_large] = [usual, large].map(|seconds| Unit::Seconds.show(seconds));
        println!("| {name} | {size} {what} | {shown} | {shown_large} | {:.1}x |", large / usual);
    }
    Ok(())
}
