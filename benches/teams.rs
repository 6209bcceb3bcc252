//! Delegation and workflows, each timed as a whole `remit run` with its compiled code cached.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;

use crate::measure::{Row, Target, Unit, medians, timed};
use crate::server::{Reply, Server};
use crate::workload::{Workload, output};

const TOOL_TIME: Duration = Duration::from_secs(1);
const WORKER: &str = "workflow_roles: [{ workflow_id: crew, role: worker }]\nsteps: [{ id: wait, tool: slow/get }]";

fn compare(mut commands: [Command; 2], other_name: &str, target: Target) -> Result<Row> {
    let [ours, theirs] = &mut commands;
    let time = async |command: &mut Command| timed(async { output(command).map(drop) }).await;
    let times = medians(7, async || Ok([time(ours).await?, time(theirs).await?]));
    let [remit, other] = times.now_or_never().context("nothing here waits")??;
    Ok(Row { unit: Unit::Seconds, remit, other, other_name: other_name.into(), target })
}

pub fn fan_out(workload: &Workload) -> Result<Row> {
    let (dir, server) = (workload.fresh_dir()?, Server::start(|_, _| (std::thread::sleep(TOOL_TIME), Reply::ok(1)).1));
    let tool = r#"operations.get = { method = "GET", path = "/", side_effect_class = "none" }"#;
    std::fs::write(
        dir.join("remit.toml"),
        format!("[tools.slow]\nkind = \"http\"\nbase_url = \"{}\"\n{tool}", server.url),
    )?;
    std::fs::write(dir.join("worker.workflow.yaml"), WORKER)?;
    let crew = |size: usize| {
        let steps = (0..size).map(|n| format!("\n- {{ id: s{n}, needs: [], agent: worker, role: worker }}"));
        let (file, mut run) = (dir.join(format!("crew-{size}.workflow.yaml")), workload.remit());
        std::fs::write(&file, format!("workflow_id: crew\nsteps:{}", steps.collect::<String>()))?;
        run.env("REMIT_CONFIG", dir.join("remit.toml")).arg("run").arg(file);
        anyhow::Ok(run)
    };
    compare([crew(100)?, crew(1)?], "one child", Target::AtMostTimes(1.5))
}

pub fn workflow(workload: &Workload) -> Result<Row> {
    let file = workload.fresh_dir()?.join("ten.workflow.yaml");
    let steps =
        (0..10).map(|n| format!("\n- {{ id: s{n}, write: echo/effect, with: {{ text: \"{{{{ input }}}} {n}\" }} }}"));
    std::fs::write(&file, format!("workflow_id: echo\nsteps:{}", steps.collect::<String>()))?;
    let [mut steps, mut code] = [workload.remit(), workload.remit()];
    steps.arg("run").arg(file);
    code.arg("run").arg(&workload.component).args(["--input", r#"{"effects":10}"#]);
    compare([steps, code], "the built echo agent", Target::None)
}
