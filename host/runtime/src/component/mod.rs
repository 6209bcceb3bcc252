//! Ordinary components as tools. A run's calls to them take turns, and burn that run's fuel.

mod exports;
mod sandbox;
mod values;

use std::sync::Arc;

use futures_util::FutureExt;
use remit_connect::{Failure, Operation};
use remit_definition::Budget;
use remit_journal::delegation::Share;
use remit_journal::{body, kind};
use tokio::sync::Mutex;

use crate::gate::{Act, Call, Ended, Gate};
use crate::halt::{Halt, Setback};
pub use exports::{Export, read_tool};
pub(crate) use sandbox::Linked;

/// What one run's calls to components have burnt.
#[derive(Default)]
pub(crate) struct Furnace {
    /// In all. A call holds this for its turn, so that a run has one such sandbox, and no two spend the same fuel.
    burnt: Arc<Mutex<u64>>,
    /// As much of that as the meter has been told of.
    charged: u64,
}

/// How a call ended, and its fuel.
pub(crate) type Burnt = (Ended, u64);

pub(crate) fn plan(
    gate: &mut Gate,
    call: &Call,
    operation: Arc<Operation>,
    component: Arc<Linked>,
) -> Result<Act, Setback> {
    let arguments = operation.check(&call.request)?;
    let function = gate.link(call).grant.capability.tool().map(|tool| tool.operation.clone()).unwrap_or_default();
    let (budgets, left) = (gate.meter.budgets, gate.meter.left(Budget::Fuel));
    let furnace = gate.furnace.get_or_insert_default();
    let (burnt, most) = (furnace.burnt.clone(), left + furnace.charged);
    let (lane, project) = (gate.agent.engine.heavy_lane.clone(), gate.setting.project.clone());
    let work = async move {
        let mut burnt = burnt.lock().await;
        let fuel = most.saturating_sub(*burnt);
        let work = async move { component.call(&function, arguments, budgets, fuel).await };
        let (result, fuel) = match lane {
            Some(lane) => {
                lane.drive(&project, Box::pin(work)).await.unwrap_or_else(|error| (Err(Halt::fault(error).into()), 0))
            }
            None => work.await,
        };
        *burnt += fuel;
        let ended = result.map(|result| result.to_string()).and_then(|json| {
            if json.len() as u64 > budgets.limit(Budget::Payload) {
                let (key, limit) = (Budget::Payload.key(), budgets[Budget::Payload]);
                return Err(Failure::error("too_large", format!("the result is too large ({key} is {limit})")).into());
            }
            // Whatever its class, it has changed nothing, so a bad result leaves no doubt.
            Ok(operation.accept(json, false)?.into_bytes())
        });
        (ended, fuel)
    };
    Ok(Act::Burning(work.boxed()))
}

/// Charges a call's fuel to its run, on record, so that it still counts after a resume.
pub(crate) fn land(gate: &mut Gate, call: &Call, (ended, fuel): Burnt) -> Ended {
    gate.furnace.get_or_insert_default().charged += fuel;
    gate.meter.settle(Share::default(), Share { fuel, ..Share::default() });
    gate.record(kind::FUEL, &body::Fuel { call: call.number, fuel }, None)?;
    ended
}
