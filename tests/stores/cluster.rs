//! A PostgreSQL server that one test may crash, recover and dump.

use std::path::{Path, PathBuf};
use std::process::Command;

use remit_store::Store;

use crate::support::*;

pub struct Cluster {
    pub url: String,
    folder: tempfile::TempDir,
}

impl Cluster {
    pub fn start() -> Self {
        let mut cluster = Self { url: String::new(), folder: tempfile::tempdir().unwrap() };
        cluster.url = cluster.order("start").expect(0).stdout.trim().into();
        cluster
    }

    pub fn order(&self, order: &str) -> Output {
        Command::new(repository("tests/postgres.sh")).arg(order).arg(self.folder.path()).output().unwrap().into()
    }

    /// A file in its data directory.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join("cluster/data").join(name)
    }

    /// One of the programs that are installed beside the server.
    pub fn tool(&self, name: &str) -> Command {
        let started_as = std::fs::read_to_string(self.file("postmaster.opts")).unwrap();
        Command::new(Path::new(started_as.split_once(" \"").unwrap().0).with_file_name(name))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.order("stop");
    }
}

pub async fn connect(url: &str) -> Store {
    Store::connect(url, SHARED_KEY.parse().unwrap(), None).await.unwrap()
}
