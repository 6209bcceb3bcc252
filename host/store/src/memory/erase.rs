//! Forgetting and expiry.

use std::collections::BTreeSet;

use anyhow::Result;
use remit_definition::spec::{RecallScope, RetentionClass, Tier};
use remit_journal::Time;

use super::place::Place;
use super::record::{Memory, State, class_name};
use crate::project::Project;
use crate::transaction::Transaction;

const PAGE: u32 = 1000;

/// What is left to do for the records that are being forgotten.
pub struct Erasure {
    records: Vec<i64>,
    /// The runs that proposed or were shown one of them, those that such a run started, and those that continue one.
    pub runs: BTreeSet<String>,
}

impl Transaction {
    /// Removes the content of a record, of its other versions, and of each copy about the same subject, under any key.
    /// Gives their ids.
    pub async fn forget(&mut self, id: &str, by: &str) -> Result<Vec<String>> {
        let query = "WITH named AS (SELECT * FROM memories WHERE project = $1 AND id = $2), \
            versions AS (SELECT * FROM named UNION SELECT * FROM memories WHERE slot = (SELECT slot FROM named)) \
            SELECT * FROM versions UNION SELECT * FROM memories WHERE fingerprint IN (SELECT fingerprint FROM versions) \
            UNION SELECT * FROM memories WHERE project = $1 \
            AND (tenant, subject, trim(text)) IN (SELECT tenant, subject, trim(text) FROM versions WHERE text <> '')";
        let found = self.query(query).bind(id).map(Memory::read).await?;
        self.wipe(found, by).await
    }

    /// Removes everything about the subject of `request`, and marks for erasure each run that used memory about it.
    pub async fn forget_subject(&mut self, request: &Memory, by: &str) -> Result<Vec<String>> {
        let lookup = request.place.scope(self.project_name(), RecallScope::Subject).lookup(&[]);
        let mark = "INSERT INTO memory_uses SELECT $3, run FROM memory_runs WHERE project = $1 AND lookup = $2 \
            AND EXISTS (SELECT 1 FROM runs WHERE id = run) ON CONFLICT DO NOTHING";
        self.query(mark).bind(lookup).bind(request.seq).run().await?;
        let delete =
            "DELETE FROM memory_runs WHERE project = $1 AND run IN (SELECT run FROM memory_uses WHERE record = $2)";
        self.query(delete).bind(request.seq).run().await?;
        let query = self.query("SELECT * FROM memories WHERE project = $1 AND tenant = $2 AND subject = $3");
        let found = query.bind(&request.place.tenant).bind(&request.place.subject).map(Memory::read).await?;
        self.wipe(found, by).await
    }

    /// Removes the content of `records`, and leaves the runs that hold it to be erased.
    pub async fn wipe(&mut self, records: Vec<Memory>, by: &str) -> Result<Vec<String>> {
        let mut wiped = Vec::new();
        for memory in records.into_iter().filter(|memory| !matches!(memory.state, State::Forgetting | State::Forgotten))
        {
            self.discard(&memory, State::Forgetting, by, None).await?;
            let update = "UPDATE memories SET subject = '', session = '', slot = NULL, fingerprint = NULL WHERE project || '' = $1 AND seq = $2";
            self.query(update).bind(memory.seq).run().await?;
            wiped.extend(memory.tier.map(|_| memory.id));
        }
        Ok(wiped)
    }

    /// Removes records outright. The runs that were shown them keep what they were shown.
    pub async fn remove(&mut self, records: &[Memory]) -> Result<()> {
        for memory in records {
            self.unindex(memory).await?;
            if let Some(writer) = memory.run.as_ref().filter(|_| memory.tier == Some(Tier::Working)) {
                // It may repeat anything that its writer held, so its readers now count as having been shown all of that.
                let inherit = "INSERT INTO memory_uses SELECT held.record, reader.run FROM memory_uses AS reader, \
                    (SELECT record FROM memory_uses WHERE run = $3 UNION SELECT seq FROM memories WHERE run = $3) AS held \
                    WHERE reader.record = $2 AND reader.run <> $3 ON CONFLICT DO NOTHING";
                self.query(inherit).bind(memory.seq).bind(writer).run().await?;
            }
            self.query("DELETE FROM memory_uses WHERE record = $2").bind(memory.seq).run().await?;
            let delete = self.query("DELETE FROM memories WHERE project || '' = $1 AND seq = $2");
            let removed = delete.bind(memory.seq).run().await?;
            self.grown -= removed as i64 * (super::write::ROW_BYTES + memory.content_bytes());
        }
        Ok(())
    }

