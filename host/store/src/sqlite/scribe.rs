//! Writes a group of commits in one transaction.

use std::sync::Arc;

use anyhow::Result;
use sqlx::Sqlite;
use sqlx::pool::PoolConnection;

use super::insert;
use crate::log::{self, Signer};
use crate::transaction::Turns;
use crate::writer::{Pending, marks};

pub(crate) struct Scribe {
    pub connection: PoolConnection<Sqlite>,
    pub signer: Arc<Signer>,
    pub owner: Arc<str>,
    /// SQLite's own lock is not fair: a busy writer would starve every other transaction.
    pub turns: Turns,
}

impl Scribe {
    /// Writes all of `group` or none of it, and says whether any switch was on.
    pub async fn write(&mut self, group: &[Pending]) -> Result<bool> {
        let _turn = self.turns.take().await?;
        let written = self.transact(group).await;
        if written.is_err() {
            // Fails where SQLite has rolled back already.
            drop(sqlx::query("ROLLBACK").execute(&mut *self.connection).await);
        }
        written
    }

    async fn transact(&mut self, group: &[Pending]) -> Result<bool> {
        let (marks, mut signed) = (marks(group), None);
        if !marks.is_empty() {
            let latest =
                sqlx::query("BEGIN IMMEDIATE; SELECT * FROM checkpoint").fetch_all(&mut *self.connection).await?.pop();
            signed = Some(self.signer.sign(latest.map(|row| log::checkpoint(&row.into())).transpose()?, &marks));
        }
        let mut switches = Vec::new();
        for mut query in insert::transaction(group, &self.owner, signed) {
            switches = query.build().fetch_all(&mut *self.connection).await?;
        }
        Ok(!switches.is_empty())
    }
}
