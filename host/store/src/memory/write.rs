//! Proposes, commits and drops records, and keeps the indexes in step.

use anyhow::Result;
use remit_definition::spec::{RecallScope, Tier};
use remit_journal::Time;

use super::place::Place;
use super::record::{Memory, State, class_name};
use super::terms;
use crate::transaction::Transaction;

/// Makes a table `every` of the 16-byte lookups in `$2`.
macro_rules! with_lookups {
    ($statement:literal) => {
        concat!(
            "WITH RECURSIVE starts (n) AS (SELECT 1 UNION ALL SELECT n + 16 FROM starts WHERE n + 16 < length($2)), \
            every (lookup) AS (SELECT substr($2, n, 16) FROM starts) ",
            $statement
        )
    };
}

/// What a record is taken to need besides its content.
pub(super) const ROW_BYTES: i64 = 256;
/// PostgreSQL has no room for a later position.
const LAST_POSITION: usize = 16_383;

impl Transaction {
    /// The record or proposal with this id.
    pub async fn memory(&mut self, id: &str) -> Result<Option<Memory>> {
        Ok(self.query("SELECT * FROM memories WHERE project = $1 AND id = $2").bind(id).map(Memory::read).await?.pop())
    }

    /// Stores a proposal, where no recall finds it, and numbers it. False where its id is taken.
    pub async fn propose(&mut self, memory: &mut Memory) -> Result<bool> {
        let insert = "INSERT INTO memories (project, id, tier, state, scope, tenant, subject, agent, session, key, relation, \
            target, text, value, version, at, fingerprint, run, proposer, retention, proposed_at, expires_at) \
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22) \
            ON CONFLICT DO NOTHING RETURNING seq";
        let (fingerprint, Place { tenant, subject, agent, session }) =
            (memory.fingerprint(self.project_name()), &memory.place);
        let (relation, target) = memory.edge.clone().unzip();
        let row = self.query(insert).bind(&memory.id).bind(memory.tier.map(Tier::as_str)).bind(memory.state.as_str());
        let row = row.bind(memory.scope.as_str()).bind(tenant).bind(subject).bind(agent).bind(session);
        let row =
            row.bind(memory.key.as_ref()).bind(relation).bind(target).bind(&memory.text).bind(memory.value.as_ref());
        let row = row.bind(memory.version.map(|version| version as i64)).bind(memory.at).bind(fingerprint);
        let row = row.bind(memory.run.as_ref()).bind(&memory.proposer).bind(class_name(memory.retention));
        let Some(row) = row.bind(memory.proposed_at).bind(memory.expires_at).one().await? else { return Ok(false) };
        memory.seq = row.get("seq")?;
        self.grown += ROW_BYTES + memory.content_bytes();
        Ok(true)
    }

    /// Gives a record that still has its content a vector: a model's name and JSON numbers.
    pub async fn set_vector(&mut self, memory: &Memory, (model, numbers): (&str, &str)) -> Result<()> {
        macro_rules! upsert {
            ($vector:literal) => {
                concat!(
                    "INSERT INTO memory_vectors SELECT seq, $3, ", $vector, " FROM memories WHERE project || '' = $1 AND seq = $2 \
                    AND text <> '' ON CONFLICT (record) DO UPDATE SET model = excluded.model, embedding = excluded.embedding"
                )
            };
        }
        let upsert = self.pick(upsert!("vec_f32($4)"), upsert!("CAST($4 AS vector)"));
        self.query(upsert).bind(memory.seq).bind(model).bind(numbers).run().await.map(drop)
    }

    /// The committed record whose key `memory` has, expired or not.
    pub async fn predecessor(&mut self, memory: &Memory) -> Result<Option<Memory>> {
        let Some(slot) = memory.slot(self.project_name()) else { return Ok(None) };
        let query = "SELECT * FROM memories WHERE slot = $2 AND project || '' = $1 ORDER BY version DESC LIMIT 1";
        Ok(self.query(query).bind(slot).map(Memory::read).await?.pop())
    }

