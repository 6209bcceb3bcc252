//! The agents that one run may delegate to, and the running of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::BoxFuture;
use remit_connect::Failure;
use remit_definition::Agent;
use remit_journal::delegation::{Loan, Settlement};
use remit_journal::{Digest, Outcome, host_did};
use remit_runtime::{Admitted, Assignment, CancellationToken, Purpose, Report, Task, Team};
use remit_store::Project;

use super::Pin;
use super::report::report;
use crate::access::Refusal;
use crate::admit::Admission;
use crate::instance::Instance;
use crate::launch::{Launch, Options, Setup};
use crate::runs::envelope;
use crate::trust::trust_of;
use crate::unfinished::cancellation;

/// How often a child that another process has in hand is looked at.
const POLL: Duration = Duration::from_millis(50);

struct Crew {
    instance: Instance,
    project: Project,
    parent: Arc<str>,
    tier: Option<String>,
    /// The parent's.
    setup: Setup,
    members: BTreeMap<String, (Pin, Arc<Agent>)>,
}

impl Instance {
    /// Gives `task` its team, as its setup pins that.
    pub(crate) async fn muster(&self, project: &Project, agent: &Admitted, task: &mut Task) -> Result<()> {
        let Some(setup) = task.setup.as_deref().map(serde_json::from_str::<Setup>).transpose()? else {
            return Ok(());
        };
        let mut members = BTreeMap::new();
        for (name, pin) in setup.options.team.get(&agent.digest()).into_iter().flatten() {
            members.insert(name.clone(), (pin.clone(), self.definition(project, pin.digest).await?));
        }
        let (instance, project, parent, tier) = (self.clone(), project.clone(), task.id.clone(), task.tier.clone());
        task.team = Some(Arc::new(Crew { instance, project, parent, tier, setup, members }));
        Ok(())
    }
}

fn unavailable(name: &str, error: anyhow::Error) -> Failure {
    match error.downcast_ref::<Refusal>().map(|refusal| refusal.code) {
        Some("bad_task") => Failure::invalid(format!("`{name}` cannot take this: {error}")),
        _ => Failure::denied("unavailable", format!("`{name}` cannot run: {error:#}")),
    }
}

impl Crew {
    /// On the terms of the parent's caller.
    async fn admit(&self, name: &str) -> Result<Arc<Admitted>> {
        let (Self { instance, project, .. }, digest) = (self, self.members[name].0.digest);
        let allowance = instance.allowance(project, self.tier.as_deref()).await?;
        let admission =
            Admission { project, purpose: Purpose::Run, allowance: allowance.as_ref(), options: &self.setup.options };
        instance.admit_as(admission, digest, || instance.package(project, digest)).await
    }

    async fn prepare(&self, assignment: &Assignment, cancel: CancellationToken) -> Result<(Arc<Admitted>, Task)> {
        let Assignment { name, loan, input, context, task_class, limits, lineage, .. } = assignment;
        let (agent, inherited) = (self.admit(name).await?, &self.setup.options);
        let options = Options {
            task_class: task_class.clone(),
            workflow: lineage.part.as_ref().map(|part| part.workflow.clone()).or(inherited.workflow.clone()),
            subject: inherited.subject.clone().filter(|_| agent.agent().reaches_memory()),
            team: if agent.agent().definition().agents.is_empty() {
                Default::default()
            } else {
                inherited.team.clone()
            },
            lineage: Some(lineage.clone()),
            thread: None,
            model: inherited.model.clone(),
            session: inherited.session.clone(),
            ..*inherited
        };
        let (input, context) = (input.clone(), context.clone());
        let launch = Launch { options, input, context, cancel, ..Launch::new(self.setup.caller.clone()) };
        let mut task = self.instance.any_task(&self.project, &agent, launch)?;
        (task.id, task.parent) = (loan.run.clone(), Some(self.parent.clone()));
        (task.limits, task.definition) =
            (Some(agent.limits().within(*limits)), self.members[name].0.definition.clone());
        agent.accept(&task).map(|()| (agent, task))
    }

    /// Takes the child from wherever it stands to its end, or until only a person can move it.
    async fn see_through(&self, assignment: Assignment) -> Result<Result<Report, Failure>> {
        let (Self { instance, project, .. }, Assignment { name, loan, .. }) = (self, &assignment);
        let (host, delegates) = (host_did(), !self.members[name].1.definition().agents.is_empty());
        let last = loop {
            // A token of its own, since a switch that stops the child stops nobody else.
            let (_held, cancel) = (instance.hold(&loan.run), assignment.cancel.child_token());
            let (agent, task) = match project.run(&loan.run).await? {
                None => match self.prepare(&assignment, cancel).await {
                    Ok(prepared) => prepared,
                    Err(error) => return Ok(Err(unavailable(name, error))),
                },
                Some(run) if run.end.is_some() => break envelope(project, run).await?,
                Some(_) if cancel.is_cancelled() => {
                    instance.stop(project, &loan.run, &host).await?;
                    continue;
                }
                Some(run) if instance.is_due(project, &run).await? => {
                    match instance.resume(project, &run, cancel).await {
                        Ok(Some(prepared)) => prepared,
                        Ok(None) => continue,
                        Err(error) if error.is::<Refusal>() => {
                            instance.end_idle(project, &run, &cancellation(&run.run, &host)).await?;
                            continue;
                        }
                        Err(error) => return Err(error),
                    }
                }
                Some(run) => match envelope(project, run).await? {
                    waiting if waiting.ending.outcome == Outcome::Waiting => break waiting,
                    _ => {
                        drop(_held);
                        tokio::time::sleep(POLL).await;
                        continue;
                    }
                },
            };
            match instance.supervise(project, &agent, task).await? {
                // One of its own children may have ended just as it began to wait.
                waiting if waiting.ending.outcome == Outcome::Waiting && delegates => {}
                last => break last,
            }
        };
        report(project, loan.call, last).await.map(Ok)
    }
}

impl Team for Crew {
    fn member(&self, name: &str) -> Option<(&Agent, Digest)> {
        self.members.get(name).map(|(pin, agent)| (&**agent, pin.digest))
    }

    fn delegate(self: Arc<Self>, assignment: Assignment) -> BoxFuture<'static, Result<Result<Report, Failure>>> {
        Box::pin(async move { self.see_through(assignment).await })
    }

    fn dismiss<'a>(&'a self, loan: &'a Loan) -> BoxFuture<'a, Result<Settlement>> {
        self.instance.dismiss(&self.project, loan, host_did())
    }

    fn trust(self: Arc<Self>, name: String, class: Option<String>) -> BoxFuture<'static, Result<Result<f64, Failure>>> {
        Box::pin(async move {
            match self.admit(&name).await {
                Ok(agent) if agent.agent().supports(class.as_deref()) => {
                    trust_of(&self.project, agent.agent(), class.as_deref()).await.map(Ok)
                }
                Ok(_) => Ok(Err(Failure::invalid(format!("`{name}` does not support that class of task")))),
                Err(error) => Ok(Err(unavailable(&name, error))),
            }
        })
    }
}
