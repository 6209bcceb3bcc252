//! Verifies the whole store: the log, every run's chain and rows, every other thread's chain, and every component.

use anyhow::{Result, bail, ensure};
use remit_journal::proof::{Checkpoint, Head, PublicKey};
use remit_journal::{Broken, Digest, Reader, Record, body, kind};
use remit_store::{Audited, Project, Run, Snapshot, Store};
use serde::Serialize;

use crate::access::Refusal;

const MAX_FAULTS: usize = 100;

/// What verifying found.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// How many runs were read.
    pub runs: u64,
    /// How many records.
    pub records: u64,
    /// How many of those runs go on past their last signature, being under way or dead.
    pub unsigned: u64,
    /// What is wrong, and where. The first hundred.
    pub faults: Vec<String>,
}

impl Report {
    pub(crate) fn fault(&mut self, fault: String) {
        if self.faults.len() < MAX_FAULTS {
            self.faults.push(fault);
        }
    }
}

/// Refuses a run whose records are not the ones that were signed, or go on in a way that only a signed one can.
pub(crate) async fn check_signature(
    project: &Project,
    run: &Run,
    records: &[Record],
    keys: &[PublicKey],
) -> Result<()> {
    let (is_signed, rest) = match project.entry(&run.run).await? {
        None => (true, records),
        Some(entry) => match records.get(entry.clock as usize..).unwrap_or_default() {
            [signed, rest @ ..] => {
                let follows_park = signed.kind == kind::PARK && !rest.is_empty();
                (signed.id == entry.record && entry.is_signed_by(keys) && !follows_park, rest)
            }
            [] => (false, records),
        },
    };
    let is_forged = rest.iter().any(|record| [kind::PARK, kind::RESUME, kind::ANSWER].contains(&&*record.kind));
    if is_signed && !is_forged {
        return Ok(());
    }
    // The entry was read after the records, and may be for later ones.
    let has_gone_on = !project.records(&run.run, records.len() as u64).await?.is_empty();
    ensure!(
        !has_gone_on,
        Refusal::conflict("run_is_held", format!("{} has just been taken up by another process", run.run))
    );
    bail!("{} is not as this instance signed it", run.run)
}

/// Verifies `store` against `keys`, and against a checkpoint that was `kept` elsewhere. It holds
/// one page and one run in memory at a time.
pub async fn verify_store(store: &Store, keys: &[PublicKey], kept: Option<&Checkpoint>) -> Result<Report> {
    let (mut snapshot, mut report) = (store.snapshot().await?, Report::default());
    verify_log(&mut snapshot, keys, kept, &mut report).await?;
    verify_runs(&mut snapshot, &mut report).await?;
    let mut row = 0;
    while let Some((next, digest, bytes)) = snapshot.component(row).await? {
        if Digest::of(&bytes) != digest {
            report.fault(format!("the component kept as {digest} has been replaced"));
        }
        row = next;
    }
    Ok(report)
}

async fn verify_log(
    snapshot: &mut Snapshot,
    keys: &[PublicKey],
    kept: Option<&Checkpoint>,
    report: &mut Report,
) -> Result<()> {
    let (mut head, mut has_kept) = (Head::EMPTY, kept.is_none());
    while let page = snapshot.entries(head.size).await?
        && !page.is_empty()
    {
        for (entry, record) in page {
            let (run, position, clock) = (&entry.run, entry.after.size, entry.clock);
            if entry.after != head {
                report.fault(format!(
                    "the log is missing entry {}, or it was changed; the next is of {run}",
                    head.size.min(position.saturating_sub(1))
                ));
            }
            if !entry.is_signed_by(keys) {
                report.fault(format!("{run}: entry {position} of the log is not signed by the key"));
            }
            let handover = entry.handover();
            if handover.as_ref().is_some_and(|earlier| !earlier.is_signed_by(keys)) {
                report.fault(format!("the log's checkpoint after {position} entries was not signed by the key; runs may have been removed there"));
            }
            match record {
                _ if handover.is_some() => {}
                None => report.fault(format!("{run}: record {clock} was signed, and has been removed")),
                Some(id) if id != entry.record => {
                    report.fault(format!("{run}: the records up to {clock} are not the ones that were signed"))
                }
                Some(_) => {}
            }
            head = entry.head();
            has_kept |= kept.is_some_and(|kept| kept.head == head);
        }
    }
    match snapshot.checkpoint().await? {
        None if head == Head::EMPTY => {}
        Some(latest) if latest.is_signed_by(keys) && latest.head == head => {}
        Some(latest) if latest.is_signed_by(keys) => {
            report.fault(format!(
                "the log ends after {} entries, and its checkpoint after {}; runs have been removed",
                head.size, latest.head.size
            ));
        }
        _ => report.fault("the log's checkpoint is missing, or is not signed by the key".into()),
    }
    if let Some(kept) = kept.filter(|kept| !has_kept || !kept.is_signed_by(keys)) {
        report.fault(format!(
            "the log does not begin with the {} entries of the given checkpoint, or the key did not sign that",
            kept.head.size
        ));
    }
    Ok(())
}

