//! Outcomes and spend over time, and the kill switches.

use remit_journal::{Outcome, Time};
use remit_service::insight::{Activity, Switch, Total};
use remit_service::runs::Target;

use super::prelude::*;
use super::runs::{OUTCOMES, agent_ids};
use crate::console::chart::{Chart, Part};

/// What can be charted: its word, its name, the hours in a column, and how many columns.
const SPANS: [(&str, &str, i64, i64); 3] =
    [("24h", "24 hours", 1, 24), ("30d", "30 days", 24, 30), ("90d", "90 days", 24, 90)];

pub(super) fn routes() -> Vec<Route> {
    vec![
        page(Permission::Read, "/operations", show),
        change(Permission::Stop, "/switches/on", async |visit, form| switch(visit, form, true).await),
        change(Permission::Stop, "/switches/off", async |visit, form| switch(visit, form, false).await),
    ]
}

#[derive(Deserialize)]
struct Span {
    #[serde(default)]
    last: String,
}

#[derive(Deserialize)]
struct Named {
    /// `agent` or `group`.
    kind: String,
    name: String,
}

/// What some runs come to.
#[derive(Default)]
struct Sum {
    agent: String,
    runs: u64,
    completed: u64,
    failed: u64,
    tokens: u64,
    usd: f64,
}

#[derive(Template)]
#[template(path = "operations.html")]
struct Operations {
    visit: Visit,
    span: &'static str,
    is_whole: bool,
    all: Sum,
    by_agent: Vec<Sum>,
    outcomes: Chart,
    spend: Chart,
    tokens: Chart,
    switches: Vec<Switch>,
    agents: Vec<String>,
}

impl Sum {
    fn of(totals: &[Total]) -> Self {
        let mut sum = Self::default();
        for Total { agent, outcome, amount, .. } in totals {
            let those = |wanted: Outcome| if outcome == wanted.as_str() { amount.runs } else { 0 };
            sum = Self {
                agent: agent.clone(),
                runs: sum.runs + amount.runs,
                completed: sum.completed + those(Outcome::Completed),
                failed: sum.failed + those(Outcome::Failed),
                tokens: sum.tokens + amount.tokens,
                usd: sum.usd + amount.usd,
            };
        }
        sum
    }

    fn rate(&self) -> String {
        // Rounded down, so that only all of them are 100%.
        (100 * self.completed).checked_div(self.runs).map_or("–".into(), |percent| format!("{percent}%"))
    }
}

fn by_outcome(totals: &[Total]) -> Vec<Part> {
    let part = |outcome: Outcome| {
        let total = totals.iter().find(|total| total.outcome == outcome.as_str())?;
        Some((outcome.class(), outcome.as_str().spaced(), total.amount.runs as f64))
    };
    OUTCOMES.into_iter().filter_map(part).collect()
}

async fn show(visit: Visit, asked: Query<Span>) -> Answer<Response> {
    let (span, _, hours, count) = SPANS.into_iter().find(|span| span.0 == asked.last).unwrap_or(SPANS[1]);
    let (is_whole, Activity { first, by_period, by_agent }) =
        (visit.tally().await?, visit.activity(hours, count).await?);
    let columns = |parts: fn(&[Total]) -> Vec<Part>| {
        let column = |period: i64| {
            let [from, to] = [period, period + 1].map(|end| by_period.partition_point(|total| total.period < end));
            let name = Time(period * hours * 3_600_000_000).written(if hours == 1 { "%H:00" } else { "%b %-d" });
            (name, parts(&by_period[from..to]))
        };
        (first..first + count).map(column).collect()
    };
    let spend = columns(|totals| vec![("info", "spent".into(), Sum::of(totals).usd)]);
    let tokens = columns(|totals| vec![("info", "tokens".into(), Sum::of(totals).tokens as f64)]);
    let mut sums: Vec<_> = by_agent.chunk_by(|left, right| left.agent == right.agent).map(Sum::of).collect();
    sums.sort_by(|left, right| right.usd.total_cmp(&left.usd).then(right.runs.cmp(&left.runs)));
    html(Operations {
        outcomes: Chart::new("Runs", columns(by_outcome), f64::brief, 1.0),
        spend: Chart::new("Spend", spend, f64::dollars, 0.001),
        tokens: Chart::new("Tokens", tokens, f64::brief, 1.0),
        switches: visit.switches().await?.switches.into_iter().filter(|switch| switch.kind != "run").collect(),
        agents: agent_ids(&visit).await?,
        all: Sum::of(&by_agent),
        by_agent: sums,
        visit,
        span,
        is_whole,
    })
}

async fn switch(visit: Visit, Form(Named { kind, name }): Form<Named>, is_on: bool) -> Answer<Redirect> {
    let [agent, group] = ["agent", "group"].map(|own| (own == kind).then(|| name.clone()));
    visit.switch(Target { agent, group }, is_on).await?;
    Ok(visit.go("/operations", if is_on { "stopped" } else { "lifted" }))
}
