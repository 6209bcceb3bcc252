//! Lists directories, in name order and without what is hidden.

use std::ffi::OsStr;
use std::io::Read;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, FileType};
use globset::{GlobBuilder, GlobSet};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use remit_connect::Failure;

use super::path::MAX_DEPTH;
use super::read::entry;
use super::{Access, Intent};
use crate::bindings::types::Listing;
use crate::halt::Setback;

const MAX_ENTRIES: usize = 10_000;
pub(super) const MAX_PATTERN_BYTES: usize = 1024;
const MAX_GITIGNORE_BYTES: u64 = 64 << 10;

/// What a walk has come to.
pub(super) struct Found<'a> {
    pub dir: &'a Dir,
    pub name: &'a OsStr,
    /// Its real path in the mount.
    pub path: &'a Path,
    pub kind: FileType,
}

/// A walk at any depth, which leaves out what git would.
pub(super) struct Walk<'a> {
    access: &'a Access,
    start: &'a Path,
    glob: Option<GlobSet>,
    /// The rules of each directory from the root down to the current one.
    ignores: Vec<Gitignore>,
}

/// How much more a result may hold.
pub(super) struct Room {
    pub items: usize,
    pub bytes: u64,
}

impl Room {
    /// Takes the room for one item of `bytes`, or stops the walk.
    pub fn take(&mut self, bytes: usize) -> ControlFlow<()> {
        const FIELD_NAMES: u64 = 64;
        let left = self.items.checked_sub(1).zip(self.bytes.checked_sub(bytes as u64 + FIELD_NAMES));
        left.map_or(ControlFlow::Break(()), |left| {
            (self.items, self.bytes) = left;
            ControlFlow::Continue(())
        })
    }
}

impl Access {
    pub fn list(&self, glob: Option<&str>) -> Result<Listing, Setback> {
        let real = self.real_path()?;
        let dir = self.open_dir(&real)?;
        let (mut entries, mut room) = (Vec::new(), Room { items: MAX_ENTRIES, bytes: self.limit });
        let mut add = |found: Found<'_>| {
            room.take(found.path.as_os_str().len())?;
            entries.extend(found.dir.symlink_metadata(found.name).map(|metadata| entry(found.path, &metadata)));
            ControlFlow::Continue(())
        };
        let flow = match glob {
            Some(_) => Walk::new(self, &real, glob)?.descend(&dir, &real, &mut add),
            None => {
                let children = self.children(&dir, &real).map_err(|error| self.failure(&error))?;
                children.iter().try_for_each(|(path, kind)| add(Found::new(&dir, path, *kind)))
            }
        };
        Ok(Listing { entries, truncated: flow.is_break() })
    }

    fn children(&self, dir: &Dir, path: &Path) -> std::io::Result<Vec<(PathBuf, FileType)>> {
        let children =
            dir.entries()?.flatten().filter_map(|entry| Some((path.join(entry.file_name()), entry.file_type().ok()?)));
        let mut children: Vec<_> =
            children.filter(|(path, _)| self.directory.permit(path, Intent::Read).is_ok()).collect();
        children.sort_by(|(left, _), (right, _)| left.as_os_str().cmp(right.as_os_str()));
        Ok(children)
    }
}

impl<'a> Found<'a> {
    fn new(dir: &'a Dir, path: &'a Path, kind: FileType) -> Self {
        Self { dir, name: path.file_name().unwrap_or_default(), path, kind }
    }
}

impl<'a> Walk<'a> {
    /// A glob with no `/` matches names at any depth; one with a `/` matches paths from `start`.
    pub fn new(access: &'a Access, start: &'a Path, glob: Option<&str>) -> Result<Self, Failure> {
        let compile = |glob: &str| {
            if glob.len() > MAX_PATTERN_BYTES {
                return Err(Failure::invalid(format!("a glob has at most {MAX_PATTERN_BYTES} bytes")));
            }
            let anywhere = if glob.contains('/') { "" } else { "**/" };
            let glob = GlobBuilder::new(&format!("{anywhere}{}", glob.trim_start_matches("./")))
                .literal_separator(true)
                .build();
            // A set reports a glob that is too deep to compile, where a single matcher panics.
            glob.and_then(|glob| GlobSet::builder().add(glob).build())
                .map_err(|error| Failure::invalid(error.to_string()))
        };
        let mut walk = Self { access, start, glob: glob.map(compile).transpose()?, ignores: Vec::new() };
        for above in start.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev() {
            walk.enter(&access.open_dir(above)?, above);
        }
        Ok(walk)
    }

    /// Visits what matches below `dir`. Breaks where the result is incomplete.
    pub fn descend(
        &mut self,
        dir: &Dir,
        path: &Path,
        visit: &mut dyn FnMut(Found<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        if self.ignores.len() >= MAX_DEPTH {
            return ControlFlow::Break(());
        }
        self.enter(dir, path);
        for (path, kind) in self.access.children(dir, path).unwrap_or_default() {
            if self.access.stop.is_cancelled() {
                return ControlFlow::Break(());
            }
            let mut verdicts = self.ignores.iter().rev().map(|rules| rules.matched(&path, kind.is_dir()));
            if path.ends_with(".git")
                || verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
            {
                continue;
            }
            let found = Found::new(dir, &path, kind);
            let below = kind.is_dir().then(|| dir.open_dir_nofollow(found.name));
            if self.glob.as_ref().is_none_or(|glob| glob.is_match(path.trim_prefix(self.start))) {
                visit(found)?;
            }
            if let Some(Ok(below)) = below {
                self.descend(&below, &path, visit)?;
            }
        }
        self.ignores.pop();
        ControlFlow::Continue(())
    }

    fn enter(&mut self, dir: &Dir, path: &Path) {
        let read = || {
            let (mut file, _) = self.access.open_file(dir, ".gitignore".as_ref(), path).ok()?;
            let (mut text, mut rules) = (String::new(), GitignoreBuilder::new(path));
            std::io::Seek::rewind(&mut file)
                .and_then(|()| file.take(MAX_GITIGNORE_BYTES).read_to_string(&mut text))
                .ok()?;
            // As in git, a line that is not a pattern matches nothing.
            text.trim_start_matches('\u{feff}').lines().for_each(|line| drop(rules.add_line(None, line)));
            rules.build().ok()
        };
        self.ignores.push(read().unwrap_or_else(Gitignore::empty));
    }
}
