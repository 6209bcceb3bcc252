//! Who is in each project.

use anyhow::Result;

use crate::query::Row;
use crate::{Project, Transaction};

const SEAT: &str = "SELECT * FROM members JOIN projects USING (project) WHERE project = $1 AND did = $2";

/// An actor's place in a project.
#[derive(Debug, Clone)]
pub struct Seat {
    /// Their DID.
    pub did: String,
    /// Their name.
    pub name: String,
    /// Their role.
    pub role: String,
    /// Their tier, where they do not just follow the project's.
    pub own_tier: Option<String>,
    /// Their own tier, or else the project's.
    pub tier: String,
    /// The DID of who brought them in.
    pub issuer: String,
}

pub(super) fn seat(row: &Row) -> Result<Seat> {
    let own_tier: Option<String> = row.get("own_tier")?;
    Ok(Seat {
        did: row.get("did")?,
        name: row.get("name")?,
        role: row.get("role")?,
        tier: own_tier.clone().map_or_else(|| row.get("tier"), Ok)?,
        own_tier,
        issuer: row.get("issuer")?,
    })
}

impl Project {
    /// The seat of `did`.
    pub async fn seat(&self, did: &str) -> Result<Option<Seat>> {
        Ok(self.query(SEAT).bind(did).map(seat).await?.pop())
    }

    /// At most `limit` seats, by DID, from the one after `after`.
    pub async fn seats(&self, after: &str, limit: u32) -> Result<Vec<Seat>> {
        let query =
            "SELECT * FROM members JOIN projects USING (project) WHERE project = $1 AND did > $2 ORDER BY did LIMIT $3";
        self.query(query).bind(after).bind(limit).map(seat).await
    }
}

impl Transaction {
    /// The seat of `did`.
    pub async fn seat(&mut self, did: &str) -> Result<Option<Seat>> {
        Ok(self.query(SEAT).bind(did).map(seat).await?.pop())
    }

    /// Adds a member, or changes their role and their own tier.
    pub async fn put_seat(&mut self, seat: &Seat) -> Result<()> {
        let query = "INSERT INTO members VALUES ($1, $2, $3, $4, $5, $6) \
            ON CONFLICT (project, did) DO UPDATE SET role = $4, own_tier = $5";
        let query = self.query(query).bind(&seat.did).bind(&seat.name).bind(&seat.role);
        query.bind(seat.own_tier.as_ref()).bind(&seat.issuer).run().await.map(drop)
    }
}
