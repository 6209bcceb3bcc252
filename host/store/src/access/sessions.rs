//! Sign-ins to the console, by their hashes.

use anyhow::Result;
use remit_journal::{Digest, Time};

use crate::{Project, Store};

/// How many one token may have. The oldest makes way.
const PER_TOKEN: u32 = 32;

impl Project {
    /// Adds the session whose secret has `hash`, for the token whose secret has the hash `token`.
    pub async fn add_session(&self, hash: Digest, token: Digest, expires_at: Time) -> Result<()> {
        let stale = "DELETE FROM sessions WHERE project = $1 AND (expires_at <= $2 OR token = $3 AND hash NOT IN \
                     (SELECT hash FROM sessions WHERE token = $3 ORDER BY expires_at DESC LIMIT $4))";
        self.query(stale).bind(Time::now()).bind(token).bind(PER_TOKEN - 1).run().await?;
        let insert = self.query("INSERT INTO sessions VALUES ($2, $1, $3, $4)");
        insert.bind(hash).bind(token).bind(expires_at).run().await.map(drop)
    }
}

impl Store {
    /// The hash of the token behind the session with `hash`, unless that has ended.
    pub async fn session_token(&self, hash: Digest) -> Result<Option<Digest>> {
        let query = self.query("SELECT token FROM sessions WHERE hash = $1 AND expires_at > $2");
        Ok(query.bind(hash).bind(Time::now()).map(|row| row.get("token")).await?.pop())
    }

    /// Ends the session with `hash`.
    pub async fn end_session(&self, hash: Digest) -> Result<()> {
        self.query("DELETE FROM sessions WHERE hash = $1").bind(hash).run().await.map(drop)
    }
}
