//! Events. Emitting one is recording it.

use remit_connect::{Failure, check_json};
use wasmtime::Result;

use crate::bindings::{events, types};
use crate::gate::{Act, Gate};
use crate::link::Slot;

impl events::Host for Gate {
    async fn emit(&mut self, slot: Slot, name: String, payload: String) -> Result<Result<(), types::Failure>> {
        let is_json = check_json(&payload);
        let call = self.enter(slot, "emit", name, Some(payload.into_bytes()))?;
        let reply = self
            .call(call, |gate, call| {
                if !gate.agent.agent.definition().contracts.emitted_events.contains(&call.request) {
                    return Err(Failure::denied(
                        "undeclared_event",
                        "this event is not in the definition's `emitted_events`",
                    )
                    .into());
                }
                Ok(is_json
                    .map(|()| Act::Done(Vec::new()))
                    .map_err(|cause| Failure::invalid(format!("the payload is {cause}")))?)
            })
            .await?;
        Ok(reply.map(drop).map_err(Into::into))
    }
}
