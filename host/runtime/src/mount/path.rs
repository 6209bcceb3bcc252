//! From a guest's path to a directory handle and a name, with no way out in between.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use remit_connect::Failure;

use super::{Access, Directory};

const MAX_PATH_BYTES: usize = 1024;
pub(super) const MAX_DEPTH: usize = 64;

#[cold]
fn escape_attempt(path: &Path) -> Failure {
    Failure::denied(
        "outside_mount",
        format!("`{}` leads outside the mount; give a path relative to it", path.display()),
    )
}

/// `path` without `.` and `..`, unless it is absolute or climbs out.
pub(crate) fn confine(path: &str) -> Result<PathBuf, Failure> {
    if path.len() > MAX_PATH_BYTES || path.contains('\0') || Path::new(path).components().count() > MAX_DEPTH {
        return Err(Failure::invalid(format!(
            "a path has at most {MAX_PATH_BYTES} bytes, {MAX_DEPTH} levels and no NUL"
        )));
    }
    let mut confined = PathBuf::new();
    for component in Path::new(path).components() {
        match component {
            Component::CurDir => {}
            Component::Normal(name) => confined.push(name),
            Component::ParentDir if confined.pop() => {}
            _ => return Err(escape_attempt(Path::new(path))),
        }
    }
    Ok(confined)
}

impl Directory {
    /// Where `path` really is in this directory. The end of the path need not exist.
    pub(super) fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        for existing in path.ancestors().filter(|ancestor| !ancestor.as_os_str().is_empty()) {
            let real = match self.dir.canonicalize(existing) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                real => real?,
            };
            let rest = path.components().skip(existing.components().count());
            return Ok(real.components().filter(|name| *name != Component::CurDir).chain(rest).collect());
        }
        Ok(path.to_owned())
    }
}

impl Access {
    pub(super) fn resolve(&self, path: &Path) -> Result<PathBuf, Failure> {
        self.directory.resolve(path).map_err(|error| self.failure(&error))
    }

    /// The real location of the guest's path, which it is permitted to use.
    pub fn real_path(&self) -> Result<PathBuf, Failure> {
        let real = self.resolve(&self.path)?;
        self.directory.permit(&real, self.intent).map(|()| real)
    }

    /// Opens a resolved directory. No link is followed, so one that appears meanwhile leads nowhere.
    pub(super) fn open_dir(&self, real: &Path) -> Result<Dir, Failure> {
        let root = self.directory.dir.try_clone();
        root.and_then(|root| real.iter().try_fold(root, |dir, name| dir.open_dir_nofollow(name)))
            .map_err(|error| self.failure(&error))
    }

    /// The directory that holds a resolved path, and its name there.
    pub(super) fn open_parent(&self, real: &Path) -> Result<(Dir, OsString), Failure> {
        let name = real.file_name().unwrap_or(".".as_ref());
        Ok((self.open_dir(real.parent().unwrap_or(real))?, name.to_owned()))
    }

    pub fn not_a_file(&self) -> Failure {
        self.failure(&ErrorKind::IsADirectory.into())
    }

    /// What the guest is told of `error`. It names the guest's path, never the host's.
    pub(super) fn failure(&self, error: &io::Error) -> Failure {
        let (code, cause) = match error.kind() {
            // cap-std's own refusal has no error number.
            ErrorKind::PermissionDenied if error.raw_os_error().is_none() => return escape_attempt(&self.path),
            ErrorKind::NotFound => ("not_found", "does not exist".into()),
            ErrorKind::IsADirectory => ("not_a_file", "is not a file".into()),
            ErrorKind::NotADirectory => ("not_a_directory", "is not a directory, or lies below a file".into()),
            ErrorKind::DirectoryNotEmpty => ("not_empty", "is a directory that is not empty".into()),
            _ => ("io", format!("cannot be used: {error}")),
        };
        Failure::error(code, format!("`{}` {cause}", self.path.display()))
    }
}
