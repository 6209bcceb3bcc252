//! Takes measurements in turns, and judges their ratio.

use std::time::Instant;

use anyhow::Result;

/// The most or the least that Remit's time may be, as a multiple of the other's.
pub enum Target {
    AtMostTimes(f64),
    FasterBy(f64),
    None,
}

/// Two times for the same work, in seconds.
pub struct Row {
    pub remit: f64,
    pub other: f64,
    pub other_name: String,
    pub target: Target,
}

impl std::fmt::Display for Row {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ratio = self.remit / self.other;
        let judge = |is_met: bool| if is_met { "met" } else { "MISSED" };
        let (target, verdict) = match self.target {
            Target::AtMostTimes(most) => (format!("at most {most}x"), judge(ratio <= most)),
            Target::FasterBy(least) => (format!("{least}x faster"), judge(1.0 / ratio >= least)),
            Target::None => ("none".into(), ""),
        };
        let ratio = if ratio < 1.0 { format!("{:.1}x faster", 1.0 / ratio) } else { format!("{ratio:.2}x the time") };
        write!(f, "{} | {}: {} | {ratio} | {target} | {verdict}", time(self.remit), self.other_name, time(self.other))
    }
}

fn time(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{:.2} µs", seconds * 1e6),
        _ => format!("{:.1} ms", seconds * 1e3),
    }
}

/// The seconds that `work` takes.
pub async fn timed(work: impl Future<Output = Result<()>>) -> Result<f64> {
    let started = Instant::now();
    work.await.map(|()| started.elapsed().as_secs_f64())
}

/// The median of each of two measurements, taken in turns so that drift affects both alike.
/// A first round warms up, and is not counted.
pub async fn medians(rounds: usize, mut round: impl AsyncFnMut() -> Result<[f64; 2]>) -> Result<[f64; 2]> {
    round().await?;
    let mut samples = Vec::new();
    for _ in 0..rounds {
        samples.push(round().await?);
    }
    Ok([0, 1].map(|side| {
        samples.sort_by(|left, right| left[side].total_cmp(&right[side]));
        samples[rounds / 2][side]
    }))
}
