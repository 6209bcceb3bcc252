//! Lists records and proposals, for the curator and for people.

use anyhow::Result;
use remit_definition::spec::Tier;
use remit_journal::Time;

use super::record::{Memory, State};
use crate::project::Project;

/// Which records to list.
#[derive(Debug, Clone, Copy)]
pub struct MemoryFilter<'a> {
    /// Only those in this state. Committed ones that have expired are left out.
    pub state: State,
    /// Only this tenant's.
    pub tenant: &'a str,
    /// Only those of this tier.
    pub tier: Option<Tier>,
    /// Only those about this subject.
    pub subject: Option<&'a str>,
    /// Only those that this agent formed.
    pub agent: Option<&'a str>,
    /// Only those of this session.
    pub session: Option<&'a str>,
    /// Only those that were proposed before the one with this id.
    pub before: Option<&'a str>,
    /// At most this many.
    pub limit: u32,
}

/// The query for a [`MemoryFilter`]. No index serves a condition on a value that may be null.
macro_rules! matching {
    ($subject:literal) => {
        concat!(
            "SELECT * FROM memories WHERE project = $1 AND state = $2 AND tenant = $3 AND ",
            $subject,
            " AND ($4 IS NULL OR tier = $4) AND ($6 IS NULL OR agent = $6) \
            AND ($7 IS NULL OR session = $7) AND (state <> 'committed' OR expires_at > $9) \
            AND seq < coalesce((SELECT seq FROM memories WHERE project = $1 AND id = $8), \
                CASE WHEN $8 IS NULL THEN 9223372036854775807 ELSE 0 END) \
            ORDER BY seq DESC LIMIT $10"
        )
    };
}

impl Project {
    /// The records that match, the latest first.
    pub async fn memories(&self, filter: MemoryFilter<'_>) -> Result<Vec<Memory>> {
        let query = if filter.subject.is_some() {
            matching!("subject = $5")
        } else {
            matching!("($5 IS NULL OR subject = $5)")
        };
        let MemoryFilter { state, tenant, tier, subject, agent, session, before, limit } = filter;
        let query = self.query(query).bind(state.as_str()).bind(tenant).bind(tier.map(Tier::as_str)).bind(subject);
        query.bind(agent).bind(session).bind(before).bind(Time::now()).bind(limit).map(Memory::read).await
    }

    /// The record or proposal with this id.
    pub async fn memory(&self, id: &str) -> Result<Option<Memory>> {
        Ok(self.query("SELECT * FROM memories WHERE project = $1 AND id = $2").bind(id).map(Memory::read).await?.pop())
    }

    /// At most `limit` records that have had the key of the memory `id`, the latest first.
    pub async fn memory_versions(&self, id: &str, limit: u32) -> Result<Vec<Memory>> {
        let query = "SELECT * FROM memories WHERE slot = (SELECT slot FROM memories WHERE project = $1 AND id = $2) \
                     AND project || '' = $1 ORDER BY seq DESC LIMIT $3";
        self.query(query).bind(id).bind(limit).map(Memory::read).await
    }

    /// The last `limit` runs that were shown the memory `id`.
    pub async fn memory_readers(&self, id: &str, limit: u32) -> Result<Vec<String>> {
        let query = "SELECT run FROM memory_uses WHERE record = (SELECT seq FROM memories WHERE project = $1 AND id = $2) \
                     ORDER BY run DESC LIMIT $3";
        self.query(query).bind(id).bind(limit).map(|row| row.get("run")).await
    }

    /// The first proposal of `run` that the curator has yet to see, after the one with the id `after`.
    pub async fn next_proposal(&self, run: &str, after: Option<&str>) -> Result<Option<Memory>> {
        let query = "SELECT * FROM memories WHERE run = $2 AND project || '' = $1 AND state = 'proposed' \
            AND seq > coalesce((SELECT seq FROM memories WHERE project = $1 AND id = $3), 0) ORDER BY seq LIMIT 1";
        Ok(self.query(query).bind(run).bind(after).map(Memory::read).await?.pop())
    }

    /// The runs with proposals that the curator has yet to see: `run`, and any that ended before `ended_before`.
    pub async fn uncurated(&self, run: &str, ended_before: Time) -> Result<Vec<String>> {
        let query = "SELECT DISTINCT run FROM memories WHERE project = $1 AND state = 'proposed' AND (run = $2 OR proposed_at < $3) \
            AND (SELECT run = $2 OR ended_at < $3 FROM outcomes WHERE run = memories.run) ORDER BY 1";
        self.query(query).bind(run).bind(ended_before).map(|row| row.get("run")).await
    }

    /// Leaves to people what is undecided of `run`'s proposals.
    pub async fn hold_proposals(&self, run: &str) -> Result<()> {
        let update = "UPDATE memories SET state = 'held' WHERE run = $2 AND project || '' = $1 AND state = 'proposed'";
        self.query(update).bind(run).run().await.map(drop)
    }

    /// What `run` has written or proposed.
    pub async fn memories_of(&self, run: &str) -> Result<Vec<Memory>> {
        let query = self.query("SELECT * FROM memories WHERE run = $2 AND project || '' = $1 ORDER BY seq");
        query.bind(run).map(Memory::read).await
    }

    /// The next records, after the number `after`, that are searched and have no vector from `model`.
    pub async fn unembedded(&self, model: &str, after: i64, limit: u32) -> Result<Vec<Memory>> {
        let query = "SELECT memories.* FROM memories LEFT JOIN memory_vectors ON record = seq \
            WHERE project = $1 AND state = 'committed' AND seq > $3 AND tier IN ('semantic', 'episodic', 'procedural', 'profile') \
            AND (model IS NULL OR substr(model, 1, length($2) + 1) <> $2 || '/') ORDER BY seq LIMIT $4";
        self.query(query).bind(model).bind(after).bind(limit).map(Memory::read).await
    }
}
