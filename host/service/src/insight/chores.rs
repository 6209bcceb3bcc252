//! Work that grows with the store. It goes on in the background, and a page waits only a moment for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use tokio::sync::{Semaphore, watch};

const PATIENCE: Duration = Duration::from_millis(30);
const AT_ONCE: usize = 4;

/// What a chore found wrong, or why it could not be done.
type Finding = Result<Vec<String>, String>;

/// The chores that this node has in hand, by name.
#[derive(Clone)]
pub(crate) struct Chores {
    findings: Arc<Mutex<HashMap<String, watch::Receiver<Option<Finding>>>>>,
    turns: Arc<Semaphore>,
}

impl Default for Chores {
    fn default() -> Self {
        Self { findings: Arc::default(), turns: Semaphore::new(AT_ONCE).into() }
    }
}

impl Chores {
    /// What the chore `name` finds, or nothing while it is under way. `work` is begun unless it is in hand.
    /// Where that outlasts the wait, its finding is `kept` so long for whoever asks again.
    pub async fn finding(
        &self,
        name: String,
        kept: Duration,
        work: impl Future<Output = Result<Vec<String>>> + Send + 'static,
    ) -> Result<Option<Vec<String>>> {
        let begin = || {
            let ((tell, finding), chores, name) = (watch::channel(None), self.clone(), name.clone());
            let began = Instant::now();
            tokio::spawn(async move {
                let turn = chores.turns.acquire().await;
                let found = tokio::spawn(work).await.unwrap_or_else(|panic| Err(panic.into()));
                drop(turn);
                let is_kept = began.elapsed() >= PATIENCE && found.is_ok();
                tell.send_replace(Some(found.map_err(|error| format!("{error:#}"))));
                if is_kept {
                    tokio::time::sleep(kept).await;
                }
                chores.findings.lock().expect("nothing panics under this lock").remove(&name);
            });
            finding
        };
        let mut finding = self
            .findings
            .lock()
            .expect("nothing panics under this lock")
            .entry(name.clone())
            .or_insert_with(begin)
            .clone();
        let Ok(found) = tokio::time::timeout(PATIENCE, finding.wait_for(Option::is_some)).await else {
            return Ok(None);
        };
        found?.clone().transpose().map_err(|cause| anyhow!("{name}: {cause}"))
    }
}
