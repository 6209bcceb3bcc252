//! Ends runs that no process holds, without executing them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use remit_journal::{Closing, Commit, Outcome, Payload, Record, RunEnd, Time, body, kind};
use remit_store::{Project, Run, Switch};

use super::Unfinished;
use crate::history::find_run;
use crate::instance::Instance;
use crate::proof::check_signature;
use crate::switches::{covers, explain};

const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(50);

/// The intents of the effects that have no result.
fn in_flight(records: &[Record]) -> impl Iterator<Item = body::Call<'_>> {
    let mut open = BTreeMap::new();
    for (record, call) in records.iter().filter_map(|record| Some((record, record.body::<body::Call<'_>>().ok()?))) {
        if call.status.is_some() {
            open.remove(&call.call);
        } else if record.kind == kind::INTENT && call.may_be_effect() {
            open.insert(call.call, call);
        }
    }
    open.into_values()
}

/// The order from `by` to stop one run.
pub(crate) fn cancellation(run: &str, by: &str) -> Switch {
    Switch { kind: "run".into(), name: run.into(), by: by.into(), at: Time::now() }
}

impl Instance {
    /// Ends `run` as `cancelled`.
    pub(crate) async fn end_idle(&self, project: &Project, run: &Run, switch: &Switch) -> Result<()> {
        let (_held, project) = (self.hold(&run.run.as_str().into()), &project.for_host());
        let (mut unfinished, _) = Unfinished::read_chain(project, &run.run).await?;
        check_signature(project, &unfinished.run, &unfinished.records, &self.public_keys()?).await?;
        let epoch = unfinished.take_over(project).await?;
        let (id, by, ended_at) = (Arc::<str>::from(&*run.run), Arc::from(&*switch.by), Time::now());
        let (mut chain, mut records, mut why) = (unfinished.reader.chain(id.clone()), Vec::new(), explain(switch));
        for loan in std::mem::take(&mut unfinished.script.loans).values() {
            let settlement = self.dismiss(project, loan, Arc::clone(&by)).await?;
            records.push(chain.append(&by, kind::CHILD_OUTCOME, ended_at, &settlement, None));
            unfinished.script.settle(&settlement);
        }
        for intent in in_flight(&unfinished.records) {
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
        let end = body::End { ending: Outcome::Cancelled.into(), usage: unfinished.script.usage(), stopped: true };
        let head =
            records.push_mut(chain.append(&by, kind::OUTCOME, ended_at, &end, [Payload::whole("message", &why)])).id;
        let closing = Some(Closing::End(RunEnd { ending: end.ending, usage: end.usage, head, ended_at }));
        let commit = Commit { run: id, epoch, start: None, records, closing };
        let jobs = crate::node::follow_ups(project, &commit);
        let (commit, _) = project.commit_with(commit, jobs).await?;
        self.0.growth.see(project, &commit);
        project.lift_cancellation(&run.run).await?;
        project.hold_proposals(&run.run).await?;
        project.end_run(&run.run).await?;
        let agent = self.definition(project, run.start.digest).await?;
        self.0.telemetry.see(project.name(), &agent, &commit);
        if crate::audit_mode::is_thinned(&agent) {
            crate::audit_mode::thin(project, &run.run, &agent).await?;
        }
        Ok(())
    }

    /// Cancels a run and waits for its end. False where it had ended already.
    pub(crate) async fn stop(&self, project: &Project, run: &str, by: &str) -> Result<bool> {
        let (started, mut was_unended) = (Instant::now(), false);
        while find_run(project, run).await?.end.is_none() {
            ensure!(started.elapsed() < PATIENCE, "{run} has not stopped; try again");
            if self.kill(project, &cancellation(run, by)).await?.is_empty() {
                tokio::time::sleep(POLL).await;
            }
            was_unended = true;
        }
        if was_unended {
            project.lift_cancellation(run).await?;
        }
        Ok(was_unended)
    }

    /// Turns a switch on for the host's own ends, and enforces it.
    pub(crate) async fn kill(&self, project: &Project, switch: &Switch) -> Result<Vec<String>> {
        let mut transaction = project.begin().await?;
        transaction.set_switch(switch).await?;
        transaction.commit().await?;
        self.enforce(project, switch).await
    }

    /// Ends the waiting and dead runs that a switch, which is on, covers. Running ones end themselves.
    /// One run that cannot be ended is an error, but spares no other.
    pub(crate) async fn enforce(&self, project: &Project, switch: &Switch) -> Result<Vec<String>> {
        self.0.switchboard.refresh(Duration::ZERO).await?;
        let idle = match switch.kind.as_str() {
            "run" => Vec::from_iter(
                project.run(&switch.name).await?.filter(|run| run.end.is_none() && !project.is_running(run)),
            ),
            _ => Unfinished::idle(project).await?,
        };
        let (mut ended, mut faults) = (Vec::new(), Vec::new());
        for run in idle {
            let end = async {
                if covers(switch, &*self.definition(project, run.start.digest).await?, Some(&run.run)) {
                    self.end_idle(project, &run, switch).await?;
                    ended.push(run.run.clone());
                }
                anyhow::Ok(())
            };
            // One that somebody has just taken up sees the switch at its first commit.
            let fault = end.await.err().filter(|error| !error.is::<crate::access::Refusal>());
            faults.extend(fault.map(|error| format!("{}: {error:#}", run.run)));
        }
        let detail = format!("the switch is on, but could not end {}", faults.join("; "));
        ensure!(faults.is_empty(), crate::access::Refusal::conflict("not_ended", detail));
        Ok(ended)
    }
}
