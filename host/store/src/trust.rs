//! Reviews of runs, from which trust is worked out.

use anyhow::Result;
use remit_journal::Time;

use crate::project::Project;
use crate::query::Row;
use crate::transaction::Transaction;

/// What one reviewer says of one actor's part in a run.
#[derive(Debug)]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub struct Review {
    pub run: String,
    pub actor: String,
    pub domain: String,
    pub is_approved: bool,
    /// When the work was done, which is what ages.
    pub at: Time,
}

/// The reviewed runs of one actor in one domain on one day.
#[derive(Debug)]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub struct Tally {
    pub actor: String,
    pub domain: String,
    /// Since the Unix epoch.
    pub day: i64,
    pub runs: u64,
    /// A run counts once, by the share of its reviewers who approve.
    pub approved: f64,
}

macro_rules! tallies {
    ($which:literal) => {
        concat!(
            "SELECT actor, domain, day, count(*) AS runs, sum(share) AS approved FROM (SELECT actor, domain, \
            min(at) / 86400000000 AS day, avg(CAST(approved AS DOUBLE PRECISION)) AS share FROM reviews WHERE project = $1 AND ",
            $which,
            " GROUP BY actor, domain, run) AS reviewed GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"
        )
    };
}

impl Transaction {
    /// Keeps `review`, in place of any earlier one of the same by `reviewer`.
    pub async fn add_review(&mut self, review: &Review, reviewer: &str) -> Result<()> {
        let upsert = "INSERT INTO reviews VALUES ($1, $2, $3, $4, $5, $6, $7) \
            ON CONFLICT (project, actor, domain, run, reviewer) DO UPDATE SET approved = $6";
        let upsert = self.query(upsert).bind(&review.actor).bind(&review.domain).bind(&review.run).bind(reviewer);
        upsert.bind(i64::from(review.is_approved)).bind(review.at).run().await.map(drop)
    }
}

impl Project {
    /// By actor, domain and day.
    pub async fn tallies(&self, actor: Option<&str>, domain: Option<&str>) -> Result<Vec<Tally>> {
        let query = match (actor, domain) {
            (Some(_), Some(_)) => tallies!("actor = $2 AND domain = $3"),
            (Some(_), None) => tallies!("actor = $2 AND ($3 IS NULL OR domain = $3)"),
            (None, _) => tallies!("($2 IS NULL OR actor = $2) AND ($3 IS NULL OR domain = $3)"),
        };
        let tally = |row: &Row| {
            let (actor, domain, day) = (row.get("actor")?, row.get("domain")?, row.get("day")?);
            Ok(Tally { actor, domain, day, runs: row.get("runs")?, approved: row.get("approved")? })
        };
        self.query(query).bind(actor).bind(domain).map(tally).await
    }
}
