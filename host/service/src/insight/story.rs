//! One run as a person reads it: a page of its records at a time, at a cost that does not grow with the run.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use remit_definition::{Agent, Budget, Budgets};
use remit_journal::{Broken, Payloads, Reader, Record, body, decision, kind};
use remit_store::{Run, RunFilter};

use super::timeline::Told;
use crate::access::{Member, Permission, Refusal};
use crate::history::find_run;

/// How many records a page has.
pub const STEPS: u64 = 200;
/// A page that starts before this clock is read from the run's start, so that it has every payload.
const NEAR: u64 = 1000;
const MOST_CHILDREN: u32 = 100;

/// Some records, and where they stop verifying.
type Stretch = (Vec<Step>, Option<Broken>);

/// A record, and what it says.
#[derive(Debug)]
pub struct Step {
    /// The record, without its parts.
    pub record: Record,
    /// In words.
    pub told: Told,
    /// Its payloads by name, where they were asked for and may be seen. One that is erased has no bytes.
    pub payloads: Vec<(String, Option<Vec<u8>>)>,
}

/// How much of a budget is used.
#[derive(Debug)]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub struct Gauge {
    /// With none, it is the dollars.
    pub budget: Option<Budget>,
    pub used: f64,
    pub limit: Option<f64>,
}

/// A run, with one page of its records.
pub struct Story {
    /// Its rows.
    pub run: Run,
    /// How many records it has.
    pub length: u64,
    /// The page.
    pub steps: Vec<Step>,
    /// Where the page stops verifying.
    pub broken: Option<Broken>,
    /// Its first record.
    pub start: Option<Step>,
    /// Its last, with the payloads of an outcome.
    pub last: Option<Step>,
    /// Whether that has a payload which only its own page shows, because finding it takes the whole run.
    pub has_more: bool,
    /// The definition that ran, unless its component is gone.
    pub agent: Option<Arc<Agent>>,
    /// Its budgets, as far as their use is known.
    pub gauges: Vec<Gauge>,
    /// The latest runs that it started, oldest first.
    pub children: Vec<Run>,
}

impl Member {
    /// The run `name`, with its records from the clock `from`. With none, that is the first page of a run that has
    /// ended, and the last of any other.
    pub async fn story(&self, name: &str, from: Option<u64>) -> Result<Story> {
        self.require(Permission::Read)?;
        let mut run = find_run(&self.project, name).await?;
        let mut length = self.project.length(&run.run).await?;
        // It may have ended in between, and its rows must agree with its records.
        if run.end.is_none()
            && let Some(ended) = self.project.run(&run.run).await?.filter(|again| again.end.is_some())
        {
            (length, run) = (self.project.length(&run.run).await?, ended);
        }
        let last = length.saturating_sub(1);
        let from = from.unwrap_or(if run.end.is_some() { 0 } else { last }).min(last) / STEPS * STEPS;
        let (steps, broken) =
            self.stretch(&run, if from < NEAR { 0 } else { from }, from..length.min(from + STEPS), false).await?;
        let start = self.stretch(&run, 0, 0..1, false).await?.0.pop();
        let mut last = match run.end {
            Some(_) if last < NEAR => self.whole_step(&run, last).await?.0.pop(),
            _ => self.stretch(&run, last, last..length, run.end.is_some()).await?.0.pop(),
        };
        let is_elsewhere = |(_, bytes): &(_, Option<_>)| bytes.is_none() && length > NEAR;
        let has_more = last.iter_mut().any(|last| last.payloads.extract_if(.., |each| is_elsewhere(each)).count() > 0);
        let filter = RunFilter { parent: Some(&run.run), limit: MOST_CHILDREN, ..RunFilter::default() };
        let children = self.project.runs(filter).await?.into_iter().rev().collect();
        let agent = self.instance().definition(&self.project, run.start.digest).await.ok();
        let mut story =
            Story { run, length, steps, broken, start, last, has_more, agent, gauges: Vec::new(), children };
        story.gauges = self.gauges(&story).await?;
        Ok(story)
    }

    /// One record of the run `name`, with its payloads.
    pub async fn step(&self, name: &str, clock: u64) -> Result<Step> {
        self.require(Permission::Read)?;
        let run = find_run(&self.project, name).await?;
        let (mut steps, broken) = self.whole_step(&run, clock).await?;
        let refusal = match broken {
            Some(broken) => Refusal::conflict("journal_altered", format!("the journal has been altered: {broken}")),
            None => Refusal::not_found("record_not_found", "the run has no such record"),
        };
        Ok(steps.pop().ok_or(refusal)?)
    }

