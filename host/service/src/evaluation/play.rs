//! Runs one case: to its end, or to a request that the case has no answer to.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use futures_util::future::BoxFuture;
use remit_definition::spec::Mount;
use remit_definition::{Budget, Capability};
use remit_journal::decision::Verdict;
use remit_journal::{Commit, Digest, Outcome, Reader, Record, did};
use remit_runtime::{Admitted, Directory, Discard, Pending, Protection, Resumption, Said, Script, Sink, Task};
use serde_json::Value;
use tempfile::TempDir;

use super::bench::Bench;
use super::case::{Answer, Case};
use super::trace::{Seen, Trace};

const DEFAULT_PERSON: &str = "tester";
/// No case waits for the outside world, so none has a reason to take longer.
const MAX_TIME: Duration = Duration::from_secs(60);
/// A case's records are kept in memory.
const MAX_JOURNAL_MB: u64 = 64;
const MAX_FILES_MB: u64 = 64;

#[derive(Default)]
struct Kept(Mutex<Vec<Record>>);

impl Sink for Kept {
    fn commit(&self, commit: Commit) -> BoxFuture<'static, Result<()>> {
        self.0.lock().expect("nothing panics under this lock").extend(commit.records);
        Box::pin(async { Ok(()) })
    }

    fn for_child(&self, _: &Arc<Admitted>) -> Arc<dyn Sink> {
        Arc::new(Discard)
    }
}

impl Kept {
    fn read(&self) -> Result<(Reader, Script, Trace)> {
        let (mut reader, mut script, mut trace) = <(Reader, Script, Trace)>::default();
        for record in self.0.lock().expect("nothing panics under this lock").iter() {
            let payloads = reader.push(record)?;
            script.push(record, &payloads)?;
            trace.push(record, &payloads)?;
        }
        Ok((reader, script, trace))
    }
}

/// The directories of one case, which go when it does.
struct Files {
    workspace: Option<Arc<Directory>>,
    references: Vec<(Mount, Arc<Directory>)>,
    _folder: TempDir,
}

impl Bench {
    /// Runs `case`. An error is the first way in which it fails.
    pub async fn run(self: &Arc<Self>, case: Case) -> Result<()> {
        let (unstubbed, kept) = (Arc::new(OnceLock::new()), Arc::new(Kept::default()));
        let (bench, noted) = (self.clone(), unstubbed.clone());
        let (case, agent, files) = tokio::task::spawn_blocking(move || {
            let (case, agent) = bench.admit(case, &noted)?;
            let files = bench.lay_out(&case.files, &agent)?;
            anyhow::Ok((case, agent, files))
        })
        .await??;
        let limits = (agent.limits().with_at_most(Budget::WallClock, MAX_TIME.as_millis() as u64))
            .with_at_most(Budget::Journal, MAX_JOURNAL_MB)
            .with_at_most(Budget::Storage, MAX_FILES_MB);
        let json = |value: &Option<Value>| value.as_ref().map_or("{}".into(), Value::to_string);
        let new_task = || Task {
            input: json(&case.input),
            context: json(&case.context),
            limits: Some(limits),
            task_class: case.task.clone(),
            workflow: case.workflow.clone(),
            no_wait: case.no_wait,
            workspace: files.workspace.clone(),
            references: files.references.clone(),
            ..Task::new(person(case.caller.as_deref()), self.project.clone(), kept.clone())
        };

        let (mut task, mut answers, mut epoch) = (new_task(), case.answers.iter().collect::<Vec<_>>(), 1);
        loop {
            // A caller who gives up stops the run, wherever it is executing.
            let _stop = task.cancel.clone().drop_guard();
            let envelope = agent.run(task).await?;
            if let Some(call) = unstubbed.get() {
                bail!("{call}");
            }
            let records = kept.clone();
            let (reader, script, trace) = tokio::task::spawn_blocking(move || records.read()).await??;
            let open = if envelope.ending.outcome == Outcome::Waiting { script.pending.as_slice() } else { &[] };
            let Some((request, said)) = take_answer(&mut answers, open, case.exact)? else {
                let (case, unused) = (case.clone(), answers.len());
                tokio::task::spawn_blocking(move || case.judge(&envelope, &trace)).await??;
                ensure!(unused == 0, "nobody was asked for {unused} of the case's answers");
                return Ok(());
            };
            epoch += 1;
            let (chain, by) = (reader.chain(envelope.run.clone()), said.by.clone());
            let resumption = Resumption { script, chain, epoch, by, answer: Some((request, said)), is_restored: false };
            task = Task { id: envelope.run, resumes: Some(resumption.into()), ..new_task() };
        }
    }

