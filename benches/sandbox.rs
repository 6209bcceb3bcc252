//! The sandbox and the gate, with records made and hashed but not stored.

use std::sync::Arc;

use anyhow::Result;
use futures_util::future::BoxFuture;
use remit_journal::Commit;
use remit_runtime::Sink;

use crate::bare::Bare;
use crate::measure::{Row, Target, medians, timed};
use crate::workload::Workload;

const ROUNDS: usize = 31;
const TASKS: u32 = 2000;
const CALLS: u32 = 1000;

struct Discard;

impl Sink for Discard {
    fn commit(&self, _: Commit) -> BoxFuture<'static, Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

/// The seconds for each of `count` pieces of work, done `repeats` times over.
fn compare(
    workload: &Workload,
    input: &str,
    repeats: u32,
    count: u32,
    floor: impl AsyncFn(&Bare) -> Result<()>,
) -> Result<[f64; 2]> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (echo, bare) = (workload.echo().await?, Bare::new(&std::fs::read(&workload.component)?)?);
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
    let [remit, other] = compare(workload, "{}", TASKS, 1, Bare::empty_task)?;
    Ok(Row { remit, other, other_name: "bare wasmtime".into(), target: Target::AtMostTimes(1.5) })
}

/// Remit's side includes the echo agent's own JSON work. The floor's guest does none.
pub fn one_read(workload: &Workload) -> Result<Row> {
    let input = format!(r#"{{"reads":{CALLS}}}"#);
    let [remit, other] = compare(workload, &input, 20, CALLS, async |bare| bare.host_calls(CALLS).await)?;
    Ok(Row { remit, other, other_name: "a bare host call".into(), target: Target::AtMostTimes(8.0) })
}
