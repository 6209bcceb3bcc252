//! Erases payloads and memories by their retention class. Records stay, so what remains still verifies.
//!
//! Nothing is due unless a definition, an import or the operator has said for how long it is kept.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use remit_definition::Agent;
use remit_definition::spec::RetentionClass;
use remit_journal::{Time, body};
use remit_store::access::Settings;
use remit_store::{Project, Run, RunFilter};
use serde::Deserialize;

use crate::audit_mode::{is_thinned, thin};
use crate::delegation::heir_of;
use crate::history::unended;
use crate::instance::Instance;
use crate::runs::CONVERSATION;

const PAGE: u32 = 1000;
/// The days of each class.
const DAYS: [u32; 6] = [0, 1, 90, 365, 2557, 3653];
pub(crate) const NEVER: Time = Time(i64::MAX);

/// The operator's `[retention]` settings, in days.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    classes: BTreeMap<RetentionClass, u32>,
    labels: BTreeMap<String, u32>,
    /// For what has no class, which is otherwise kept for ever.
    unclassed: Option<u32>,
}

impl Retention {
    fn days_of(&self, class: Option<RetentionClass>) -> Option<u32> {
        class.map_or(self.unclassed, |class| Some(*self.classes.get(&class).unwrap_or(&DAYS[class as usize])))
    }

    /// How long a memory of `class` is kept. The operator can only shorten that.
    fn days_of_memory(&self, class: Option<RetentionClass>) -> Option<u32> {
        self.days_of(class).map(|days| class.map_or(days, |class| days.min(DAYS[class as usize])))
    }

    /// When a memory of `class` that is formed now expires.
    pub(crate) fn memory_expiry(&self, class: Option<RetentionClass>) -> Time {
        self.days_of_memory(class).map_or(NEVER, |days| in_days(days.into()))
    }

    /// How long payloads of `class` are kept under the labels of `agents`. For ever, where a label has no period.
    fn days(&self, class: Option<RetentionClass>, agents: &[Arc<Agent>]) -> Option<u32> {
        let days = self.days_of(class)?;
        let mut labels = agents.iter().flat_map(|agent| &agent.definition().policy_bindings.compliance_labels);
        labels.try_fold(days, |days, label| Some(days.max(*self.labels.get(label)?)))
    }
}

pub(crate) fn class_of(agent: &Agent) -> Option<RetentionClass> {
    agent.definition().memory_profile.retention_class
}

/// What was due to be erased.
#[derive(Debug)]
pub struct Pruned {
    /// The runs whose payloads were.
    pub runs: Vec<String>,
    /// How many memories.
    pub memories: u64,
    /// How many of people's messages in threads.
    pub messages: u64,
}

/// When this process last began to prune each project without a fault. It has seen to the `audit_mode` of every run that had
/// ended a while before, which takes reading the run whole.
#[derive(Default)]
pub(crate) struct LastPruned(Mutex<HashMap<Arc<str>, Time>>);

impl LastPruned {
    /// For other nodes' clocks, and commits that were on their way.
    const MARGIN: i64 = Time::DAY / 24;

    fn times(&self) -> MutexGuard<'_, HashMap<Arc<str>, Time>> {
        self.0.lock().expect("nothing panics under this lock")
    }

    fn has_seen(&self, project: &Project, ended_at: Time) -> bool {
        self.times().get(project.name()).is_some_and(|pruned| ended_at.0 + Self::MARGIN < pruned.0)
    }
}

pub(crate) fn in_days(days: i64) -> Time {
    Time(Time::now().0.saturating_add(days.saturating_mul(Time::DAY)))
}

fn days_ago(days: u32) -> Time {
    in_days(-i64::from(days))
}

