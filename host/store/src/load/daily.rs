//! What each tier of a project has used today, and may yet turn out to have used.

use anyhow::Result;
use remit_journal::Time;

use super::STILLBORN_AFTER;
use crate::query::Row;
use crate::transaction::Transaction;

/// So many runs, tokens and dollars.
#[derive(Debug, Clone, Copy, Default)]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub struct Amount {
    pub runs: u64,
    pub tokens: u64,
    pub usd: f64,
}

pub(crate) fn amount(row: &Row) -> Result<Amount> {
    Ok(Amount { runs: row.get("runs")?, tokens: row.get("tokens")?, usd: row.get("usd")? })
}

impl Transaction {
    /// What `tier` has used today, and what its unended runs of today have reserved.
    pub async fn daily_use(&mut self, tier: &str) -> Result<[Amount; 2]> {
        let now = Time::now().0;
        let ended = "SELECT outcomes.run, tier, at, 1 AS runs, outcomes.tokens, outcomes.usd FROM reservations \
            JOIN outcomes ON outcomes.run = reservations.run WHERE project = $1";
        let settled =
            |row: &Row| Ok((row.get::<String>("run")?, row.get::<String>("tier")?, row.get("at")?, amount(row)?));
        for (run, tier, at, used) in self.query(ended).map(settled).await? {
            self.add_use(&tier, at, used).await?;
            self.query("DELETE FROM reservations WHERE project = $1 AND run = $2").bind(run).run().await?;
        }
        let stillborn = "DELETE FROM reservations WHERE project = $1 AND at < $2 AND NOT EXISTS (SELECT 1 FROM runs WHERE id = run)";
        self.query(stillborn).bind(now - STILLBORN_AFTER).run().await?;

        let used = self
            .query("SELECT * FROM daily_use WHERE project = $1 AND tier = $2 AND day = $3")
            .bind(tier)
            .bind(now / Time::DAY);
        let used = used.map(amount).await?.pop().unwrap_or_default();
        let open = "SELECT count(*) AS runs, CAST(coalesce(sum(tokens), 0) AS BIGINT) AS tokens, coalesce(sum(usd), 0) AS usd \
            FROM reservations WHERE project = $1 AND tier = $2 AND at >= $3";
        Ok([used, self.query(open).bind(tier).bind(now - now % Time::DAY).map(amount).await?.pop().unwrap_or_default()])
    }

    /// Counts `used` against the day of `at`.
    pub async fn add_use(&mut self, tier: &str, at: Time, used: Amount) -> Result<()> {
        let add = "INSERT INTO daily_use VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (project, tier, day) \
            DO UPDATE SET runs = daily_use.runs + $4, tokens = daily_use.tokens + $5, usd = daily_use.usd + $6";
        let add = self.query(add).bind(tier).bind(at.0 / Time::DAY).bind(used.runs as i64).bind(used.tokens as i64);
        add.bind(used.usd).run().await.map(drop)
    }

    /// Holds `most` for `run`, until its outcome says what it used.
    pub async fn reserve(&mut self, run: &str, tier: &str, most: Amount) -> Result<()> {
        let insert = self.query("INSERT INTO reservations VALUES ($1, $2, $3, $4, $5, $6)").bind(run).bind(tier);
        insert.bind(Time::now()).bind(most.tokens as i64).bind(most.usd).run().await.map(drop)
    }
}
