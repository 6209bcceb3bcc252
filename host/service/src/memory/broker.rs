//! One run's use of memory, at the place that its caller named.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use futures_util::future::BoxFuture;
use remit_connect::{Failure, Vector};
use remit_definition::spec::{RecallScope, RetentionClass, Tier};
use remit_journal::{Time, did};
use remit_runtime::{Admitted, Content, Direction, MemoryCall, Recall};
use remit_store::memory::{Memory, Place, State, Way};
use remit_store::{Project, Transaction};
use serde_json::json;

use super::shown::Shown;
use crate::config::Config;
use crate::retention::{NEVER, class_of};

pub(super) type Reply = Result<Vec<u8>, Failure>;

pub(crate) struct Broker {
    pub(super) project: Project,
    config: Arc<Config>,
    /// With no session where the run is its own.
    place: Place,
    pub(super) did: Arc<str>,
    retention: Option<RetentionClass>,
    /// For the curator, the run whose proposals it decides on.
    pub(super) curates: Option<String>,
    /// The records that the store knows this run to have been shown.
    shown: Mutex<HashSet<i64>>,
}

pub(super) fn reply(value: impl serde::Serialize) -> Result<Reply> {
    Ok(Ok(serde_json::to_vec(&value)?))
}

/// A proposal of `content`, made now and outside any run.
pub(super) fn proposal(
    id: String,
    (tier, scope): (Option<Tier>, RecallScope),
    place: Place,
    content: Content,
    by: &str,
) -> Memory {
    let (Content { key, edge, text, value, at, replaces }, now) = (content, Time::now());
    Memory {
        seq: 0,
        state: State::Proposed,
        version: replaces.map(|version| version + 1),
        at: at.unwrap_or(now),
        run: None,
        proposer: by.into(),
        committer: None,
        reason: None,
        retention: None,
        proposed_at: now,
        expires_at: NEVER,
        id,
        tier,
        scope,
        place,
        key,
        edge,
        text,
        value,
    }
}

pub(super) fn vector_of(vector: &Vector) -> (&str, &str) {
    (&vector.model, &vector.json)
}

impl remit_runtime::Memory for Broker {
    fn enter<'a>(&'a self, run: &'a str) -> BoxFuture<'a, Result<()>> {
        let (place, run, until) = (self.place(run), run.to_owned(), self.working_until());
        Box::pin(
            self.project
                .share(move |transaction| Box::pin(async move { transaction.enter_run(&place, &run, until).await })),
        )
    }

    fn act(
        self: Arc<Self>,
        (run, call): (Arc<str>, u32),
        request: MemoryCall,
        vector: Option<Vector>,
    ) -> BoxFuture<'static, Result<Reply>> {
        let id = format!("{}_{call}", run.replacen("run_", "mem_", 1));
        let draft = {
            let (this, run) = (self.clone(), run.to_string());
            move |kind, content| Memory {
                run: Some(run.clone()),
                ..proposal(id, kind, this.place(&run), content, &this.did)
            }
        };
        // In a task of its own, so that the database's work is not done on the guest's stack.
        let acting = tokio::spawn(async move {
            match request {
                MemoryCall::Recall { tier, scope, limit, what } => {
                    self.recall(&run, (tier, scope), limit, what, vector).await
                }
                MemoryCall::Propose { tier, scope, content } => {
                    self.propose(draft((Some(tier), scope), content), vector).await
                }
                MemoryCall::Forget { id, scope } => {
                    self.ask_to_forget(draft((None, scope), Content { key: Some(id), ..Content::default() })).await
                }
                MemoryCall::Curate(curation) => self.curate(&run, curation).await,
            }
        });
        Box::pin(async { acting.await? })
    }
}

impl Broker {
    pub fn new(project: &Project, config: Arc<Config>, agent: &Admitted, place: Place) -> Self {
        let agent = agent.agent();
        Self {
            project: project.clone(),
            config,
            place: Place { agent: agent.id().into(), ..place },
            did: did("agent", agent.id()),
            retention: class_of(agent),
            curates: None,
            shown: Mutex::default(),
        }
    }

    fn place(&self, run: &str) -> Place {
        let session = if self.place.session.is_empty() { run } else { &self.place.session };
        Place { session: session.into(), ..self.place.clone() }
    }

    /// When working memory that is used now lapses. A run's own is removed at its end, however long it waits.
    fn working_until(&self) -> Time {
        if self.place.session.is_empty() {
            NEVER
        } else {
            self.config.retention.memory_expiry(Some(RetentionClass::Session))
        }
    }

