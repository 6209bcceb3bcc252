//! Which process may append to a run, and the switches that stop runs.

use std::sync::Arc;

use anyhow::Result;
use remit_journal::Time;
use serde::Serialize;

use crate::open::Store;
use crate::postgres::SessionLock;
use crate::project::Project;
use crate::query::{Dialect, Row};
use crate::runs::{Run, run};
use crate::sqlite::LockFile;
use crate::transaction::Transaction;

/// The owner of a run that was let go of. A run with no owner at all waits for a person.
const NOBODY: &str = "";
const LIFT: &str = "DELETE FROM switches WHERE project = $1 AND kind = $2 AND lower(name) = $3";

/// This process, as the owner of runs.
#[derive(Debug)]
pub(crate) struct Owner {
    pub name: Arc<str>,
    /// Shows the others that it lives.
    pub lock: Dialect<LockFile, SessionLock>,
}

/// An order to stop.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Switch {
    /// `agent`, `group` or `run`; or `project`, for one that is suspended.
    pub kind: String,
    /// Which one.
    pub name: String,
    /// The DID of who gave it.
    pub by: String,
    /// When.
    pub at: Time,
}

impl Store {
    fn is_running(&self, run: &Run) -> bool {
        let is_alive = |owner: &str| match &self.owner.lock {
            _ if *owner == *self.owner.name => true,
            Dialect::Sqlite(file) => owner != NOBODY && file.is_alive(owner),
            Dialect::Postgres(_) => run.is_held,
        };
        run.end.is_none() && run.owner.as_deref().is_some_and(is_alive)
    }

    /// The runs of all projects that have not ended, do not wait for a person and are held by no live
    /// process, oldest first, each with its project's name.
    pub async fn abandoned(&self) -> Result<Vec<(String, Run)>> {
        // A restart frees every lock, and the live nodes need a moment to take theirs again.
        let has_just_started = "SELECT 1 WHERE now() < pg_postmaster_start_time() + interval '5 seconds'";
        if self.pick(false, true) && self.query(has_just_started).one().await?.is_some() {
            return Ok(Vec::new());
        }
        let query = "SELECT * FROM run_states WHERE id IN (SELECT run FROM unended WHERE waits = false) \
            AND outcome IS NULL AND owner != $1 ORDER BY id";
        let mut found =
            self.query(query).bind(&self.owner.name).map(|row| Ok((row.get("project")?, run(row)?))).await?;
        found.retain(|(_, run)| !self.is_running(run));
        Ok(found)
    }

    /// The runs that this process owns and has not ended, oldest first: each one's project and id.
    pub async fn held(&self) -> Result<Vec<(String, String)>> {
        let query =
            self.query("SELECT project, id FROM runs WHERE id IN (SELECT run FROM unended WHERE waits = false) AND owner = $1 ORDER BY id");
        query.bind(&self.owner.name).map(|row| Ok((row.get("project")?, row.get("id")?))).await
    }

    /// The switches that are on in any project, each with its project's name.
    pub async fn switches(&self) -> Result<Vec<(String, Switch)>> {
        let query = "SELECT project, kind, name, by, at FROM switches \
            UNION ALL SELECT project, 'project', project, '', 0 FROM projects WHERE suspended ORDER BY 1, 2, 3";
        self.query(query).map(|row| Ok((row.get("project")?, switch(row)?))).await
    }
}

impl Project {
    /// Whether a live process holds `run`. On PostgreSQL, that is as of when `run` was read.
    pub fn is_running(&self, run: &Run) -> bool {
        self.store.is_running(run)
    }

    /// Makes this process the owner of a run that none holds, and gives its new epoch. Of several
    /// that read the same `run`, one succeeds.
    pub async fn take_over(&self, run: &Run) -> Result<Option<i64>> {
        let query = "UPDATE runs SET epoch = epoch + 1, owner = $3 WHERE project = $1 AND id = $2 AND epoch = $4 \
            AND owner IS NOT DISTINCT FROM $5 AND NOT EXISTS (SELECT 1 FROM outcomes WHERE run = $2)";
        let update = self.query(query).bind(&run.run).bind(&self.store.owner.name).bind(run.epoch);
        Ok((update.bind(run.owner.as_ref()).run().await? == 1).then_some(run.epoch + 1))
    }

    /// Leaves a run that this process owns as if the process had died, and says whether it did own it.
    /// Any later commit under the old epoch is refused.
    pub async fn release(&self, run: &str) -> Result<bool> {
        let query = "UPDATE runs SET epoch = epoch + 1, owner = $4 WHERE project = $1 AND id = $2 AND owner = $3 \
            AND NOT EXISTS (SELECT 1 FROM outcomes WHERE run = $2)";
        Ok(self.query(query).bind(run).bind(&self.store.owner.name).bind(NOBODY).run().await? == 1)
    }

    /// Turns off the switch that cancels `run`.
    pub async fn lift_cancellation(&self, run: &str) -> Result<()> {
        self.query(LIFT).bind("run").bind(run.to_ascii_lowercase()).run().await.map(drop)
    }

    /// The switches that are on.
    pub async fn switches(&self) -> Result<Vec<Switch>> {
        self.query("SELECT * FROM switches WHERE project = $1 ORDER BY at").map(switch).await
    }
}

impl Transaction {
    /// Turns a switch on.
    pub async fn set_switch(&mut self, switch: &Switch) -> Result<()> {
        let insert = self.query("INSERT INTO switches VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING");
        insert.bind(&switch.kind).bind(&switch.name).bind(&switch.by).bind(switch.at).run().await.map(drop)
    }

    /// Turns a switch off, and says whether it was on.
    pub async fn lift_switch(&mut self, kind: &str, name: &str) -> Result<bool> {
        Ok(self.query(LIFT).bind(kind).bind(name.to_ascii_lowercase()).run().await? > 0)
    }
}

fn switch(row: &Row) -> Result<Switch> {
    Ok(Switch { kind: row.get("kind")?, name: row.get("name")?, by: row.get("by")?, at: row.get("at")? })
}
