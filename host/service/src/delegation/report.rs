//! What a parent needs to know of a child's journal.

use std::collections::HashMap;

use anyhow::Result;
use remit_journal::body::{self, Status};
use remit_journal::delegation::{Loan, Settlement, Share};
use remit_journal::{Envelope, Outcome, Usage, kind};
use remit_runtime::{Effects, Report};
use remit_store::{Project, Run};

use crate::history::{find_run, read_run};

/// Of the child that the call `call` started. Its journal is read only where it `delegates`, or has no result.
pub(super) async fn report(project: &Project, call: u32, envelope: Envelope, delegates: bool) -> Result<Report> {
    // Its tokens and dollars include its children's already.
    let (Usage { tokens, usd, calls, fuel, .. }, outcome) = (envelope.usage, envelope.ending.outcome);
    let (mut used, mut effects) = (Share { tokens, usd, calls, fuel }, HashMap::new());
    if outcome != Outcome::Waiting && (delegates || envelope.result.is_none()) {
        let mut run = find_run(project, &envelope.run).await?;
        let read = read_run(project, &mut run, |record, _| {
            if record.kind == kind::CHILD_OUTCOME {
                let below = record.body::<Settlement>()?.used;
                (used.calls, used.fuel) = (used.calls + below.calls, used.fuel + below.fuel);
            } else if record.kind == kind::RESULT {
                let call: body::Call<'_> = record.body()?;
                effects.insert(call.call, effects_of(&call));
            }
            Ok(())
        });
        read.await?;
    }
    let settlement = Settlement { call, run: envelope.run.clone(), outcome: Some(outcome), used };
    Ok(Report { envelope, settlement, effects: effects.into_values().max().unwrap_or(Effects::None) })
}

/// Errs towards a change: a read that policy ruled on counts as one, and so does work that was delegated and done.
fn effects_of(call: &body::Call<'_>) -> Effects {
    let is_outside =
        ["tool:", "files:"].iter().any(|start| call.import.starts_with(start)) && call.correlation.is_some();
    match call.status {
        Some(Status::Unknown) => Effects::Doubtful,
        Some(Status::Ok) if is_outside || call.import.starts_with("agent:") => Effects::Made,
        _ if call.code == Some("partly_done") => Effects::Made,
        _ => Effects::None,
    }
}

/// The run that now has the thread of `run`: itself, unless it handed over to one that completed.
pub(crate) async fn handed_to(project: &Project, mut run: Run) -> Result<Run> {
    loop {
        let (mut offered, mut heir) = (Vec::new(), None);
        let read = read_run(project, &mut run, |record, _| {
            if record.kind == kind::CHILD {
                offered.extend(Some(record.body::<Loan>()?).filter(|loan| loan.handover).map(|loan| loan.run));
            } else if record.kind == kind::CHILD_OUTCOME
                && let Settlement { run, outcome: Some(Outcome::Completed), .. } = record.body()?
                && offered.contains(&run)
            {
                heir = Some(run);
            }
            Ok(())
        });
        read.await?;
        let Some(heir) = heir else { return Ok(run) };
        run = find_run(project, &heir).await?;
    }
}
