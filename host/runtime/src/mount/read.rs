//! Reads and describes files.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, Metadata, OpenOptions};
use remit_connect::Failure;

use super::Access;
use crate::bindings::types::Entry;
use crate::halt::Setback;

/// How much of a file is looked at to see whether it is a private key.
pub(super) const HEAD_BYTES: u64 = 8192;
/// How much is looked at on each side of what is read, so that no range lies within a key unnoticed.
const KEY_BYTES: u64 = 32 << 10;
pub(super) const SEARCHED_BYTES: u64 = 16 << 20;

/// Adds to `bytes` as much of `file` as is searched.
pub(super) fn read_searched(mut file: &File, bytes: &mut Vec<u8>) -> io::Result<usize> {
    file.rewind().and_then(|()| file.take(SEARCHED_BYTES).read_to_end(bytes))
}

pub(super) fn entry(path: &Path, metadata: &Metadata) -> Entry {
    let (kind, size) = match metadata {
        _ if metadata.is_file() => ("file", metadata.len()),
        _ if metadata.is_dir() => ("directory", 0),
        _ if metadata.is_symlink() => ("symlink", 0),
        _ => ("other", 0),
    };
    Entry { path: path.to_string_lossy().into_owned(), kind: kind.into(), size }
}

impl Access {
    pub fn read(&self, offset: u64, length: Option<u64>) -> Result<Vec<u8>, Setback> {
        let real = self.real_path()?;
        let (dir, name) = self.open_parent(&real)?;
        let (mut file, size) = self.open_file(&dir, &name, &real)?;
        let length = size.saturating_sub(offset).min(length.unwrap_or(u64::MAX));
        if length > self.limit {
            let (path, limit) = (self.path.display(), self.limit);
            return Err(Failure::error(
                "too_large",
                format!("`{path}` has {size} bytes; read it in ranges of up to {limit}"),
            )
            .into());
        }
        let (start, margin) = (offset.min(size), if self.directory.is_of_host() { KEY_BYTES } else { 0 });
        let (from, to) = (start.saturating_sub(margin), size.min(start + length + margin));
        let mut bytes = Vec::with_capacity((to - from) as usize);
        let read = file.seek(SeekFrom::Start(from)).and_then(|_| file.take(to - from).read_to_end(&mut bytes));
        read.map_err(|error| self.failure(&error))?;
        self.directory.permit_content(&real, &bytes)?;
        bytes.drain(..bytes.len().min((start - from) as usize));
        bytes.truncate(length as usize);
        Ok(bytes)
    }

    pub fn stat(&self) -> Result<Entry, Setback> {
        let (dir, name) = self.open_parent(&self.real_path()?)?;
        Ok(entry(&self.path, &dir.symlink_metadata(name).map_err(|error| self.failure(&error))?))
    }

    /// The same as [`Self::open_file`], and refuses a file with a private key further in too.
    pub(super) fn open_whole(&self, dir: &Dir, name: &OsStr, real: &Path) -> Result<(File, u64), Failure> {
        let (file, size) = self.open_file(dir, name, real)?;
        if size > HEAD_BYTES && self.directory.is_of_host() {
            let mut bytes = Vec::new();
            read_searched(&file, &mut bytes).map_err(|error| self.failure(&error))?;
            self.directory.permit_content(real, &bytes)?;
        }
        Ok((file, size))
    }

    /// Opens the regular file `name`, which is at `real`, unless it is a private key.
    /// Gives its size too. The position in it is left anywhere.
    pub(super) fn open_file(&self, dir: &Dir, name: &OsStr, real: &Path) -> Result<(File, u64), Failure> {
        let mut head = Vec::new();
        let mut open = || -> io::Result<(File, u64)> {
            // Without `nonblock`, opening a named pipe would wait for ever.
            let file = dir.open_with(name, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))?;
            let metadata = file.metadata()?;
            if !metadata.is_file() {
                return Err(ErrorKind::IsADirectory.into());
            }
            if self.directory.is_of_host() {
                head.reserve(HEAD_BYTES as usize);
                (&file).take(HEAD_BYTES).read_to_end(&mut head)?;
            }
            Ok((file, metadata.len()))
        };
        let opened = open().map_err(|error| self.failure(&error))?;
        self.directory.permit_content(real, &head).map(|()| opened)
    }
}
