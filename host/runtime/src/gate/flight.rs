//! Calls under way: their intents are synced together, and then they run concurrently.

use std::collections::BTreeMap;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use remit_connect::{Answer, Bill, Failure};
use remit_definition::Budget;
use remit_definition::spec::SideEffectClass;
use remit_journal::body::Status;
use remit_journal::kind;
use tokio::task::JoinSet;

use super::{Call, Ended, Gate};
use crate::capability::delegate::{self, Delegated};
use crate::capability::memory::WithVector;
use crate::capability::model;
use crate::component::{self, Burnt};
use crate::halt::Halt;
use crate::recorder::LINGER;

/// Further calls stay queued, so that one run cannot use up the host's sockets or threads.
pub(crate) const MAX_FLIGHTS: usize = 128;

/// What an act comes back with.
pub(super) enum Landed {
    Plain(Ended),
    Model(Answer),
    WithVector(WithVector),
    Delegated(Box<Delegated>),
    Burnt(Burnt),
}

type Work = BoxFuture<'static, Landed>;

#[derive(Default)]
pub(super) struct Flights {
    /// Each unfinished call, with the kind of the record that will end it.
    calls: BTreeMap<u32, (Call, &'static str)>,
    /// The acts that have not begun.
    boarded: Vec<(u32, Work)>,
    /// Whether one of them must wait for its intent to be synced.
    needs_sync: bool,
    running: Option<JoinSet<(u32, Landed)>>,
}

impl Flights {
    pub fn is_idle(&self) -> bool {
        self.calls.is_empty()
    }

    pub fn has_boarded(&self) -> bool {
        !self.boarded.is_empty()
    }

    /// Whether each lane may take another call.
    pub fn room(&self) -> [bool; 2] {
        let timers = self.calls.values().filter(|(call, _)| call.lane() == 0).count();
        [timers, self.calls.len() - timers].map(|flying| flying < MAX_FLIGHTS)
    }
}

impl Gate {
    /// Takes an act aboard. One that ends in a result record gets its intent record now.
    pub(super) fn board(&mut self, call: Call, ends_with: &'static str, work: Work) -> Result<(), Halt> {
        let is_outward = ends_with == kind::RESULT;
        let recorded = if is_outward { self.record_call(&call, kind::INTENT, None, None, None) } else { Ok(()) };
        self.flights.needs_sync |= is_outward;
        self.flights.boarded.push((call.number, work));
        // The journal holds equal requests once, and the host holds each.
        let held = self.meter.spend(Budget::Journal, call.size());
        self.flights.calls.insert(call.number, (call, ends_with));
        recorded.and(held)
    }

    fn disembark(&mut self, number: u32) -> Option<(Call, &'static str)> {
        self.flights.calls.remove(&number).inspect(|(call, _)| self.meter.refund(Budget::Journal, call.size()))
    }

    /// Counts what a model has cost. What is only held for the calls under way does not halt the run.
    pub fn charge(&mut self, tokens: u64, usd: f64) -> Result<(), Halt> {
        let each = self.flights.calls.values().filter_map(|(call, _)| call.progress.as_ref()?.reserved());
        let reserved = each.fold((0, 0.0), |sum, more| (sum.0 + more.0, sum.1 + more.1));
        self.meter.charge(tokens, usd, reserved)
    }

    /// Has the run stored before the next act begins, for an act that tells the store of it.
    pub fn store_first(&mut self) {
        self.flights.needs_sync |= !self.recorder.is_stored();
    }

    /// Begins the boarded acts, once their intents are durable.
    pub(super) async fn launch(&mut self) -> Result<(), Halt> {
        // An act that fails at once may board another, which has an intent of its own.
        while self.flights.has_boarded() {
            if std::mem::take(&mut self.flights.needs_sync) {
                self.recorder.sync(None).await.map_err(Halt::fault)?;
            }
            self.meter.check()?;
            for _ in 0..self.flights.boarded.len() {
                let (number, mut work) = self.flights.boarded.remove(0);
                let is_deep = self.agent.stubs.is_none() && self.link(&self.flights.calls[&number].0).needs_own_stack();
                if !is_deep && let Some(result) = (&mut work).now_or_never() {
                    self.land(number, result)?;
                } else {
                    self.flights.running.get_or_insert_default().spawn(work.map(move |result| (number, result)));
                }
            }
        }
        Ok(())
    }

