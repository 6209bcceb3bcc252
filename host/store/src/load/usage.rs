//! What runs have spent, by project, agent and month.

use anyhow::Result;
use remit_journal::Time;

use super::daily::{Amount, amount};
use crate::open::Store;
use crate::project::Project;
use crate::query::Row;

/// What one agent's runs that began in one month have used themselves.
#[derive(Debug)]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub struct Spending {
    pub project: String,
    pub agent: String,
    /// Such as `2027-01`, in UTC.
    pub month: String,
    pub amount: Amount,
}

/// The [`Amount`] of the runs that are `$wanted`, for each value of three `$keys`. It is from the ledger, since an
/// outcome includes what was delegated, and an unended run has none.
macro_rules! spent {
    ($keys:expr, $wanted:expr) => {
        concat!(
            "SELECT ", $keys, ", count(DISTINCT runs.id) AS runs, \
             CAST(coalesce(sum(CAST(body ->> 'input_tokens' AS BIGINT) + CAST(body ->> 'output_tokens' AS BIGINT)), 0) AS BIGINT) AS tokens, \
             coalesce(sum(CAST(body ->> 'usd' AS DOUBLE PRECISION)), 0) AS usd FROM runs LEFT JOIN outcomes ON outcomes.run = runs.id \
             LEFT JOIN records ON thread = CASE WHEN coalesce(outcomes.tokens, 1) > 0 THEN runs.id END AND kind = 'core.work.turn.v1' \
             WHERE ", $wanted, " GROUP BY 1, 2, 3 ORDER BY 3, 1, 2"
        )
    };
}
pub(crate) use spent;

macro_rules! by_month {
    ($month:literal) => {
        spent!(
            concat!("runs.project, runs.agent, ", $month, " AS month"),
            "($1 IS NULL OR runs.project = $1) AND started_at >= $2 AND started_at < $3"
        )
    };
}

impl Store {
    /// Of all projects, for the runs that began from `since` and before `until`.
    pub async fn spending(&self, since: Time, until: Time) -> Result<Vec<Spending>> {
        self.spending_of(None, since, until).await
    }

    async fn spending_of(&self, project: Option<&str>, since: Time, until: Time) -> Result<Vec<Spending>> {
        let query = self.pick(
            by_month!("strftime('%Y-%m', started_at / 1000000, 'unixepoch')"),
            by_month!("to_char(to_timestamp(started_at / 1000000) AT TIME ZONE 'UTC', 'YYYY-MM')"),
        );
        let spending = |row: &Row| {
            Ok(Spending {
                project: row.get("project")?,
                agent: row.get("agent")?,
                month: row.get("month")?,
                amount: amount(row)?,
            })
        };
        self.query(query).bind(project).bind(since).bind(until).map(spending).await
    }
}

impl Project {
    /// For the runs that began from `since` and before `until`.
    pub async fn spending(&self, since: Time, until: Time) -> Result<Vec<Spending>> {
        self.store.spending_of(Some(&self.name), since, until).await
    }
}
