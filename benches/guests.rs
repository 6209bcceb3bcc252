//! The echo agent's reads in Python and in JavaScript, through `remit serve` and beside Restate.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::http::{agent_beside_restate, row};
use crate::measure::{Row, Unit};
use crate::workload::{Workload, output, repository};

pub fn build(workload: &Workload, language: &str) -> Result<PathBuf> {
    let (component, mut build) = (workload.fresh_dir()?.join("echo.wasm"), workload.remit());
    // `make bench` has installed the tools there, while it had a network.
    build.env("REMIT_TOOLCHAINS", Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("toolchains"));
    output(build.arg("build").arg(repository("benches/guests").join(language)).arg("-o").arg(&component))?;
    Ok(component)
}

fn latency(workload: &Workload, language: &str) -> Result<Row> {
    let component = build(workload, language)?;
    Ok(row(Unit::Seconds, agent_beside_restate(workload, &component, "", "reads", 1, |timing| timing.median)?[0], 3.0))
}

pub fn python(workload: &Workload) -> Result<Row> {
    latency(workload, "python")
}

pub fn javascript(workload: &Workload) -> Result<Row> {
    latency(workload, "javascript")
}
