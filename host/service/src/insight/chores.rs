//! Work that grows with the store. It goes on in the background, and a page waits only a moment for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use tokio::sync::{Semaphore, watch};

const PATIENCE: Duration = Duration::from_millis(30);
const KEPT: Duration = Duration::from_secs(15);
const AT_ONCE: usize = 4;

/// What a chore found wrong, or why it could not be done.
type Finding = Result<Vec<String>, String>;
type Findings = HashMap<String, watch::Receiver<Option<Finding>>>;

/// The chores that this node has in hand, by name.
#[derive(Clone)]
pub(crate) struct Chores {
    findings: Arc<Mutex<Findings>>,
    turns: Arc<Semaphore>,
}

impl Default for Chores {
    fn default() -> Self {
        Self { findings: Arc::default(), turns: Semaphore::new(AT_ONCE).into() }
    }
}

impl Chores {
    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().expect("nothing panics under this lock")
    }

    /// What the chore `name` finds, or nothing while it is under way. `work` is begun unless it is in hand.
    /// Where that outlasts the wait, its finding is kept a while for whoever asks again; with `is_once`, for the first.
    pub async fn finding(
        &self,
        name: String,
        is_once: bool,
        work: impl Future<Output = Result<Vec<String>>> + Send + 'static,
    ) -> Result<Option<Vec<String>>> {
        let begin = || {
            let ((tell, finding), chores, name, began) =
                (watch::channel(None), self.clone(), name.clone(), Instant::now());
            tokio::spawn(async move {
                let turn = chores.turns.acquire().await;
                let found = tokio::spawn(work).await.unwrap_or_else(|panic| Err(panic.into()));
                drop(turn);
                let is_kept = began.elapsed() >= PATIENCE && found.is_ok();
                tell.send_replace(Some(found.map_err(|error| format!("{error:#}"))));
                if is_kept {
                    tokio::time::sleep(KEPT).await;
                }
                chores.forget(&name, &tell.subscribe());
            });
            finding
        };
        let mut finding = self.findings().entry(name.clone()).or_insert_with(begin).clone();
        let found = match tokio::time::timeout(PATIENCE, finding.wait_for(Option::is_some)).await {
            Ok(found) => found?.clone(),
            Err(_) => return Ok(None),
        };
        if is_once {
            self.forget(&name, &finding);
        }
        found.transpose().map_err(|cause| anyhow!("{name}: {cause}"))
    }

    /// Leaves alone a later chore of the same name.
    fn forget(&self, name: &str, finding: &watch::Receiver<Option<Finding>>) {
        self.findings().retain(|own, kept| own != name || !kept.same_channel(finding));
    }
}
