//! What a project's runs come to: lists of them, and totals over time.

use anyhow::Result;
use remit_journal::{Outcome, Time};
use remit_store::Run;
use remit_store::insight::{RunRange, Total};
use ulid::Ulid;

use crate::access::{Member, Page, Paging, Permission};

const HOUR: i64 = 3_600_000_000;

/// Which runs to list. An index serves each choice, which is not so of a [`RunQuery`](crate::runs::RunQuery).
#[derive(Debug, Default)]
pub struct RunSearch<'a> {
    /// Only this agent's.
    pub agent: Option<&'a str>,
    /// Only those that stand so.
    pub outcome: Option<Outcome>,
    /// Only those that were asked for since.
    pub since: Option<Time>,
    /// Only those that were asked for before.
    pub until: Option<Time>,
}

/// The runs that began in some periods, and have ended.
#[derive(Debug)]
pub struct Activity {
    /// The first period, counted from the Unix epoch.
    pub first: i64,
    /// For each period and outcome.
    pub by_period: Vec<Total>,
    /// For each agent and outcome.
    pub by_agent: Vec<Total>,
}

/// The least id that a run which is asked for `at` can have.
fn least_id(at: Time) -> String {
    format!("run_{}", Ulid::from_parts((at.0 / 1000).clamp(0, (1 << 48) - 1) as u64, 0))
}

impl Member {
    /// Has the totals catch up with the runs, and says whether they have. If not, that goes on in the background.
    pub async fn tally(&self) -> Result<bool> {
        self.require(Permission::Read)?;
        self.catch_up().await
    }

    /// The same for anyone.
    pub(crate) async fn catch_up(&self) -> Result<bool> {
        let project = self.project.clone();
        let (name, tally) =
            (format!("tallying {}", project.name()), async move { project.tally().await.map(|()| Vec::new()) });
        Ok(self.access().0.chores.finding(name, true, tally).await?.is_some())
    }

    /// Runs, newest first. By outcome, it finds those that have ended once they are [tallied](Self::tally).
    pub async fn search_runs(&self, search: &RunSearch<'_>, paging: &Paging) -> Result<Page<Run>> {
        self.require(Permission::Read)?;
        let (from, until) =
            (least_id(search.since.unwrap_or(Time(0))), least_id(search.until.unwrap_or(Time(i64::MAX))));
        let before = paging.after.as_deref().map_or(&*until, |after| after.min(&until));
        let (agent, outcome, limit) = (search.agent, search.outcome.map(Outcome::as_str), paging.fetch()?);
        let runs = self.project.latest_runs(RunRange { from: &from, before, agent, outcome, limit }).await?;
        paging.page(runs, |run: &Run| run.run.clone())
    }

    /// How many runs wait for a person, up to `most`.
    pub async fn count_waiting(&self, most: u32) -> Result<u64> {
        self.require(Permission::Read)?;
        self.project.count_waiting(most).await
    }

    /// The [tallied](Self::tally) runs of the last so many `periods`, each of 1 or 24 `hours`.
    pub async fn activity(&self, hours: i64, periods: i64) -> Result<Activity> {
        self.require(Permission::Read)?;
        let first = Time::now().0 / (hours * HOUR) + 1 - periods;
        let [by_period, by_agent] = self.project.totals(hours, first).await?;
        Ok(Activity { first, by_period, by_agent })
    }
}
