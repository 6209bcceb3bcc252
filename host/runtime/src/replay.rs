//! Executes a component against its journal alone, and confirms every call and the outcome.

use std::sync::Arc;

use anyhow::Result;
use futures_util::future::BoxFuture;
use remit_definition::Budget;
use remit_journal::{Commit, Ending, Outcome};
use serde::Serialize;

use crate::admission::Admitted;
use crate::engine::Engine;
use crate::gate::Following;
use crate::recorder::Sink;
use crate::script::Script;
use crate::task::Task;

/// What a replay found.
#[derive(Debug, Serialize)]
pub struct Replayed {
    /// The calls that were made again, as the journal has them.
    pub calls: u64,
    /// The journal's outcome; `waiting` where it has none yet.
    #[serde(flatten)]
    pub ending: Ending,
    /// Whether the host stopped the run, so that the stop is reported and not reproduced.
    pub as_recorded: bool,
    /// The first way in which the replay differs.
    pub divergence: Option<String>,
}

/// Takes records, and keeps none.
pub struct Discard;

impl Sink for Discard {
    fn commit(&self, _: Commit) -> BoxFuture<'static, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    fn for_child(&self, _: &Arc<Admitted>) -> Arc<dyn Sink> {
        Arc::new(Self)
    }
}

impl Admitted {
    /// Replays `script`. Nothing outside the sandbox is touched.
    pub async fn replay(self: &Arc<Self>, mut script: Script) -> Result<Replayed> {
        let ([input, context], end, recorded_calls) =
            (std::mem::take(&mut script.request), script.end.take(), script.last_call());
        let is_same_engine = script.engine == Engine::VERSION;
        let as_recorded = end.as_ref().is_none_or(|(end, _)| end.stopped);
        let (mut gate, request) = self.open(Task {
            input,
            context,
            limits: self.recorded_limits(&script),
            task_class: script.task_class.clone(),
            ..Task::new("".into(), "".into(), Arc::new(Discard))
        });
        gate.following = Some(Box::new(Following { script, is_replay: true, divergence: None }));
        gate.stops_with_journal = as_recorded;
        let (mut gate, verdict) = self.attempt(gate, request).await?;

        let calls = gate.meter.used(Budget::Calls).min(recorded_calls.into());
        let (ending, result) = match verdict {
            Ok(completed) => (Outcome::Completed.into(), Some(completed.result.get().as_bytes().to_vec())),
            Err(halt) => (halt.ending, None),
        };
        let fuel = gate.meter.used(Budget::Fuel);
        let divergence = gate.following.take().and_then(|following| following.divergence).or_else(|| match &end {
            _ if calls < recorded_calls.into() => {
                Some(format!("the agent ends as {ending} after call {calls}, and the journal has {recorded_calls}"))
            }
            _ if as_recorded => None,
            Some(_) if ending.outcome == Outcome::Waiting => {
                Some(format!("the agent goes on after call {calls}, and the journal does not"))
            }
            Some((end, _)) if end.ending != ending => {
                Some(format!("the outcome is {ending}, and the journal has {}", end.ending))
            }
            Some((_, recorded)) if *recorded != result => Some("the result differs from the journal's".into()),
            Some((end, _)) if ending.outcome == Outcome::Completed && end.usage.fuel != fuel && is_same_engine => {
                Some(format!("the agent burns {fuel} fuel, and the journal has {}", end.usage.fuel))
            }
            _ => None,
        });
        Ok(Replayed {
            calls,
            ending: end.map_or(Outcome::Waiting.into(), |(end, _)| end.ending),
            as_recorded,
            divergence,
        })
    }
}
