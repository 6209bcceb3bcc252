//! The three kinds of directory. Ambient authority over files enters the runtime only here.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use cap_std::ambient_authority;
use cap_std::fs::Dir;
use remit_connect::Failure;
use tempfile::TempDir;

use super::Intent;
use super::protection::Protection;
use super::quota::Tally;

/// Longer than it takes to create and lock a scratch directory.
const UNLOCKED_GRACE: Duration = Duration::from_secs(10);

/// A directory that runs can be given.
pub struct Directory {
    pub(super) dir: Dir,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    /// The operator's own, at this real path.
    Host(PathBuf, Box<Protection>),
    /// A tenant's, with the quota that all of its runs share.
    Tenant(Tally),
    /// One run's. It is deleted when dropped, and locked until then.
    Scratch { _files: TempDir, _lock: File },
}

impl Directory {
    /// A directory of the host, less what `protection` covers. Only for the operator's own runs.
    pub fn open_ambient_workspace(path: &Path, mut protection: Protection) -> Result<Self> {
        let root = path.canonicalize()?;
        ensure!(
            protection.permit(&root, Path::new(""), Intent::Read).is_ok(),
            "it holds Remit's own files, or secrets"
        );
        protection.follow_links(&root);
        Ok(Self {
            dir: Dir::open_ambient_dir(&root, ambient_authority())?,
            kind: Kind::Host(root, Box::new(protection)),
        })
    }

    /// A tenant's own storage, kept at `path`. That is or lies in `counted`, whose `quota` is a key and its MiB.
    pub fn open_ambient_tenant_storage(path: &Path, counted: &Path, quota: (&'static str, u64)) -> io::Result<Self> {
        std::fs::create_dir_all(path)?;
        let dir = Dir::open_ambient_dir(path, ambient_authority())?;
        Ok(Self {
            dir,
            kind: Kind::Tenant(Tally::new(
                Dir::open_ambient_dir(counted, ambient_authority())?,
                counted.with_extension("used"),
                quota,
            )),
        })
    }

    pub(super) fn scratch(root: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(root)?;
        root.read_dir()?.flatten().for_each(|entry| drop(remove_if_abandoned(&entry.path())));
        let files = TempDir::new_in(root)?;
        let lock = File::open(files.path())?;
        lock.lock()?;
        let dir = Dir::open_ambient_dir(files.path(), ambient_authority())?;
        Ok(Self { dir, kind: Kind::Scratch { _files: files, _lock: lock } })
    }

    pub(super) fn permit(&self, path: &Path, intent: Intent) -> Result<(), Failure> {
        match &self.kind {
            Kind::Host(root, protection) => protection.permit(root, path, intent),
            Kind::Tenant(_) | Kind::Scratch { .. } => Ok(()),
        }
    }

    /// Refuses the file at `path` where `part` of it shows that it is protected.
    pub(super) fn permit_content(&self, path: &Path, part: &[u8]) -> Result<(), Failure> {
        let Kind::Host(_, protection) = &self.kind else { return Ok(()) };
        protection.permit_content(path, part)
    }

    pub(super) fn is_of_host(&self) -> bool {
        matches!(self.kind, Kind::Host(..))
    }
}

/// Removes the scratch directory of a process that died.
fn remove_if_abandoned(path: &Path) -> io::Result<()> {
    let directory = File::open(path)?;
    if directory.metadata()?.modified()?.elapsed().is_ok_and(|age| age > UNLOCKED_GRACE) && directory.try_lock().is_ok()
    {
        std::fs::remove_dir_all(path)?;
    }
    Ok(())
}
