//! Counts the space that files take, in whole blocks, so that empty files are not free.

use std::io;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;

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
        self.used.fetch_update(Relaxed, Relaxed, changed).map(drop).map_err(|_| self.full.clone())
    }

    pub fn left(&self) -> u64 {
        self.limit.saturating_sub(self.used.load(Relaxed)).max(0) as u64
    }
}

/// What a file of `length` bytes counts as. A directory counts as an empty file.
pub(super) fn cost(length: u64) -> i64 {
    length.max(1).next_multiple_of(BLOCK) as i64
}

/// What everything below `dir` counts as.
pub(super) fn measure(dir: &Dir) -> io::Result<i64> {
    let costs = dir.entries()?.map(|entry| {
        let entry = entry?;
        match entry.metadata()? {
            metadata if metadata.is_dir() => Ok(cost(0) + measure(&dir.open_dir_nofollow(entry.file_name())?)?),
            metadata => Ok(cost(metadata.len())),
        }
    });
    costs.sum()
}
