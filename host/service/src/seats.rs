//! Has a run wait until its agent's and its tier's limits on concurrency let it begin.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::BoxFuture;
use remit_runtime::{Admitted, Task};
use remit_store::Project;
use tokio::sync::Notify;

use crate::instance::Instance;

/// How soon a seat that another process has freed is noticed.
const POLL: Duration = Duration::from_millis(100);

type Line = tokio::sync::Mutex<()>;

/// The runs of this process that wait for the same seats stand in one line, and only its head asks the store.
#[derive(Default)]
pub(crate) struct Lanes {
    lines: Mutex<HashMap<String, Weak<Line>>>,
    /// Is told when a run of this process leaves a seat.
    pub freed: Notify,
}

impl Lanes {
    pub fn line(&self, name: String) -> Arc<Line> {
        let mut lines = self.lines.lock().expect("nothing panics under this lock");
        lines.get(&name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let line = Arc::default();
            lines.retain(|_, line| line.strong_count() > 0);
            lines.insert(name, Arc::downgrade(&line));
            line
        })
    }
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
            let line = instance.0.lanes.line(format!("{} {lanes:?}", project.name()));
            let _head = line.lock().await;
            while let freed = instance.0.lanes.freed.notified()
                && !project.take_seats(&run, &lanes).await?
            {
                drop(tokio::time::timeout(POLL, freed).await);
            }
            Ok(())
        })))
    }
}
