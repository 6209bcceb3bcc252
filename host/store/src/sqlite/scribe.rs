//! Writes a group of commits in one transaction.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use remit_journal::Digest;
use remit_journal::proof::{Checkpoint, Head};
use rusqlite::{Connection, OptionalExtension, Row};

use super::{Direct, PRAGMAS, insert, log_file, wiping};
use crate::log::Signer;
use crate::query::CACHED_STATEMENTS;
use crate::transaction::{PATIENCE, Turns};
use crate::writer::{Pending, Switched, marks};

/// The store is under load for this long after a group of this many.
const BUSY: (Duration, usize) = (Duration::from_secs(1), 8);

pub(crate) struct Scribe {
    pub connection: Arc<Mutex<Connection>>,
    signer: Arc<Signer>,
    owner: Arc<str>,
    busy_until: Instant,
    log_pages: u32,
    /// SQLite's own lock is not fair: a busy writer would starve every other transaction.
    pub turns: Turns,
}

impl Scribe {
    pub fn new(path: &Path, signer: Arc<Signer>, owner: Arc<str>, turns: Turns) -> Result<Self> {
        let connection = Connection::open_with_flags_and_vfs(path, Default::default(), wiping::NAME)?;
        connection.busy_timeout(PATIENCE)?;
        PRAGMAS.iter().try_for_each(|(name, value)| connection.pragma_update(None, name, value))?;
        // Or a large group would open a file in which to undo a statement.
        connection.pragma_update(None, "temp_store", "MEMORY")?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        let connection = Arc::new(Mutex::new(connection));
        Ok(Self { connection, signer, owner, turns, busy_until: Instant::now(), log_pages: 0 })
    }

    /// Writes all of `group` or none of it, and says which projects had a switch on. Call it in its turn.
    pub fn write(&mut self, group: &[Pending]) -> Result<Switched> {
        let begun = Direct::begin(self.connection.clone())?;
        self.size_log(&begun.connection(), group.len())?;
        let switched = self.insert(&begun.connection(), group)?;
        begun.commit().map(|()| switched)
    }

    fn size_log(&mut self, connection: &Connection, group: usize) -> Result<()> {
        let now = Instant::now();
        if group >= BUSY.1 {
            self.busy_until = now + BUSY.0;
        }
        let pages = if now < self.busy_until { log_file::BUSY_PAGES } else { log_file::QUIET_PAGES };
        if std::mem::replace(&mut self.log_pages, pages) != pages {
            connection.pragma_update(None, "wal_autocheckpoint", pages)?;
        }
        Ok(())
    }

    fn insert(&self, connection: &Connection, group: &[Pending]) -> Result<Switched> {
        let marks = marks(group);
        group.iter().try_for_each(|pending| insert::commit(connection, pending, &self.owner))?;
        if !marks.is_empty() {
            let mut latest = connection.prepare_cached("SELECT size, hash, signature FROM checkpoint")?;
            let (entries, after) = self.signer.sign(latest.query_row((), checkpoint).optional()?, &marks);
            insert::signed(connection, &entries, &after)?;
        }
        let mut switches = connection.prepare_cached("SELECT DISTINCT project FROM switches")?;
        Ok(switches.query_map((), |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}

fn checkpoint(row: &Row<'_>) -> rusqlite::Result<Checkpoint> {
    let head = Head { size: row.get::<_, i64>(0)? as u64, hash: Digest(row.get(1)?) };
    Ok(Checkpoint { head, signature: row.get(2)? })
}