    /// Removes the working memory of a session, and counts its records. With no subject or agent, that of all.
    pub async fn end_session(&mut self, Place { tenant, subject, agent, session }: &Place) -> Result<usize> {
        let query = "SELECT * FROM memories WHERE project = $1 AND state IN ('committed', 'replaced') AND tier = $2 \
            AND tenant = $3 AND $4 IN ('', subject) AND $5 IN ('', agent) AND session = $6";
        let query = self.query(query).bind(Tier::Working.as_str()).bind(tenant).bind(subject).bind(agent).bind(session);
        let records = query.map(Memory::read).await?;
        self.remove(&records).await.map(|()| records.len())
    }
}

impl Project {
    /// Removes the working memory of a run that was its own session.
    pub async fn end_run(&self, run: &str) -> Result<()> {
        let query =
            "SELECT * FROM memories WHERE run = $2 AND project || '' = $1 AND tier = 'working' AND session = $2";
        let records = self.query(query).bind(run).map(Memory::read).await?;
        if !records.is_empty() {
            self.share(|transaction| Box::pin(async move { transaction.remove(&records).await })).await?;
        }
        Ok(())
    }

    /// What forgetting has left to do, if anything.
    pub async fn erasure(&self) -> Result<Option<Erasure>> {
        let query = "SELECT seq, memories.run AS proposer, memory_uses.run AS reader FROM memories \
            LEFT JOIN memory_uses ON record = seq WHERE project = $1 AND state = 'forgetting' ORDER BY seq";
        let mut erasure = Erasure { records: Vec::new(), runs: BTreeSet::new() };
        for row in self.query(query).all().await? {
            erasure.records.push(row.get("seq")?);
            erasure.runs.extend([row.get::<Option<String>>("proposer")?, row.get("reader")?].into_iter().flatten());
        }
        erasure.records.dedup();
        if erasure.records.is_empty() {
            return Ok(None);
        }
        let heirs = "SELECT id FROM runs WHERE parent = $2 AND project || '' = $1 \
            UNION SELECT thread FROM records WHERE body ->> 'continues' = $2 AND clock = 0 AND instr(body, '\"continues\":') > 0 \
            AND (SELECT project FROM runs WHERE runs.id = thread) = $1";
        let mut unasked = Vec::from_iter(erasure.runs.clone());
        while let Some(run) = unasked.pop() {
            let heirs = self.query(heirs).bind(run).map(|row| row.get::<String>("id")).await?;
            unasked.extend(heirs.into_iter().filter(|heir| erasure.runs.insert(heir.clone())));
        }
        Ok(Some(erasure))
    }

    /// Erases the payloads of an erasure's runs, which have all ended, and then every copy that the database has left.
    pub async fn complete(&self, erasure: &Erasure) -> Result<()> {
        for run in &erasure.runs {
            self.erase_all(run).await?;
        }
        self.scrub().await?;
        let mut transaction = self.begin().await?;
        for &seq in &erasure.records {
            transaction.query("DELETE FROM memory_uses WHERE record = $2").bind(seq).run().await?;
            transaction
                .query("UPDATE memories SET state = 'forgotten' WHERE project || '' = $1 AND seq = $2")
                .bind(seq)
                .run()
                .await?;
        }
        transaction.commit().await
    }

    /// Removes the records that have expired, or were proposed by the `cutoff` that their class now has. Counts them.
    pub async fn expire(&self, cutoff: impl Fn(Option<RetentionClass>) -> Option<Time>, dry_run: bool) -> Result<u64> {
        let query = "SELECT * FROM memories WHERE project = $1 AND seq > $2 AND state NOT IN ('proposed', 'forgetting', 'forgotten') \
            AND retention = $3 AND (expires_at <= $4 OR proposed_at <= $5 AND tier <> 'working' \
            OR tier = 'working' AND session = run AND session IN (SELECT run FROM outcomes)) ORDER BY seq LIMIT $6";
        let (now, mut count) = (Time::now(), 0);
        for class in RetentionClass::ALL.iter().copied().map(Some).chain([None]) {
            let (mut after, oldest) = (0, cutoff(class).unwrap_or(Time(i64::MIN)));
            while let mut transaction = self.begin().await?
                && let page = transaction.query(query).bind(after).bind(class_name(class)).bind(now).bind(oldest)
                && let page = page.bind(PAGE).map(Memory::read).await?
                && let Some(last) = page.last()
            {
                (after, count) = (last.seq, count + page.len() as u64);
                if !dry_run {
                    transaction.remove(&page).await?;
                    transaction.commit().await?;
                }
            }
        }
        Ok(count)
    }
}
