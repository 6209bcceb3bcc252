//! Reads one tier within one scope.

use anyhow::Result;
use remit_definition::spec::{RecallScope, Tier};
use remit_journal::{Record, Time};

use super::place::{Place, Scope};
use super::record::Memory;
use crate::project::{Project, record};
use crate::query::Query;

const ALWAYS: [Time; 2] = [Time(i64::MIN), Time(i64::MAX)];

macro_rules! in_order {
    ($order:literal) => {
        in_order!("memories.*", $order)
    };
    ($columns:literal, $order:literal) => {
        concat!(
            "SELECT ", $columns, " FROM memory_index AS found CROSS JOIN memories \
            WHERE lookup = $2 AND found.at >= $3 AND found.at < $4 AND seq = record AND project = $1 AND expires_at > $5 \
            ORDER BY found.at ", $order, ", record ", $order, " LIMIT $6"
        )
    };
}

/// All that one call may recall. Every query starts from the digest of its scope.
pub struct Reach<'a> {
    pub(super) project: &'a Project,
    pub(super) scope: Scope,
    pub(super) tier: &'static str,
    /// The tenant, where the scope is the whole of one.
    whole_tenant: Option<&'a str>,
}

impl Project {
    /// The records of `tier` within `scope` of `place`.
    pub fn reach<'a>(&'a self, place: &'a Place, scope: RecallScope, tier: Tier) -> Reach<'a> {
        let whole_tenant = (scope == RecallScope::Tenant).then_some(place.tenant.as_str());
        Reach { project: self, scope: place.scope(&self.name, scope), tier: tier.as_str(), whole_tenant }
    }
}

impl Reach<'_> {
    pub(super) async fn latest(&self, names: &[&str], limit: u32) -> Result<Vec<Memory>> {
        self.between(in_order!("DESC"), names, ALWAYS, limit).await
    }

    /// The same, with only what is needed to follow them as edges.
    pub(super) async fn latest_edges(&self, names: &[&str], limit: u32) -> Result<Vec<(i64, [String; 2])>> {
        let query = self.query(in_order!("seq, key, target", "DESC"), names, ALWAYS, limit);
        query.map(|row| Ok((row.get("seq")?, [row.get("key")?, row.get("target")?]))).await
    }

    async fn between(&self, query: &'static str, names: &[&str], times: [Time; 2], limit: u32) -> Result<Vec<Memory>> {
        self.query(query, names, times, limit).map(Memory::read).await
    }

    fn query(&self, query: &'static str, names: &[&str], [since, until]: [Time; 2], limit: u32) -> Query<'_> {
        let query = self.project.query(query).bind(self.scope.lookup(&[&[self.tier], names].concat()));
        query.bind(since).bind(until).bind(Time::now()).bind(limit)
    }

    /// The latest records first.
    pub async fn recent(&self, limit: u32) -> Result<Vec<Memory>> {
        self.latest(&[], limit).await
    }

    /// The latest record with `key`.
    pub async fn keyed(&self, key: &str) -> Result<Vec<Memory>> {
        self.latest(&["key", key], 1).await
    }

    /// The values of `series` from `since` and before `until`, the earliest first.
    pub async fn range(&self, series: &str, since: Time, until: Time, limit: u32) -> Result<Vec<Memory>> {
        self.between(in_order!("ASC"), &["key", series], [since, until], limit).await
    }

    /// The last value of `series` at or before `at`.
    pub async fn as_of(&self, series: &str, at: Time) -> Result<Vec<Memory>> {
        self.between(in_order!("DESC"), &["key", series], [ALWAYS[0], Time(at.0.saturating_add(1))], 1).await
    }

    /// One version, or the latest, of the record that was written under `key` in exactly this scope.
    pub async fn versioned(&self, key: &str, version: Option<u64>) -> Result<Vec<Memory>> {
        let query = "SELECT * FROM memories WHERE slot = $2 AND version BETWEEN $3 AND $4 AND project || '' = $1 \
            AND (state = 'committed' OR state = 'replaced' AND $3 = $4) AND expires_at > $5 ORDER BY version DESC LIMIT 1";
        let (least, most) = version.map_or((0, i64::MAX), |version| (version as i64, version as i64));
        let query = self.project.query(query).bind(self.scope.lookup(&[self.tier, "slot", key]));
        query.bind(least).bind(most).bind(Time::now()).map(Memory::read).await
    }

    /// The latest journal records of the runs in scope. Within a tenant, those are the runs that used memory.
    pub async fn journal(&self, limit: u32) -> Result<Vec<Record>> {
        macro_rules! of_runs {
            ($runs:literal) => {
                concat!(
                    "SELECT * FROM records WHERE thread IN (",
                    $runs,
                    " LIMIT $3) ORDER BY thread DESC, clock DESC LIMIT $3"
                )
            };
        }
        let query = match self.whole_tenant {
            None => {
                let query =
                    of_runs!("SELECT run FROM memory_runs WHERE project = $1 AND lookup = $2 ORDER BY run DESC");
                self.project.query(query).bind(self.scope.lookup(&[]))
            }
            Some(tenant) => {
                let query = of_runs!(
                    "SELECT id FROM runs WHERE project || '' = $1 \
                    AND (caller = $2 OR $2 = '' AND caller NOT LIKE 'did:remit:tenant:%') ORDER BY id DESC"
                );
                let caller = if tenant.is_empty() { "".into() } else { remit_journal::did("tenant", tenant) };
                self.project.query(query).bind(caller)
            }
        };
        query.bind(limit).map(record).await
    }
}
