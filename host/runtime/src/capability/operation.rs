//! The shape that tool operations, the shell, the model, other agents and the JSON form of memory share.

use futures_util::{FutureExt, TryFutureExt};
use remit_connect::{CallTerms, Prepared, message_bounds};
use remit_definition::Budget;
use remit_definition::spec::SideEffectClass;

use super::{delegate, memory, model, shell};
use crate::bindings::operation;
use crate::component;
use crate::gate::{Act, Call, Gate};
use crate::halt::Setback;
use crate::link::{Slot, Target};

impl operation::Host for Gate {
    fn start(&mut self, slot: Slot, request: String) -> wasmtime::Result<u32> {
        let mut call = self.enter(slot, "start", request, None)?;
        if matches!(self.link(&call).target, Target::Model(_)) {
            call.cuts = message_bounds(call.request.as_bytes());
        }
        Ok(Gate::start(self, call, plan)?)
    }
}

fn plan(gate: &mut Gate, call: &mut Call) -> Result<Act, Setback> {
    let link = gate.link(call);
    let operation = match &link.target {
        Target::Operation(operation) if let Some(linked) = &link.component => {
            return component::plan(gate, call, operation.clone(), linked.clone());
        }
        Target::Operation(operation) => operation,
        Target::Model(_) => return model::plan(gate, call),
        Target::Memory(_) => return memory::plan(gate, call),
        Target::Shell(enabled) => return shell::plan(gate, call, enabled.clone()),
        Target::Agent(name) => return delegate::plan(gate, call, &name.clone()),
        Target::Host => unreachable!("an import that leads nowhere is refused before its plan"),
    };
    let terms = CallTerms {
        call: (gate.recorder.run(), call.number),
        is_write: link.class != SideEffectClass::None,
        retries: gate.agent.agent.retries(),
        limit: gate.meter.budgets.limit(Budget::Payload),
        origin: gate.setting.lineage.as_ref().and_then(|lineage| Some(&lineage.peer.as_ref()?.origin)),
    };
    let work = match operation.prepare(&call.request, terms)? {
        Prepared::Immediate(result) if !terms.is_write => {
            return Ok(Act::Done(result?.into_bytes()));
        }
        Prepared::Immediate(result) => std::future::ready(result).boxed(),
        Prepared::Remote(work) => work,
    };
    Ok(Act::Outward(work.map_ok(String::into_bytes).err_into().boxed()))
}
