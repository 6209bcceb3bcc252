//! One run, from its start record through a fresh sandbox to its sealed outcome.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use remit_connect::check_json;
use remit_definition::spec::{Mount, ValidatorPhase};
use remit_definition::{Budget, Capability};
use remit_journal::{Envelope, Outcome, Payload, RunEnd, RunStart, Usage, body, kind};
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;
use wasmtime::{Store, UpdateDeadline};

use crate::admission::Admitted;
use crate::bindings::task;
use crate::gate::{Gate, Setting};
use crate::halt::Halt;
use crate::meter::Meter;
use crate::mount::{Directory, Mounts};
use crate::recorder::{Recorder, Sink};
use crate::verdict::{self, Completed};

/// Room, beyond two payloads, for the small arguments of one call.
const HOSTCALL_SLACK: u64 = 64 << 10;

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
    /// The conversation to go on with.
    pub continues: Option<Continuation>,
    /// How the caller set the run up, as JSON, to be recorded with it.
    pub setup: Option<String>,
    /// Ends the run as `cancelled`.
    pub cancel: CancellationToken,
    /// Takes the run's records.
    pub sink: Arc<dyn Sink>,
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

    /// Runs `task` to its outcome, which is durable by the time that it is returned.
    /// An error means that the task was refused, or that its journal could not be written.
    pub async fn run(self: &Arc<Self>, task: Task) -> Result<Envelope> {
        self.accept(&task)?;
        let sandbox = self.engine.sandboxes.acquire().await?;
        let (gate, request) = self.open(task);
        let mut store = Store::new(&self.engine.wasm, gate);
        let answer = self.execute(&mut store, request).await;
        let fuel = self.budgets[Budget::Fuel] - store.get_fuel()?;
        let mut gate = store.into_data();
        drop(sandbox);

        let unknown = gate.settle().await;
        let verdict = match answer {
            Ok(answer) => self.contracts.judge(answer, &self.budgets),
            Err(trap) => Err(verdict::trapped(&trap, gate.panic.take(), &self.budgets)),
        };
        let verdict = match (verdict, unknown) {
            (Ok(_), Some(unknown)) => Err(unknown),
            (Err(halt), Some(unknown)) => Err(Halt { message: format!("{halt}; {unknown}"), ..halt }),
            (verdict, None) => verdict,
        };
        gate.mounts.close().await;
        self.seal(gate, verdict, fuel).await
    }

    fn open(self: &Arc<Self>, task: Task) -> (Gate, task::Request) {
        let (meter, labels) = (Meter::start(self.budgets, task.cancel), &self.labels);
        let started_at = meter.now();
        let row = RunStart {
            parent: None,
            agent: labels.id.clone(),
            version: labels.version.clone(),
            digest: self.digest,
            caller: task.caller.clone(),
            engine: labels.engine.clone(),
            started_at,
        };
        let mut recorder = Recorder::new(format!("run_{}", ulid::Ulid::generate()).into(), row, task.sink);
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
        };
        let setup = task.setup.as_ref().map(|setup| Payload::whole("setup", setup));
        let payloads = [Payload::whole("input", &task.input), Payload::whole("context", &task.context)];
        recorder.append(&task.caller, kind::START, started_at, &body, payloads.into_iter().chain(setup));
        let mounts = Mounts::new(task.workspace, self.engine.scratch.clone(), self.budgets);
        let setting = Setting {
            context: task.context.clone(),
            history: task.continues.map(|earlier| earlier.messages).unwrap_or_default(),
        };
        (
            Gate::new(self.clone(), meter, recorder, mounts, setting),
            task::Request { input: task.input, context: task.context },
        )
    }

    async fn execute(
        &self,
        store: &mut Store<Gate>,
        request: task::Request,
    ) -> wasmtime::Result<Result<task::Completion, task::Stop>> {
        store.set_fuel(self.budgets[Budget::Fuel])?;
        self.contracts.check_request(&request)?;
        store.data().meter.check()?;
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

    async fn seal(&self, mut gate: Gate, verdict: Result<Completed, Halt>, fuel: u64) -> Result<Envelope> {
        let (ending, message, result, quality) = match verdict {
            Ok(Completed { result, quality }) => (Outcome::Completed.into(), None, Some(result), quality),
            Err(Halt { ending, message }) => (ending, Some(message), None, None),
        };
        for (validator, verdict) in
            result.iter().flat_map(|result| self.contracts.validate(ValidatorPhase::PostAcceptance, result.get()))
        {
            let body = body::Validation { validator: validator.into(), passed: verdict.is_ok() };
            // These only record, so not even a full journal lets one change the outcome.
            drop(gate.record(
                kind::VALIDATION,
                &body,
                verdict.as_ref().err().map(|cause| Payload::whole("message", cause)),
            ));
        }
        let (meter, did) = (&gate.meter, &self.labels.did);
        let usage = Usage {
            fuel,
            wall_ms: meter.used(Budget::WallClock),
            calls: meter.used(Budget::Calls),
            tokens: meter.used(Budget::Tokens),
            usd: (meter.usd * 1e9).round() / 1e9,
        };
        let ended_at = meter.now();
        let why = message.as_ref().map(|message| Payload::whole("message", message));
        if ending.outcome == Outcome::Blocked {
            gate.recorder.append(did, kind::COERCION, ended_at, &ending, why);
        }
        let results = [("result", &result), ("quality", &quality)];
        let results = results.into_iter().filter_map(|(name, json)| Some(Payload::whole(name, json.as_ref()?.get())));
        let body = body::End { ending, usage };
        let head = gate.recorder.append(did, kind::OUTCOME, ended_at, &body, results.chain(why)).id;
        gate.recorder.sync(Some(RunEnd { ending: body.ending.clone(), usage, head, ended_at })).await?;
        Ok(Envelope {
            run: gate.recorder.run().clone(),
            agent: self.labels.id.clone(),
            version: self.labels.version.clone(),
            digest: self.digest,
            ending: body.ending,
            message,
            result,
            quality,
            usage,
        })
    }
}
