//! The sandbox and the gate, with records made and hashed but not stored.

use std::sync::Arc;

use anyhow::Result;
use remit_build::Package;
use remit_runtime::{Discard, Sink};

use crate::bare::Bare;
use crate::measure::{Row, Target, Unit, medians, timed};
use crate::workload::Workload;

const ROUNDS: usize = 31;
const TASKS: u32 = 2000;
const CALLS: u32 = 1000;

/// The seconds for each of `count` pieces of work, done `repeats` times over.
fn compare(
    workload: &Workload,
    agent: Package,
    input: &str,
    repeats: u32,
    count: u32,
    floor: impl AsyncFn(&Bare) -> Result<()>,
) -> Result<[f64; 2]> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (echo, bare) = (workload.admit(agent).await?, Bare::new(workload.package()?.bytes())?);
        let sink: Arc<dyn Sink> = Arc::new(Discard);
        let times = medians(ROUNDS, async || {
            let remit = repeat(repeats, async || echo.run(input, Some(sink.clone())).await);
            Ok([timed(remit).await?, timed(repeat(repeats, async || floor(&bare).await)).await?])
        });
        Ok(times.await?.map(|seconds| seconds / f64::from(repeats * count)))
    })
}

async fn repeat(times: u32, work: impl AsyncFn() -> Result<()>) -> Result<()> {
    for _ in 0..times {
        work().await?;
    }
    Ok(())
}

pub fn empty_task(workload: &Workload) -> Result<Row> {
    let [remit, other] = compare(workload, workload.package()?, "{}", TASKS, 1, Bare::empty_task)?;
    Ok(Row { unit: Unit::Seconds, remit, other, other_name: "bare wasmtime".into(), target: Target::AtMostTimes(1.5) })
}

/// A guest that does nothing but read `calls` times, each with the 70 bytes of `json`.
pub fn caller(workload: &Workload, json: &str, calls: u32) -> Result<Package> {
    let module = format!(
        r#"(module
          (import "tool:echo/read" "start" (func $start (param i32 i32) (result i32)))
          (import "remit:agent/context@1.0.0" "wait" (func $wait (param i32 i32 i32)))
          (memory (export "memory") 1)
          (data (i32.const 16) "\00\00\00\00\40\00\00\00\46")
          (data (i32.const 64) {json:?})
          (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) i32.const 1024)
          (func (export "remit:agent/task@1.0.0#run") (param i32 i32 i32 i32) (result i32) (local $done i32)
            (loop
              (i32.store (i32.const 256) (call $start (i32.const 64) (i32.const 70)))
              (call $wait (i32.const 256) (i32.const 1) (i32.const 512))
              (if (i32.load8_u (i32.const 516)) (then unreachable))
              (br_if 0 (i32.lt_u (local.tee $done (i32.add (local.get $done) (i32.const 1))) (i32.const {calls}))))
            i32.const 16))"#
    );
    Ok(remit_build::encode(&wat::parse_str(module)?, workload.package()?.agent())?.package)
}

/// Both guests do nothing but call, so that the host alone is compared.
pub fn one_read(workload: &Workload) -> Result<Row> {
    let caller = caller(workload, &format!("{:?}", "x".repeat(68)), CALLS)?;
    let [remit, other] = compare(workload, caller, "{}", 20, CALLS, async |bare| bare.host_calls(CALLS).await)?;
    Ok(Row {
        unit: Unit::Seconds,
        remit,
        other,
        other_name: "a bare host call".into(),
        target: Target::AtMostTimes(8.0),
    })
}

/// The same, with all that a real agent adds: building the request, and JSON both ways.
pub fn one_read_from_rust(workload: &Workload) -> Result<Row> {
    let input = format!(r#"{{"reads":{CALLS}}}"#);
    let [remit, other] =
        compare(workload, workload.package()?, &input, 20, CALLS, async |bare| bare.host_calls(CALLS).await)?;
    Ok(Row { unit: Unit::Seconds, remit, other, other_name: "a bare host call".into(), target: Target::None })
}
