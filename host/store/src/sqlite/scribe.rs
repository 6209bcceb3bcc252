//! Writes a group of commits in one transaction.
//!
//! Every run waits for this, so it calls SQLite on the writer's own thread. Through sqlx, each value
//! would be copied, and each statement would cross to another thread and back.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use remit_journal::Digest;
use remit_journal::proof::{Checkpoint, Head};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Row};

use super::{PRAGMAS, insert};
use crate::log::Signer;
use crate::transaction::{PATIENCE, Turns, Unavailable};
use crate::writer::{Pending, Switched, marks};

pub(crate) struct Scribe {
    connection: Connection,
    signer: Arc<Signer>,
    owner: Arc<str>,
    /// SQLite's own lock is not fair: a busy writer would starve every other transaction.
    pub turns: Turns,
}

impl Scribe {
    pub fn new(path: &Path, signer: Arc<Signer>, owner: Arc<str>, turns: Turns) -> Result<Self> {
        let connection = Connection::open(path)?;
        connection.busy_timeout(PATIENCE)?;
        PRAGMAS.iter().try_for_each(|(name, value)| connection.pragma_update(None, name, value))?;
        // Or a large group would open a file in which to undo a statement.
        connection.pragma_update(None, "temp_store", "MEMORY")?;
        Ok(Self { connection, signer, owner, turns })
    }

    /// Writes all of `group` or none of it, and says which projects had a switch on. Call it in its turn.
    pub fn write(&self, group: &[Pending]) -> Result<Switched> {
        self.transact(group).map_err(|error| {
            // This fails where SQLite has rolled back already.
            drop(self.connection.execute_batch("ROLLBACK"));
            match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
                Some(ErrorCode::DatabaseBusy) => Unavailable("another process holds it".into()).into(),
                _ => error,
            }
        })
    }

    fn transact(&self, group: &[Pending]) -> Result<Switched> {
        let (connection, marks) = (&self.connection, marks(group));
        connection.prepare_cached("BEGIN IMMEDIATE")?.execute(())?;
        group.iter().try_for_each(|pending| insert::commit(connection, pending, &self.owner))?;
        if !marks.is_empty() {
            let mut latest = connection.prepare_cached("SELECT size, hash, signature FROM checkpoint")?;
            let (entries, after) = self.signer.sign(latest.query_row((), checkpoint).optional()?, &marks);
            insert::signed(connection, &entries, &after)?;
        }
        let mut switches = connection.prepare_cached("SELECT DISTINCT project FROM switches")?;
        let switched = switches.query_map((), |row| row.get(0))?.collect::<Result<_, _>>()?;
        connection.prepare_cached("COMMIT")?.execute(())?;
        Ok(switched)
    }
}

fn checkpoint(row: &Row<'_>) -> rusqlite::Result<Checkpoint> {
    let head = Head { size: row.get::<_, i64>(0)? as u64, hash: Digest(row.get(1)?) };
    Ok(Checkpoint { head, signature: row.get(2)? })
}
