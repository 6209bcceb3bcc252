//! Tokens, by their hashes.

use anyhow::Result;
use remit_journal::{Digest, Time};

use super::members::seat;
use super::settings::settings;
use super::{Seat, Settings};
use crate::query::Row;
use crate::{Project, Store, Transaction};

const TOKEN: &str = "SELECT * FROM tokens WHERE project = $1 AND id = $2";

/// What is known of a token.
#[derive(Debug, Clone)]
pub struct Token {
    /// Its id.
    pub id: String,
    /// The DID of its holder.
    pub actor: String,
    /// The DID of who issued it.
    pub issuer: String,
    /// When it stops working.
    pub expires_at: Time,
    /// When it was revoked.
    pub revoked_at: Option<Time>,
}

fn token(row: &Row) -> Result<Token> {
    Ok(Token {
        id: row.get("id")?,
        actor: row.get("actor")?,
        issuer: row.get("issuer")?,
        expires_at: row.get("expires_at")?,
        revoked_at: row.get("revoked_at")?,
    })
}

impl Store {
    /// The project and the seat of whoever holds the token with `hash`, and when it expires, unless it is revoked.
    pub async fn token_holder(&self, hash: Digest) -> Result<Option<(Settings, Seat, Time)>> {
        let query = "SELECT members.*, tier, enabled, suspended, created_at, stored_bytes, expires_at FROM tokens \
            JOIN members ON members.project = tokens.project AND did = actor \
            JOIN projects ON projects.project = tokens.project WHERE hash = $1 AND revoked_at IS NULL";
        Ok(self
            .query(query)
            .bind(hash)
            .map(|row| Ok((settings(row)?, seat(row)?, row.get("expires_at")?)))
            .await?
            .pop())
    }
}

impl Project {
    /// The token `id`.
    pub async fn token(&self, id: &str) -> Result<Option<Token>> {
        Ok(self.query(TOKEN).bind(id).map(token).await?.pop())
    }

    /// At most `limit` tokens, by id, from the one after `after`.
    pub async fn tokens(&self, after: &str, limit: u32) -> Result<Vec<Token>> {
        let query = self.query("SELECT * FROM tokens WHERE project = $1 AND id > $2 ORDER BY id LIMIT $3");
        query.bind(after).bind(limit).map(token).await
    }

    /// Whether either of two actors ever issued a token to the other, or one member to both, directly or through others.
    pub async fn are_linked_by_tokens(&self, one: &str, other: &str) -> Result<bool> {
        let query = "WITH RECURSIVE chain (holder, above) AS ( \
                SELECT actor, issuer FROM tokens WHERE project = $1 AND actor IN ($2, $3) \
                UNION SELECT holder, issuer FROM chain JOIN tokens ON project = $1 AND actor = above) \
            SELECT 1 FROM chain WHERE holder = $2 AND above = $3 OR holder = $3 AND above = $2 \
                OR holder = $2 AND above IN (SELECT above FROM chain JOIN members ON project = $1 AND did = above WHERE holder = $3) \
            LIMIT 1";
        Ok(self.query(query).bind(one).bind(other).one().await?.is_some())
    }
}

impl Transaction {
    /// The token `id`.
    pub async fn token(&mut self, id: &str) -> Result<Option<Token>> {
        Ok(self.query(TOKEN).bind(id).map(token).await?.pop())
    }

    /// Adds the token whose secret has `hash`.
    pub async fn add_token(&mut self, token: &Token, hash: Digest) -> Result<()> {
        let query = self.query("INSERT INTO tokens VALUES ($1, $2, $3, $4, $5, $6, $7)").bind(&token.id).bind(hash);
        query.bind(&token.actor).bind(&token.issuer).bind(token.expires_at).bind(token.revoked_at).run().await.map(drop)
    }

    /// Every token that the project has ever had.
    pub async fn tokens(&mut self) -> Result<Vec<Token>> {
        self.query("SELECT * FROM tokens WHERE project = $1 ORDER BY id").map(token).await
    }

    /// Revokes all the tokens of `did`, and gives their ids.
    pub async fn revoke_tokens_of(&mut self, did: &str) -> Result<Vec<String>> {
        let query =
            "UPDATE tokens SET revoked_at = $3 WHERE project = $1 AND actor = $2 AND revoked_at IS NULL RETURNING id";
        self.query(query).bind(did).bind(Time::now()).map(|row| row.get("id")).await
    }

    /// Revokes the token `id`, or with none, all of the project's.
    pub async fn revoke_tokens(&mut self, id: Option<&str>) -> Result<()> {
        let query =
            "UPDATE tokens SET revoked_at = $3 WHERE project = $1 AND id = coalesce($2, id) AND revoked_at IS NULL";
        self.query(query).bind(id).bind(Time::now()).run().await.map(drop)
    }
}
