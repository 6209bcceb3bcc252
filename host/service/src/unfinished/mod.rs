//! Runs that wait for a person, or whose process died.

mod stop;
mod take_up;

use anyhow::{Result, bail, ensure};
use remit_journal::{Reader, Record};
use remit_runtime::{Lineage, Pending, Script};
use remit_store::{Project, Run};

use crate::access::Refusal;
use crate::history::{find_run, read_run_with, unended};
use crate::launch::Setup;
pub(crate) use stop::cancellation;
pub use take_up::Takeover;

/// A run with no outcome, as its verified journal has it.
pub struct Unfinished {
    /// Its rows, as they were before its records were read.
    pub run: Run,
    /// What it has done.
    pub script: Script,
    records: Vec<Record>,
    reader: Reader,
    setup: Option<Setup>,
}

impl Unfinished {
    /// Reads the run that `name` means. A decision's id means its run.
    pub async fn read(project: &Project, name: &str) -> Result<Self> {
        let (unfinished, followed) = Self::read_chain(project, name).await?;
        followed.map(|()| unfinished)
    }

    /// Also says whether the script could be followed, which a run need not be to be cancelled.
    async fn read_chain(project: &Project, name: &str) -> Result<(Self, Result<()>)> {
        let mut followed = Ok(());
        let name = name.trim().strip_prefix("dec_").map_or(name, |id| id.split('_').next().unwrap_or(id));
        let mut run = find_run(project, name).await?;
        let (mut script, mut records, mut reader, mut setup) = (Script::default(), Vec::new(), Reader::default(), None);
        if run.end.is_none() {
            read_run_with(project, &mut run, &mut reader, |record, payloads| {
                setup = setup.take().or(payloads.get("setup"));
                let pushed = script.push(records.push_mut(record.clone()), payloads);
                if followed.is_ok() {
                    followed = pushed;
                }
                Ok(())
            })
            .await?;
        }
        if let Some(end) = &run.end {
            bail!(Refusal::conflict("run_ended", format!("{} has ended already, as {}", run.run, end.ending)));
        }
        let setup = setup.map(|json| serde_json::from_slice(&json)).transpose()?;
        Ok((Self { run, script, records, reader, setup }, followed))
    }

    /// Every run with no outcome that no process holds, oldest first.
    pub async fn idle(project: &Project) -> Result<Vec<Run>> {
        let runs = unended(project).await?;
        Ok(runs.into_iter().rev().filter(|run| !project.is_running(run)).collect())
    }

    /// The run that the request `name` is of: `name`'s own, or where that waits only for one child, the child.
    pub async fn asking(project: &Project, name: &str) -> Result<Self> {
        let mut unfinished = Self::read(project, name).await?;
        while unfinished.script.pending.is_empty()
            && !name.trim().starts_with("dec_")
            && let [only] = Vec::from_iter(unfinished.script.loans.values())[..]
        {
            unfinished = Self::read(project, &only.run).await?;
        }
        Ok(unfinished)
    }

    /// Its open requests, or else those of the first run below it that waits with any.
    pub(crate) async fn awaited(self, project: &Project) -> Vec<Pending> {
        // Its records are not kept while a large child waits its turn to be read.
        let (mut pending, mut below) = self.into_open();
        while pending.is_empty()
            && let Some(run) = below.pop()
        {
            // One that cannot be read has ended.
            if let Some(child) = Self::read(project, &run).await.ok().filter(|child| child.run.is_waiting()) {
                let (asked, children) = child.into_open();
                pending = asked;
                below.extend(children);
            }
        }
        pending
    }

    /// Its open requests, and its open children, the first of them last.
    fn into_open(self) -> (Vec<Pending>, Vec<String>) {
        (self.script.pending, self.script.loans.into_values().rev().map(|loan| loan.run.to_string()).collect())
    }

    /// What it inherits, where it was delegated.
    pub(crate) fn lineage(&self) -> Option<&Lineage> {
        self.setup.as_ref()?.options.lineage.as_ref()
    }

    /// How many records it has.
    pub fn length(&self) -> u64 {
        self.records.len() as u64
    }

    /// The open request that `name` means: its id, or its run's where that has just one.
    pub fn request(&self, name: &str) -> Result<&Pending> {
        match (self.script.pending.as_slice(), name.trim()) {
            (pending, id) if id.starts_with("dec_") => {
                pending.iter().find(|pending| pending.request.decision == id).ok_or_else(|| {
                    Refusal::conflict("not_open", format!("{id} is not open; it may have been answered")).into()
                })
            }
            ([only], _) => Ok(only),
            (pending, _) => {
                let detail =
                    format!("{} has {} open requests; `remit decisions` lists them", self.run.run, pending.len());
                bail!(Refusal::conflict("not_one_request", detail))
            }
        }
    }

    async fn take_over(&self, project: &Project) -> Result<i64> {
        let held = |how| Refusal::conflict("run_is_held", format!("{} {how} another process", self.run.run));
        ensure!(!project.is_running(&self.run), held("is running in"));
        Ok(project.take_over(&self.run).await?.ok_or_else(|| held("has just been taken up by"))?)
    }
}
