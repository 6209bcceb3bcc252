//! Spend, by project, agent and month.

use anyhow::Result;
use remit_journal::Time;
use remit_store::load::Spending;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::access::{Member, Permission};

/// Which runs to count, by when they began.
#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Period {
    /// `2027-01-01`, `2027-01-01T08:00:00Z` or `30d`.
    #[param(value_type = Option<String>)]
    since: Option<Time>,
    /// The same, exclusive.
    #[param(value_type = Option<String>)]
    until: Option<Time>,
}

/// What one agent's runs that began in one month have used themselves.
#[derive(Debug, Serialize, ToSchema)]
pub struct UsageRow {
    project: String,
    agent: String,
    /// Such as `2027-01`, in UTC.
    month: String,
    runs: u64,
    tokens: u64,
    usd: f64,
}

impl Member {
    /// This project's spend, or in the instance's own scope, every project's.
    pub async fn usage(&self, Period { since, until }: Period) -> Result<Vec<UsageRow>> {
        self.require(Permission::Read)?;
        let (since, until) = (since.unwrap_or(Time(0)), until.unwrap_or(Time(i64::MAX)));
        let rows = match self.is_instance_scope() {
            true => self.instance().store().spending(since, until).await?,
            false => self.project.spending(since, until).await?,
        };
        let row = |Spending { project, agent, month, amount }| UsageRow {
            project,
            agent,
            month,
            runs: amount.runs,
            tokens: amount.tokens,
            usd: (amount.usd * 1e9).round() / 1e9,
        };
        Ok(rows.into_iter().map(row).collect())
    }
}
