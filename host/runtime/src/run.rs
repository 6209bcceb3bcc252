//! One run, from its start record through a fresh sandbox.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use remit_connect::check_json;
use remit_definition::spec::Mount;
use remit_definition::{Budget, Capability};
use remit_journal::{Chain, Envelope, Payload, RunStart, Time, body, kind};
use wasmtime::{AsContext, Store, Trap, UpdateDeadline};

use crate::admission::{Admitted, Purpose};
use crate::bindings::task;
use crate::gate::{Gate, Setting};
use crate::halt::Halt;
use crate::meter::{Limits, Meter};
use crate::mount::Mounts;
use crate::recorder::Recorder;
use crate::script::Script;
use crate::share::{Need, Sandbox};
use crate::task::{Queueing, Task};
use crate::verdict::{self, Completed};
use crate::wasi::MAX_HANDLES;

/// Room, beyond two payloads, for the small arguments of one call.
const HOSTCALL_SLACK: u64 = 64 << 10;

const FIRST_EPOCH: i64 = 1;

impl Admitted {
    /// Whether the agent is granted a workspace, so that a run needs one.
    pub fn needs_workspace(&self) -> bool {
        self.has_shell()
            || self.links.iter().any(|link| link.grant.capability == Capability::ReadFiles(Mount::Workspace))
    }

    /// Refuses a task that cannot start, before anything is recorded.
    pub fn accept(&self, task: &Task) -> Result<()> {
        ensure!(task.workspace.is_some() || !self.needs_workspace(), "the agent needs a workspace, and was given none");
        self.check_prices(task.limits.and_then(|limits| limits.usd))?;
        if let Some(class) = task.task_class.as_deref().filter(|class| !self.agent.supports(Some(class))) {
            bail!("`{class}` is not among the agent's `supported_task_classes`");
        }
        for (what, json) in [("input", &task.input), ("context", &task.context)] {
            let (key, limit) = (Budget::Payload.key(), self.budgets()[Budget::Payload]);
            ensure!(
                json.len() as u64 <= self.budgets().limit(Budget::Payload),
                "the {what} is too large ({key} is {limit})"
            );
            check_json(json).map_err(|cause| anyhow!("the {what} is {cause}"))?;
        }
        Ok(())
    }

    /// Runs `task` until it ends or waits for a person. Either is durable by the time that it is
    /// returned. An error means that the task was refused, or that its journal could not be written.
    pub async fn run(self: &Arc<Self>, mut task: Task) -> Result<Envelope> {
        self.accept(&task)?;
        let (queueing, project) = (std::mem::take(&mut task.queueing), task.project.clone());
        let (mut gate, request) = self.open(task);
        let (mut gate, verdict) = match (self.wait_in_line(&mut gate, queueing).await?, &self.engine.heavy_lane) {
            (Err(cancelled), _) => (gate, Err(cancelled)),
            (Ok(_sandbox), None) => self.attempt(gate, request).await?,
            (Ok(_sandbox), Some(lane)) => {
                let agent = self.clone();
                lane.drive(&project, Box::pin(async move { agent.attempt(gate, request).await })).await??
            }
        };
        if let Some(earlier) = gate.following.as_ref().map(|following| following.script.usage()) {
            gate.meter.raise(Budget::Calls, earlier.calls);
            gate.meter.raise(Budget::Fuel, earlier.fuel);
        }
        gate.close(verdict).await
    }

    /// A sandbox, unless the run is cancelled first. The wait is not the run's own time.
    async fn wait_in_line(
        &self,
        gate: &mut Gate,
        Queueing { seat, mut place, stored }: Queueing,
    ) -> Result<Result<Sandbox, Halt>> {
        let share = if self.purpose == Purpose::Guard { &self.engine.guard_sandboxes } else { &self.engine.sandboxes };
        let project = gate.setting.project.clone();
        let depth = gate.setting.lineage.as_ref().map_or(0, |lineage| lineage.ancestors.len() as u32);
        let need = Need { weight: self.weight, depth };
        let entered = match seat.is_none().then(|| share.enter(&project, need)) {
            Some(Ok(sandbox)) if stored.is_none() => return Ok(Ok(sandbox)),
            entered => entered,
        };
        place.take_if(|_| matches!(entered, Some(Ok(_))));
        let (cancel, waiting) = (gate.meter.cancel.clone(), async move {
            futures_util::future::OptionFuture::from(seat).await.transpose()?;
            match entered.unwrap_or_else(|| share.enter(&project, need)) {
                Ok(sandbox) => anyhow::Ok(sandbox),
                Err(line) => Ok(line.await?),
            }
        });
        Box::pin(async move {
            gate.recorder.sync(None).await?;
            stored.map(|stored| stored.send(()));
            let sandbox = cancel.run_until_cancelled(waiting).await.transpose()?;
            gate.meter.forgive();
            Ok(sandbox.ok_or_else(crate::meter::cancelled))
        })
        .await
    }

