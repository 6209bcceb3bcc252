//! Clocks and sleeping, on the recorded readings and timers of `context`.

use wasmtime::component::Resource;
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;

use super::{Interface, MAX_HANDLES, burn};
use crate::bindings::context::Host;
use crate::gate::Gate;
use crate::halt::Halt;

const NANOS_IN_A_MICRO: u64 = 1000;
const NANOS_IN_A_MILLI: u64 = 1_000_000;
const MICROS_IN_A_SECOND: u64 = 1_000_000;

/// Something to wait for. Times are nanoseconds on the monotonic clock.
#[derive(Clone, Copy)]
pub(super) enum Pollable {
    Ready,
    At(u64),
    /// Counted from its first use, so that a plain sleep needs no reading of the clock.
    After(u64),
}

/// The monotonic clock. It is the wall clock, moved forward wherever that would show less time than has been
/// seen or slept, as it may on another node or under test.
#[derive(Default)]
pub(super) struct Clock {
    least: u64,
    ahead: u64,
}

impl Gate {
    fn monotonic(&mut self) -> Result<u64> {
        let wall = self.now()?.saturating_mul(NANOS_IN_A_MICRO);
        let Clock { least, ahead } = &mut self.wasi().clock;
        *least = wall.saturating_add(*ahead).max(*least);
        *ahead = *least - wall;
        Ok(*least)
    }

    pub(super) fn subscribe(&mut self, pollable: Pollable) -> Result<(Resource<Pollable>,)> {
        Ok((self.wasi().pollables.push(pollable)?,))
    }

    async fn sleep(&mut self, nanos: u64) -> Result<()> {
        if nanos > 0 {
            let timer = self.start_timer(nanos.div_ceil(NANOS_IN_A_MILLI))?;
            self.wait_for(&[timer]).await.map(drop)?;
            let clock = &mut self.wasi().clock;
            clock.least = clock.least.saturating_add(nanos);
        }
        Ok(())
    }

    /// How long each of `pollables` has yet to go. The clock is read once, and only if that depends on it.
    fn remaining(&mut self, pollables: &[Resource<Pollable>]) -> Result<Vec<u64>> {
        let mut reading = None;
        let left = |pollable| {
            let state = *self.wasi().pollables.get(pollable)?;
            let (Pollable::At(nanos) | Pollable::After(nanos)) = state else { return Ok(0) };
            let now = reading.map_or_else(|| self.monotonic(), Ok)?;
            reading = Some(now);
            let end = if let Pollable::After(_) = state { now.saturating_add(nanos) } else { nanos };
            *self.wasi().pollables.get_mut(pollable)? = Pollable::At(end);
            Ok(end.saturating_sub(now))
        };
        pollables.iter().map(left).collect()
    }

    /// Waits until one of `pollables` is ready, and gives the positions of all that are.
    async fn poll(&mut self, pollables: &[Resource<Pollable>]) -> Result<Vec<u32>> {
        if let [only] = pollables
            && let pollable = self.wasi().pollables.get_mut(only)?
            && let Pollable::After(length) = *pollable
        {
            *pollable = Pollable::Ready;
            return self.sleep(length).await.map(|()| vec![0]);
        }
        let remaining = self.remaining(pollables)?;
        let Some(&least) = remaining.iter().min().filter(|_| pollables.len() <= MAX_HANDLES) else {
            let message = format!("the agent polled nothing, or more than {MAX_HANDLES} things");
            return Err(Halt::failed(message).reproducible().into());
        };
        self.sleep(least).await?;
        Ok((0..).zip(remaining).filter(|(_, left)| *left == least).map(|(position, _)| position).collect())
    }
}

pub(super) fn link(interface: &mut Interface<'_>, name: &'static str) -> Result<()> {
    match name {
        "wasi:clocks/wall-clock" => {
            let datetime = |micros: u64| Datetime {
                seconds: micros / MICROS_IN_A_SECOND,
                nanoseconds: (micros % MICROS_IN_A_SECOND * NANOS_IN_A_MICRO) as u32,
            };
            interface.define("now", move |gate, ()| Ok((datetime(gate.now()?),)))?;
            interface.define("resolution", move |_, ()| Ok((datetime(1),)))
        }
        "wasi:clocks/monotonic-clock" => {
            interface.define("now", |gate, ()| Ok((gate.monotonic()?,)))?;
            interface.define("resolution", |_, ()| Ok((NANOS_IN_A_MICRO,)))?;
            interface.define("subscribe-instant", |gate, (end,)| gate.subscribe(Pollable::At(end)))?;
            interface.define("subscribe-duration", |gate, (length,)| gate.subscribe(Pollable::After(length)))
        }
        "wasi:io/poll" => {
            interface.define("[method]pollable.ready", |gate, (one,)| Ok((gate.remaining(&[one])? == [0],)))?;
            interface.0.func_wrap_async("[method]pollable.block", |store, (one,)| {
                Box::new(async { poll(store, vec![one]).await.map(drop) })
            })?;
            interface.0.func_wrap_async("poll", |store, (several,)| Box::new(poll(store, several)))
        }
        _ => Ok(()),
    }
}

async fn poll(mut store: StoreContextMut<'_, Box<Gate>>, pollables: Vec<Resource<Pollable>>) -> Result<(Vec<u32>,)> {
    burn(&mut store, pollables.len())?;
    Ok((store.data_mut().poll(&pollables).await?,))
}
