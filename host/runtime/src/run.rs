//! One run, from its start record through a fresh sandbox.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use remit_connect::check_json;
use remit_definition::spec::Mount;
use remit_definition::{Budget, Capability};
use remit_journal::{Chain, Envelope, Payload, RunStart, Time, body, kind};
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;
use wasmtime::{Store, UpdateDeadline};

use crate::admission::{Admitted, Purpose};
use crate::bindings::task;
use crate::capability::memory::Memory;
use crate::gate::{Gate, Setting};
use crate::halt::Halt;
use crate::meter::Meter;
use crate::mount::{Directory, Mounts};
use crate::recorder::{Recorder, Sink};
use crate::resume::Resumption;
use crate::verdict::{self, Completed};

/// Room, beyond two payloads, for the small arguments of one call.
const HOSTCALL_SLACK: u64 = 64 << 10;

const FIRST_EPOCH: i64 = 1;

/// An earlier run's conversation.
pub struct Continuation {
    /// That run.
    pub run: String,
    /// Its messages, as the model last saw them, and its last reply.
    pub messages: Vec<Box<RawValue>>,
}

/// The work for one run, and whose it is.
pub struct Task {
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

impl Task {
    /// A task with an empty input, and nothing optional.
    pub fn new(caller: Arc<str>, project: Arc<str>, sink: Arc<dyn Sink>) -> Self {
        Self {
            input: "{}".into(),
            context: "{}".into(),
            caller,
            project,
            workspace: None,
            references: Vec::new(),
            memory: None,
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

impl Admitted {
    /// Whether the agent is granted a workspace, so that a run needs one.
    pub fn needs_workspace(&self) -> bool {
        self.has_shell()
            || self.links.iter().any(|link| link.grant.capability == Capability::ReadFiles(Mount::Workspace))
    }

    /// Refuses a task that cannot start, before anything is recorded.
    pub fn accept(&self, task: &Task) -> Result<()> {
        ensure!(task.workspace.is_some() || !self.needs_workspace(), "the agent needs a workspace, and was given none");
        let supported = &self.agent.definition().task_surface.supported_task_classes;
        if let Some(class) = task.task_class.as_ref().filter(|class| !supported.contains(class)) {
            bail!("`{class}` is not among the agent's `supported_task_classes`");
        }
        for (what, json) in [("input", &task.input), ("context", &task.context)] {
            let (key, limit) = (Budget::Payload.key(), self.budgets[Budget::Payload]);
            ensure!(
                json.len() as u64 <= self.budgets.limit(Budget::Payload),
                "the {what} is too large ({key} is {limit})"
            );
            check_json(json).map_err(|cause| anyhow!("the {what} is {cause}"))?;
        }
        Ok(())
    }

    /// Runs `task` until it ends or waits for a person. Either is durable by the time that it is
    /// returned. An error means that the task was refused, or that its journal could not be written.
    pub async fn run(self: &Arc<Self>, task: Task) -> Result<Envelope> {
        self.accept(&task)?;
        let sandboxes =
            if self.purpose == Purpose::Guard { &self.engine.guard_sandboxes } else { &self.engine.sandboxes };
        let sandbox = sandboxes.acquire().await?;
        let (gate, request) = self.open(task);
        let (mut gate, verdict) = self.attempt(gate, request).await?;
        drop(sandbox);
        if let Some(earlier) = gate.following.as_ref().map(|following| following.script.usage()) {
            gate.meter.raise(Budget::Calls, earlier.calls);
            gate.meter.raise(Budget::Fuel, earlier.fuel);
        }
        gate.close(verdict).await
    }

    /// Executes the guest once, in a fresh sandbox, and settles its calls.
    pub(crate) async fn attempt(
        &self,
        gate: Box<Gate>,
        request: task::Request,
    ) -> Result<(Box<Gate>, Result<Completed, Halt>)> {
        let mut store = Store::new(&self.engine.wasm, gate);
        let answer = self.execute(&mut store, request).await;
        let fuel = store.get_fuel()?;
        let mut gate = store.into_data();
        gate.meter.set_left(Budget::Fuel, fuel);
        gate.settle().await;
        let verdict = match answer {
            Ok(answer) => self.contracts.judge(answer, &self.budgets).map_err(Halt::reproducible),
            Err(trap) => Err(verdict::trapped(&trap, gate.panic.take(), &self.budgets)),
        };
        Ok((gate, verdict))
    }

    pub(crate) fn open(self: &Arc<Self>, mut task: Task) -> (Box<Gate>, task::Request) {
        let meter = Meter::start(self.budgets, task.cancel.clone());
        let (recorder, resumed) = match task.resumes.take().map(|resumption| *resumption) {
            Some(Resumption { script, chain, epoch, by, answer }) => {
                (Recorder::new(chain, epoch, None, task.sink), Some((script, epoch, by, answer)))
            }
            None => (self.begin(&task, meter.now()), None),
        };
        let setting = Setting {
            context: task.context.clone(),
            history: task.continues.map(|earlier| earlier.messages).unwrap_or_default(),
            effect_tier: self.agent.definition().approval_for_effects(task.task_class.as_deref()),
            caller: task.caller,
            project: task.project,
            task_class: task.task_class,
            workflow: task.workflow,
            no_wait: task.no_wait,
            memory: task.memory,
        };
        let mounts = Mounts::new(task.workspace, task.references, self.engine.scratch.clone(), self.budgets);
        let mut gate = Box::new(Gate::new(self.clone(), meter, recorder, mounts, setting));
        if let Some((script, epoch, by, answer)) = resumed {
            gate.take_up(script, epoch, &by, answer);
        }
        (gate, task::Request { input: task.input, context: task.context })
    }

    /// A new thread, with its start record.
    fn begin(&self, task: &Task, started_at: Time) -> Recorder {
        let labels = &self.labels;
        let row = RunStart {
            parent: task.parent.clone(),
            agent: labels.id.clone(),
            version: labels.version.clone(),
            digest: self.digest,
            caller: task.caller.clone(),
            engine: labels.engine.clone(),
            started_at,
        };
        let chain = Chain::new(format!("run_{}", ulid::Ulid::generate()).into());
        let mut recorder = Recorder::new(chain, FIRST_EPOCH, Some(row), task.sink.clone());
        let body = body::Start {
            agent: &labels.id,
            version: &labels.version,
            digest: self.digest,
            project: &task.project,
            engine: &labels.engine,
            budgets: &labels.budgets,
            usd_budget: self.usd,
            allow_shell: self.has_shell(),
            continues: task.continues.as_ref().map(|earlier| earlier.run.as_str()),
            parent: task.parent.as_deref(),
        };
        let setup = task.setup.as_ref().map(|setup| Payload::whole("setup", setup));
        let payloads = [Payload::whole("input", &task.input), Payload::whole("context", &task.context)];
        recorder.append(&task.caller, kind::START, started_at, &body, payloads.into_iter().chain(setup));
        recorder
    }

    async fn execute(
        &self,
        store: &mut Store<Box<Gate>>,
        request: task::Request,
    ) -> wasmtime::Result<Result<task::Completion, task::Stop>> {
        store.set_fuel(self.budgets[Budget::Fuel])?;
        self.contracts.check_request(&request)?;
        if store.data().following.as_ref().is_some_and(|following| !following.is_replay) {
            Box::pin(store.data_mut().clear_to_resume()).await?;
        }
        store.data_mut().tick()?;
        store.limiter(|gate| &mut gate.limiter);
        store.set_hostcall_fuel(
            self.budgets.limit(Budget::Payload).saturating_mul(2).saturating_add(HOSTCALL_SLACK) as usize
        );
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|mut store| {
            store.data_mut().tick()?;
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        let guest = self.pre.instantiate_async(&mut *store).await?;
        guest.remit_agent_task().call_run(store, &request).await
    }
}
