//! Turns a caller's request into a task, with the workspace that the caller's tier allows.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use futures_util::future::BoxFuture;
use remit_journal::{Commit, Record, did};
use remit_runtime::{Admitted, CancellationToken, Continuation, Sink, Task};
use remit_store::Project;
use serde::{Deserialize, Serialize};

use crate::instance::Instance;

/// Who starts a run. Only the operator can name a path of the host.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Caller {
    /// The owner of the instance.
    Operator {
        /// Their name.
        name: String,
        /// The directory to mount as the workspace.
        workspace: Option<PathBuf>,
        /// The files that the agent is made from, which it may not change.
        sources: Vec<PathBuf>,
    },
    /// Anyone else, by name. Their workspace is storage of their own, under a quota.
    Tenant(String),
}

/// What is recorded of how a run was set up, for the runs that follow it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Setup {
    /// Who started it, and on which workspace.
    pub caller: Caller,
    /// The model that they chose.
    pub model: Option<String>,
}

/// Is shown a run's records, in order, once they are durable.
pub type Observer = Arc<dyn Fn(Vec<Record>) + Send + Sync>;

/// A request for a run.
pub struct Launch {
    /// Who asks.
    pub caller: Caller,
    /// The input, as JSON.
    pub input: String,
    /// The context, as JSON.
    pub context: String,
    /// The conversation to go on with.
    pub continues: Option<Continuation>,
    /// Ends the run as `cancelled`.
    pub cancel: CancellationToken,
    /// Follows the run.
    pub observer: Option<Observer>,
}

struct StoreSink {
    project: Project,
    observer: Option<Observer>,
}

impl Sink for StoreSink {
    fn commit(&self, commit: Commit) -> BoxFuture<'static, Result<()>> {
        let (durable, observer) = (self.project.commit(commit), self.observer.clone());
        Box::pin(async move {
            let commit = durable.await?;
            if let Some(observer) = observer {
                observer(commit.records);
            }
            Ok(())
        })
    }
}

impl Instance {
    /// The task for `agent` to run, or the reason that it is refused before starting.
    pub fn task(&self, project: &Project, agent: &Admitted, launch: Launch) -> Result<Task> {
        let is_invocable = agent.agent().definition().user_invocable != Some(false);
        ensure!(is_invocable, "this agent has `user-invocable: false`, so only another agent may start it");
        let (caller, workspace) = match &launch.caller {
            Caller::Operator { name, workspace, sources } => {
                (did("operator", name), workspace.as_ref().map(|path| self.operator_workspace(path, sources)))
            }
            Caller::Tenant(name) => {
                ensure!(!name.trim().is_empty(), "a tenant needs a name");
                ensure!(!agent.has_shell(), "a tenant never gets the shell");
                let caller = did("tenant", name);
                let workspace = agent.needs_workspace().then(|| self.tenant_workspace(project, &caller));
                (caller, workspace)
            }
        };
        let setup = Setup { caller: launch.caller, model: self.config.chosen_model.clone() };
        let has_setup = workspace.is_some() || agent.routing().is_some();
        let task = Task {
            setup: has_setup.then(|| serde_json::to_string(&setup)).transpose()?,
            continues: launch.continues,
            input: launch.input,
            context: launch.context,
            caller,
            project: project.name().clone(),
            workspace: workspace.transpose()?,
            cancel: launch.cancel,
            sink: Arc::new(StoreSink { project: project.clone(), observer: launch.observer }),
        };
        agent.accept(&task).map(|()| task)
    }
}
