//! Writes a group of commits in one transaction.

use std::sync::Arc;

use anyhow::Result;
use sqlx::Sqlite;
use sqlx::pool::PoolConnection;

use super::insert;
use crate::log::{self, Signer};
use crate::query::Row;
use crate::queue;
use crate::transaction::Turns;
use crate::writer::{Pending, Switched, jobs, marks};

pub(crate) struct Scribe {
    pub connection: PoolConnection<Sqlite>,
    pub signer: Arc<Signer>,
    pub owner: Arc<str>,
    /// SQLite's own lock is not fair: a busy writer would starve every other transaction.
    pub turns: Turns,
}

impl Scribe {
    /// Writes all of `group` or none of it, and says which projects had a switch on.
    pub async fn write(&mut self, group: &[Pending]) -> Result<Switched> {
        let _turn = self.turns.take().await?;
        let written = self.transact(group).await;
        if written.is_err() {
            // Fails where SQLite has rolled back already.
            drop(sqlx::query("ROLLBACK").execute(&mut *self.connection).await);
        }
        written
    }

    async fn transact(&mut self, group: &[Pending]) -> Result<Switched> {
        let (marks, jobs, mut signed) = (marks(group), jobs(group), None);
        if !marks.is_empty() {
            let latest =
                sqlx::query("BEGIN IMMEDIATE; SELECT * FROM checkpoint").fetch_all(&mut *self.connection).await?.pop();
            signed = Some(self.signer.sign(latest.map(|row| log::checkpoint(&row.into())).transpose()?, &marks));
        } else if !jobs.is_empty() {
            sqlx::query("BEGIN IMMEDIATE").execute(&mut *self.connection).await?;
        }
        queue::sqlite::add(&mut self.connection, &jobs).await?;
        let (has_begun, mut switches) = (!marks.is_empty() || !jobs.is_empty(), Vec::new());
        for mut query in insert::transaction(group, &self.owner, has_begun, signed) {
            switches = query.build().fetch_all(&mut *self.connection).await?;
        }
        switches.into_iter().map(|row| Row::from(row).get("project")).collect()
    }
}