    /// Makes progress: begins what is boarded, or else waits until one call ends. With nothing
    /// in flight, what the guest waits for can only be waiting for a person.
    pub(super) async fn advance(&mut self) -> Result<(), Halt> {
        if self.flights.is_idle() {
            return Err(Halt::waiting());
        }
        let Flights { running, boarded, .. } = &mut self.flights;
        let Some(running) = running.as_mut().filter(|running| boarded.is_empty() && !running.is_empty()) else {
            return self.launch().await;
        };
        tokio::select! {
            biased;
            Some(ended) = running.join_next() => {
                let (number, result) = ended.map_err(Halt::fault)?;
                self.land(number, result)
            }
            halt = self.meter.stopped() => Err(halt),
            () = tokio::time::sleep(LINGER), if !self.recorder.is_synced() => {
                self.recorder.sync(None).await.map_err(Halt::fault)
            }
        }
    }

    fn land(&mut self, number: u32, landed: Landed) -> Result<(), Halt> {
        let (mut call, kind) = self.disembark(number).expect("a call lands once");
        let result = match landed {
            Landed::Plain(result) => result,
            Landed::Burnt(burnt) => component::land(self, &call, burnt),
            Landed::WithVector(WithVector { ended, bill, failure }) => {
                let error = failure.as_ref().map(|failure| (failure.code(), failure.message()));
                model::settle(self, &mut call, bill, error).map_err(Into::into).and(ended)
            }
            Landed::Delegated(child) => match delegate::land(self, &call, *child) {
                Some(result) => result,
                None => return self.hold(call, Ok(())),
            },
            Landed::Model(answer) => match model::land(self, &mut call, answer) {
                Some(result) => result,
                None => return self.pass(call, model::plan),
            },
        };
        let reply = self.conclude(&call, kind, result)?;
        self.put_reply(number, reply)
    }

    /// Gives every call that was set going its last record. Effects and children under way are waited for
    /// until the deadline or a cancellation.
    pub async fn settle(&mut self) {
        for (number, _) in std::mem::take(&mut self.flights.boarded) {
            self.abandon(number);
        }
        let is_effect = |gate: &Self, call: &Call| gate.link(call).class != SideEffectClass::None;
        let has_child = |gate: &Self| gate.flights.calls.keys().any(|number| gate.children.loans.contains_key(number));
        while has_child(self) || self.flights.calls.values().any(|(call, _)| is_effect(self, call)) {
            let running = self.flights.running.get_or_insert_default();
            let ended = tokio::select! {
                biased;
                ended = running.join_next() => ended,
                _ = self.meter.stopped() => None,
            };
            let Some(Ok((number, result))) = ended else { break };
            drop(self.land(number, result));
        }
        while has_child(self)
            && let Some((running, cancel)) = self.flights.running.as_mut().zip(self.children.cancel.as_ref())
            && let ((), Some(Ok((number, result)))) = (cancel.cancel(), running.join_next().await)
        {
            drop(self.land(number, result));
        }
        if let Some(mut running) = self.flights.running.take() {
            running.shutdown().await;
        }
        while let Some((&number, (call, _))) = self.flights.calls.first_key_value() {
            if is_effect(self, call) {
                let cut_off = Failure::Unknown("the run ended before the reply came".into());
                let landed = WithVector { ended: Err(cut_off.into()), bill: Bill::Unknown, failure: None };
                drop(self.land(number, Landed::WithVector(landed)));
            } else {
                self.abandon(number);
            }
        }
    }

    /// Ends a call that had no effect.
    fn abandon(&mut self, number: u32) {
        if let Some((mut call, kind)) = self.disembark(number) {
            drop(model::settle(self, &mut call, Bill::Unknown, Some(("dropped", "the run ended first"))));
            drop(self.record_call(&call, kind, Some(Status::Dropped), None, None));
        }
    }
}
