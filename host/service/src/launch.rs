//! Turns a caller's request into a task, with the workspace that the caller's tier allows.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use remit_definition::spec::{RetentionClass, Tier};
use remit_definition::{Agent, Capability, Grant, MemoryAction};
use remit_journal::{Record, did};
use remit_runtime::{Admitted, CancellationToken, Continuation, Lineage, Task};
use remit_store::Project;
use remit_store::memory::Place;
use serde::{Deserialize, Serialize};

use crate::access::{Refusal, new_id};
use crate::delegation::Pins;
use crate::instance::Instance;
use crate::memory::Broker;
use crate::retention::class_of;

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
    /// A member of a project. Their workspace is storage of their own, too.
    Member {
        /// Who they are.
        did: Arc<str>,
        /// Their tier.
        tier: String,
    },
}

/// What is recorded of how a run was set up, for the runs that follow it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setup {
    /// Who started it, and on which workspace.
    pub caller: Caller,
    /// What they chose.
    pub options: Options,
}

impl Setup {
    /// Where the run's memory is.
    fn place(&self) -> Result<Place> {
        let tenant = if let Caller::Tenant(name) = &self.caller { name.trim().into() } else { String::new() };
        let (subject, session) =
            (place_name("subject", &self.options.subject)?, place_name("session", &self.options.session)?);
        Ok(Place { tenant, subject, session, agent: String::new() })
    }
}

/// A subject or a session as memory knows it. An empty one would mean the same as none, so it is refused.
pub(crate) fn place_name(what: &str, name: &Option<String>) -> Result<String> {
    let Some(name) = name.as_deref().map(str::trim) else { return Ok(String::new()) };
    let unfit = || Refusal::invalid("bad_name", format!("the {what} must be 1 to 256 bytes of text"));
    ensure!((1..=256).contains(&name.len()) && !name.contains(char::is_control), unfit());
    Ok(name.into())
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
    /// Who or what the run is about, for memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The session that the run is part of, for memory. Without one, the run is its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The conversation that handed off to the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
    /// The versions that the agents which it may delegate to are pinned to.
    #[serde(skip_serializing_if = "Pins::is_empty")]
    pub team: Pins,
    /// What it inherits, where it was delegated or is a peer's task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lineage: Option<Lineage>,
}

impl Options {
    /// Names a session where `agent` holds a conversation with working memory, so that a follow-up finds that too.
    pub fn begin_conversation(&mut self, agent: &Agent) {
        let keeps_notes =
            |grant: &Grant| matches!(grant.capability, Capability::Memory(MemoryAction::Propose(Tier::Working), _));
        let is_lasting = class_of(agent) != Some(RetentionClass::Ephemeral);
        if is_lasting && agent.definition().code.is_none() && agent.grants().iter().any(keeps_notes) {
            self.session.get_or_insert_with(|| new_id("ses_"));
        }
    }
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

impl Launch {
    /// A request with an empty input, and nothing optional.
    pub fn new(caller: Caller) -> Self {
        let (input, context) = ("{}".into(), "{}".into());
        Self {
            caller,
            options: Options::default(),
            input,
            context,
            continues: None,
            cancel: CancellationToken::new(),
            observer: None,
        }
    }
}

impl Instance {
    /// The task for `agent` to run, or the reason that it is refused before starting.
    pub fn task(&self, project: &Project, agent: &Arc<Admitted>, launch: Launch) -> Result<Task> {
        let detail = "this agent has `user-invocable: false`, so only another agent may start it";
        ensure!(agent.agent().is_invocable(), Refusal::forbidden("not_invocable", detail));
        self.any_task(project, agent, launch)
    }

    /// The same, whoever starts it.
    pub(crate) fn any_task(&self, project: &Project, agent: &Arc<Admitted>, launch: Launch) -> Result<Task> {
        let own_storage = |owner: &str, tier| agent.needs_workspace().then(|| self.storage(project, owner, tier));
        let (caller, tier, workspace) = match &launch.caller {
            Caller::Operator { name, workspace, sources } => {
                (did("operator", name), None, workspace.as_ref().map(|path| self.operator_workspace(path, sources)))
            }
            Caller::Tenant(name) => {
                ensure!(!name.trim().is_empty(), "a tenant needs a name");
                ensure!(!agent.has_shell(), "a tenant never gets the shell");
                (did("tenant", name.trim()), None, own_storage(&did("tenant", name.trim()), None))
            }
            Caller::Member { did, tier } => (did.clone(), Some(tier.clone()), own_storage(did, Some(tier))),
        };
        let setup = Setup { caller: launch.caller, options: launch.options };
        let place = setup.place()?;
        // A run about a subject is entered in memory either way, so that forgetting that subject finds it.
        let memory = (agent.agent().uses_memory() || !place.subject.is_empty())
            .then(|| Broker::new(project, self.config(), agent, place));
        let references = agent.agent().grants().iter().filter_map(|grant| match grant.capability {
            Capability::ReadFiles(mount) => {
                Some(self.storage(project, mount.tier()?.as_str(), tier.as_deref()).map(|documents| (mount, documents)))
            }
            _ => None,
        });
        let has_setup =
            workspace.is_some() || memory.is_some() || agent.routing().is_some() || setup.options != Options::default();
        let sink = self.sink(project, agent, Some(launch.cancel.clone()), launch.observer);
        let task = Task {
            setup: has_setup.then(|| serde_json::to_string(&setup)).transpose()?,
            continues: launch.continues,
            input: launch.input,
            context: launch.context,
            workspace: workspace.transpose()?,
            references: references.collect::<Result<_>>()?,
            memory: memory.map(|broker| Arc::new(broker) as _),
            cancel: launch.cancel,
            task_class: setup.options.task_class,
            workflow: setup.options.workflow,
            no_wait: setup.options.no_wait,
            lineage: setup.options.lineage.map(Box::new),
            tier,
            ..Task::new(caller, project.name().clone(), sink)
        };
        agent.accept(&task).map_err(|error| Refusal::invalid("bad_task", error.to_string()))?;
        Ok(task)
    }
}