impl Instance {
    /// Erases what is past its retention, and finishes what dead processes have left of curating and forgetting.
    /// What fails is an error at the end, and spares nothing else.
    pub async fn prune(&self, project: &Project, dry_run: bool) -> Result<Pruned> {
        let (mut whole, began) = (Ok(()), Time::now());
        if !dry_run {
            whole = self.settle_memory(project, "").await.and(self.finish_forgetting(project).await.map(drop));
        }
        let retention = &self.config().retention;
        let memories = project.expire(|class| retention.days_of_memory(class).map(days_ago), dry_run).await?;
        let messages = match retention.unclassed {
            Some(days) => project.expire_threads(CONVERSATION, days_ago(days), dry_run).await?,
            None => 0,
        };
        let (needed, mut runs, mut before) = (continued(project).await?, Vec::new(), None);
        while let filter =
            (RunFilter { has_payloads: true, before: before.as_deref(), limit: PAGE, ..Default::default() })
            && let page = project.runs(filter).await?
            && let Some(last) = page.last()
        {
            before = Some(last.run.clone());
            for run in page {
                match self.prune_run(project, &run, needed.contains(&run.run), dry_run).await {
                    Ok(is_due) => runs.extend(is_due.then_some(run.run)),
                    Err(error) => whole = whole.and(Err(error.context(run.run))),
                }
            }
        }
        if !dry_run && (memories + messages > 0 || !runs.is_empty()) {
            project.purge().await?;
        }
        if !dry_run && whole.is_ok() {
            self.0.last_pruned.times().insert(project.name().clone(), began);
        }
        whole.map(|()| Pruned { runs, memories, messages })
    }

    /// Says whether `run` is due.
    async fn prune_run(&self, project: &Project, run: &Run, is_needed: bool, dry_run: bool) -> Result<bool> {
        let Some(ended_at) = run.end.as_ref().map(|end| end.ended_at) else { return Ok(false) };
        let agent = self.definition(project, run.start.digest).await?;
        let is_due =
            !is_needed && self.days_kept(project, run, &agent).await?.is_some_and(|days| ended_at <= days_ago(days));
        match (is_due, dry_run) {
            (true, false) => project.erase_all(&run.run).await?,
            // Its process may have died before it could do this.
            (false, false) if is_thinned(&agent) && !self.0.last_pruned.has_seen(project, ended_at) => {
                thin(project, &run.run, &agent).await?
            }
            _ => {}
        }
        Ok(is_due)
    }

    /// A child or a guard holds copies of what it served. So with no class, it has the nearest one above it, and all the labels.
    async fn days_kept(&self, project: &Project, run: &Run, agent: &Arc<Agent>) -> Result<Option<u32>> {
        let (mut class, mut agents, mut child) = (class_of(agent), vec![agent.clone()], run.clone());
        // A conversation that was handed over is its heir's own.
        let mut is_heir = false;
        while class_of(agent).is_none()
            && let Some(parent) = &child.start.parent
            && let Some(mut parent) = project.run(parent).await?
        {
            let served = agents.push_mut(self.definition(project, parent.start.digest).await?);
            if class.is_none() && !is_heir {
                is_heir =
                    served.definition().handover.is_some() && heir_of(project, &mut parent).await? == Some(child.run);
                class = class_of(served).filter(|_| !is_heir);
            }
            child = parent;
        }
        Ok(self.config().retention.days(class, &agents))
    }

    /// Prunes every project of a shared instance. One that is suspended may be under investigation, and is left.
    pub(crate) async fn prune_all(&self) -> Result<()> {
        let mut after = String::new();
        while let Some(Settings { name, suspended, .. }) = self.store().project_settings(&after, 1).await?.pop() {
            if !suspended && let Err(error) = self.prune(&self.store().project(&name), false).await {
                tracing::error!(project = name, "not all was pruned: {error:#}");
            }
            after = name;
        }
        Ok(())
    }
}

/// The runs that an unfinished one could not be resumed without: its children, and the one whose conversation it goes on with.
async fn continued(project: &Project) -> Result<HashSet<String>> {
    let mut runs = HashSet::new();
    for run in unended(project).await? {
        let children =
            project.runs(RunFilter { parent: Some(&run.run), limit: u32::MAX, ..Default::default() }).await?;
        runs.extend(children.into_iter().map(|child| child.run));
        if let Some(start) = project.records(&run.run, 0).await?.first() {
            runs.extend(start.body::<body::Start<'_>>()?.continues.map(String::from));
        }
    }
    Ok(runs)
}
