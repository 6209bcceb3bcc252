//! A whole process, against a Python script that does one durable step.

use std::process::Command;

use anyhow::{Context, Result};
use futures_util::FutureExt;

use crate::measure::{Row, Target, Unit, medians, timed};
use crate::workload::{Workload, output, repository};

/// One of the scripts in `benches/peers`, in the Python that `make bench` sets up.
pub fn peer(script: &str) -> Result<Command> {
    let mut python = Command::new(std::env::var_os("PEER_PYTHON").context("run this through `make bench`")?);
    python.arg(repository("benches/peers").join(script));
    Ok(python)
}

pub fn one_step(workload: &Workload) -> Result<Command> {
    let mut script = peer("one_step.py")?;
    script.arg(workload.fresh_dir()?.join("checkpoints.db"));
    Ok(script)
}

pub fn run(workload: &Workload) -> Result<Row> {
    let (mut remit, mut script) = (workload.remit(), one_step(workload)?);
    remit.arg("run").arg(&workload.component).args(["--input", r#"{"effects":1}"#]);
    let time = async |command: &mut Command| timed(async { output(command).map(drop) }).await;
    let times = medians(11, async || Ok([time(&mut remit).await?, time(&mut script).await?]));
    let [remit, other] = times.now_or_never().context("nothing here waits")??;
    Ok(Row {
        unit: Unit::Seconds,
        remit,
        other,
        other_name: "a one-step LangGraph script".into(),
        target: Target::FasterBy(20.0),
    })
}
