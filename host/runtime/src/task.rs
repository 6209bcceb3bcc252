//! The work for one run, and whose it is.

use std::sync::Arc;

use anyhow::Result;
use futures_util::future::BoxFuture;
use remit_definition::spec::Mount;
use serde_json::value::RawValue;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::capability::memory::Memory;
use crate::meter::Limits;
use crate::mount::Directory;
use crate::recorder::Sink;
use crate::resume::Resumption;
use crate::team::{Lineage, Team};

/// How a run waits for its turn. One that must wait is stored first, so that it is not lost meanwhile.
#[derive(Default)]
pub struct Queueing {
    /// Resolves when the limits on how many runs are under way let this one begin.
    pub seat: Option<BoxFuture<'static, Result<()>>>,
    /// Its place in a bounded queue, which is dropped once it has a sandbox.
    pub place: Option<Box<dyn Send + Sync>>,
    /// Is told when the run is stored, which is then done before anything else.
    pub stored: Option<oneshot::Sender<()>>,
}

/// An earlier run's conversation.
pub struct Continuation {
    /// That run.
    pub run: String,
    /// Its messages, as the model last saw them, and its last reply.
    pub messages: Vec<Box<RawValue>>,
}

/// The work for one run, and whose it is.
pub struct Task {
    /// The run's id.
    pub id: Arc<str>,
    /// What it may use, where that is less than its agent may.
    pub limits: Option<Limits>,
    /// The registry's id of the version that runs.
    pub definition: Option<String>,
    /// The caller's tier, on a shared instance.
    pub tier: Option<String>,
    /// How it waits for its turn.
    pub queueing: Queueing,
    /// The input, as JSON.
    pub input: String,
    /// The context, as JSON.
    pub context: String,
    /// The DID of the caller.
    pub caller: Arc<str>,
    /// The project that the run belongs to.
    pub project: Arc<str>,
    /// The caller's workspace.
    pub workspace: Option<Arc<Directory>>,
    /// The project's reference documents, for each tier that the agent mounts.
    pub references: Vec<(Mount, Arc<Directory>)>,
    /// The run's memory.
    pub memory: Option<Arc<dyn Memory>>,
    /// The agents that it may delegate to.
    pub team: Option<Arc<dyn Team>>,
    /// What it inherits, where it was delegated or is a peer's task.
    pub lineage: Option<Box<Lineage>>,
    /// Its agent's trust in its domain, for policy.
    pub trust: f64,
    /// Where it was addressed to its class, each eligible agent with its trust.
    pub chosen_from: Vec<(String, f64)>,
    /// The conversation to go on with.
    pub continues: Option<Continuation>,
    /// How the caller set the run up, as JSON, to be recorded with it.
    pub setup: Option<String>,
    /// Ends the run as `cancelled`.
    pub cancel: CancellationToken,
    /// Takes the run's records.
    pub sink: Arc<dyn Sink>,
    /// The run that starts this one.
    pub parent: Option<Arc<str>>,
    /// The class of the task, of those that the agent supports.
    pub task_class: Option<String>,
    /// The workflow that the task is part of.
    pub workflow: Option<String>,
    /// Ends the run as `blocked` where it would wait for a person.
    pub no_wait: bool,
    /// Makes this the rest of an earlier run, and not a new one.
    pub resumes: Option<Box<Resumption>>,
}

pub(crate) fn new_run_id() -> Arc<str> {
    format!("run_{}", ulid::Ulid::generate()).into()
}

impl Task {
    /// A task with an empty input, and nothing optional.
    pub fn new(caller: Arc<str>, project: Arc<str>, sink: Arc<dyn Sink>) -> Self {
        Self {
            id: new_run_id(),
            limits: None,
            definition: None,
            tier: None,
            queueing: Queueing::default(),
            input: "{}".into(),
            context: "{}".into(),
            caller,
            project,
            workspace: None,
            references: Vec::new(),
            memory: None,
            team: None,
            lineage: None,
            trust: 0.0,
            chosen_from: Vec::new(),
            continues: None,
            setup: None,
            cancel: CancellationToken::new(),
            sink,
            parent: None,
            task_class: None,
            workflow: None,
            no_wait: false,
            resumes: None,
        }
    }
}
