//! Gives a run's records as they become durable, on any node.

use std::collections::VecDeque;

use anyhow::Result;
use remit_journal::{Reader, Record};
use serde::Deserialize;
use utoipa::IntoParams;

use super::read::envelope;
use crate::access::{Hold, Member, Page, Paging, Permission};
use crate::command::ShownRecord;
use crate::history::{WithPayloads, find_run};

/// A stream is given about this much at once, since a record may show far more than it stores.
const BATCH_BYTES: u64 = 64 << 10;

/// How to show records.
#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RecordsQuery {
    /// Adds the content of each record's payloads.
    #[serde(default)]
    pub payloads: bool,
}

/// A member's reading of one run.
pub struct Follower {
    member: Member,
    hold: Hold,
    run: String,
    /// Where payloads are shown, which takes every record from the first.
    reader: Option<Reader>,
    /// The size of the records that `reader` and `unshown` have.
    kept_bytes: u64,
    unshown: VecDeque<Record>,
    next: u64,
    from: u64,
}

impl Follower {
    /// The next records that are there now, until they are `enough`, which is given their number and their bytes.
    async fn take(&mut self, enough: impl Fn(usize, u64) -> bool) -> Result<Vec<ShownRecord>> {
        let (mut shown, mut bytes) = (Vec::new(), 0);
        while !enough(shown.len(), bytes)
            && let Some(record) = self.next_record().await?
        {
            let payloads = self.reader.as_mut().map(|reader| reader.push(&record)).transpose()?;
            if record.clock >= self.from {
                let record = WithPayloads::new(Record { parts: Vec::new(), ..record }, payloads.as_ref());
                bytes += shown.push_mut(ShownRecord(record)).0.size();
            }
            self.hold.resize(self.kept_bytes + bytes)?;
        }
        Ok(shown)
    }

    async fn next_record(&mut self) -> Result<Option<Record>> {
        if self.unshown.is_empty() {
            self.unshown = self.member.project.records(&self.run, self.next).await?.into();
            self.next += self.unshown.len() as u64;
            if self.reader.is_none() {
                self.unshown.iter_mut().for_each(|record| record.parts = Vec::new());
                self.kept_bytes = 0;
            }
            self.kept_bytes += self.unshown.iter().map(Record::size).sum::<u64>();
        }
        Ok(self.unshown.pop_front())
    }

    /// A parent that has parked may be waiting for a child that is under way.
    async fn may_go_on(&self) -> Result<bool> {
        let run = find_run(&self.member.project, &self.run).await?;
        let is_over = run.end.is_some() || !self.member.instance().outlasts(&run.run);
        Ok(!is_over && (!run.is_waiting() || envelope(&self.member.project, run).await?.decision.is_none()))
    }

    /// Waits for more records. There are none once the run has ended or waits for a person, or this node is stopping
    /// and the run is on another.
    pub async fn more(&mut self) -> Result<Vec<ShownRecord>> {
        self.hold.hurry();
        loop {
            let is_over = self.unshown.is_empty() && !self.may_go_on().await?;
            let batch = self.take(|_, bytes| bytes >= BATCH_BYTES).await?;
            if is_over || !batch.is_empty() {
                return Ok(batch);
            }
            self.hold.pause().await;
        }
    }
}

impl Member {
    /// Follows the run `name`, from the record after `paging`'s cursor.
    pub async fn follow(&self, name: &str, shown: &RecordsQuery, paging: &Paging) -> Result<Follower> {
        self.require(Permission::Read)?;
        let (run, from) = (find_run(&self.project, name).await?, paging.clock()?);
        let run = if shown.payloads { self.require_payloads(&run).map(|()| run.run)? } else { run.run };
        let (reader, next) = if shown.payloads { (Some(Reader::default()), 0) } else { (None, from) };
        let (member, hold, unshown) = (self.clone(), self.hold()?, VecDeque::new());
        Ok(Follower { member, hold, run, reader, kept_bytes: 0, unshown, next, from })
    }

    /// A run's records, in order.
    pub async fn records(&self, name: &str, shown: &RecordsQuery, paging: &Paging) -> Result<Page<ShownRecord>> {
        let (mut follower, wanted) = (self.follow(name, shown, paging).await?, paging.fetch()? as usize);
        let records = follower.take(|count, _| count == wanted).await?;
        paging.page(records, |shown: &ShownRecord| shown.0.record.clock.to_string())
    }
}
