//! Writes and removes files, within their quotas.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata, OpenOptions};

use super::Access;
use super::directory::Kind;
use super::quota::{Quota, cost};
use crate::halt::{Halt, Setback};

impl Access {
    pub fn write(&self, contents: &[u8]) -> Result<(), Setback> {
        self.within_quotas(|quotas| self.write_file(contents, quotas))
    }

    pub fn remove(&self) -> Result<(), Setback> {
        self.within_quotas(|quotas| self.remove_entry(quotas))
    }

    fn within_quotas(&self, change: impl FnOnce(&[&Quota]) -> Result<(), Setback>) -> Result<(), Setback> {
        match &self.directory.kind {
            Kind::Tenant(tally) => tally.hold(|tenant| change(&[&self.quota, tenant])).map_err(Halt::fault)?,
            _ => change(&[&self.quota]),
        }
    }

    fn write_file(&self, contents: &[u8], quotas: &[&Quota]) -> Result<(), Setback> {
        let real = self.real_path()?;
        let name = real.file_name().ok_or_else(|| self.not_a_file())?;
        let dir = self.create_dirs(real.parent().unwrap_or(&real), quotas)?;
        let old = dir.symlink_metadata(name).ok();
        if old.as_ref().is_some_and(|old| !old.is_symlink()) {
            self.open_whole(&dir, name, &real)?;
        }
        let growth = cost(contents.len() as u64) - old.as_ref().map_or(0, |old| cost(old.len()));
        self.charged(quotas, growth, || self.replace(&dir, name, contents, old.filter(Metadata::is_file)))
    }

    fn remove_entry(&self, quotas: &[&Quota]) -> Result<(), Setback> {
        // A link is removed itself, so only the way to it is resolved.
        let name = self.path.file_name().ok_or_else(|| self.failure(&ErrorKind::DirectoryNotEmpty.into()))?;
        let real = self.resolve(self.path.parent().unwrap_or(&self.path))?.join(name);
        self.directory.permit(&real, self.intent)?;
        let (dir, name) = self.open_parent(&real)?;
        let old = dir.symlink_metadata(&name).map_err(|error| self.failure(&error))?;
        if old.is_file() {
            self.open_whole(&dir, &name, &real)?;
        }
        let removed = if old.is_dir() { dir.remove_dir(&name) } else { dir.remove_file(&name) };
        removed.and_then(|()| self.sync(&dir)).map_err(|error| self.failure(&error))?;
        Ok(charge(quotas, -cost(if old.is_dir() { 0 } else { old.len() }))?)
    }

    fn create_dirs(&self, real: &Path, quotas: &[&Quota]) -> Result<Dir, Setback> {
        real.iter().try_fold(self.open_dir(Path::new(""))?, |dir, name| {
            if dir.symlink_metadata(name).is_err() {
                self.charged(quotas, cost(0), || dir.create_dir_all(name).and_then(|()| self.sync(&dir)))?;
            }
            Ok(dir.open_dir_nofollow(name).map_err(|error| self.failure(&error))?)
        })
    }

    /// Renames a new file over the old one. So a reader sees one or the other whole, and
    /// nothing is written through a hard link to a file elsewhere.
    fn replace(&self, dir: &Dir, name: &OsStr, contents: &[u8], old: Option<Metadata>) -> io::Result<()> {
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(io::Error::other("the file is read-only"));
        }
        let staging = format!(".remit-{:016x}", rand::random::<u64>());
        let mut file = dir.open_with(&staging, OpenOptions::new().write(true).create_new(true))?;
        let mut finish = || {
            if let Some(old) = &old {
                file.set_permissions(old.permissions())?;
            }
            file.write_all(contents)?;
            if self.outlives_run() {
                file.sync_all()?;
            }
            dir.rename(&staging, dir, name)
        };
        finish().inspect_err(|_| drop(dir.remove_file(&staging)))?;
        self.sync(dir)
    }

    fn outlives_run(&self) -> bool {
        !matches!(self.directory.kind, Kind::Scratch { .. })
    }

    /// Makes a change to a directory durable before the journal says that it was made.
    fn sync(&self, dir: &Dir) -> io::Result<()> {
        if self.outlives_run() { dir.open(".")?.sync_all() } else { Ok(()) }
    }

    /// Reserves `bytes`, does `act`, and gives them back if it fails.
    fn charged(&self, quotas: &[&Quota], bytes: i64, act: impl FnOnce() -> io::Result<()>) -> Result<(), Setback> {
        charge(quotas, bytes)?;
        Ok(act().map_err(|error| {
            drop(charge(quotas, -bytes));
            self.failure(&error)
        })?)
    }
}

fn charge(quotas: &[&Quota], bytes: i64) -> Result<(), Halt> {
    quotas.iter().try_for_each(|quota| quota.change(bytes))
}
