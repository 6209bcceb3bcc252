//! Tells live processes from dead ones by their lock files.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::NamedTempFile;

/// A file that this process keeps locked. The system unlocks it when the process dies, however that happens.
#[derive(Debug)]
pub(crate) struct LockFile {
    folder: PathBuf,
    pub name: String,
    file: NamedTempFile,
}

impl LockFile {
    pub fn new(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder)?;
        let file = tempfile::Builder::new().prefix("").rand_bytes(20).tempfile_in(folder)?;
        file.as_file().lock()?;
        Ok(Self {
            folder: folder.into(),
            name: file.path().file_name().unwrap_or_default().display().to_string(),
            file,
        })
    }

    /// What is left to an ordinary user of the disk that it shares with the database.
    pub fn free_bytes(&self) -> Result<u64> {
        let disk = rustix::fs::fstatvfs(&self.file)?;
        Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    pub fn is_alive(&self, name: &str) -> bool {
        let path = self.folder.join(Path::new(name).file_name().unwrap_or_default());
        match File::open(&path) {
            Ok(file) => file.try_lock_shared().map(|()| std::fs::remove_file(path)).is_err(),
            Err(error) => error.kind() != std::io::ErrorKind::NotFound,
        }
    }
}
