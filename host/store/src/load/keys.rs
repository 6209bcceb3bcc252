//! Callers' idempotency keys.

use anyhow::Result;
use remit_journal::{Digest, Time};

use super::STILLBORN_AFTER;
use crate::open::Store;
use crate::project::Project;
use crate::query::Query;
use crate::transaction::Transaction;

const CLAIMED: &str = "SELECT * FROM idempotency_keys WHERE project = $1 AND key = $2 \
    AND (at >= $3 OR EXISTS (SELECT 1 FROM runs WHERE id = run))";

async fn claimed(query: Query<'_>, key: Digest) -> Result<Option<(Digest, String)>> {
    let query = query.bind(key).bind(Time::now().0 - STILLBORN_AFTER);
    Ok(query.map(|row| Ok((row.get("request")?, row.get("run")?))).await?.pop())
}

impl Project {
    /// The digest of the request that `key` was first used for, and its run.
    pub async fn claimed(&self, key: Digest) -> Result<Option<(Digest, String)>> {
        claimed(self.query(CLAIMED), key).await
    }
}

impl Transaction {
    /// The same as [`Project::claimed`].
    pub async fn claimed(&mut self, key: Digest) -> Result<Option<(Digest, String)>> {
        claimed(self.query(CLAIMED), key).await
    }

    /// Gives `key` to `run`.
    pub async fn claim_key(&mut self, key: Digest, request: Digest, run: &str) -> Result<()> {
        let claim = "INSERT INTO idempotency_keys VALUES ($1, $2, $3, $4, $5) \
            ON CONFLICT (project, key) DO UPDATE SET request = $3, run = $4, at = $5";
        self.query(claim).bind(key).bind(request).bind(run).bind(Time::now()).run().await.map(drop)
    }
}

impl Store {
    /// Forgets the idempotency keys that were first used before `oldest`.
    pub async fn drop_keys(&self, oldest: Time) -> Result<()> {
        self.query("DELETE FROM idempotency_keys WHERE at < $1").bind(oldest).run().await.map(drop)
    }
}
