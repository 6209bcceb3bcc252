//! Columns over time. Lengths are percentages, so that a drawing fits any width without scaling its text.

use askama::Template;

use super::show::Number;

/// A stretch of one column: its class, what it counts, and how much.
pub(super) type Part = (&'static str, String, f64);

struct Block {
    class: &'static str,
    title: String,
    x: String,
    y: String,
    height: String,
}

#[derive(Template)]
#[template(path = "chart.html")]
pub(super) struct Chart {
    /// What it shows, for someone who cannot see it.
    summary: String,
    blocks: Vec<Block>,
    width: String,
    /// The values at the top, the middle and the bottom.
    levels: [String; 3],
    /// The first period, the middle one and the last.
    periods: [String; 3],
}

impl askama::filters::HtmlSafe for Chart {}

/// The least round number that holds `most`, and whose half is a whole multiple of `step`.
fn ceiling(most: f64, step: f64) -> f64 {
    let power = 10_f64.powf((most / 2.0).max(step).log10().floor());
    [2.0, 4.0, 6.0, 8.0, 10.0].into_iter().map(|times| times * power).find(|top| *top >= most).unwrap_or(20.0 * power)
}

impl Chart {
    /// Each of `columns` has its period's name. `write` writes an amount, of which `step` is the least worth marking.
    pub fn new(name: &str, columns: Vec<(String, Vec<Part>)>, write: fn(&f64) -> String, step: f64) -> Self {
        let sums: Vec<f64> = columns.iter().map(|(_, parts)| parts.iter().map(|part| part.2).sum()).collect();
        let (most, count) = (sums.iter().copied().fold(0.0, f64::max), columns.len() as f64);
        let (top, mut blocks) = (ceiling(most, step), Vec::new());
        for (index, (period, parts)) in columns.iter().enumerate() {
            let mut level = top;
            for (class, what, amount) in parts.iter().filter(|part| part.2 > 0.0) {
                level -= amount;
                let (title, x) = (format!("{period}: {} {what}", write(amount)), (index as f64 + 0.15).share(count));
                blocks.push(Block { class, title, x, y: level.share(top), height: amount.share(top) });
            }
        }
        let periods = [0, columns.len() / 2, columns.len() - 1].map(|index| columns[index].0.clone());
        let (all, [first, _, last]) = (write(&sums.iter().sum()), &periods);
        Self {
            summary: format!("{name} from {first} to {last}: {all} in all, and at most {} at a time", write(&most)),
            width: 0.7.share(count),
            levels: [top, top / 2.0, 0.0].each_ref().map(write),
            blocks,
            periods,
        }
    }
}
