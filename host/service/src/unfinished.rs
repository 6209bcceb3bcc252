//! Runs that wait for a person, or whose process died: answering, resuming and stopping them.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use remit_build::Package;
use remit_journal::proof::PublicKey;
use remit_journal::{Closing, Commit, Outcome, Payload, Reader, Record, RunEnd, Time, body, kind};
use remit_runtime::{Admitted, Pending, Purpose, Resumption, Said, Script, Task};
use remit_store::{Project, Run, Switch};

use crate::history::{Earlier, find_run, read_run_with, unended};
use crate::instance::Instance;
use crate::launch::{Caller, Launch, Observer, Setup};
use crate::proof::check_signature;
use crate::supervise::{covers, explain};

/// A run with no outcome, as its verified journal has it.
pub struct Unfinished {
    /// Its rows, as they were before its records were read.
    pub run: Run,
    /// What it has done.
    pub script: Script,
    records: Vec<Record>,
    reader: Reader,
    setup: Option<Setup>,
}

impl Unfinished {
    /// Reads the run that `name` means. A decision's id means its run.
    pub async fn read(project: &Project, name: &str) -> Result<Self> {
        let (unfinished, followed) = Self::read_chain(project, name).await?;
        followed.map(|()| unfinished)
    }

    /// Also says whether the script could be followed, which a run need not be to be cancelled.
    async fn read_chain(project: &Project, name: &str) -> Result<(Self, Result<()>)> {
        let mut followed = Ok(());
        let name = name.trim().strip_prefix("dec_").map_or(name, |id| id.split('_').next().unwrap_or(id));
        let mut run = find_run(project, name).await?;
        let (mut script, mut records, mut reader, mut setup) = (Script::default(), Vec::new(), Reader::default(), None);
        if run.end.is_none() {
            read_run_with(project, &mut run, &mut reader, |record, payloads| {
                setup = setup.take().or(payloads.get("setup"));
                let pushed = script.push(records.push_mut(record.clone()), payloads);
                if followed.is_ok() {
                    followed = pushed;
                }
                Ok(())
            })
            .await?;
        }
        if let Some(end) = &run.end {
            bail!("{} has ended already, as {}", run.run, end.ending);
        }
        let setup = setup.map(|json| serde_json::from_slice(&json)).transpose()?;
        Ok((Self { run, script, records, reader, setup }, followed))
    }

    /// Every run with no outcome that no process holds, oldest first.
    pub async fn idle(project: &Project) -> Result<Vec<Run>> {
        let runs = unended(project).await?;
        Ok(runs.into_iter().rev().filter(|run| !project.is_running(run)).collect())
    }

    /// How many records it has.
    pub fn length(&self) -> u64 {
        self.records.len() as u64
    }

    /// The open request that `name` means: its id, or its run's where that has just one.
    pub fn request(&self, name: &str) -> Result<&Pending> {
        match (self.script.pending.as_slice(), name.trim()) {
            (pending, id) if id.starts_with("dec_") => pending
                .iter()
                .find(|pending| pending.request.decision == id)
                .with_context(|| format!("{id} is not open; it may have been answered")),
            ([only], _) => Ok(only),
            (pending, _) => bail!("{} has {} open requests; `remit decisions` lists them", self.run.run, pending.len()),
        }
    }

    async fn take_over(&self, project: &Project) -> Result<i64> {
        ensure!(!project.is_running(&self.run), "{} is running in another process", self.run.run);
        project.take_over(&self.run).await
    }

    /// Ends the run as `cancelled`, without executing it.
    async fn cancel(self, project: &Project, keys: &[PublicKey], switch: &Switch) -> Result<()> {
        check_signature(project, &self.run, &self.records, keys).await?;
        let epoch = self.take_over(project).await?;
        let (run, by, ended_at) = (Arc::<str>::from(&*self.run.run), Arc::from(&*switch.by), Time::now());
        let (mut chain, mut records, mut why) = (self.reader.chain(run.clone()), Vec::new(), explain(switch));
        for intent in in_flight(&self.records) {
            let call = body::Call {
                status: Some(body::Status::Unknown),
                code: Some("unknown_result"),
                policy: None,
                ..intent
            };
            let doubt = format!("call {} to {} may have taken effect", call.call, call.import);
            records.push(chain.append(&by, kind::RESULT, ended_at, &call, [Payload::whole("message", &doubt)]));
            why = format!("{why}; {doubt}");
        }
        let end = body::End { ending: Outcome::Cancelled.into(), usage: self.script.usage(), stopped: true };
        let head =
            records.push_mut(chain.append(&by, kind::OUTCOME, ended_at, &end, [Payload::whole("message", &why)])).id;
        let closing = Some(Closing::End(RunEnd { ending: end.ending, usage: end.usage, head, ended_at }));
        project.commit(Commit { run: run.clone(), epoch, start: None, records, closing }).await?;
        project.hold_proposals(&run).await?;
        project.end_run(&run).await
    }
}