    /// What the run of `script` could use, as far as the operator still allows that.
    pub(crate) fn recorded_limits(&self, script: &Script) -> Option<Limits> {
        script
            .limits
            .map(|limits| Limits { budgets: limits.budgets.capped(&self.ceilings), ..limits }.with_usd(self.limits.usd))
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
            Ok(answer) => self.contracts.judge(answer, &gate.meter.budgets).map_err(Halt::reproducible),
            Err(trap) => Err(verdict::trapped(&trap, gate.panic.take(), &gate.meter.budgets)),
        };
        Ok((gate, verdict))
    }

    pub(crate) fn open(self: &Arc<Self>, mut task: Task) -> (Box<Gate>, task::Request) {
        let resumed = task.resumes.take().map(|resumption| *resumption);
        let limits = resumed
            .as_ref()
            .and_then(|resumed| self.recorded_limits(&resumed.script))
            .or(task.limits)
            .unwrap_or(self.limits);
        let timeouts = &self.agent.definition().task_surface.timeout_ms_per_class;
        let timeout = task.task_class.as_ref().and_then(|class| timeouts.get(class));
        let limits = timeout.map_or(limits, |most| limits.with_at_most(Budget::WallClock, *most));
        let meter = Meter::start(limits, task.cancel.clone());
        let (recorder, resumed) = match resumed {
            Some(mut resumed) => {
                let chain = std::mem::replace(&mut resumed.chain, Chain::new(task.id));
                (Recorder::new(chain, resumed.epoch, None, task.sink), Some(resumed))
            }
            None => (self.begin(&task, limits, meter.now()), None),
        };
        let own_tier = self.agent.definition().approval_for_effects(task.task_class.as_deref());
        let setting = Setting {
            context: task.context.clone(),
            history: task.continues.map(|earlier| earlier.messages).unwrap_or_default(),
            effect_tier: task.lineage.as_ref().map_or(own_tier, |lineage| lineage.approval.max(own_tier)),
            caller: task.caller,
            project: task.project,
            task_class: task.task_class,
            workflow: self.agent.manifest().workflow.as_ref().map(|_| self.agent.id().into()).or(task.workflow),
            no_wait: task.no_wait,
            memory: task.memory,
            team: task.team,
            lineage: task.lineage,
            trust: task.trust,
        };
        let mounts = Mounts::new(task.workspace, task.references, self.engine.scratch.clone(), limits.budgets);
        let mut gate = Box::new(Gate::new(self.clone(), meter, recorder, mounts, setting));
        if let Some(resumed) = resumed {
            gate.take_up(resumed);
        }
        (gate, task::Request { input: task.input, context: task.context })
    }

    /// A new thread, with its start record.
    fn begin(&self, task: &Task, limits: Limits, started_at: Time) -> Recorder {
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
        let chain = Chain::new(task.id.clone());
        let mut recorder = Recorder::new(chain, FIRST_EPOCH, Some(row), task.sink.clone());
        let is_narrowed = limits.budgets != self.limits.budgets;
        let narrowed =
            is_narrowed.then(|| serde_json::value::to_raw_value(&limits.budgets).expect("budgets serialise"));
        let body = body::Start {
            agent: &labels.id,
            version: &labels.version,
            digest: self.digest,
            project: &task.project,
            engine: &labels.engine,
            budgets: narrowed.as_ref().unwrap_or(&labels.budgets),
            usd_budget: limits.usd,
            definition: task.definition.as_deref(),
            tier: task.tier.as_deref().map(Into::into),
            allow_shell: self.has_shell(),
            continues: task.continues.as_ref().map(|earlier| earlier.run.as_str()),
            parent: task.parent.as_deref(),
            task: task.task_class.as_deref().map(Into::into),
            chosen_from: task.chosen_from.as_slice().into(),
            a2a: task
                .lineage
                .as_ref()
                .and_then(|lineage| lineage.peer.as_ref())
                .map(|peer| Cow::Borrowed(&peer.origin)),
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
        let budgets = store.data().meter.budgets;
        store.set_fuel(budgets[Budget::Fuel])?;
        self.contracts.check_request(&request, store.data().setting.task_class.as_deref())?;
        if store.data().following.as_ref().is_some_and(|following| !following.is_replay) {
            Box::pin(store.data_mut().clear_to_resume()).await?;
        }
        store.data_mut().tick()?;
        store.limiter(|gate| &mut gate.limiter);
        store.set_hostcall_fuel(
            budgets.limit(Budget::Payload).saturating_mul(2).saturating_add(HOSTCALL_SLACK) as usize
        );
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|mut store| {
            let fuel = store.as_context().get_fuel()?;
            store.data_mut().meter.set_left(Budget::Fuel, fuel);
            store.data_mut().tick()?;
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        store.set_max_component_handles(MAX_HANDLES);
        let guest = self.pre.instantiate_async(&mut *store).await?;
        let answer = guest.remit_agent_task().call_run(&mut *store, &request).await;
        // Only where a replay would have written the same, which is not so after a stop from outside.
        if answer
            .as_ref()
            .err()
            .is_none_or(|error| error.downcast_ref::<Trap>().is_some_and(|trap| *trap != Trap::StackOverflow))
        {
            store.data_mut().end_lines()?;
        }
        answer
    }
}
