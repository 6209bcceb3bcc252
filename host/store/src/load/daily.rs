//! What each tier of a project has used today, and may yet turn out to have used.

use std::collections::HashMap;
use std::ops::AddAssign;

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

impl AddAssign for Amount {
    fn add_assign(&mut self, more: Self) {
        *self = Self { runs: self.runs + more.runs, tokens: self.tokens + more.tokens, usd: self.usd + more.usd };
    }
}

pub(crate) fn amount(row: &Row) -> Result<Amount> {
    Ok(Amount { runs: row.get("runs")?, tokens: row.get("tokens")?, usd: row.get("usd")? })
}

impl Transaction {
    /// What `tier` has used today, and what its unended runs of today have reserved.
    pub async fn daily_use(&mut self, tier: &str) -> Result<[Amount; 2]> {
        let today = Time::now().0 / Time::DAY;
        let key = (tier.to_owned(), today);
        if let Some(counted) = self.counted.daily.get(&key) {
            return Ok(*counted);
        }
        self.settle_reservations().await?;
        let used = self.query("SELECT * FROM daily_use WHERE project = $1 AND tier = $2 AND day = $3");
        let used = used.bind(tier).bind(today).map(amount).await?.pop();
        let open = "SELECT count(*) AS runs, CAST(coalesce(sum(tokens), 0) AS BIGINT) AS tokens, coalesce(sum(usd), 0) AS usd \
            FROM reservations WHERE project = $1 AND tier = $2 AND at >= $3";
        let open = self.query(open).bind(tier).bind(today * Time::DAY).map(amount).await?.pop();
        Ok(*self.counted.daily.entry(key).or_insert([used, open].map(Option::unwrap_or_default)))
    }

    /// Puts what each ended run has used in place of what it reserved.
    async fn settle_reservations(&mut self) -> Result<()> {
        // With a join, PostgreSQL may read every outcome.
        let ended = "DELETE FROM reservations WHERE project = $1 AND (SELECT true FROM outcomes WHERE run = reservations.run) \
            RETURNING tier, at, 1 AS runs, (SELECT tokens FROM outcomes WHERE run = reservations.run) AS tokens, \
            (SELECT usd FROM outcomes WHERE run = reservations.run) AS usd";
        let mut sums = HashMap::<(String, i64), Amount>::new();
        for row in self.query(ended).all().await? {
            *sums.entry((row.get("tier")?, row.get::<i64>("at")? / Time::DAY)).or_default() += amount(&row)?;
        }
        for ((tier, day), used) in sums {
            self.add_use(&tier, Time(day * Time::DAY), used).await?;
        }
        let stillborn = "DELETE FROM reservations WHERE project = $1 AND at < $2 AND NOT EXISTS (SELECT 1 FROM runs WHERE id = run)";
        self.query(stillborn).bind(Time::now().0 - STILLBORN_AFTER).run().await.map(drop)
    }

    /// Counts `used` against the day of `at`.
    pub async fn add_use(&mut self, tier: &str, at: Time, used: Amount) -> Result<()> {
        self.counted.daily.clear();
        let add = "INSERT INTO daily_use VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (project, tier, day) \
            DO UPDATE SET runs = daily_use.runs + $4, tokens = daily_use.tokens + $5, usd = daily_use.usd + $6";
        let add = self.query(add).bind(tier).bind(at.0 / Time::DAY).bind(used.runs as i64).bind(used.tokens as i64);
        add.bind(used.usd).run().await.map(drop)
    }

    /// Holds `most` for `run`, until its outcome says what it used.
    pub async fn reserve(&mut self, run: &str, tier: &str, most: Amount) -> Result<()> {
        let now = Time::now();
        self.counted.daily.entry((tier.into(), now.0 / Time::DAY)).and_modify(|[_, reserved]| *reserved += most);
        let insert = self.query("INSERT INTO reservations VALUES ($1, $2, $3, $4, $5, $6)").bind(run).bind(tier);
        insert.bind(now).bind(most.tokens as i64).bind(most.usd).run().await.map(drop)
    }
}