/// The intents of the effects that have no result.
fn in_flight(records: &[Record]) -> impl Iterator<Item = body::Call<'_>> {
    let mut open = BTreeMap::new();
    for (record, call) in records.iter().filter_map(|record| Some((record, record.body::<body::Call<'_>>().ok()?))) {
        if call.status.is_some() {
            open.remove(&call.call);
        } else if record.kind == kind::INTENT && call.correlation.is_some() && call.reserved.is_none() {
            open.insert(call.call, call);
        }
    }
    open.into_values()
}

/// Someone's taking up of a run.
pub struct Takeover {
    /// Their name.
    pub name: String,
    /// The request that they answer, and what they say.
    pub answer: Option<(String, Said)>,
    /// Follows the run, from its first record.
    pub observer: Option<Observer>,
    /// Ends the run as `cancelled`.
    pub cancel: remit_runtime::CancellationToken,
}

impl Instance {
    /// Takes over `unfinished`, and gives the rest of it to run. Everything that could refuse
    /// comes first, so that a refusal leaves the run and its requests as they were.
    pub async fn take_up(
        &self,
        project: &Project,
        unfinished: Unfinished,
        takeover: Takeover,
    ) -> Result<(Arc<Admitted>, Task)> {
        let Takeover { name, answer, observer, cancel } = takeover;
        let answer = match answer {
            None => None,
            Some((id, said)) => {
                let Pending { record, request, .. } = unfinished.request(&id)?;
                ensure!(
                    request.approvers.is_empty() || request.approvers.contains(&name),
                    "only {} may answer {}",
                    request.approvers.join(" or "),
                    request.decision
                );
                Some((*record, said))
            }
        };
        check_signature(project, &unfinished.run, &unfinished.records, &self.public_keys()?).await?;
        let start = &unfinished.records[0];
        // A run with no setup has no workspace, so its caller matters only by name, which is set below.
        let tenant =
            || Setup { caller: Caller::Tenant(unfinished.run.start.caller.to_string()), options: Default::default() };
        let Setup { caller, options } = unfinished.setup.clone().unwrap_or_else(tenant);
        let package = Package::read(project.component(unfinished.run.start.digest).await?)?;
        let agent = self.admit_for(Purpose::Run, project, package, &options, Some(start.clone())).await?;
        let continues = match start.body::<body::Start<'_>>()?.continues {
            Some(earlier) => Some(Earlier::read(project, earlier).await?.continuation),
            None => None,
        };
        let [input, context] = unfinished.script.request.clone();
        let mut task = self.task(
            project,
            &agent,
            Launch { caller, options, input, context, continues, cancel, observer: observer.clone() },
        )?;
        task.caller = unfinished.run.start.caller.clone();

        let epoch = unfinished.take_over(project).await?;
        let Unfinished { run, script, records, reader, .. } = unfinished;
        observer.inspect(|observer| observer(records));
        let by = remit_journal::did("operator", &name);
        task.resumes = Some(Box::new(Resumption { script, chain: reader.chain(run.run.into()), epoch, by, answer }));
        Ok((agent, task))
    }
}

impl Instance {
    /// Turns a kill switch on, and ends the waiting and dead runs that it covers. Running ones end themselves.
    /// One run that cannot be ended is an error, but spares no other.
    pub async fn kill(&self, project: &Project, switch: &Switch) -> Result<Vec<String>> {
        project.set_switch(switch).await?;
        let (keys, mut ended, mut faults) = (self.public_keys()?, Vec::new(), Vec::new());
        for run in Unfinished::idle(project).await? {
            let mut end = async || {
                let package = Package::read(project.component(run.start.digest).await?)?;
                if covers(switch, package.agent(), Some(&run.run)) {
                    Unfinished::read_chain(project, &run.run).await?.0.cancel(project, &keys, switch).await?;
                    project.lift_switch("run", &run.run).await?;
                    ended.push(run.run.clone());
                }
                anyhow::Ok(())
            };
            faults.extend(end().await.err().map(|error| format!("{}: {error:#}", run.run)));
        }
        ensure!(faults.is_empty(), "the switch is on, but could not end {}", faults.join("; "));
        Ok(ended)
    }
}
