//! Backups, and noticing that the store has been restored from one.
//!
//! After a restore, effects may have happened that the journal does not show.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, bail, ensure};
use remit_journal::Time;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use sqlx::{ConnectOptions, Connection, SqlitePool};

use crate::open::Store;
use crate::query::Dialect;

impl Store {
    /// Copies a SQLite store as of one moment to a new file, which only its owner can read. Others may write
    /// meanwhile. Opening the copy counts as a restore.
    pub async fn back_up(&self, path: &Path) -> Result<()> {
        let Dialect::Sqlite(pool) = &self.pool else { bail!("the store is on PostgreSQL; back it up with pg_dump") };
        copy(pool, path).await.with_context(|| format!("cannot back up to {}", path.display()))
    }

    /// When the store was last found to have been restored, if ever.
    pub async fn restored_at(&self) -> Result<Option<Time>> {
        // A server can be replaced under a process, but an open file stays the one it was.
        if let Dialect::Postgres(_) = self.pool {
            self.recognise().await?;
        }
        let query = self.query("SELECT restored_at FROM origin");
        Ok(query.map(|row| row.get("restored_at")).await?.pop().flatten())
    }

    /// Notes a restore that the store cannot see, such as a disk's return to a snapshot.
    pub async fn note_restore(&self) -> Result<()> {
        self.query("UPDATE origin SET restored_at = $1").bind(Time::now()).run().await.map(drop)
    }

    /// Notes which file or database this is, and a restore if it was another. Where it is the same, this only reads.
    pub(crate) async fn recognise(&self) -> Result<()> {
        let changed = match &self.pool {
            Dialect::Sqlite(pool) => self
                .query("SELECT $1 AS found FROM origin WHERE identity IS NOT $1")
                .bind(identity(pool.connect_options().get_filename())?),
            Dialect::Postgres(_) => self
                .query("SELECT found FROM origin, database_identity() AS found WHERE identity IS DISTINCT FROM found"),
        };
        if let Some(row) = changed.one().await? {
            let note = "UPDATE origin SET identity = $1, \
                restored_at = CASE WHEN identity IS NULL THEN restored_at ELSE $2 END WHERE identity IS DISTINCT FROM $1";
            self.query(note).bind(row.get::<String>("found")?).bind(Time::now()).run().await?;
        }
        Ok(())
    }
}

/// Inodes are used again, so the birth time goes with it. The device does not: its number can change at a reboot.
fn identity(path: &Path) -> Result<String> {
    let file = std::fs::metadata(path)?;
    let born = file.created().ok().and_then(|born| born.duration_since(UNIX_EPOCH).ok());
    Ok(format!("{} {}", file.ino(), born.unwrap_or_default().as_nanos()))
}

/// The copy gets its name only once it is whole, marked and synced.
async fn copy(pool: &SqlitePool, path: &Path) -> Result<()> {
    ensure!(path.symlink_metadata().is_err(), "it exists already");
    let path = std::path::absolute(path)?;
    let folder = path.parent().context("it names no file")?;
    let draft = tempfile::Builder::new().prefix(".backup-").tempfile_in(folder)?;
    let name = draft.path().to_str().context("its folder's name is not UTF-8")?;
    sqlx::query("VACUUM INTO $1").bind(name).execute(pool).await?;

    let mut copy = SqliteConnectOptions::new().filename(name).journal_mode(SqliteJournalMode::Off).connect().await?;
    sqlx::query("UPDATE origin SET identity = 'backup'").execute(&mut copy).await?;
    copy.close().await?;

    let folder = File::open(folder)?;
    tokio::task::spawn_blocking(move || {
        draft.as_file().sync_all()?;
        draft.persist_noclobber(path)?;
        Ok(folder.sync_all()?)
    })
    .await?
}