    /// The record at `clock` with its payloads, unless it does not verify.
    async fn whole_step(&self, run: &Run, clock: u64) -> Result<Stretch> {
        let clocks = clock..clock.saturating_add(1);
        let (steps, broken) = self.stretch(run, clock, clocks.clone(), true).await?;
        match clock > 0 && steps.iter().flat_map(|step| &step.payloads).any(|(_, bytes)| bytes.is_none()) {
            true => self.stretch(run, 0, clocks, true).await,
            false => Ok((steps, broken)),
        }
    }

    /// The records at `clocks`. It reads from `first`, and lacks the payloads that share a part with an earlier record.
    async fn stretch(&self, run: &Run, first: u64, clocks: Range<u64>, is_whole: bool) -> Result<Stretch> {
        let may_see = self.require_payloads(run).is_ok();
        let step = |record: &Record, payloads: &Payloads<'_>| {
            // Whoever may read a run is told its result.
            let shown = (may_see || record.kind == kind::OUTCOME).then_some(payloads);
            let absent = match (shown, first) {
                (None, _) => "withheld",
                (_, 0) => "erased",
                _ => "open the record to see",
            };
            let names = shown.filter(|_| is_whole).into_iter().flat_map(Payloads::names);
            let payloads = names.map(|name| (name.into(), payloads.get(name))).collect();
            let (told, record) = (Told::of(record, shown, absent)?, Record { parts: Vec::new(), ..record.clone() });
            anyhow::Ok(Step { record, told, payloads })
        };
        let (mut reader, mut steps) = ((first == 0).then(Reader::default), Vec::new());
        for from in (first..clocks.end).step_by(NEAR as usize) {
            let records = self.project.some_records(&run.run, from, NEAR.min(clocks.end - from) as u32).await?;
            if records.is_empty() {
                break;
            }
            for record in records {
                let reader = reader.get_or_insert_with(|| Reader::at(&Record { clock: first, ..record.clone() }));
                match reader.push(&record).and_then(|read| run.start.confirm(run.end.as_ref(), &record).map(|()| read))
                {
                    Ok(payloads) if clocks.contains(&record.clock) => steps.push(step(&record, &payloads)?),
                    Ok(_) => {}
                    Err(broken) => return Ok((steps, Some(broken))),
                }
            }
        }
        Ok((steps, None))
    }

    async fn gauges(&self, Story { run, start, last, steps, agent, .. }: &Story) -> Result<Vec<Gauge>> {
        let Some(Ok(start)) = start.as_ref().map(|step| step.record.body::<body::Start<'_>>()) else {
            return Ok(Vec::new());
        };
        let limits: Budgets = serde_json::from_str(start.budgets.get())?;
        let parked = last.iter().filter(|last| last.record.kind == kind::PARK).find_map(|last| last.record.body().ok());
        let usage = run.end.as_ref().map(|end| end.usage).or(parked.map(|park: decision::Park| park.usage));
        // Any run may have paid for its guard.
        let spends =
            agent.as_ref().is_none_or(|agent| agent.may_spend()) || usage.is_some_and(|usage| usage.tokens > 0);
        let own = if spends { self.project.ledger_of(&run.run).await? } else { Default::default() };
        let calls =
            steps.iter().chain(last).filter_map(|step| step.record.body::<body::Wait>().ok()).map(|made| made.call);
        let used = [
            (Budget::Tokens, spends.then(|| usage.map_or(own.tokens, |usage| usage.tokens))),
            (Budget::Turns, Some(own.runs).filter(|turns| *turns > 0)),
            (Budget::Calls, usage.map(|usage| usage.calls).or(calls.max().map(u64::from))),
            (Budget::WallClock, usage.map(|usage| usage.wall_ms)),
            (Budget::Fuel, usage.map(|usage| usage.fuel)),
        ];
        let gauge = |(budget, used): (_, Option<u64>)| {
            Some(Gauge { budget: Some(budget), used: used? as f64, limit: Some(limits[budget] as f64) })
        };
        let usd = Gauge { budget: None, used: usage.map_or(own.usd, |usage| usage.usd), limit: start.usd_budget };
        Ok(used.into_iter().filter_map(gauge).chain((usd.used > 0.0 || usd.limit.is_some()).then_some(usd)).collect())
    }
}
