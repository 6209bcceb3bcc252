//! Which process may append to a run, and the switches that stop runs.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use remit_journal::Time;
use serde::Serialize;
use tempfile::NamedTempFile;

use crate::project::Project;
use crate::runs::Run;

/// A file that this process keeps locked. The system unlocks it when the process dies, however that happens.
#[derive(Debug)]
pub(crate) struct Owner {
    folder: PathBuf,
    pub name: String,
    _file: NamedTempFile,
}

impl Owner {
    pub fn new(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder)?;
        let file = tempfile::Builder::new().prefix("").rand_bytes(20).tempfile_in(folder)?;
        file.as_file().lock()?;
        Ok(Self {
            folder: folder.into(),
            name: file.path().file_name().unwrap_or_default().display().to_string(),
            _file: file,
        })
    }

    fn is_alive(&self, name: &str) -> bool {
        let path = self.folder.join(Path::new(name).file_name().unwrap_or_default());
        match File::open(&path) {
            Ok(file) => file.try_lock_shared().map(|()| std::fs::remove_file(path)).is_err(),
            Err(error) => error.kind() != std::io::ErrorKind::NotFound,
        }
    }
}

/// An order to stop.
#[derive(Debug, Clone, Serialize)]
pub struct Switch {
    /// `agent`, `group` or `run`.
    pub kind: String,
    /// Which one.
    pub name: String,
    /// The DID of who gave it.
    pub by: String,
    /// When.
    pub at: Time,
}

impl Project {
    /// Whether a live process holds `run`.
    pub fn is_running(&self, run: &Run) -> bool {
        run.end.is_none() && run.owner.as_ref().is_some_and(|owner| self.owner.is_alive(owner))
    }

    /// Makes this process the owner of a run that none holds, and gives its new epoch. Of several
    /// that read the same `run`, one succeeds.
    pub async fn take_over(&self, run: &Run) -> Result<i64> {
        let query = "UPDATE runs SET epoch = epoch + 1, owner = $1 WHERE id = $2 AND project = $3 AND epoch = $4 \
                     AND owner IS $5 AND NOT EXISTS (SELECT 1 FROM outcomes WHERE run = $2)";
        let update =
            sqlx::query(query).bind(&self.owner.name).bind(&run.run).bind(&*self.name).bind(run.epoch).bind(&run.owner);
        ensure!(
            update.execute(&self.pool).await?.rows_affected() == 1,
            "another process has just taken up {}",
            run.run
        );
        Ok(run.epoch + 1)
    }

    /// Turns a switch on.
    pub async fn set_switch(&self, switch: &Switch) -> Result<()> {
        let insert =
            sqlx::query("INSERT INTO switches VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING").bind(&*self.name);
        insert.bind(&switch.kind).bind(&switch.name).bind(&switch.by).bind(switch.at.0).execute(&self.pool).await?;
        Ok(())
    }

    /// Turns a switch off, and says whether it was on.
    pub async fn lift_switch(&self, kind: &str, name: &str) -> Result<bool> {
        let delete = sqlx::query("DELETE FROM switches WHERE project = $1 AND kind = $2 AND name = $3");
        Ok(delete.bind(&*self.name).bind(kind).bind(name).execute(&self.pool).await?.rows_affected() > 0)
    }

    /// The switches that are on.
    pub async fn switches(&self) -> Result<Vec<Switch>> {
        let query = sqlx::query_as("SELECT kind, name, by, at FROM switches WHERE project = $1 ORDER BY at");
        let rows: Vec<(String, String, String, i64)> = query.bind(&*self.name).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(kind, name, by, at)| Switch { kind, name, by, at: Time(at) }).collect())
    }
}
