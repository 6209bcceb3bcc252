//! What a parent needs to know of a child's journal.

use std::collections::HashSet;

use anyhow::Result;
use remit_journal::body::{self, Status};
use remit_journal::delegation::{Effects, Loan, Settlement, Share};
use remit_journal::{Envelope, Outcome, Usage, kind};
use remit_runtime::Report;
use remit_store::{Project, Run};

use crate::history::{find_run, read_run};

/// Of the child that the call `call` started.
pub(super) async fn report(project: &Project, call: u32, envelope: Envelope) -> Result<Report> {
    // Its tokens and dollars include its children's already.
    let (Usage { tokens, usd, calls, fuel, .. }, outcome) = (envelope.usage, envelope.ending.outcome);
    let (mut used, mut doubtful, mut has_changed) = (Share { tokens, usd, calls, fuel }, HashSet::new(), false);
    let mut journal_bytes = 0;
    if outcome != Outcome::Waiting {
        let mut run = find_run(project, &envelope.run).await?;
        let read = read_run(project, &mut run, |record, _| {
            journal_bytes += record.size();
            let (call, effects) = match &*record.kind {
                kind::CHILD_OUTCOME => {
                    let below: Settlement = record.body()?;
                    (used.calls, used.fuel) = (used.calls + below.used.calls, used.fuel + below.used.fuel);
                    journal_bytes += below.journal_bytes;
                    (below.call, below.effects)
                }
                kind::RESULT => effects_of(record.body()?),
                _ => return Ok(()),
            };
            has_changed |= effects != Effects::None;
            // A doubt that a person has settled is followed by another end of the same call.
            if effects == Effects::Doubtful {
                doubtful.insert(call)
            } else {
                doubtful.remove(&call)
            };
            Ok(())
        });
        read.await?;
    }
    let changed = if has_changed { Effects::Made } else { Effects::None };
    let effects = if doubtful.is_empty() { changed } else { Effects::Doubtful };
    Ok(Report {
        settlement: Settlement {
            call,
            run: envelope.run.clone(),
            outcome: Some(outcome),
            used,
            journal_bytes,
            effects,
        },
        envelope,
    })
}

/// Errs towards a change: a read that policy ruled on counts as one.
fn effects_of(call: body::Call<'_>) -> (u32, Effects) {
    let is_outside = ["tool:", "files:"].iter().any(|start| call.import.starts_with(start));
    match call.status {
        Some(Status::Unknown) => (call.call, Effects::Doubtful),
        Some(Status::Ok) if is_outside && call.correlation.is_some() => (call.call, Effects::Made),
        _ => (call.call, Effects::None),
    }
}

/// The run that now has the thread of `run`: itself, unless it handed over to one that completed.
pub(crate) async fn handed_to(project: &Project, mut run: Run) -> Result<Run> {
    while let Some(heir) = heir_of(project, &mut run).await? {
        run = find_run(project, &heir).await?;
    }
    Ok(run)
}

/// The child that `run` handed over to, if that completed.
pub(crate) async fn heir_of(project: &Project, run: &mut Run) -> Result<Option<String>> {
    let (mut offered, mut heir) = (Vec::new(), None);
    let read = read_run(project, run, |record, _| {
        if record.kind == kind::CHILD {
            offered.extend(Some(record.body::<Loan>()?).filter(|loan| loan.handover).map(|loan| loan.run));
        } else if record.kind == kind::CHILD_OUTCOME
            && let Settlement { run, outcome: Some(Outcome::Completed), .. } = record.body()?
            && offered.contains(&run)
        {
            heir = Some(run.to_string());
        }
        Ok(())
    });
    read.await.map(|_| heir)
}
