//! A directory's files for someone outside a run, confined and counted just as a guest's are.

use std::sync::Arc;

use remit_connect::Failure;
use serde::Serialize;

use super::quota::Quota;
use super::{Access, Directory, Intent, confine};
use crate::halt::{Halt, Setback};

/// The largest file or listing that is read.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// These block.
impl Directory {
    fn on<T>(
        self: Arc<Self>,
        path: &str,
        intent: Intent,
        work: impl FnOnce(Access) -> Result<T, Setback>,
    ) -> Result<T, Failure> {
        let quota = Arc::new(Quota::new(0, u64::MAX, Halt::failed("")));
        let access = Access {
            directory: self,
            path: confine(path)?,
            intent,
            quota,
            limit: MAX_FILE_BYTES,
            stop: Default::default(),
            readable: None,
        };
        work(access).map_err(|setback| match setback {
            Setback::Failure(failure) => failure,
            Setback::Halt(halt) => Failure::error(halt.ending.outcome.as_str(), halt.message),
        })
    }

    /// A whole file.
    pub fn read(self: Arc<Self>, path: &str) -> Result<Vec<u8>, Failure> {
        self.on(path, Intent::Read, |access| access.read(0, None))
    }

    /// The `entries` below `path` that match `glob`, or else those directly in it, and whether that is `truncated`.
    pub fn list(self: Arc<Self>, path: &str, glob: Option<&str>) -> Result<impl Serialize + use<>, Failure> {
        self.on(path, Intent::Read, |access| access.list(glob))
    }

    /// Creates or replaces a file.
    pub fn write(self: Arc<Self>, path: &str, contents: &[u8]) -> Result<(), Failure> {
        self.on(path, Intent::Change, |access| access.write(contents))
    }

    /// Removes a file or an empty directory.
    pub fn remove(self: Arc<Self>, path: &str) -> Result<(), Failure> {
        self.on(path, Intent::Change, |access| access.remove())
    }
}