    /// Writes a case's files as a guest would, so that no path can leave its directory.
    fn lay_out(&self, texts: &BTreeMap<String, String>, agent: &Admitted) -> Result<Files> {
        ensure!(texts.is_empty() || agent.needs_workspace(), "the case has `files`, and the agent has no workspace");
        let folder = TempDir::new_in(self.folder.path())?;
        let all = folder.path().join("files");
        let storage =
            |name| Directory::open_ambient_tenant_storage(&all.join(name), &all, ("files", MAX_FILES_MB)).map(Arc::new);
        let mut workspace = agent.needs_workspace().then(|| storage("workspace")).transpose()?;
        if let Some(directory) = &mut workspace {
            for (path, text) in texts {
                let written = directory.clone().write(path, text.as_bytes());
                written.map_err(|failure| anyhow!("the file `{path:.200}`: {}", failure.message()))?;
            }
            if self.allowance.is_none() {
                let protection = Protection::new(&self.config.workspace, &[], &[])?;
                *directory = Directory::open_ambient_workspace(&all.join("workspace"), protection)?.into();
            }
        }
        let references = agent.agent().grants().iter().filter_map(|grant| match grant.capability {
            Capability::ReadFiles(mount) => Some(storage(mount.tier()?.as_str()).map(|documents| (mount, documents))),
            _ => None,
        });
        Ok(Files { workspace, references: references.collect::<Result<_, _>>()?, _folder: folder })
    }
}

/// Uses up the first of `answers` that fits an open request, and gives that request's record and what is said.
fn take_answer(answers: &mut Vec<&Answer>, open: &[Pending], exact: bool) -> Result<Option<(Digest, Said)>> {
    let fitting =
        |(at, answer): (usize, &&Answer)| Some((at, open.iter().find(|pending| answer.fits(pending, exact))?));
    let found = answers.iter().enumerate().find_map(fitting);
    found.map(|(at, pending)| Ok((pending.record, answers.remove(at).said(pending)?))).transpose()
}

/// The DID that a case gives, or that of the operator whom it names.
fn person(name: Option<&str>) -> Arc<str> {
    match name.map_or(DEFAULT_PERSON, str::trim) {
        given if given.starts_with("did:") => given.into(),
        name => did("operator", name),
    }
}

impl Answer {
    fn fits(&self, pending: &Pending, exact: bool) -> bool {
        let (import, function) = pending.request.call.as_ref().map_or(("", ""), |call| (&call.import, &call.function));
        let seen =
            Seen::new(import, function, pending.arguments.as_deref().unwrap_or_default(), pending.data.as_deref());
        self.about.is_none_or(|subject| subject == pending.request.subject)
            && seen.is(&self.call, &None)
            && seen.departure(&self.with, exact).is_none()
    }

    /// Unless the case names someone, it is the first of those who may answer.
    fn said(&self, pending: &Pending) -> Result<Said> {
        let (approvers, verdict) = (&pending.request.approvers, self.verdict.unwrap_or(Verdict::Declined));
        let by = person(self.by.as_deref().or(approvers.first().map(String::as_str)));
        let kind = by.split(':').nth(2).unwrap_or_default();
        let may_answer = approvers.is_empty() || approvers.iter().any(|name| did(kind, name) == by);
        ensure!(may_answer || verdict == Verdict::Expired, "{by:.200} may not answer: {}", pending.message);
        Ok(Said { verdict, by, message: self.message.clone(), result: self.result.as_ref().map(Value::to_string) })
    }
}
