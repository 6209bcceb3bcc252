//! Erases payloads: at once where `audit_mode` says so, and later by retention class.
//! Records stay, so what remains still verifies.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use remit_definition::Agent;
use remit_definition::spec::{AuditMode, RetentionClass};
use remit_definition::wit::MODEL;
use remit_journal::{Digest, Time, body, kind};
use remit_store::access::Settings;
use remit_store::{Project, Run, RunFilter};
use serde::Deserialize;

use crate::history::{find_run, read_run, unended};
use crate::instance::Instance;

const PAGE: u32 = 1000;
/// The days of each class.
const DAYS: [u32; 6] = [0, 1, 90, 365, 2557, 3653];

/// The operator's `[retention]` settings, in days.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    classes: BTreeMap<RetentionClass, u32>,
    labels: BTreeMap<String, u32>,
}

impl Retention {
    /// The microseconds for which a memory of `class` is kept. The operator can only shorten that.
    fn of_memory(&self, class: RetentionClass) -> i64 {
        i64::from(DAYS[class as usize].min(self.classes.get(&class).copied().unwrap_or(u32::MAX))) * Time::DAY
    }

    /// When a memory of `class` that is formed now expires.
    pub(crate) fn memory_expiry(&self, class: RetentionClass) -> Time {
        Time(Time::now().0 + self.of_memory(class))
    }

    /// How long `agent`'s payloads are kept. For ever, where it has a label with no period.
    fn days(&self, agent: &Agent) -> Option<u32> {
        let definition = agent.definition();
        let class = definition.memory_profile.retention_class.unwrap_or(RetentionClass::Operational);
        let by_class = self.classes.get(&class).copied().unwrap_or(DAYS[class as usize]);
        definition
            .policy_bindings
            .compliance_labels
            .iter()
            .try_fold(by_class, |days, label| Some(days.max(*self.labels.get(label)?)))
    }
}

/// What was due to be erased.
#[derive(Debug)]
pub struct Pruned {
    /// The runs whose payloads were.
    pub runs: Vec<String>,
    /// How many memories.
    pub memories: u64,
}

impl Instance {
    /// Erases what is past its retention, and finishes what dead processes have left of curating and forgetting.
    /// What fails is an error at the end, and spares nothing else.
    pub async fn prune(&self, project: &Project, dry_run: bool) -> Result<Pruned> {
        let mut whole = Ok(());
        if !dry_run {
            whole = self.settle_memory(project, "").await.and(self.finish_forgetting(project).await.map(drop));
        }
        let retention = &self.config().retention;
        let memories = project.expire(|class| retention.of_memory(class), dry_run).await?;
        let (needed, mut runs, mut before) = (continued(project).await?, Vec::new(), None);
        while let filter =
            (RunFilter { has_payloads: true, before: before.as_deref(), limit: PAGE, ..Default::default() })
            && let page = project.runs(filter).await?
            && let Some(last) = page.last()
        {
            before = Some(last.run.clone());
            for run in page.into_iter().filter(|run| !needed.contains(&run.run)) {
                match self.prune_run(project, &run, retention, dry_run).await {
                    Ok(is_due) => runs.extend(is_due.then_some(run.run)),
                    Err(error) => whole = whole.and(Err(error.context(run.run))),
                }
            }
        }
        if !dry_run && (memories > 0 || !runs.is_empty()) {
            project.purge().await?;
        }
        whole.map(|()| Pruned { runs, memories })
    }

    /// Says whether `run` is due.
    async fn prune_run(&self, project: &Project, run: &Run, retention: &Retention, dry_run: bool) -> Result<bool> {
        let Some(end) = &run.end else { return Ok(false) };
        let agent = self.definition(project, run.start.digest).await?;
        let is_due =
            retention.days(&agent).is_some_and(|days| end.ended_at.0 + i64::from(days) * Time::DAY <= Time::now().0);
        match (is_due, dry_run) {
            (true, false) => project.erase_all(&run.run).await?,
            (false, false) if is_thinned(&agent) => thin(project, &run.run, &agent).await?,
            _ => {}
        }
        Ok(is_due)
    }

    /// The same for every project of a shared instance. One that is suspended may be under investigation, and is left.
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

/// Whether an `audit_mode` of `agent` keeps less than all. A compliance label keeps everything.
pub(crate) fn is_thinned(agent: &Agent) -> bool {
    let definition = agent.definition();
    definition.policy_bindings.compliance_labels.is_empty()
        && definition.tool_permissions.iter().any(|entry| entry.audit_mode != AuditMode::Full)
}

/// Erases what a finished run's `audit_mode`s do not keep.
pub(crate) async fn thin(project: &Project, run: &str, agent: &Agent) -> Result<()> {
    let modes: HashMap<_, _> = agent
        .tools()
        .filter(|(_, tool)| tool.audit != AuditMode::Full)
        .map(|(import, tool)| (import, tool.audit))
        .collect();
    #[derive(Deserialize)]
    struct Concerns {
        #[serde(default)]
        import: String,
    }
    let (mut erased, mut kept, mut records) = (HashSet::<Digest>::new(), HashSet::new(), Vec::new());
    read_run(project, &mut find_run(project, run).await?, |record, payloads| {
        let Concerns { import } = record.body()?;
        // A transcript repeats what tools were given, and what they gave.
        let is_transcript =
            import == MODEL || record.kind == kind::CALL && record.body.contains(r#""function":"brief""#);
        let mode = modes.get(import.as_str()).or(is_transcript.then_some(&AuditMode::None));
        for name in payloads.names() {
            let goes = mode.is_some_and(|mode| name != "message" || *mode == AuditMode::None);
            if goes { &mut erased } else { &mut kept }.extend(payloads.digests(name));
        }
        records.push(record.clone());
        Ok(())
    })
    .await?;
    // Equal parts are stored once, so one that is to be kept anywhere stays.
    erased.retain(|digest| !kept.contains(digest));
    let thinned = records.iter().map(|record| (record, record.parts_without(|digest| erased.contains(digest))));
    let thinned: Vec<_> = thinned
        .filter(|(record, parts)| parts.len() < record.parts.len())
        .map(|(record, parts)| (record.clock, parts))
        .collect();
    if !thinned.is_empty() {
        project.erase(run, thinned).await?;
        project.purge().await?;
    }
    Ok(())
}
