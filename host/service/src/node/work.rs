//! The work that any node may pick up, from the store's queue.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use remit_journal::decision::Request;
use remit_journal::{Closing, Commit, Time, host_did, kind};
use remit_runtime::CancellationToken;
use remit_store::Project;
use remit_store::queue::Job;
use serde_json::{Value, json};

use crate::access::{INSTANCE, Refusal};
use crate::instance::{Instance, LOCAL_PROJECT};
use crate::quota::Growth;
use crate::unfinished::cancellation;

const SWEEP: Duration = Duration::from_secs(1);
/// How long a run that was handed to the queue is left to it, before it is handed over again.
const HANDOVER_LIFE: Duration = Duration::from_secs(15);
const WAKE_AFTER_MICROS: i64 = 2_000_000;
const PRUNE: &str = "prune";
const JOBS_AT_ONCE: usize = 16;
const KEY_LIFE_MICROS: i64 = Time::DAY;

/// A job for when each request in `commit` lapses. And where it ends a run that was taken up, perhaps without its
/// parent, one to wake that, in case this process dies before it has.
pub(crate) fn follow_ups(project: &Project, commit: &Commit) -> Vec<Job> {
    let requests = commit.records.iter().filter(|record| record.kind == kind::REQUEST);
    let lapses = requests.filter_map(|record| record.body::<Request>().ok()).map(|request| Job {
        payload: json!({ "take_up": commit.run, "lapses_at": request.expires_at }),
        key: request.decision,
        run_at: Time(request.expires_at),
    });
    let wake = (commit.epoch > 1 && matches!(commit.closing, Some(Closing::End(_)))).then(|| Job {
        payload: json!({ "take_up": commit.run }),
        key: format!("{} ended", commit.run),
        run_at: Time(Time::now().0 + WAKE_AFTER_MICROS),
    });
    lapses.chain(wake).filter(|_| **project.name() != *LOCAL_PROJECT).collect()
}

impl Instance {
    /// Picks up the work that any node may do, until `stop`: dead nodes' runs, lapsed requests, webhooks and pruning.
    pub async fn work(self, stop: CancellationToken) -> Result<()> {
        let instance = self.clone();
        let handle = move |project, job| {
            let instance = instance.clone();
            Box::pin(async move { instance.do_job(project, job).await }) as _
        };
        let sweeping = async {
            let (mut handed, mut planned) = (HashMap::new(), 0);
            loop {
                let tomorrow = Time::now().0 / Time::DAY + 1;
                if planned != tomorrow && self.plan_pruning(tomorrow).await.is_ok() {
                    planned = tomorrow;
                }
                if let Err(error) = self.sweep(&mut handed).await {
                    tracing::warn!("cannot look for interrupted runs: {error:#}");
                }
                tokio::time::sleep(SWEEP).await;
            }
        };
        tokio::select! {
            worked = self.store().work(JOBS_AT_ONCE, handle, stop.cancelled_owned()) => worked,
            never = sweeping => never,
        }
    }

    /// Every node asks for the same job, so one of them does it.
    async fn plan_pruning(&self, day: i64) -> Result<()> {
        let job = Job { key: format!("prune {day}"), payload: json!(PRUNE), run_at: Time(day * Time::DAY) };
        self.store().project(INSTANCE).enqueue(job).await
    }

    /// Lets go of the runs that this process has lost, and hands those that nobody holds to the queue.
    async fn sweep(&self, handed: &mut HashMap<String, Instant>) -> Result<()> {
        let store = self.store();
        for (project, run) in store.held().await? {
            if !self.0.node.state().live.contains_key(run.as_str())
                && self.is_unattended(&store.project(&project), &run).await?
            {
                store.project(&project).release(&run).await?;
            }
        }
        let abandoned = store.abandoned().await?;
        let before = std::mem::take(handed);
        for (project, run) in abandoned.into_iter().filter(|(project, _)| project != LOCAL_PROJECT) {
            let since = before.get(&run.run).filter(|since| since.elapsed() < HANDOVER_LIFE);
            if since.is_none() {
                // As if long overdue, so that no backlog of webhooks goes first.
                let job = Job { key: run.run.clone(), payload: json!({ "take_up": run.run }), run_at: Time(0) };
                store.project(&project).enqueue(job).await?;
            }
            handed.insert(run.run, since.copied().unwrap_or_else(Instant::now));
        }
        self.0.growth.count(store, Growth::SLIGHT).await?;
        store.drop_keys(Time(Time::now().0 - KEY_LIFE_MICROS)).await
    }

    /// Whether no live run has `run` in hand, as one has its guard's and its curator's.
    async fn is_unattended(&self, project: &Project, run: &str) -> Result<bool> {
        let parent = project.run(run).await?.and_then(|run| run.start.parent);
        Ok(parent.is_none_or(|parent| !self.0.node.state().live.contains_key(&parent)))
    }

    async fn do_job(&self, project: Project, job: Value) -> Result<()> {
        if job == PRUNE {
            return self.prune_all().await;
        }
        let Some(id) = job["take_up"].as_str() else { return self.deliver(&project, job).await };
        ensure!(job["lapses_at"].as_i64() <= Some(Time::now().0), "the request has not lapsed by this node's clock");
        let Some(run) = self.next_due(&project, id).await? else { return Ok(()) };
        let held = self.hold(&run.run.as_str().into());
        match self.resume(&project, &run, CancellationToken::new()).await {
            Ok(Some((agent, task))) => self.set_going(&project, agent, task, held, false).await.map(drop),
            Ok(None) => Ok(()),
            Err(error) => match error.downcast_ref::<Refusal>().map(|refusal| refusal.code) {
                Some("kill_switch" | "caller_demoted") => {
                    self.end_idle(&project, &run, &cancellation(&run.run, &host_did())).await
                }
                Some("project_suspended") => Ok(()),
                _ => Err(error.context(run.run)),
            },
        }
    }
}
