//! The work that any node may pick up, from the store's queue.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use remit_journal::decision::Request;
use remit_journal::{Commit, Time, did, kind};
use remit_runtime::CancellationToken;
use remit_store::queue::Job;
use remit_store::{Project, Run};
use serde_json::{Value, json};

use crate::access::Refusal;
use crate::instance::{Instance, LOCAL_PROJECT};
use crate::unfinished::{Takeover, Unfinished, cancellation};

const SWEEP: Duration = Duration::from_secs(1);
/// How long a run that was handed to the queue is left to it, before it is handed over again.
const HANDOVER_LIFE: Duration = Duration::from_secs(15);
const JOBS_AT_ONCE: usize = 16;
const KEY_LIFE_MICROS: i64 = crate::retention::DAY;

/// A job for when each request in `commit` lapses.
pub(crate) fn expiries<'a>(project: &'a Project, commit: &'a Commit) -> impl Iterator<Item = Job> + 'a {
    let requests =
        commit.records.iter().filter(|record| record.kind == kind::REQUEST && **project.name() != *LOCAL_PROJECT);
    requests.filter_map(|record| record.body::<Request>().ok()).map(|request| Job {
        payload: json!({ "take_up": commit.run, "lapsed": request.decision }),
        key: request.decision,
        run_at: Time(request.expires_at),
    })
}

impl Instance {
    /// Picks up the work that any node may do, until `stop`: dead nodes' runs, lapsed requests and webhooks.
    pub async fn work(self, stop: CancellationToken) -> Result<()> {
        let instance = self.clone();
        let handle = move |project, job| {
            let instance = instance.clone();
            Box::pin(async move { instance.do_job(project, job).await }) as _
        };
        let sweeping = async {
            let mut handed = HashMap::new();
            loop {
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
                let job = Job { key: run.run.clone(), payload: json!({ "take_up": run.run }), run_at: Time::now() };
                store.project(&project).enqueue(job).await?;
            }
            handed.insert(run.run, since.copied().unwrap_or_else(Instant::now));
        }
        store.drop_keys(Time(Time::now().0 - KEY_LIFE_MICROS)).await
    }

    /// Whether no live run has `run` in hand, as one has its guard's and its curator's.
    async fn is_unattended(&self, project: &Project, run: &str) -> Result<bool> {
        let parent = project.run(run).await?.and_then(|run| run.start.parent);
        Ok(parent.is_none_or(|parent| !self.0.node.state().live.contains_key(&parent)))
    }

    async fn do_job(&self, project: Project, job: Value) -> Result<()> {
        let Some(id) = job["take_up"].as_str() else { return self.deliver(&project, job).await };
        let Some(run) = project.run(id).await?.filter(|run| run.end.is_none()) else { return Ok(()) };
        match job["lapsed"].as_str() {
            None if project.is_running(&run) || run.is_waiting() => Ok(()),
            None => self.revive(&project, run).await,
            Some(decision) => match Unfinished::read(&project, id).await?.request(decision) {
                Ok(pending) => {
                    ensure!(
                        pending.request.expires_at <= Time::now().0,
                        "{decision} has not lapsed by this node's clock"
                    );
                    self.go_on(&project, run).await
                }
                Err(_) => Ok(()),
            },
        }
    }

    /// Goes on with a run whose process died, unless it was only part of another's work or has been told to stop.
    async fn revive(&self, project: &Project, run: Run) -> Result<()> {
        let host = did("host", "remit");
        if let Some(parent) = &run.start.parent {
            let has_ended = project.run(parent).await?.is_none_or(|parent| parent.end.is_some());
            return if has_ended { self.end_idle(project, &run, &cancellation(&run.run, &host)).await } else { Ok(()) };
        }
        let Err(error) = self.go_on(project, run.clone()).await else { return Ok(()) };
        match error.downcast_ref::<Refusal>().map(|refusal| refusal.code) {
            Some("kill_switch") => self.end_idle(project, &run, &cancellation(&run.run, &host)).await,
            Some("run_is_held" | "run_ended" | "project_suspended") => Ok(()),
            _ => Err(error.context(run.run)),
        }
    }

    async fn go_on(&self, project: &Project, run: Run) -> Result<()> {
        let (held, by) = (self.hold(&run.run.as_str().into()), did("host", "remit"));
        let takeover =
            Takeover { name: String::new(), by, answer: None, observer: None, cancel: CancellationToken::new() };
        let (agent, task) = self.take_up(project, Unfinished::read(project, &run.run).await?, takeover).await?;
        self.set_going(project, agent, task, held, false).await.map(drop)
    }
}
