//! Parking and stopping, up and down a tree of runs.

use std::sync::Arc;

use anyhow::Result;
use futures_util::future::BoxFuture;
use remit_journal::delegation::{Loan, Settlement};
use remit_journal::{Envelope, Outcome, Time, host_did};
use remit_runtime::{Admitted, CancellationToken, Task};
use remit_store::{Project, Run};

use super::report::report;
use crate::access::Refusal;
use crate::history::find_run;
use crate::instance::Instance;
use crate::runs::envelope;
use crate::unfinished::{Takeover, Unfinished, cancellation};

fn is_overtaken(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| matches!(refusal.code, "run_is_held" | "run_ended"))
}

impl Instance {
    /// Whether `run` can go on with nobody's word: its process died, a request has lapsed, or a child that
    /// it waits for has ended or can go on.
    pub fn is_due<'a>(&'a self, project: &'a Project, run: &'a Run) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            if !run.is_waiting() {
                return Ok(run.end.is_none() && !project.is_running(run));
            }
            let script = match Unfinished::read(&project.for_host(), &run.run).await {
                Err(error) if is_overtaken(&error) => return Ok(false),
                unfinished => unfinished?.script,
            };
            let mut is_due = script.pending.iter().any(|pending| pending.request.expires_at <= Time::now().0);
            for loan in script.loans.values() {
                if !is_due
                    && !script.is_stopped()
                    && let Some(child) = project.run(&loan.run).await?
                {
                    is_due = child.end.is_some() || self.is_due(project, &child).await?;
                }
            }
            Ok(is_due)
        })
    }

    /// Takes up `run` as the host, unless another process has just done so.
    pub(crate) async fn resume(
        &self,
        project: &Project,
        run: &Run,
        cancel: CancellationToken,
    ) -> Result<Option<(Arc<Admitted>, Task)>> {
        let takeover = Takeover { name: String::new(), by: host_did(), answer: None, observer: None, cancel };
        let unfinished = Unfinished::read(&project.for_host(), &run.run).await;
        match async { self.take_up(project, unfinished?, takeover).await }.await {
            Err(error) if is_overtaken(&error) => Ok(None),
            taken => taken.map(Some),
        }
    }

    /// Goes on with whatever the end, or the parking, of a run lets go on. Gives how the last of those stands,
    /// or the highest that still waits above it.
    pub(crate) async fn carry_on(
        &self,
        project: &Project,
        mut last: Envelope,
        cancel: CancellationToken,
    ) -> Result<Envelope> {
        let mut run = find_run(project, &last.run).await?;
        while !cancel.is_cancelled() {
            let next = match &run.start.parent {
                _ if last.ending.outcome == Outcome::Waiting => run.clone(),
                Some(parent) => find_run(project, parent).await?,
                None => break,
            };
            let (_held, is_due) = (self.hold(&next.run.as_str().into()), self.is_due(project, &next).await?);
            let taken = if is_due { self.resume(project, &next, cancel.clone()).await } else { Ok(None) };
            match taken.inspect_err(|error| tracing::warn!("{} cannot go on: {error:#}", next.run)) {
                Ok(Some((agent, task))) => last = self.supervise(project, &agent, task).await?,
                _ => break,
            }
            run = find_run(project, &last.run).await?;
        }
        let mut highest = run;
        while let Some(parent) = &highest.start.parent
            && let Some(parent) = project.run(parent).await?.filter(Run::is_waiting)
        {
            highest = parent;
        }
        if *highest.run == *last.run || cancel.is_cancelled() { Ok(last) } else { envelope(project, highest).await }
    }

    /// Ends a child for `by`, unless it has ended, and gives what it used.
    pub(crate) fn dismiss<'a>(
        &'a self,
        project: &'a Project,
        loan: &'a Loan,
        by: Arc<str>,
    ) -> BoxFuture<'a, Result<Settlement>> {
        Box::pin(async move {
            if project.run(&loan.run).await?.is_none() {
                return Ok(loan.unused());
            }
            self.stop(project, &loan.run, &by).await?;
            let ended = envelope(project, find_run(project, &loan.run).await?).await?;
            Ok(report(project, loan.call, ended).await?.settlement)
        })
    }

    /// The run to take up on account of `run`, if any: itself, or the highest above it that is due, which sees
    /// to those below. A dead guard or curator whose parent has ended is ended here.
    pub async fn next_due(&self, project: &Project, run: &str) -> Result<Option<Run>> {
        let (mut next, mut highest) = (project.run(run).await?, None);
        while let Some(run) = next.take() {
            next = if let Some(parent) = &run.start.parent { project.run(parent).await? } else { None };
            if !self.is_due(project, &run).await? {
                continue;
            } else if next.as_ref().is_some_and(|parent| parent.end.is_some()) {
                self.end_idle(project, &run, &cancellation(&run.run, &host_did())).await?;
            } else if next.is_none() || Unfinished::read(&project.for_host(), &run.run).await?.lineage().is_some() {
                highest = Some(run);
            }
        }
        Ok(highest)
    }
}
