//! Erases payloads, and the copies of them that a database leaves.

use anyhow::{Result, ensure};

use crate::project::Project;
use crate::transaction::Transaction;

impl Project {
    /// Replaces the parts of some records of a finished run or a thread, each given by its clock.
    pub async fn erase(&self, run: &str, remaining: Vec<(u64, Vec<u8>)>) -> Result<()> {
        let mut transaction = self.begin().await?;
        for (clock, parts) in remaining {
            transaction.shrink(run, [clock as i64; 2], parts).await?;
        }
        transaction.commit().await
    }

    /// Erases all the payloads of a finished run or a thread.
    pub async fn erase_all(&self, run: &str) -> Result<()> {
        let mut transaction = self.begin().await?;
        transaction.shrink(run, [0, i64::MAX], Vec::new()).await?;
        transaction.commit().await
    }

    /// Drops the copies in which erased bytes would linger: SQLite's write-ahead log, or PostgreSQL's dead rows.
    pub async fn purge(&self) -> Result<()> {
        self.store
            .query(self.pick(
                "PRAGMA wal_checkpoint(TRUNCATE)",
                "VACUUM (SKIP_LOCKED, INDEX_CLEANUP off, TRUNCATE false) records",
            ))
            .run()
            .await
            .map(drop)
    }

    /// SQLite zeroes what is deleted, but not the copy that a row leaves when it moves between pages.
    /// Only writing the file afresh removes those.
    pub async fn scrub(&self) -> Result<()> {
        let vacuum = self.pick("VACUUM", "VACUUM records, memories, memory_index, memory_terms, memory_vectors");
        self.store.query(vacuum).run().await?;
        if let Some(truncate) = self.pick(Some("PRAGMA wal_checkpoint(TRUNCATE)"), None) {
            let is_busy = self.store.query(truncate).map(|row| row.get::<i64>("busy")).await? != [0];
            ensure!(!is_busy, "another process is reading the store, so its write-ahead log could not be emptied");
        }
        Ok(())
    }
}

impl Transaction {
    /// Puts `parts` in place of any longer ones of the records of `run`, from the clock `first` to `last`.
    async fn shrink(&mut self, run: &str, [first, last]: [i64; 2], parts: Vec<u8>) -> Result<()> {
        macro_rules! of_longer {
            ($statement:literal) => {
                concat!(
                    $statement,
                    " WHERE thread = $2 AND clock BETWEEN $3 AND $4 AND length(parts) > length($5) \
                    AND EXISTS (SELECT 1 FROM all_threads WHERE project = $1 AND id = $2)"
                )
            };
        }
        let freed = self.query(of_longer!("SELECT coalesce(sum(length(parts) - length($5)), 0) AS freed FROM records"));
        let freed =
            freed.bind(run).bind(first).bind(last).bind(parts.as_slice()).map(|row| row.get::<i64>("freed")).await?;
        self.grown -= freed.into_iter().sum::<i64>();
        let update = self.query(of_longer!("UPDATE records SET parts = $5"));
        update.bind(run).bind(first).bind(last).bind(parts).run().await.map(drop)
    }
}
