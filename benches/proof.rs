//! Verifying a large store, and deciding among many rules.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use remit_journal::Digest;
use remit_journal::proof::{Entry, Head, PublicKey};
use remit_runtime::{Discard, Sink};
use sqlx::Row as _;

use crate::measure::{Row, Target, Unit, medians, timed};
use crate::workload::{Echo, SANDBOXES, Workload};

/// Each of these runs has 22 records, so that ten such rounds make just over a million.
const RUNS_EACH: u32 = 72;
const CALLS: u32 = 2000;

pub fn verify(workload: &Workload) -> Result<Row> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let echo = Arc::new(workload.admit(workload.package()?).await?);
        echo.load(RUNS_EACH).await?;
        let (_, small) = run_verify(workload, &echo.data)?;
        echo.load(9 * RUNS_EACH).await?;
        let (keys, mut large) = (echo.instance.public_keys()?, 0);
        echo.instance.store().close().await;
        let [remit, other] = medians(3, async || {
            let seconds;
            (seconds, large) = run_verify(workload, &echo.data)?;
            Ok([seconds, timed(read_and_hash(&echo.data.join("remit.db"), &keys)).await?])
        })
        .await?;
        let records = 10 * RUNS_EACH * SANDBOXES * 22;
        eprintln!("verify peaks at {large} KiB for {records} records, and {small} KiB for a tenth of them");
        Ok(Row {
            unit: Unit::Seconds,
            remit,
            other,
            other_name: "bare reading, hashing and signatures".into(),
            target: Target::AtMostTimes(2.0),
        })
    })
}

/// The seconds that `remit verify` takes, and its peak resident memory in KiB.
fn run_verify(workload: &Workload, data: &Path) -> Result<(f64, u64)> {
    let (started, mut peak) = (Instant::now(), 0);
    let mut child = workload.remit().env("REMIT_DATA", data).arg("verify").stdout(Stdio::null()).spawn()?;
    while child.try_wait()?.is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        let reading =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
        peak = reading.unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(10));
    }
    ensure!(child.wait()?.success(), "the store does not verify");
    Ok((started.elapsed().as_secs_f64(), peak))
}

async fn read_and_hash(database: &Path, keys: &[PublicKey]) -> Result<()> {
    let (mut connection, mut input) = (crate::storage::open(database).await?, Vec::new());
    let query = "SELECT thread, id, parent, actor, kind, body, parts, clock, at, rowid FROM records WHERE rowid > $1 LIMIT 2000";
    let mut last = 0_i64;
    while let page = sqlx::query(query).bind(last).fetch_all(&mut connection).await?
        && !page.is_empty()
    {
        for row in page {
            input.clear();
            (0..6).for_each(|column| input.extend(row.get_unchecked::<Option<&[u8]>, _>(column).unwrap_or_default()));
            std::hint::black_box([Digest::of(&input), Digest::of(row.get(6))]);
            last = row.get(9);
        }
    }
    let (mut entries, mut after) =
        (sqlx::query("SELECT run, clock, record, signature FROM log").fetch(&mut connection), Head::EMPTY);
    while let Some(row) = entries.try_next().await? {
        let (record, signature) = (Digest(row.get::<&[u8], _>(2).try_into()?), row.get::<&[u8], _>(3).try_into()?);
        let entry = Entry { after, run: row.get(0), clock: row.get(1), record, signature };
        ensure!(entry.is_signed_by(keys), "an entry is not signed");
        after = entry.head();
    }
    Ok(())
}

/// Ten rules concern each read, and look at the call itself, so that no ruling is reused. The others are about other agents and other imports.
pub fn decision(workload: &Workload) -> Result<Row> {
    let admit = async |count: usize| {
        let rules = (0..count).map(|n| {
            let (agent, operation) = match n {
                ..10 => ("echo".into(), "read"),
                _ if n % 2 == 0 => (format!("other-{n}"), "read"),
                _ => ("echo".into(), "effect"),
            };
            format!(r#"forbid (principal == Agent::"{agent}", action == Action::"tool:echo/{operation}", resource) when {{ context.correlation == "c{n}" }};"#)
        });
        let dir = workload.fresh_dir()?;
        std::fs::write(dir.join("echo.cedar"), rules.collect::<String>())?;
        std::fs::copy(&workload.config, dir.join("remit.toml"))?;
        workload.admit_under(dir.join("remit.toml"), workload.package()?).await
    };
    let times = tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (many, few, input) = (admit(1000).await?, admit(10).await?, format!(r#"{{"reads":{CALLS}}}"#));
        let time = async |echo: &Echo| timed(echo.run(&input, Some(Arc::new(Discard) as Arc<dyn Sink>))).await;
        medians(15, async || Ok([time(&many).await?, time(&few).await?])).await
    })?;
    let [remit, other] = times.map(|seconds| seconds / f64::from(CALLS));
    Ok(Row { unit: Unit::Seconds, remit, other, other_name: "those 10 alone".into(), target: Target::AtMostTimes(2.0) })
}
