//! Reads all of a run's records, for a reader that holds them meanwhile.

use anyhow::Result;
use remit_journal::Record;
use tokio::sync::OwnedMutexGuard;

use crate::project::Project;

/// Past this, a project's readers go on one at a time, so that no number of them can fill the memory.
const LARGE_BYTES: u64 = 1 << 20;

/// A reading of one run. While it lasts, begin no other.
pub struct Pages<'a> {
    project: &'a Project,
    run: String,
    clock: u64,
    bytes: u64,
    turn: Option<OwnedMutexGuard<()>>,
}

impl Project {
    /// The same project, for stopping and resuming runs. Those large reads do not wait behind its members'.
    pub fn for_host(&self) -> Self {
        Self { is_for_host: true, ..self.clone() }
    }

    /// Begins to read `run`.
    pub fn pages(&self, run: &str) -> Pages<'_> {
        Pages { project: self, run: run.into(), clock: 0, bytes: 0, turn: None }
    }
}

impl Pages<'_> {
    /// The next records, if there are any.
    pub async fn next(&mut self) -> Result<Option<Vec<Record>>> {
        let mut page = self.project.records(&self.run, self.clock).await?;
        self.bytes += page.iter().map(Record::size).sum::<u64>();
        if self.bytes > LARGE_BYTES && self.turn.is_none() {
            let line = self.project.line(if self.project.is_for_host { "host's reads" } else { "large reads" });
            self.turn = line.clone().try_lock_owned().ok();
            if self.turn.is_none() {
                drop(page);
                self.turn = Some(line.lock_owned().await);
                page = self.project.records(&self.run, self.clock).await?;
            }
        }
        let Some(last) = page.last() else { return Ok(None) };
        self.clock = last.clock + 1;
        Ok(Some(page))
    }
}
