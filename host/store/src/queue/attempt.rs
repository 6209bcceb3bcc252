//! One attempt at a job, and what follows a failure, alike on both databases.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::BoxFuture;
use crate::open::Store;
use crate::project::Project;

/// The waits between this many add up to 22 hours.
pub(super) const ATTEMPTS: i16 = 13;

/// The wait after so many failures. It is graphile_worker's, which cannot be set.
pub(super) fn backoff(failures: i64) -> Duration {
    Duration::from_secs_f64((failures.min(10) as f64).exp())
}

/// A job as it is stored.
#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    pub project: String,
    pub key: String,
    /// JSON, kept as text so that one which cannot be read fails its own job alone.
    pub payload: String,
}

type Function = dyn Fn(Project, Value) -> BoxFuture<'static, Result<()>> + Send + Sync;

/// The caller's handler, and the runtime that it runs on.
#[derive(Clone)]
pub(super) struct Handler {
    store: Arc<Store>,
    function: Arc<Function>,
    runtime: Handle,
}

impl std::fmt::Debug for Handler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Handler")
    }
}

impl Handler {
    pub fn new(store: Store, function: Arc<Function>) -> Self {
        Self { store: store.into(), function, runtime: Handle::current() }
    }

    /// Makes the attempt with this `number`, from 1, and says whether the job is over. Dropping it cancels it.
    pub async fn attempt(&self, Stored { project, key, payload }: Stored, number: i64) -> bool {
        let (function, handle, mut task) = (self.function.clone(), self.store.project(&project), JoinSet::new());
        task.spawn_on(async move { function(handle, serde_json::from_str(&payload)?).await }, &self.runtime);
        let ended = task.join_next().await.expect("there is a task");
        let Err(error) = ended.unwrap_or_else(|panic| Err(panic.into())) else { return true };
        let is_last = number >= ATTEMPTS.into();
        self.log(move || {
            if is_last {
                tracing::error!("dropped the job {key:?} of {project:?} after {number} attempts: {error:#}");
            } else {
                tracing::warn!("the job {key:?} of {project:?} failed, and will be tried again: {error:#}");
            }
        })
        .await;
        is_last
    }

    /// Calls `write` on the caller's runtime, because nothing is logged from graphile_worker's thread.
    pub async fn log(&self, write: impl FnOnce() + Send + 'static) {
        drop(self.runtime.spawn(async { write() }).await);
    }
}
