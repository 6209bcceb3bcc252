//! Running totals. They follow the signed log from a distance, so a run's commit never touches them.

use anyhow::Result;
use remit_journal::Time;

use super::calls::let_through;
use crate::edge::tally_tasks;
use crate::load::{Amount, amount, spent};
use crate::project::Project;
use crate::query::Row;

/// How many entries of the log one transaction covers.
const BATCH: i64 = 1000;

/// What one agent's runs with one outcome, or all agents', have used themselves.
#[derive(Debug, Clone)]
pub struct Total {
    /// When they began, in hours or days since the Unix epoch.
    pub period: i64,
    /// Whose they are.
    pub agent: String,
    /// How they ended.
    pub outcome: String,
    /// How many they are, and what they used.
    pub amount: Amount,
}

fn total(row: &Row) -> Result<Total> {
    Ok(Total {
        period: row.get("period")?,
        agent: row.get("agent")?,
        outcome: row.get("outcome")?,
        amount: amount(row)?,
    })
}

/// The project's runs whose end is among the log's entries from `$2` and before `$3`.
macro_rules! ended {
    () => {
        "runs.project || '' = $1 AND runs.id IN (SELECT run FROM log WHERE position >= $2 AND position < $3 \
         AND record = (SELECT head FROM outcomes WHERE outcomes.run = log.run))"
    };
}

macro_rules! totals {
    ($keys:literal, $groups:literal) => {
        concat!(
            "SELECT ",
            $keys,
            ", outcome, CAST(sum(runs) AS BIGINT) AS runs, CAST(sum(tokens) AS BIGINT) AS tokens, \
             sum(usd) AS usd FROM totals WHERE project = $1 AND hours = $2 AND period >= $3 \
             GROUP BY ",
            $groups,
            ", outcome ORDER BY ",
            $groups
        )
    };
}

impl Project {
    /// Brings the totals up to the log as it now is. Any number of processes may do so at once.
    pub async fn tally(&self) -> Result<()> {
        let query = "SELECT coalesce((SELECT position FROM tallied WHERE project = $1), 0) AS done, \
                     coalesce((SELECT max(position) + 1 FROM log), 0) AS size";
        let mut end = i64::MAX;
        while let Some(row) = self.query(query).one().await? {
            let done: i64 = row.get("done")?;
            end = end.min(row.get("size")?);
            if done >= end {
                break;
            }
            self.tally_entries(done, end.min(done + BATCH)).await?;
        }
        Ok(())
    }

    /// The reading comes first, so that the transaction is brief.
    async fn tally_entries(&self, from: i64, to: i64) -> Result<()> {
        let totals = spent!("started_at / 3600000000 AS period, runs.agent, outcomes.outcome", ended!());
        let totals = self.query(totals).bind(from).bind(to).map(total).await?;
        let uses = concat!(
            "SELECT agent, body ->> 'import' AS import, max(at) AS at FROM runs JOIN records ON thread = runs.id \
                    WHERE project || '' = $1 AND runs.id IN (SELECT run FROM log WHERE position >= $2 AND position < $3) AND ",
            let_through!(),
            " GROUP BY 1, 2"
        );
        let uses = self.query(uses).bind(from).bind(to).all().await?;

        let mut transaction = self.begin().await?;
        let claim = "INSERT INTO tallied VALUES ($1, $3) \
                     ON CONFLICT (project) DO UPDATE SET position = $3 WHERE tallied.position = $2";
        if transaction.query(claim).bind(from).bind(to).run().await? == 0 {
            return Ok(());
        }
        let endings = concat!(
            "INSERT INTO endings SELECT project, outcome, id, agent FROM runs JOIN outcomes ON run = id WHERE ",
            ended!()
        );
        for insert in [endings, tally_tasks!(ended!())] {
            transaction.query(insert).bind(from).bind(to).run().await?;
        }
        let add = "INSERT INTO totals VALUES ($1, 1, $2, $3, $4, $5, $6, $7), ($1, 24, $2 / 24, $3, $4, $5, $6, $7) \
                   ON CONFLICT (project, hours, period, agent, outcome) \
                   DO UPDATE SET runs = totals.runs + $5, tokens = totals.tokens + $6, usd = totals.usd + $7";
        for Total { period, agent, outcome, amount } in totals {
            let add = transaction.query(add).bind(period).bind(agent).bind(outcome);
            add.bind(amount.runs as i64).bind(amount.tokens as i64).bind(amount.usd).run().await?;
        }
        let note = "INSERT INTO import_uses VALUES ($1, $2, $3, $4) \
                    ON CONFLICT (project, agent, import) DO UPDATE SET at = $4 WHERE import_uses.at < $4";
        for row in uses {
            if let Some(import) = row.get::<Option<String>>("import")? {
                let (agent, at): (String, Time) = (row.get("agent")?, row.get("at")?);
                transaction.query(note).bind(agent).bind(import).bind(at).run().await?;
            }
        }
        transaction.commit().await
    }

    /// The totals since the period `first` of so many `hours`: those of each period, and those of each agent.
    pub async fn totals(&self, hours: i64, first: i64) -> Result<[Vec<Total>; 2]> {
        let read = |query| self.query(query).bind(hours).bind(first).map(total);
        Ok([
            read(totals!("period, '' AS agent", "period")).await?,
            read(totals!("$3 AS period, agent", "agent")).await?,
        ])
    }

    /// The imports that the tallied runs of `agent` have called, each with when one last did.
    pub async fn import_uses(&self, agent: &str) -> Result<Vec<(String, Time)>> {
        let query = self.query("SELECT import, at FROM import_uses WHERE project = $1 AND agent = $2");
        query.bind(agent).map(|row| Ok((row.get("import")?, row.get("at")?))).await
    }
}