    /// Makes it durable that `run` has seen `records`, before it does, so that no forgetting can miss it.
    async fn show(&self, run: &str, mut records: Vec<Memory>) -> Result<Vec<Memory>> {
        let numbers: Vec<i64> = records.iter().map(|record| record.seq).collect();
        if !self.shown.lock().expect("noting does not panic").is_superset(&HashSet::from_iter(numbers.clone())) {
            let run = run.to_owned();
            let remaining = self
                .project
                .share(|transaction| Box::pin(async move { transaction.note_use(&run, &numbers).await }))
                .await?;
            self.shown.lock().expect("noting does not panic").extend(&remaining);
            records.retain(|record| remaining.contains(&record.seq));
        }
        Ok(records)
    }

    async fn recall(
        &self,
        run: &str,
        (tier, scope): (Tier, RecallScope),
        limit: u32,
        what: Recall,
        vector: Option<Vector>,
    ) -> Result<Reply> {
        let place = self.place(run);
        let reach = self.project.reach(&place, scope, tier);
        let ways = |direction| match direction {
            Direction::Outgoing => [Way::From].as_slice(),
            Direction::Incoming => &[Way::To],
            Direction::Both => &[Way::From, Way::To],
        };
        let found = match what {
            Recall::Key { key, version } if tier == Tier::Canonical => reach.versioned(&key, version).await?,
            Recall::Key { key, .. } => reach.keyed(&key).await?,
            Recall::Recent => reach.recent(limit).await?,
            Recall::Search(query) => reach.search(&query, vector.as_ref().map(vector_of), limit).await?,
            Recall::Range { series, since, until } => reach.range(&series, since, until, limit).await?,
            Recall::AsOf { series, at } => reach.as_of(&series, at).await?,
            Recall::Journal => return reply(reach.journal(limit).await?),
            Recall::Neighbours { node, relation, direction } => {
                reach.neighbours(&node, relation.as_deref(), ways(direction), limit).await?
            }
            Recall::Path { source, target, relation, direction, max_hops } => {
                match reach.path([&source, &target], relation.as_deref(), ways(direction), max_hops).await? {
                    Some(path) => path,
                    None => {
                        return Ok(Err(Failure::error("too_wide", "too many edges lie that near; allow fewer hops")));
                    }
                }
            }
        };
        reply(self.show(run, found).await?.into_iter().map(Shown::to_guest).collect::<Vec<_>>())
    }

    async fn propose(&self, mut memory: Memory, vector: Option<Vector>) -> Result<Reply> {
        let is_working = memory.tier == Some(Tier::Working);
        (memory.retention, memory.expires_at) = match is_working {
            true => (Some(RetentionClass::Session), self.working_until()),
            false => (self.retention, self.config.retention.memory_expiry(self.retention)),
        };
        let by = self.did.clone();
        self.project.share(|transaction| Box::pin(async move { write(transaction, memory, vector, &by).await })).await
    }

    async fn ask_to_forget(&self, mut request: Memory) -> Result<Reply> {
        let mut transaction = self.project.begin().await?;
        let target = transaction.memory(request.key.as_deref().unwrap_or_default()).await?;
        if !target.is_some_and(|target| target.tier.is_some() && request.place.holds(request.scope, &target.place)) {
            return Ok(Err(Failure::error("not_found", "no record within this run's scope has that id")));
        }
        transaction.propose(&mut request).await?;
        transaction.commit().await?;
        reply(json!({ "id": request.id }))
    }
}

/// Stores a proposal, unless an earlier process of its run has. Working memory needs no curator.
async fn write(transaction: &mut Transaction, mut memory: Memory, vector: Option<Vector>, by: &str) -> Result<Reply> {
    if let Some(version) = memory.version
        && let latest = transaction.predecessor(&memory).await?.as_ref().map_or(0, Memory::live_version)
        && version <= latest
        && transaction.memory(&memory.id).await?.is_none()
    {
        return Ok(Err(Failure::error("conflict", format!("the record is at version {latest}; read it again"))));
    }
    if transaction.propose(&mut memory).await? {
        if let Some(vector) = &vector {
            transaction.set_vector(&memory, vector_of(vector)).await?;
        }
        if memory.tier == Some(Tier::Working) {
            transaction.admit(&mut memory, by).await?;
            if memory.value.is_none() {
                transaction.discard(&memory, State::Replaced, by, None).await?;
            }
        }
    }
    reply(json!({ "id": memory.id }))
}
