//! Bounds what a project takes in the store, so that none can fill it for the others.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Result, ensure};
use remit_journal::{Commit, Record};
use remit_store::{Project, Store};

use crate::access::{Member, Refusal};
use crate::instance::LOCAL_PROJECT;

const PAUSE_WHEN_FULL: Duration = Duration::from_millis(500);
/// What a project may take by default, where the database's disk cannot be seen.
const UNSEEN_DISK_MB: u64 = 10_240;

/// The bytes that each project's runs have added through this process, and that the store has yet to count.
#[derive(Default)]
pub(crate) struct Growth(Mutex<HashMap<Arc<str>, u64>>);

impl Growth {
    /// Less than this is not worth a transaction while the process goes on.
    pub const SLIGHT: u64 = 64 << 10;

    fn uncounted(&self) -> MutexGuard<'_, HashMap<Arc<str>, u64>> {
        self.0.lock().expect("nothing panics under this lock")
    }

    /// Is shown each commit once it is durable.
    pub fn see(&self, project: &Project, commit: &Commit) {
        if **project.name() != *LOCAL_PROJECT {
            let bytes: u64 = commit.records.iter().map(Record::size).sum();
            *self.uncounted().entry(project.name().clone()).or_default() += bytes;
        }
    }

    /// Has `store` count the growth of each project that has at least `least`.
    pub async fn count(&self, store: &Store, least: u64) -> Result<()> {
        let due = Vec::from_iter(
            self.uncounted().iter().filter(|(_, bytes)| **bytes >= least).map(|(name, bytes)| (name.clone(), *bytes)),
        );
        for (project, bytes) in due {
            store.project(&project).count_stored(bytes).await?;
            self.uncounted().entry(project).and_modify(|left| *left = left.saturating_sub(bytes));
        }
        Ok(())
    }
}

impl Member {
    /// Refuses new work or content in a project that has all that this member's tier allows.
    pub(crate) fn require_room(&self) -> Result<()> {
        self.require_below(|most| most)
    }

    /// Managing a full project adds records too, so it has a margin. The instance's owner always can.
    pub(crate) fn require_margin(&self) -> Result<()> {
        if self.owns_instance() { Ok(()) } else { self.require_below(|most| most.saturating_add(most.div_ceil(10))) }
    }

    /// Stopping, revoking and forgetting are never refused. Past the margin they take turns, so that their records trickle.
    pub(crate) async fn wait_past_margin(&self) {
        if self.require_margin().is_err() {
            let line = self.project.line("full");
            let _head = line.lock().await;
            tokio::time::sleep(PAUSE_WHEN_FULL).await;
        }
    }

    fn require_below(&self, limit: fn(u64) -> u64) -> Result<()> {
        if self.is_local() || self.is_instance_scope() {
            return Ok(());
        }
        let (instance, used, tier) = (self.instance(), self.stored_bytes >> 20, &self.tier);
        let set = instance.config().tier(tier)?.database_mb;
        // Bounded by what is free, the largest project stops first, and leaves room for the others.
        let free = if set.is_none() { instance.store().free_bytes()?.map(|bytes| bytes >> 20) } else { None };
        let most = set.or(free).unwrap_or(UNSEEN_DISK_MB);
        let full = || {
            let bound = match free {
                Some(_) => {
                    format!("sets no `database_mb`, so it may take no more than the {most} MiB that the disk has free")
                }
                None => format!("has `database_mb = {most}`"),
            };
            let remedy = "the instance's owner can raise `database_mb`, or erase payloads sooner by `[retention]`";
            format!("this project takes {used} MiB of the database, and the tier `{tier}` {bound}; {remedy}")
        };
        ensure!(used < limit(most), Refusal::conflict("database_full", full()));
        Ok(())
    }
}
