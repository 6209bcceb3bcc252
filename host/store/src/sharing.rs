//! Small changes that many runs make at once share a transaction, and so its sync.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinError;

use crate::project::Project;
use crate::query::{Begun, Dialect};
use crate::transaction::{Transaction, Turn, Unavailable, is_outage};

/// A transaction takes on no more work after this long, since on SQLite other projects' commits wait for it.
/// The first work is not timed: what it counts, the others need not.
const MAX_HOLD: Duration = Duration::from_millis(20);

type Work = Box<dyn for<'a> FnOnce(&'a mut Transaction) -> BoxFuture<'a, Result<()>> + Send>;
type Caller = oneshot::Sender<Result<()>>;
type Change = (Work, Caller);

/// Where each project that has changes waiting takes more.
#[derive(Debug, Clone, Default)]
pub(crate) struct Sharing(Arc<Mutex<HashMap<Arc<str>, mpsc::UnboundedSender<Change>>>>);

impl Sharing {
    fn lines(&self) -> MutexGuard<'_, HashMap<Arc<str>, mpsc::UnboundedSender<Change>>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

impl Project {
    /// Does `work` in a transaction that others may share, and gives its result once that is committed.
    ///
    /// An error fails them all. So `work` gives a refusal as its result, and nothing that it has changed by then is undone.
    pub async fn share<T: Send + 'static>(
        &self,
        work: impl for<'a> FnOnce(&'a mut Transaction) -> BoxFuture<'a, Result<T>> + Send + 'static,
    ) -> Result<T> {
        let ((give, result), (tell, committed)) = (oneshot::channel(), oneshot::channel());
        let work: Work = Box::new(|transaction| {
            let working = work(transaction);
            Box::pin(async { working.await.map(|result| drop(give.send(result))) })
        });
        self.join((work, tell));
        committed.await.context("the store has closed")??;
        Ok(result.await?)
    }

    fn join(&self, change: Change) {
        let mut lines = self.store.sharing.lines();
        if lines.get(&self.name).is_none_or(mpsc::UnboundedSender::is_closed) {
            let (line, waiting) = mpsc::unbounded_channel();
            lines.insert(self.name.clone(), line);
            tokio::spawn(self.clone().serve(waiting));
        }
        drop(lines[&self.name].send(change));
    }

    async fn begin_shared(&self, turn: Result<Turn>) -> Result<Transaction> {
        let turn = turn?;
        let begun = match self.store.pool {
            Dialect::Sqlite(_) => Begun::Direct(self.store.writer.lend()?),
            // These changes are all by key. A plan that was made while a table was small would go on reading all of it.
            Dialect::Postgres(_) => self.store.pool.begin("BEGIN; SET LOCAL enable_seqscan = off").await?,
        };
        self.adopt(begun, turn).await
    }

    async fn serve(self, mut waiting: mpsc::UnboundedReceiver<Change>) -> Result<(), JoinError> {
        loop {
            let (project, runtime, mut callers) = (self.clone(), Handle::current(), Vec::new());
            let turn = self.store.turns.take().await;
            let group = async move {
                let begun = project.begin_shared(turn).await;
                (write_group(begun, &mut waiting, &mut callers).await, callers, waiting)
            };
            let (written, callers, rest) = match self.store.pool {
                Dialect::Sqlite(_) => tokio::task::spawn_blocking(move || runtime.block_on(group)).await?,
                Dialect::Postgres(_) => group.await,
            };
            for tell in callers {
                drop(tell.send(written.as_ref().copied().map_err(copy)));
            }
            let mut lines = self.store.sharing.lines();
            if rest.is_empty() {
                lines.remove(&self.name);
                return Ok(());
            }
            waiting = rest;
        }
    }
}

/// Makes some of the changes that are `waiting`, and notes their `callers`.
async fn write_group(
    mut begun: Result<Transaction>,
    waiting: &mut mpsc::UnboundedReceiver<Change>,
    callers: &mut Vec<Caller>,
) -> Result<()> {
    let mut since = None;
    // The group is of those who have come by the time that the transaction begins, so none gets an older answer.
    for _ in 0..waiting.len() {
        let (work, tell) = waiting.try_recv()?;
        // Where it cannot begin, each further group would wait as long to learn the same.
        if !callers.push_mut(tell).is_closed()
            && let Ok(transaction) = &mut begun
        {
            work(transaction).await?;
            if since.get_or_insert_with(Instant::now).elapsed() > MAX_HOLD {
                break;
            }
        }
    }
    begun?.commit().await
}

fn copy(error: &anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<Unavailable>() {
        Some(unavailable) => unavailable.clone().into(),
        None if is_outage(error) => Unavailable(format!("{error:#}")).into(),
        None => anyhow!("{error:#}"),
    }
}
