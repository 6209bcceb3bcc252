//! Erases payloads.

use anyhow::Result;
use remit_journal::Time;

use crate::project::Project;
use crate::transaction::Transaction;

/// Those who share the transaction wait for no more than these.
const STRETCHES_AT_ONCE: usize = 32;

impl Project {
    /// Replaces the parts of some records of a finished run or a thread, each given by its clock.
    pub async fn erase(&self, run: &str, remaining: Vec<(u64, Vec<u8>)>) -> Result<()> {
        // Neighbours that keep the same, which is nothing, are one stretch.
        let stretches = remaining.chunk_by(|left, right| left.0 + 1 == right.0 && left.1 == right.1);
        let stretch =
            |alike: &&[(u64, Vec<u8>)]| ([0, alike.len() - 1].map(|at| alike[at].0 as i64), alike[0].1.clone());
        for batch in Vec::from_iter(stretches).chunks(STRETCHES_AT_ONCE) {
            let (run, batch) = (run.to_owned(), Vec::from_iter(batch.iter().map(stretch)));
            let erased = self.share(|transaction| {
                Box::pin(async move {
                    for (clocks, parts) in batch {
                        transaction.shrink(&run, clocks, parts).await?;
                    }
                    Ok(())
                })
            });
            erased.await?;
        }
        Ok(())
    }

    /// Erases all the payloads of a finished run or a thread.
    pub async fn erase_all(&self, run: &str) -> Result<()> {
        let mut transaction = self.begin().await?;
        transaction.shrink(run, [0, i64::MAX], Vec::new()).await?;
        transaction.commit().await
    }

    /// Erases the payloads of the records that threads of `kind` had by `then`, and counts those records.
    pub async fn expire_threads(&self, kind: &str, then: Time, dry_run: bool) -> Result<u64> {
        let query = "SELECT threads.id, max(clock) AS last, count(*) AS count FROM threads JOIN records ON thread = threads.id \
            WHERE project = $1 AND threads.kind = $2 AND threads.id > $3 AND at <= $4 AND length(parts) > 0 \
            GROUP BY threads.id ORDER BY threads.id LIMIT 200";
        let (mut after, mut count) = (String::new(), 0);
        while let page = self.query(query).bind(kind).bind(&after).bind(then).all().await?
            && !page.is_empty()
        {
            let mut transaction = self.begin().await?;
            for row in page {
                (after, count) = (row.get("id")?, count + row.get::<u64>("count")?);
                if !dry_run {
                    transaction.shrink(&after, [0, row.get("last")?], Vec::new()).await?;
                }
            }
            transaction.commit().await?;
        }
        Ok(count)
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
