//! Sees a run through: carries its records to the store, stops it when a switch covers it, and tidies up after it.

use std::sync::Arc;

use anyhow::Result;
use futures_util::future::BoxFuture;
use remit_journal::{Commit, Envelope, Outcome};
use remit_runtime::{Admitted, CancellationToken, Rate, Sink, Task};
use remit_store::Project;

use crate::instance::Instance;
use crate::launch::Observer;
use crate::switches::covers;
use crate::trust::trust_of;
use crate::{audit_mode, node, webhooks};

#[derive(Clone)]
pub(crate) struct StoreSink(Arc<Sunk>);

struct Sunk {
    instance: Instance,
    project: Project,
    agent: Arc<Admitted>,
    /// Absent for a guard or a curator, whose runs are brief.
    cancel: Option<CancellationToken>,
    observer: Option<Observer>,
}

impl Instance {
    pub(crate) fn sink(
        &self,
        project: &Project,
        agent: &Arc<Admitted>,
        cancel: Option<CancellationToken>,
        observer: Option<Observer>,
    ) -> Arc<dyn Sink> {
        Arc::new(StoreSink(Arc::new(Sunk {
            instance: self.clone(),
            project: project.clone(),
            agent: agent.clone(),
            cancel,
            observer,
        })))
    }
}

impl Sink for StoreSink {
    fn commit(&self, commit: Commit) -> BoxFuture<'static, Result<()>> {
        let Self(sunk) = self.clone();
        let mut jobs = webhooks::jobs(&sunk.instance.config(), &sunk.project, &commit);
        jobs.extend(node::follow_ups(&sunk.project, &commit));
        let durable = sunk.project.commit_with(commit, jobs);
        Box::pin(async move {
            let (Sunk { instance, project, agent, cancel, observer }, (commit, is_any_switch_on)) =
                (&*sunk, durable.await?);
            // The commit of an intent looks too, so no effect follows a switch that was on by then.
            if let Some(cancel) = cancel.as_ref().filter(|_| is_any_switch_on && commit.closing.is_none())
                && Box::pin(project.switches())
                    .await?
                    .iter()
                    .any(|switch| covers(switch, agent.agent(), Some(&commit.run)))
            {
                cancel.cancel();
            }
            instance.0.growth.see(project, &commit);
            instance.0.telemetry.see(project.name(), agent.agent(), &commit);
            observer.as_ref().inspect(|observer| observer(commit.records));
            Ok(())
        })
    }

    fn for_child(&self, agent: &Arc<Admitted>) -> Arc<dyn Sink> {
        self.0.instance.sink(&self.0.project, agent, None, None)
    }

    fn take_rates(&self, rates: &[Arc<Rate>]) -> BoxFuture<'static, Result<Option<usize>>> {
        let (agent, project) = (self.0.agent.agent().id().to_lowercase(), self.0.project.clone());
        // Neither the version nor the caller is part of a lane.
        let lanes = rates.iter().map(|rate| (format!("{agent} {} {}", rate.limit, rate.imports.join(" ")), rate.limit));
        let lanes = Vec::from_iter(lanes);
        Box::pin(async move {
            project.share(|transaction| Box::pin(async move { transaction.take_rates(&lanes).await })).await
        })
    }
}

impl Instance {
    /// Runs `task`, and then those above it that waited for it. Gives how the last of them stands.
    pub async fn run(&self, project: &Project, agent: &Arc<Admitted>, task: Task) -> Result<Envelope> {
        let is_child = task.lineage.as_ref().is_some_and(|lineage| !lineage.ancestors.is_empty());
        let is_in_tree = is_child || !agent.agent().definition().agents.is_empty();
        let cancel = is_in_tree.then(|| task.cancel.clone());
        let envelope = self.supervise(project, agent, task).await?;
        let Some(cancel) = cancel else { return Ok(envelope) };
        Box::pin(self.carry_on(project, envelope, cancel)).await
    }

    /// Runs `task` in its turn, and under the kill switches. Then has its proposals curated, and erases
    /// what its `audit_mode` does not keep.
    pub(crate) async fn supervise(&self, project: &Project, agent: &Arc<Admitted>, mut task: Task) -> Result<Envelope> {
        if let Some(memory) = &task.memory {
            memory.enter(&task.id).await?;
        }
        if !agent.agent().definition().agents.is_empty() {
            Box::pin(self.muster(project, agent, &mut task)).await?;
        }
        if agent.needs_trust() {
            task.trust = Box::pin(trust_of(project, agent.agent(), task.task_class.as_deref())).await?;
        }
        task.queueing.seat = self.seat(project, agent, &task)?;
        let (run, cancel, is_seated) = (task.id.clone(), task.cancel.clone(), task.queueing.seat.is_some());
        let mut running = std::pin::pin!(agent.run(task));
        let envelope = tokio::select! {
            biased;
            envelope = &mut running => envelope,
            () = self.0.switchboard.stops(project.name(), agent.agent(), &run) => {
                cancel.cancel();
                running.await
            }
        }?;
        if is_seated {
            self.0.seating.freed.notify_waiters();
        }
        if envelope.ending.outcome == Outcome::Cancelled {
            drop(Box::pin(project.lift_cancellation(&run)).await);
        }
        let needs_tidying = agent.agent().uses_memory() || audit_mode::is_thinned(agent.agent());
        if needs_tidying && envelope.ending.outcome != Outcome::Waiting {
            Box::pin(self.tidy(project, agent.agent(), &run)).await;
        }
        Ok(envelope)
    }

    /// Does what is left once a run has ended. Its outcome stands whatever fails here.
    async fn tidy(&self, project: &Project, agent: &remit_definition::Agent, run: &str) {
        if audit_mode::is_thinned(agent)
            && let Err(error) = audit_mode::thin(project, run, agent).await
        {
            tracing::error!("{run} keeps payloads that its `audit_mode` does not, until `remit prune`: {error:#}");
        }
        if agent.uses_memory()
            && let Err(error) = Box::pin(self.settle_memory(project, run)).await
        {
            tracing::error!("the memory of {run} is not settled: {error:#}");
        }
    }
}
