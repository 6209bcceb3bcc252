//! Carries a run's records to the store, and stops the run when a switch that covers it is on.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::BoxFuture;
use remit_definition::Agent;
use remit_journal::{Commit, Envelope, Outcome};
use remit_runtime::{Admitted, CancellationToken, Sink, Task};
use remit_store::{Project, Switch};

use crate::instance::Instance;
use crate::launch::Observer;
use crate::retention;

/// How often a run that is committing nothing looks at the switches.
const POLL: Duration = Duration::from_millis(250);

pub(crate) fn covers(switch: &Switch, agent: &Agent, run: Option<&str>) -> bool {
    let own = match switch.kind.as_str() {
        "agent" => Some(agent.id()),
        "group" => agent.definition().policy_bindings.kill_switch_group.as_deref(),
        _ => run,
    };
    own.is_some_and(|own| own.eq_ignore_ascii_case(&switch.name))
}

pub(crate) fn explain(switch: &Switch) -> String {
    match switch.kind.as_str() {
        "run" => format!("{} cancelled the run", switch.by),
        kind => format!("{} turned on the kill switch for the {kind} `{}`", switch.by, switch.name),
    }
}

/// What stops one run.
pub(crate) struct Watch {
    pub project: Project,
    pub agent: Arc<Admitted>,
    pub cancel: CancellationToken,
    pub run: OnceLock<Arc<str>>,
}

impl Watch {
    async fn check(&self) -> Result<()> {
        if self
            .project
            .switches()
            .await?
            .iter()
            .any(|switch| covers(switch, self.agent.agent(), self.run.get().map(|run| &**run)))
        {
            self.cancel.cancel();
        }
        Ok(())
    }
}

pub(crate) struct StoreSink {
    pub project: Project,
    pub watch: Option<Arc<Watch>>,
    pub observer: Option<Observer>,
}

impl StoreSink {
    /// For a run that the host starts, and that nobody follows.
    pub fn unwatched(project: &Project) -> Arc<dyn Sink> {
        Arc::new(Self { project: project.clone(), watch: None, observer: None })
    }
}

impl Sink for StoreSink {
    fn commit(&self, commit: Commit) -> BoxFuture<'static, Result<()>> {
        let (durable, watch, observer) = (self.project.commit(commit), self.watch.clone(), self.observer.clone());
        Box::pin(async move {
            let (commit, is_any_switch_on) = durable.await?;
            if let Some(watch) = watch {
                watch.run.get_or_init(|| commit.run.clone());
                // The commit of an intent looks too, so no effect follows a switch that was on by then.
                if is_any_switch_on {
                    watch.check().await?;
                }
            }
            if let Some(observer) = observer {
                observer(commit.records);
            }
            Ok(())
        })
    }

    fn for_child(&self) -> Arc<dyn Sink> {
        Self::unwatched(&self.project)
    }

    fn watch(&self) -> BoxFuture<'static, ()> {
        let watch = self.watch.clone();
        Box::pin(async move {
            while let Some(watch) = &watch {
                tokio::time::sleep(POLL).await;
                // A store that cannot be read stops the run at its next commit.
                drop(watch.check().await);
            }
        })
    }
}

impl Instance {
    /// Runs `task` under the kill switches. Then has its proposals curated, and erases what its `audit_mode` does not keep.
    pub async fn run(&self, project: &Project, agent: &Arc<Admitted>, task: Task) -> Result<Envelope> {
        let watching = task.sink.watch();
        let mut running = std::pin::pin!(agent.run(task));
        let envelope = tokio::select! {
            biased;
            envelope = &mut running => envelope,
            () = watching => running.await,
        }?;
        match envelope.ending.outcome {
            Outcome::Waiting => return Ok(envelope),
            Outcome::Cancelled => drop(Box::pin(project.lift_switch("run", &envelope.run)).await),
            _ => {}
        }
        if agent.agent().uses_memory()
            && let Err(error) = Box::pin(self.settle_memory(project, &envelope.run)).await
        {
            tracing::error!("the memory of {} is not settled: {error:#}", envelope.run);
        }
        if retention::is_thinned(agent.agent())
            && let Err(error) = Box::pin(retention::thin(project, &envelope.run, agent.agent())).await
        {
            tracing::error!(
                "{} keeps payloads that its `audit_mode` does not, until `remit prune`: {error:#}",
                envelope.run
            );
        }
        Ok(envelope)
    }
}