    /// Makes a proposal recallable, in place of the last record with its key, unless that was proposed
    /// later. False, with nothing changed, where it was meant to follow another version than the latest.
    pub async fn admit(&mut self, memory: &mut Memory, committer: &str) -> Result<bool> {
        let (project, last) = (self.project_name().clone(), self.predecessor(memory).await?);
        let is_stale = last.as_ref().is_some_and(|last| last.seq > memory.seq);
        let next = 1 + last.as_ref().map_or(0, Memory::live_version);
        if memory.version.is_some_and(|version| is_stale || version != next) {
            return Ok(false);
        }
        if is_stale {
            let update = "UPDATE memories SET state = 'replaced', slot = $3, version = 0, committer = $4 WHERE project || '' = $1 AND seq = $2";
            return self
                .query(update)
                .bind(memory.seq)
                .bind(memory.slot(&project))
                .bind(committer)
                .run()
                .await
                .map(|_| true);
        }
        if let Some(last) = last.as_ref().filter(|last| last.tier == Some(Tier::Working)) {
            self.discard(last, State::Replaced, committer, None).await?;
        } else if let Some(last) = last.as_ref().filter(|last| last.state == State::Committed) {
            self.unindex(last).await?;
            self.query("UPDATE memories SET state = 'replaced' WHERE project || '' = $1 AND seq = $2")
                .bind(last.seq)
                .run()
                .await?;
        }
        // Versions go on rising past an expired record, so that no two are ever alike.
        memory.version = Some(1 + last.and_then(|last| last.version).unwrap_or(0));
        (memory.state, memory.committer) = (State::Committed, Some(committer.into()));
        let update = "UPDATE memories SET state = 'committed', scope = $3, slot = $4, version = $5, committer = $6, expires_at = $7 \
            WHERE project || '' = $1 AND seq = $2";
        let update = self.query(update).bind(memory.seq).bind(memory.scope.as_str()).bind(memory.slot(&project));
        update.bind(memory.version.map(|version| version as i64)).bind(committer).bind(memory.expires_at).run().await?;
        self.index(memory).await.map(|()| true)
    }

    async fn index(&mut self, memory: &Memory) -> Result<()> {
        let project = self.project_name().clone();
        let insert = self.query(with_lookups!("INSERT INTO memory_index SELECT lookup, $3, $4 FROM every"));
        insert.bind(memory.lookups(&project)).bind(memory.at).bind(memory.seq).run().await?;
        let Some(tier) = memory.tier.filter(|tier| tier.is_searched()) else { return Ok(()) };

        let words = terms::of_record(&format!("{} {}", memory.key.as_deref().unwrap_or_default(), memory.text));
        let (insert, has_positions) = self.pick(
            ("INSERT INTO memory_terms (rowid, terms) SELECT $2 + key, value FROM json_each($3)", false),
            (
                "INSERT INTO memory_terms SELECT $2 + number - 1, CAST(terms AS tsvector) \
                FROM json_array_elements_text(CAST($3 AS json)) WITH ORDINALITY AS scopes (terms, number)",
                true,
            ),
        );
        let terms_in = |scope| {
            String::from_iter(words.iter().enumerate().map(|(at, word)| {
                match terms::term(scope, tier.as_str(), word) {
                    term if has_positions => format!("{term}:{} ", LAST_POSITION.min(at + 1)),
                    term => term + " ",
                }
            }))
        };
        let by_depth = serde_json::to_string(&Vec::from_iter(memory.place.scopes(&project).map(terms_in)))?;
        self.query(insert).bind(memory.seq * 4).bind(by_depth).run().await.map(drop)
    }

    /// Takes a record out of everything that recall reads.
    pub(super) async fn unindex(&mut self, memory: &Memory) -> Result<()> {
        let lookups = memory.lookups(self.project_name());
        let delete = with_lookups!(
            "DELETE FROM memory_index WHERE lookup IN (SELECT lookup FROM every) AND at = $3 AND record = $4"
        );
        self.query(delete).bind(lookups).bind(memory.at).bind(memory.seq).run().await?;
        if memory.tier.is_some_and(Tier::is_searched) {
            let delete = self.query("DELETE FROM memory_terms WHERE rowid IN ($2, $2 + 1, $2 + 2, $2 + 3)");
            delete.bind(memory.seq * 4).run().await?;
            self.query("DELETE FROM memory_vectors WHERE record = $2").bind(memory.seq).run().await?;
        }
        Ok(())
    }

    /// Removes a record's content. Its fingerprint stays, by which forgetting finds the run that proposed it.
    pub async fn discard(&mut self, memory: &Memory, state: State, by: &str, reason: Option<&str>) -> Result<()> {
        self.unindex(memory).await?;
        self.grown -= memory.content_bytes();
        let update = "UPDATE memories SET state = $3, committer = $4, reason = $5, key = NULL, relation = NULL, target = NULL, \
            text = '', value = NULL WHERE project || '' = $1 AND seq = $2";
        self.query(update).bind(memory.seq).bind(state.as_str()).bind(by).bind(reason).run().await.map(drop)
    }

