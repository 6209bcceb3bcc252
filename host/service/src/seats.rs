//! Has a run wait until its agent's and its tier's limits on concurrency let it begin.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::BoxFuture;
use remit_runtime::{Admitted, Task};
use remit_store::{Lines, Project};
use tokio::sync::Notify;

use crate::instance::Instance;

/// How soon a seat that another process has freed is noticed.
const POLL: Duration = Duration::from_millis(100);

/// The runs of this process that wait for the same seats stand in one line, and only its head asks the store again and again.
#[derive(Default)]
pub(crate) struct Seating {
    /// Each holds how many may pass its head without waiting, as far as the last head knew.
    lines: Lines<u64>,
    /// Is told when a run of this process leaves a seat.
    pub freed: Notify,
}

impl Instance {
    /// The wait for `task`'s seats, if any limit applies. A child run sits on its parent's seat in the tier.
    pub(crate) fn seat(
        &self,
        project: &Project,
        agent: &Admitted,
        task: &Task,
    ) -> Result<Option<BoxFuture<'static, Result<()>>>> {
        let mut lanes = Vec::from_iter(
            agent.agent().definition().concurrency().map(|limit| (format!("agent:{}", agent.agent().id()), limit)),
        );
        if let Some(tier) = task.tier.as_ref().filter(|_| task.parent.is_none()) {
            lanes.extend(self.config().tier(tier)?.concurrency.map(|limit| (format!("tier:{tier}"), limit)));
        }
        if lanes.is_empty() {
            return Ok(None);
        }
        let (instance, project, run, is_resumed) =
            (self.clone(), project.clone(), task.id.clone(), task.resumes.is_some());
        Ok(Some(Box::pin(async move {
            if is_resumed {
                project.leave_seats(&run).await?;
            }
            let line = instance.0.seating.lines.named(format!("{} {lanes:?}", project.name()));
            let front = project.line(&format!("{lanes:?}"));
            let ask = || {
                let (run, lanes) = (run.clone(), lanes.clone());
                project.share(|transaction| Box::pin(async move { transaction.take_seats(&run, &lanes).await }))
            };
            let mut room = line.lock().await;
            // Those that there seems to be room for ask together. One that is wrong waits beside the head, not behind the line.
            let head = if let Some(less) = room.checked_sub(1) {
                *room = less;
                drop(room);
                if ask().await?.is_some() {
                    return Ok(());
                }
                None
            } else {
                Some(room)
            };
            let _front = front.lock().await;
            loop {
                let freed = instance.0.seating.freed.notified();
                if let Some(left) = ask().await? {
                    if let Some(mut room) = head {
                        *room = left;
                    }
                    return Ok(());
                }
                drop(tokio::time::timeout(POLL, freed).await);
            }
        })))
    }
}
