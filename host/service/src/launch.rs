//! Turns a caller's request into a task, with the workspace that the caller's tier allows.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use remit_journal::{Record, did};
use remit_runtime::{Admitted, CancellationToken, Continuation, Task};
use remit_store::Project;
use serde::{Deserialize, Serialize};

use crate::instance::Instance;
use crate::supervise::{StoreSink, Watch};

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
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setup {
    /// Who started it, and on which workspace.
    pub caller: Caller,
    /// What they chose.
    pub options: Options,
}

/// What a caller may choose for one run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// A route, or `PROVIDER/NAME`, for every model call.
    pub model: Option<String>,
    /// Whether the shell is enabled.
    pub allow_shell: bool,
    /// The class of the task.
    pub task_class: Option<String>,
    /// The workflow that the task is part of.
    pub workflow: Option<String>,
    /// Ends the run as `blocked` where it would wait for a person.
    pub no_wait: bool,
}

/// Is shown a run's records, in order, once they are durable.
pub type Observer = Arc<dyn Fn(Vec<Record>) + Send + Sync>;

/// A request for a run.
pub struct Launch {
    /// Who asks.
    pub caller: Caller,
    /// What they choose, as it was given at admission.
    pub options: Options,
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

impl Instance {
    /// The task for `agent` to run, or the reason that it is refused before starting.
    pub fn task(&self, project: &Project, agent: &Arc<Admitted>, launch: Launch) -> Result<Task> {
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
        let setup = Setup { caller: launch.caller, options: launch.options };
        let has_setup = workspace.is_some() || agent.routing().is_some() || setup.options != Options::default();
        let watch = Watch {
            project: project.clone(),
            agent: agent.clone(),
            cancel: launch.cancel.clone(),
            run: Default::default(),
        };
        let task = Task {
            setup: has_setup.then(|| serde_json::to_string(&setup)).transpose()?,
            continues: launch.continues,
            input: launch.input,
            context: launch.context,
            caller,
            project: project.name().clone(),
            workspace: workspace.transpose()?,
            cancel: launch.cancel,
            sink: Arc::new(StoreSink {
                project: project.clone(),
                watch: Some(Arc::new(watch)),
                observer: launch.observer,
            }),
            parent: None,
            task_class: setup.options.task_class,
            workflow: setup.options.workflow,
            no_wait: setup.options.no_wait,
            resumes: None,
        };
        agent.accept(&task).map(|()| task)
    }
}
