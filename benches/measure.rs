//! Takes measurements in turns, and judges their ratio.

use std::time::Instant;

use anyhow::{Context, Result};

/// The most or the least that Remit's time may be, as a multiple of the other's.
pub enum Target {
    AtMostTimes(f64),
    FasterBy(f64),
    None,
}

/// What is measured. In each, less is better.
#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    /// The seconds between one run's end and the next's, shown as a rate.
    Pace,
    Bytes,
}

/// Two figures for the same work.
pub struct Row {
    pub unit: Unit,
    pub remit: f64,
    pub other: f64,
    pub other_name: String,
    pub target: Target,
}

impl std::fmt::Display for Row {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ratio = self.remit / self.other;
        let (better, amount) =
            if matches!(self.unit, Unit::Bytes) { ("less", "as much") } else { ("faster", "the time") };
        let judge = |is_met: bool| if is_met { "met" } else { "MISSED" };
        let (target, verdict) = match self.target {
            Target::AtMostTimes(most) => (format!("at most {most}x"), judge(ratio <= most)),
            Target::FasterBy(least) => (format!("{least}x {better}"), judge(1.0 / ratio >= least)),
            Target::None => ("none".into(), ""),
        };
        let ratio = if ratio < 1.0 { format!("{:.1}x {better}", 1.0 / ratio) } else { format!("{ratio:.2}x {amount}") };
        write!(
            f,
            "{} | {}: {} | {ratio} | {target} | {verdict}",
            self.unit.show(self.remit),
            self.other_name,
            self.unit.show(self.other)
        )
    }
}

impl Unit {
    pub fn show(self, figure: f64) -> String {
        match (self, figure) {
            (Self::Seconds, ..1e-3) => format!("{:.2} µs", figure * 1e6),
            (Self::Seconds, _) => format!("{:.1} ms", figure * 1e3),
            (Self::Pace, _) => format!("{:.0} a second", 1.0 / figure),
            (Self::Bytes, ..1e6) => format!("{:.0} KiB", figure / 1024.0),
            (Self::Bytes, _) => format!("{:.0} MiB", figure / 1024.0 / 1024.0),
        }
    }
}

/// The bytes that the process `id` has in memory, with shared pages counted by its share of them.
pub fn resident(id: u32) -> Result<f64> {
    let totals = std::fs::read_to_string(format!("/proc/{id}/smaps_rollup"))?;
    let kib =
        totals.lines().find_map(|line| line.strip_prefix("Pss:")?.trim_end_matches("kB").trim().parse::<f64>().ok());
    Ok(1024.0 * kib.context("the kernel does not say")?)
}

/// The seconds that `work` takes.
pub async fn timed(work: impl Future<Output = Result<()>>) -> Result<f64> {
    let started = Instant::now();
    work.await.map(|()| started.elapsed().as_secs_f64())
}

/// The median of each of several measurements, taken in turns so that drift affects all alike.
/// A first round warms up, and is not counted.
pub async fn medians<const N: usize>(
    rounds: usize,
    mut round: impl AsyncFnMut() -> Result<[f64; N]>,
) -> Result<[f64; N]> {
    round().await?;
    let mut samples = Vec::new();
    for _ in 0..rounds {
        samples.push(round().await?);
    }
    Ok(std::array::from_fn(|side| {
        samples.sort_by(|left, right| left[side].total_cmp(&right[side]));
        samples[rounds / 2][side]
    }))
}
