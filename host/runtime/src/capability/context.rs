//! What every agent has: a log, a clock, randomness, its budget, timers and waiting.

use std::time::Duration;

use remit_connect::Failure;
use remit_definition::{Budget, Budgets};
use wasmtime::Result;
use wasmtime::component::{HasSelf, LinkerInstance};

use crate::bindings::{context, types};
use crate::gate::{Act, Gate};
use crate::halt::Halt;
use crate::link::Slot;

/// `remit:agent/context` is every agent's first grant.
pub(crate) const SLOT: Slot = 0;
const MAX_PANIC_BYTES: usize = 4096;

impl Gate {
    /// Records something that the guest learns from the host.
    pub(crate) fn observe(
        &mut self,
        function: &'static str,
        value: impl FnOnce(&Self) -> Vec<u8>,
    ) -> Result<Vec<u8>, Halt> {
        let call = self.enter(SLOT, function, String::new(), None)?;
        Ok(self.immediate(call, |gate, _| Ok(value(gate)))?.unwrap_or_default())
    }
}

impl context::Host for Gate {
    fn log(&mut self, level: String, message: String) -> Result<()> {
        if level == "panic" {
            self.panic = Some(message[..message.floor_char_boundary(MAX_PANIC_BYTES)].to_owned());
        }
        let call = self.enter(SLOT, "log", level, Some(message.into_bytes()))?;
        Ok(self.immediate(call, |_, _| Ok(Vec::new())).map(drop)?)
    }

    fn now(&mut self) -> Result<u64> {
        Ok(serde_json::from_slice(&self.observe("now", |gate| gate.meter.now().0.to_string().into_bytes())?)?)
    }

    fn random(&mut self) -> Result<Vec<u8>> {
        Ok(self.observe("random", |_| rand::random::<[u8; 32]>().to_vec())?)
    }

    fn budget(&mut self) -> Result<String> {
        let left = self.observe("budget", |gate| {
            let left = |budget| match budget {
                Budget::Memory => gate.limiter.left(),
                Budget::Storage => gate.mounts.left(),
                _ => gate.meter.left(budget),
            };
            serde_json::to_vec(&Budgets::from_fn(|budget| left(budget) / budget.unit())).expect("budgets serialise")
        })?;
        Ok(String::from_utf8(left)?)
    }

    fn brief(&mut self) -> Result<Result<String, types::Failure>> {
        let call = self.enter(SLOT, "brief", String::new(), None)?;
        match self.immediate(call, |gate, _| super::brief::brief(gate))? {
            Ok(json) => Ok(Ok(String::from_utf8(json)?)),
            Err(failure) => Ok(Err(failure.into())),
        }
    }

    fn validate(&mut self, output: String) -> Result<Result<(), types::Failure>> {
        let call = self.enter(SLOT, "validate", output, None)?;
        let reply = self.immediate(call, |gate, call| {
            gate.agent
                .contracts
                .check_draft(&call.request)
                .map(|()| Vec::new())
                .map_err(|cause| Failure::error("invalid_result", cause))
        })?;
        Ok(reply.map(drop).map_err(Into::into))
    }

    fn start_timer(&mut self, milliseconds: u64) -> Result<u32> {
        let call = self.enter(SLOT, "start-timer", milliseconds.to_string(), None)?;
        Ok(self.start(call, |_, call| {
            let timer = tokio::time::sleep(Duration::from_millis(call.request.parse().map_err(Halt::fault)?));
            Ok(Act::Local(Box::pin(async {
                timer.await;
                Ok(b"null".to_vec())
            })))
        })?)
    }

    async fn wait(&mut self, tickets: Vec<u32>) -> Result<types::Finished> {
        let (ticket, reply) = self.wait_for(&tickets).await?;
        let reply = match reply {
            Ok(json) => Ok(String::from_utf8(json)?),
            Err(failure) => Err(failure.into()),
        };
        Ok(types::Finished { ticket, reply })
    }
}

/// Links `context`. Only the store knows how much fuel is left, so `budget` is told that first.
pub(crate) fn link(instance: &mut LinkerInstance<'_, Box<Gate>>) -> Result<()> {
    context::add_to_linker_instance::<_, HasSelf<Gate>>(instance, |gate| gate)?;
    instance.func_wrap("budget", |mut store, ()| {
        let fuel = store.get_fuel()?;
        store.data_mut().meter.set_left(Budget::Fuel, fuel);
        Ok((context::Host::budget(&mut **store.data_mut())?,))
    })
}
