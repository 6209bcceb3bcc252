//! `remit serve` under load: beside Restate, and while another project floods it.

use std::time::Duration;

use anyhow::{Result, bail};
use remit_definition::{Agent, Manifest};
use serde_json::json;

use crate::clients::{Request, Timing, block_on, load, round};
use crate::measure::{Row, Target, Unit, medians};
use crate::servers::{Restate, Site};
use crate::workload::Workload;

pub const CLIENTS: usize = 64;
pub const ROUNDS: usize = 5;

/// Ten calls of `kind` against Restate's ten steps: the medians of `figure`, and the memory that each side then holds.
pub fn beside_restate(
    workload: &Workload,
    database: &str,
    kind: &str,
    clients: usize,
    figure: fn(Timing) -> f64,
) -> Result<[[f64; 2]; 2]> {
    agent_beside_restate(workload, &workload.component, database, kind, clients, figure)
}

/// The same for any `component` that is called `echo` and takes its input.
pub fn agent_beside_restate(
    workload: &Workload,
    component: &std::path::Path,
    database: &str,
    kind: &str,
    clients: usize,
    figure: fn(Timing) -> f64,
) -> Result<[[f64; 2]; 2]> {
    let site = Site::new(workload, None, database)?;
    let (token, node) = (site.project("bench", "echo", component)?, site.serve()?);
    block_on(async {
        let (restate, runs) = (Restate::start(workload).await?, node.echo(&token, kind));
        // JavaScript takes a while to reach its full speed.
        round(&restate.job, CLIENTS).await?;
        let mut memory = [0.0; 2];
        let figures = medians(ROUNDS, async || {
            let remit = figure(round(&runs, clients).await?);
            memory[0] = node.process.resident()?;
            let other = figure(round(&restate.job, clients).await?);
            memory[1] = restate.processes[0].resident()? + restate.processes[1].resident()?;
            Ok([remit, other])
        });
        Ok([figures.await?, memory])
    })
}

pub fn row(unit: Unit, [remit, other]: [f64; 2], least: f64) -> Row {
    Row { unit, remit, other, other_name: "Restate".into(), target: Target::FasterBy(least) }
}

pub fn effects(workload: &Workload) -> Result<Row> {
    Ok(row(Unit::Pace, beside_restate(workload, "", "effects", CLIENTS, |timing| timing.pace)?[0], 5.0))
}

pub fn latency(workload: &Workload) -> Result<Row> {
    Ok(row(Unit::Seconds, beside_restate(workload, "", "effects", 1, |timing| timing.median)?[0], 3.0))
}

pub fn reads(workload: &Workload) -> Result<Row> {
    Ok(row(Unit::Pace, beside_restate(workload, "", "reads", CLIENTS, |timing| timing.pace)?[0], 15.0))
}

pub fn footprint(workload: &Workload) -> Result<Row> {
    Ok(row(Unit::Bytes, beside_restate(workload, "", "effects", CLIENTS, |timing| timing.pace)?[1], 10.0))
}

/// One project's median for ten effects, before and during `flood` of guests that spin until their `fuel` is gone.
fn flooded(workload: &Workload, fuel: u64, wait: bool, flood: impl AsyncFnOnce(&Request) -> Result<()>) -> Result<Row> {
    let module = r#"(module (memory (export "memory") 1)
        (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) i32.const 1024)
        (func (export "remit:agent/task@1.0.0#run") (param i32 i32 i32 i32) (result i32) (loop (br 0)) unreachable))"#;
    let definition = json!({ "agent_id": "spinner", "code": "rust", "runtime_policy": { "fuel_budget": fuel } });
    let manifest: Manifest = serde_json::from_value(json!({ "definition": definition }))?;
    let Some(agent) = Agent::resolve(manifest, &mut Vec::new()) else { bail!("the spinner's definition is faulty") };
    let (site, spinner) = (Site::new(workload, None, "")?, workload.fresh_dir()?.join("spinner.wasm"));
    std::fs::write(&spinner, remit_build::encode(&wat::parse_str(module)?, &agent)?.package.bytes())?;
    let (token, flooder, node) = (site.echo()?, site.project("flood", "echo", &spinner)?, site.serve()?);
    let (runs, spin) = (
        node.echo(&token, "effects"),
        node.run("flood", &flooder, json!({ "agent": "spinner", "wait": wait }), "fuel_budget"),
    );
    let median = async || Ok::<_, anyhow::Error>(medians(3, async || Ok([round(&runs, 1).await?.median])).await?[0]);
    block_on(async {
        let other = median().await?;
        let remit = tokio::select! {
            remit = median() => remit?,
            ended = flood(&spin) => bail!("the flood ended: {ended:?}"),
        };
        Ok(Row {
            unit: Unit::Seconds,
            remit,
            other,
            other_name: "its quiet figure".into(),
            target: Target::AtMostTimes(3.0),
        })
    })
}

/// The flood fills its share of the sandboxes and its queue, and then asks again whenever it is told that it may.
pub fn endless_flood(workload: &Workload) -> Result<Row> {
    let client = async |spin: &Request| -> Result<()> {
        let mut connection = spin.connect().await?;
        loop {
            match spin.ask(&mut connection).await? {
                body if body.contains("queue_full") => tokio::time::sleep(Duration::from_secs(1)).await,
                body if body.contains("running") => {}
                body => bail!("{body}"),
            }
        }
    };
    flooded(workload, 1_000_000_000_000, false, async |spin| {
        futures_util::future::try_join_all((0..CLIENTS).map(|_| client(spin))).await.map(drop)
    })
}

pub fn brief_flood(workload: &Workload) -> Result<Row> {
    flooded(workload, 10_000_000, true, async |spin| {
        load(std::slice::from_ref(spin), CLIENTS, |_| true).await.map(drop)
    })
}