    /// The committed record within a proposal's scope that says the very same. A key replaces instead.
    ///
    /// It has a retention class only if the proposal has, since neither period is sure to be the longer.
    pub async fn original(&mut self, memory: &Memory) -> Result<Option<Memory>> {
        let project = self.project_name().clone();
        let (Some(tier), None) = (memory.tier, memory.slot(&project)) else { return Ok(None) };
        let query = "SELECT * FROM memories WHERE fingerprint = $2 AND state || '' = 'committed' AND project || '' = $1 \
            AND expires_at > $4 AND (retention = '') = ($7 = '') AND EXISTS \
            (SELECT 1 FROM memory_index AS found WHERE lookup = $3 AND found.at = memories.at AND record = seq) \
            AND NOT EXISTS (SELECT 1 FROM memory_index AS later WHERE lookup = $5 AND later.at = memories.at AND record > seq) \
            ORDER BY at = $6 DESC LIMIT 1";
        let scope = memory.place.scope(&project, memory.scope);
        // A value that has since been corrected is news again.
        let series = memory.key.as_ref().filter(|_| tier == Tier::Temporal);
        let series = series.map(|series| scope.lookup(&[tier.as_str(), "key", series])).unwrap_or_default();
        let query = self.query(query).bind(memory.fingerprint(&project)).bind(scope.lookup(&[tier.as_str()]));
        let query = query.bind(Time::now()).bind(series).bind(memory.at).bind(class_name(memory.retention));
        Ok(query.map(Memory::read).await?.pop())
    }

    /// Keeps a record for at least as long as `proposal` would be kept.
    pub async fn renew(&mut self, memory: &Memory, proposal: &Memory) -> Result<()> {
        if memory.retention != proposal.retention && memory.expires_at >= proposal.expires_at {
            return Ok(());
        }
        let update = "UPDATE memories SET expires_at = $3, retention = $4, proposed_at = $5 WHERE project || '' = $1 AND seq = $2";
        let update = self.query(update).bind(memory.seq).bind(memory.expires_at.max(proposal.expires_at));
        update
            .bind(class_name(proposal.retention))
            .bind(memory.proposed_at.max(proposal.proposed_at))
            .run()
            .await
            .map(drop)
    }

    /// Notes that `run` uses memory at `place`, which keeps that session's working memory until `expires_at`.
    pub async fn enter_run(&mut self, place: &Place, run: &str, expires_at: Time) -> Result<()> {
        let project = self.project_name().clone();
        let lookups: Vec<u8> = place.scopes(&project).skip(1).flat_map(|scope| scope.lookup(&[])).collect();
        let insert =
            with_lookups!("INSERT INTO memory_runs SELECT $1, lookup, $3 FROM every WHERE true ON CONFLICT DO NOTHING");
        self.query(insert).bind(lookups).bind(run).run().await?;
        // A run that is its own session keeps that memory until it ends.
        if place.session == run {
            return Ok(());
        }
        let renew = "UPDATE memories SET expires_at = $3, proposed_at = $4 WHERE project || '' = $1 AND expires_at > $4 \
            AND seq IN (SELECT record FROM memory_index WHERE lookup = $2)";
        let working = place.scope(&project, RecallScope::Session).lookup(&[Tier::Working.as_str()]);
        self.query(renew).bind(working).bind(expires_at).bind(Time::now()).run().await.map(drop)
    }

    /// Notes that `run` is about to be shown `records`, and gives those that have not been forgotten meanwhile.
    pub async fn note_use(&mut self, run: &str, records: &[i64]) -> Result<Vec<i64>> {
        macro_rules! note {
            ($listed:literal) => {
                concat!(
                    "INSERT INTO memory_uses SELECT seq, $2 FROM memories WHERE seq ", $listed, " AND project || '' = $1 \
                    AND state NOT IN ('forgetting', 'forgotten') ON CONFLICT (record, run) DO UPDATE SET run = $2 RETURNING record"
                )
            };
        }
        let note = self.pick(
            note!("IN (SELECT value FROM json_each($3))"),
            note!("= ANY (CAST(translate($3, '[]', '{}') AS bigint[]))"),
        );
        let listed = serde_json::to_string(records)?;
        self.query(note).bind(run).bind(listed).map(|row| row.get("record")).await
    }
}

impl Memory {
    pub(super) fn content_bytes(&self) -> i64 {
        (self.text.len() + self.value.as_ref().map_or(0, String::len)) as i64
    }

    /// Its version as a reader knows it: 0 once it can no longer be recalled.
    pub fn live_version(&self) -> u64 {
        self.version.filter(|_| self.state == State::Committed && self.expires_at > Time::now()).unwrap_or(0)
    }
}
