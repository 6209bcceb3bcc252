//! Each kind of guest through each interface, with a small and a large job, on both databases.

use std::path::PathBuf;

use anyhow::{Context, Result};
use remit_build::Package;
use serde_json::{Value, json};

use crate::clients::{Request, UNIQUE, block_on};
use crate::measure::{Unit, medians, timed};
use crate::server::{Reply, Server};
use crate::servers::{COMPLETED, Node, Postgres, Site};
use crate::workload::{Workload, output};

const ROUNDS: usize = 15;
pub const TOOLS: &str =
    "[tools.echo]\nkind = 'echo'\noperations.read.side_effect_class = 'none'\noperations.effect = {}";

/// `component` as the agent `name`, with an A2A endpoint and room for the large job, and `change`d further.
pub fn offered(workload: &Workload, name: &str, component: PathBuf, change: fn(&mut Value)) -> Result<PathBuf> {
    let (package, mut section) = (Package::read(std::fs::read(component)?)?, Vec::new());
    remit_build::embed(&mut section, package.agent().manifest());
    let mut bytes = package.bytes().strip_suffix(section.as_slice()).context("its definition is not last")?.to_vec();
    let mut manifest = json!(package.agent().manifest());
    let definition = &mut manifest["definition"];
    definition["agent_id"] = name.into();
    definition["runtime_policy"]["max_tool_hops"] = 2000.into();
    definition["interop"]["a2a_profile"] =
        json!({ "endpoint_ids": ["e"], "data_scopes": ["*"], "authentication": "member-token" });
    change(definition);
    remit_build::embed(&mut bytes, &serde_json::from_value(manifest)?);
    let path = workload.fresh_dir()?.join("agent.wasm");
    Ok(std::fs::write(&path, bytes).map(|()| path)?)
}

/// The request for a run of `agent`, through the API, MCP and A2A.
pub fn requests(node: &Node, token: &str, agent: &str, input: &Value) -> [Request; 3] {
    let call = |path: &str, method: &str, params: Value, expected| {
        let body = json!({ "jsonrpc": "2.0", "id": UNIQUE, "method": method, "params": params });
        Request::new(&node.address, path, token, &body, expected)
    };
    let (argument, part) = if input.is_string() { ("goal", "text") } else { ("input", "data") };
    let message = json!({ "messageId": UNIQUE, "role": "ROLE_USER", "parts": [{ part: input }] });
    [
        node.run("bench", token, json!({ "agent": agent, "input": input, "wait": true }), COMPLETED),
        call("/mcp", "tools/call", json!({ "name": agent, "arguments": { argument: input } }), COMPLETED)
            .with_header("accept: application/json, text/event-stream")
            .with_header("mcp-protocol-version: 2025-11-25"),
        call(&format!("/a2a/bench/{agent}/e"), "SendMessage", json!({ "message": message }), "TASK_STATE_COMPLETED")
            .with_header("a2a-version: 1.0"),
    ]
}

pub fn run(workload: &Workload) -> Result<()> {
    let reply =
        json!({ "choices": [{ "message": { "role": "assistant", "content": "Done." }, "finish_reason": "stop" }] });
    let model = Server::start(move |_, _| Reply::ok(&reply));
    let config = format!("{TOOLS}\n[models.default]\napi = 'openai-chat'\nmodel = 'm'\nbase_url = '{}'", model.url);
    let definition = workload.fresh_dir()?.join("echo.agent.md");
    std::fs::write(&definition, "---\ntools: []\n---\nYou help.\n")?;
    output(workload.remit().arg("build").arg(&definition))?;

    let reads = [10, 1000].map(|count| (format!("{count} reads"), json!({ "reads": count })));
    let goals = [("A goal of 100 B", 20), ("A goal of 50 KB", 10_000)];
    let goals = goals.map(|(job, words)| (job.to_owned(), json!("word ".repeat(words))));
    let guests = [
        ("rust", workload.component.clone(), &reads),
        ("python", crate::guests::build(workload, "python")?, &reads),
        ("javascript", crate::guests::build(workload, "javascript")?, &reads),
        ("markdown", definition.with_file_name("echo.wasm"), &goals),
    ];

    println!("| Store | Guest | Job | `remit run` | API | MCP | A2A |\n|---|---|---|---|---|---|---|");
    let postgres = Postgres::start()?;
    for (store, database) in [("SQLite", ""), ("PostgreSQL", &postgres.url)] {
        let site = Site::new(workload, Some(&config), database)?;
        let token = site.echo()?;
        output(site.remit().args(["project", "enable", "bench", "default"]))?;
        let node = site.serve()?;
        for (name, component, jobs) in &guests {
            let component = offered(workload, name, component.clone(), |_| ())?;
            output(site.remit().args(["publish", "--project", "bench"]).arg(&component))?;
            for (job, input) in *jobs {
                let mut command = site.remit();
                command.arg("run").arg(&component).args(["--input", &input.to_string()]);
                let times = block_on(async {
                    let mut connection = requests(&node, &token, name, input)[0].connect().await?;
                    let process = async || Ok([timed(async { output(&mut command).map(drop) }).await?]);
                    let [process] = medians(5, process).await?;
                    let [api, mcp, a2a] = medians(ROUNDS, async || {
                        let mut times = [0.0; 3];
                        for (time, request) in times.iter_mut().zip(requests(&node, &token, name, input)) {
                            *time = request.time(&mut connection).await?;
                        }
                        Ok(times)
                    })
                    .await?;
                    Ok([process, api, mcp, a2a].map(|time| Unit::Seconds.show(time)))
                })?;
                println!("| {store} | {name} | {job} | {} |", times.join(" | "));
            }
        }
    }
    Ok(())
}
