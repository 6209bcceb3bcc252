//! Counts the space that files take, in whole blocks, so that empty files are not free.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use remit_journal::BudgetKind;

use crate::halt::Halt;

const BLOCK: u64 = 4096;

pub(super) struct Quota {
    /// Below zero where a run has removed more than it wrote.
    used: AtomicI64,
    limit: i64,
    full: Halt,
}

impl Quota {
    pub fn new(used: i64, limit: u64, full: Halt) -> Self {
        Self { used: used.into(), limit: limit.try_into().unwrap_or(i64::MAX), full }
    }

    /// Counts a change in size, unless it is growth past the limit.
    pub fn change(&self, bytes: i64) -> Result<(), Halt> {
        let changed = |used: i64| Some(used + bytes).filter(|used| bytes <= 0 || *used <= self.limit);
        self.used.try_update(Relaxed, Relaxed, changed).map(drop).map_err(|_| self.full.clone())
    }

    pub fn left(&self) -> u64 {
        self.limit.saturating_sub(self.used.load(Relaxed)).max(0) as u64
    }
}

/// How much a tenant's storage holds, in a file that all processes share.
pub(super) struct Tally {
    counted: Dir,
    path: PathBuf,
    /// The key that sets the quota, and its MiB.
    quota: (&'static str, u64),
}

impl Tally {
    pub fn new(counted: Dir, path: PathBuf, quota: (&'static str, u64)) -> Self {
        Self { counted, path, quota }
    }

    /// Runs `change` while no one else changes the storage. The file is empty meanwhile, so that
    /// after a crash the storage is measured afresh.
    pub fn hold<T>(&self, change: impl FnOnce(&Quota) -> T) -> io::Result<T> {
        let file = File::options().read(true).append(true).create(true).open(&self.path)?;
        file.lock()?;
        let used = io::read_to_string(&file)?.parse().or_else(|_| measure(&self.counted))?;
        file.set_len(0)?;
        let (key, quota_mb) = self.quota;
        let message = format!("the workspace is full ({key} is {quota_mb})");
        let full = Halt::limit(BudgetKind::Storage, key, message);
        let quota = Quota::new(used, quota_mb.saturating_mul(1 << 20), full);
        let changed = change(&quota);
        drop((&file).write_all(quota.used.into_inner().to_string().as_bytes()));
        Ok(changed)
    }
}

/// What a file of `length` bytes counts as. A directory counts as an empty file.
pub(crate) fn cost(length: u64) -> i64 {
    length.max(1).next_multiple_of(BLOCK) as i64
}

/// What everything below `dir` counts as.
fn measure(dir: &Dir) -> io::Result<i64> {
    let costs = dir.entries()?.map(|entry| {
        let entry = entry?;
        match entry.metadata()? {
            metadata if metadata.is_dir() => Ok(cost(0) + measure(&dir.open_dir_nofollow(entry.file_name())?)?),
            metadata => Ok(cost(metadata.len())),
        }
    });
    costs.sum()
}
