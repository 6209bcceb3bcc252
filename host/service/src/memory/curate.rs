//! Has the curator decide on a run's proposals, in a run of its own.

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use remit_build::Package;
use remit_connect::Failure;
use remit_journal::{Outcome, Time};
use remit_runtime::{Curation, Purpose, Task};
use remit_store::memory::{Memory, State, class_name};
use remit_store::{Project, Transaction};
use serde_json::json;

use super::Committer;
use super::broker::{Broker, Reply, reply};
use super::shown::{Shown, tier_name};
use crate::admit::Admission;
use crate::history::find_run;
use crate::instance::Instance;
use crate::retention::{NEVER, in_days};

/// `make curator` builds this from `guest-sdk/curator`.
static SHIPPED: LazyLock<Arc<Package>> = LazyLock::new(|| {
    Package::read(include_bytes!("../../../../guest-sdk/curator/curator.wasm").into())
        .expect("the curator is a built agent")
        .into()
});
/// A run that ended this long ago, in microseconds, and is still not curated has lost its process.
const ABANDONED_AFTER: i64 = 60_000_000;

/// Commits a proposal, or rejects it where its version has been taken. False in that case.
pub(super) async fn commit(transaction: &mut Transaction, mut memory: Memory, by: &str) -> Result<bool> {
    if memory.tier.is_none() {
        transaction.forget(memory.key.as_deref().unwrap_or_default(), by).await?;
        transaction.wipe(vec![memory], by).await?;
    } else if !transaction.admit(&mut memory, by).await? {
        transaction.discard(&memory, State::Rejected, by, Some("another version was committed first")).await?;
        return Ok(false);
    }
    Ok(true)
}

/// Does with an undecided proposal what the curator says.
async fn decide(transaction: &mut Transaction, mut memory: Memory, curation: Curation, by: &str) -> Result<Reply> {
    match curation {
        Curation::Commit { scope, days, .. } => {
            memory.scope = memory.scope.min(scope.unwrap_or(memory.scope));
            memory.expires_at = memory.expires_at.min(days.map_or(NEVER, |days| in_days(days.into())));
            if !commit(transaction, memory, by).await? {
                return Ok(Err(Failure::error("conflict", "another version was committed first")));
            }
        }
        Curation::Reject { reason, .. } => transaction.discard(&memory, State::Rejected, by, Some(&reason)).await?,
        _ => {
            let Some(original) = transaction.original(&memory).await? else {
                return Ok(Err(Failure::error("not_duplicate", "no record says the same")));
            };
            transaction.renew(&original, &memory).await?;
            transaction.discard(&memory, State::Merged, by, None).await?;
        }
    }
    reply(())
}

impl Broker {
    pub(super) async fn curate(&self, run: &str, curation: Curation) -> Result<Reply> {
        let Some(proposer) = &self.curates else {
            return Ok(Err(Failure::denied("not_permitted", "this run is not the curator's")));
        };
        let id = match &curation {
            Curation::Next { after } => return self.next(run, proposer, after.as_deref()).await,
            Curation::Commit { id, .. } | Curation::Merge { id } | Curation::Reject { id, .. } => id.clone(),
        };
        let (proposer, by) = (proposer.clone(), self.did.clone());
        let decided = self.project.share(|transaction| {
            Box::pin(async move {
                let is_open = |memory: &Memory| memory.state == State::Proposed && memory.run == Some(proposer);
                match transaction.memory(&id).await?.filter(is_open) {
                    Some(memory) => decide(transaction, memory, curation, &by).await,
                    None => Ok(Err(Failure::error("not_found", "no undecided proposal of this run has that id"))),
                }
            })
        });
        decided.await
    }

    async fn next(&self, run: &str, proposer: &str, after: Option<&str>) -> Result<Reply> {
        let Some(memory) = self.project.next_proposal(proposer, after).await? else { return reply(()) };
        let run = run.to_owned();
        let compared = self.project.share(|transaction| {
            Box::pin(async move {
                if transaction.note_use(&run, &[memory.seq]).await?.is_empty() {
                    return Ok(None);
                }
                Ok(Some((transaction.original(&memory).await?.is_some(), memory)))
            })
        });
        let Some((is_duplicate, mut memory)) = compared.await? else { return reply(()) };
        if let (Some(source), Some((relation, target))) = (&memory.key, &memory.edge) {
            memory.text = format!("{source} {relation} {target}");
        }
        let (tier, scope, retention) = (tier_name(&memory), memory.scope, class_name(memory.retention));
        let content = Shown::to_guest(memory);
        reply(
            json!({ "tier": tier, "scope": scope, "retention": retention, "is_duplicate": is_duplicate, "content": content }),
        )
    }
}

impl Instance {
    /// Settles the memory of a run that has ended, and of any whose process died before it could.
    pub(crate) async fn settle_memory(&self, project: &Project, run: &str) -> Result<()> {
        project.end_run(run).await?;
        let proposers = project.uncurated(run, Time(Time::now().0 - ABANDONED_AFTER)).await?;
        for proposer in &proposers {
            if let Err(error) = self.run_curator(project, proposer).await {
                return project.hold_proposals(proposer).await.and(Err(error.context("the curator")));
            }
            let written = project.memories_of(proposer).await?;
            let count = |state| written.iter().filter(|memory| memory.state == state).count();
            let undecided = count(State::Proposed);
            if undecided > 0 {
                project.hold_proposals(proposer).await?;
            }
            for (state, count) in [(State::Held, undecided), (State::Rejected, count(State::Rejected))] {
                if count > 0 {
                    let state = state.as_str();
                    tracing::warn!(
                        "of the proposals of {proposer}, {count} {state}; see `remit memory list --state {state}`"
                    );
                }
            }
        }
        if !proposers.is_empty() {
            self.finish_forgetting(project).await?;
        }
        Ok(())
    }

    async fn run_curator(&self, project: &Project, proposer: &str) -> Result<()> {
        let (config, run) = (self.config(), find_run(project, proposer).await?);
        // What a run that was stopped has proposed is for a person to judge.
        let was_stopped = run.end.is_some_and(|end| end.ending.outcome == Outcome::Cancelled);
        let first = project.next_proposal(proposer, None).await?;
        let Some(first) = first.filter(|_| !was_stopped && config.memory.committed_by == Committer::Curator) else {
            return Ok(());
        };
        let (package, context) = match &config.memory.curator {
            Some(pinned) => pinned.read(&config.folder).map(|(package, context)| (Arc::new(package), context))?,
            None => (SHIPPED.clone(), "{}".into()),
        };
        let admission = Admission { project, purpose: Purpose::Curator, allowance: None, options: &Default::default() };
        let curator =
            self.admit_as(admission, package.digest(), || async { Ok(Package::read(package.bytes().into())?) }).await?;
        let mut broker = Broker::new(project, config, &curator, first.place);
        broker.curates = Some(proposer.into());
        let task = Task {
            input: json!({ "run": proposer, "agent": run.start.agent }).to_string(),
            context,
            parent: Some(proposer.into()),
            no_wait: true,
            memory: Some(Arc::new(broker)),
            ..Task::new(run.start.caller, project.name().clone(), self.sink(project, &curator, None, None))
        };
        curator.run(task).await.map(drop)
    }
}