/// The store's records in order, a page at a time.
#[derive(Default)]
struct Records {
    page: std::collections::VecDeque<Record>,
    last: (String, i64),
}

impl Records {
    /// The next record, if its thread is not after `until`.
    async fn next(&mut self, snapshot: &mut Snapshot, until: Option<&str>) -> Result<Option<Record>> {
        if self.page.is_empty() {
            self.page = snapshot.records((&self.last.0, self.last.1)).await?.into();
            if let Some(last) = self.page.back() {
                self.last = (last.thread.to_string(), last.clock as i64);
            }
        }
        Ok(self.page.pop_front_if(|record| until.is_none_or(|until| *record.thread <= *until)))
    }
}

async fn verify_runs(snapshot: &mut Snapshot, report: &mut Report) -> Result<()> {
    let (mut records, mut after) = (Records::default(), String::new());
    while let page = snapshot.runs(&after).await?
        && !page.is_empty()
    {
        for Audited { run, project, signed_clock, is_parked, has_component } in page {
            let (mut reader, mut verdict, mut last) = (Reader::default(), Ok(()), None);
            while let Some(record) = records.next(snapshot, Some(&run.run)).await? {
                if *record.thread != run.run {
                    verify_thread(snapshot, &mut records, record, report).await?;
                    continue;
                }
                let is_moved =
                    record.clock == 0 && record.body::<body::Start<'_>>().is_ok_and(|start| start.project != project);
                verdict = verdict
                    .and_then(|()| reader.push(&record).and_then(|_| run.start.confirm(run.end.as_ref(), &record)));
                verdict = verdict.and(if is_moved {
                    Err(Broken { clock: 0, fault: "names another project than the run's row" })
                } else {
                    Ok(())
                });
                last = Some(record.clock);
                report.records += 1;
            }
            if let Err(broken) = verdict.and_then(|()| reader.finish(run.end.as_ref())) {
                report.fault(format!("{}: {broken}", run.run));
            } else if !has_component {
                report.fault(format!("{}: its component has been removed", run.run));
            } else if signed_clock != last && (run.end.is_some() || is_parked) {
                report.fault(format!("{}: its last record is not in the signed log", run.run));
            }
            report.unsigned += u64::from(signed_clock != last);
            report.runs += 1;
            after = run.run;
        }
    }
    while let Some(record) = records.next(snapshot, None).await? {
        verify_thread(snapshot, &mut records, record, report).await?;
    }
    Ok(())
}

/// Verifies the thread that starts with `first` and is no run's. Each of its records was signed.
async fn verify_thread(
    snapshot: &mut Snapshot,
    records: &mut Records,
    first: Record,
    report: &mut Report,
) -> Result<()> {
    let thread = first.thread.clone();
    let Some(signed_clock) = snapshot.thread(&thread).await? else {
        report.fault(format!("{thread}: record {} belongs to no run", first.clock));
        return Ok(());
    };
    let (mut reader, mut verdict, mut last, mut next) = (Reader::default(), Ok(()), None, Some(first));
    while let Some(record) = next {
        verdict = verdict.and_then(|()| reader.push(&record).map(drop));
        last = Some(record.clock);
        report.records += 1;
        next = records.next(snapshot, Some(&thread)).await?;
    }
    if let Err(broken) = verdict {
        report.fault(format!("{thread}: {broken}"));
    } else if signed_clock != last {
        report.fault(format!("{thread}: its last record is not in the signed log"));
    }
    Ok(())
}
