//! This process as one node of a shared instance: the runs that it has under way or in line.

mod config;
mod work;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use remit_journal::Envelope;
use remit_runtime::{Admitted, Task};
use remit_store::Project;
use tokio::sync::oneshot;

use crate::access::{Refusal, RefusalKind};
use crate::instance::Instance;
pub use config::ServerConfig;
pub(crate) use work::follow_ups;

/// As many projects as this can fill their queues before the node as a whole refuses.
const FULL_QUEUES: usize = 10;
/// A run that waits is held in memory, so a large request takes several places.
const BYTES_PER_PLACE: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct Node {
    state: Mutex<State>,
    is_draining: AtomicBool,
}

#[derive(Default)]
struct State {
    /// How many tasks of this process have each run in hand.
    live: HashMap<Arc<str>, usize>,
    /// How many of each project's runs have yet to get a sandbox.
    queued: HashMap<Arc<str>, usize>,
}

/// Counts as one of `live` or of `queued` until it is dropped.
pub(crate) struct Count {
    instance: Instance,
    counts: fn(&mut State) -> &mut HashMap<Arc<str>, usize>,
    key: Arc<str>,
    weight: usize,
}

impl Drop for Count {
    fn drop(&mut self) {
        let mut state = self.instance.0.node.state();
        let counts = (self.counts)(&mut state);
        if counts.get_mut(&self.key).is_some_and(|count| std::mem::replace(count, *count - self.weight) == self.weight)
        {
            counts.remove(&self.key);
        }
    }
}

impl Node {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }
}

/// What a node has in hand.
#[derive(Debug, Clone, Copy)]
pub struct Load {
    /// Runs that are under way or in line.
    pub live: usize,
    /// Those of them that are in line.
    pub queued: usize,
    /// Whether it is stopping.
    pub is_draining: bool,
}

impl Instance {
    fn count(
        &self,
        counts: fn(&mut State) -> &mut HashMap<Arc<str>, usize>,
        state: &mut State,
        key: &Arc<str>,
        weight: usize,
    ) -> Count {
        *counts(state).entry(key.clone()).or_default() += weight;
        Count { instance: self.clone(), counts, key: key.clone(), weight }
    }

    /// Says that this process has `run` in hand. That must come before the store says so.
    pub(crate) fn hold(&self, run: &Arc<str>) -> Count {
        self.count(|state| &mut state.live, &mut self.0.node.state(), run, 1)
    }

    /// A place in `project`'s queue, or a refusal that says when to come back.
    pub(crate) fn place(&self, project: &Project, bytes: usize) -> Result<Count> {
        ensure!(
            !self.0.node.is_draining.load(Ordering::Relaxed),
            Refusal::new(RefusalKind::Unavailable, "draining", "this node is stopping")
        );
        let (most, mut state) = (self.config().server.queue, self.0.node.state());
        let own = state.queued.get(project.name()).copied().unwrap_or_default();
        if own >= most || own > 0 && state.queued.values().sum::<usize>() >= most.saturating_mul(FULL_QUEUES) {
            let busy = RefusalKind::Busy { retry_after: Duration::from_secs(1) };
            bail!(Refusal::new(busy, "queue_full", format!("{own} of this project's runs are waiting to begin")));
        }
        Ok(self.count(|state| &mut state.queued, &mut state, project.name(), 1 + bytes / BYTES_PER_PLACE))
    }

    /// Whether this node will be there to see `run` end, as far as it can tell.
    pub(crate) fn outlasts(&self, run: &str) -> bool {
        !self.0.node.is_draining.load(Ordering::Relaxed) || self.0.node.state().live.contains_key(run)
    }

    /// What this node has in hand.
    pub fn load(&self) -> Load {
        let (state, is_draining) = (self.0.node.state(), self.0.node.is_draining.load(Ordering::Relaxed));
        Load { live: state.live.len(), queued: state.queued.values().sum(), is_draining }
    }

    /// Sets `task` going, whatever becomes of its caller. With `wait`, gives its envelope; without, or
    /// where this node loses it, gives nothing once the store has it.
    pub(crate) async fn set_going(
        &self,
        project: &Project,
        agent: Arc<Admitted>,
        mut task: Task,
        held: Count,
        wait: bool,
    ) -> Result<Option<Envelope>> {
        let ((tell, stored), run) = (oneshot::channel(), task.id.clone());
        task.queueing.stored = (!wait).then_some(tell);
        let (instance, own) = (self.clone(), project.clone());
        let running = tokio::spawn(Box::pin(async move { (instance.run(&own, &agent, task).await, held).0 }));
        if !wait && stored.await.is_ok() {
            return Ok(None);
        }
        match running.await? {
            Ok(envelope) => Ok(Some(envelope)),
            Err(error) => {
                tracing::error!("{run} was stopped here, and will be taken up again if it was stored: {error:#}");
                let lost =
                    format!("the store failed; {run} goes on if it was stored, so ask for it before you start another");
                ensure!(
                    project.run(&run).await.is_ok_and(|run| run.is_some()),
                    Refusal::new(RefusalKind::Unavailable, "store_failed", lost)
                );
                Ok(None)
            }
        }
    }

    /// Refuses new runs, and waits for those under way, up to `drain_seconds`. Counts the ones that are left for another start.
    pub async fn drain(&self) -> usize {
        self.0.node.is_draining.store(true, Ordering::Relaxed);
        let (began, patience) = (Instant::now(), Duration::from_secs(self.config().server.drain_seconds));
        while self.load().live > 0 && began.elapsed() < patience {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        self.load().live
    }
}
