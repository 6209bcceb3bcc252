//! Slow calls: `start` only queues, and `wait` passes the queue through the gate in order.

use std::collections::VecDeque;

use remit_definition::Budget;
use remit_journal::body::{self, Status};
use remit_journal::kind;

use super::{Act, Call, Gate, Reply};
use crate::halt::{Halt, Setback};
use crate::script::State;

/// How a queued call becomes an act.
pub(crate) type Plan = fn(&mut Gate, &mut Call) -> Result<Act, Setback>;

/// What the host holds for a guest counts against its journal budget, so it cannot hoard memory.
#[derive(Default)]
pub(super) struct Tickets {
    /// By lane, so that a timer never waits behind the calls that it is timing.
    queued: [VecDeque<(Call, Plan)>; 2],
    /// Every call that has not been returned to the guest, in order, with its reply once it has one.
    open: VecDeque<(u32, Option<Reply>)>,
}

impl Tickets {
    pub fn open(&mut self, number: u32) {
        self.open.push_back((number, None));
    }

    pub fn queued_calls(&self) -> impl Iterator<Item = &Call> {
        self.queued.iter().flatten().map(|(call, _)| call)
    }

    pub fn has_queued(&self) -> bool {
        self.queued.iter().any(|lane| !lane.is_empty())
    }

    fn position(&self, number: u32) -> Option<usize> {
        self.open.binary_search_by_key(&number, |(number, _)| *number).ok()
    }

    /// Takes the oldest call in the lanes that `has_room`.
    fn next(&mut self, has_room: [bool; 2]) -> Option<(Call, Plan)> {
        let lanes = self.queued.iter_mut().zip(has_room).filter(|(lane, has_room)| *has_room && !lane.is_empty());
        lanes.min_by_key(|(lane, _)| lane[0].0.number)?.0.pop_front()
    }
}

fn size(reply: &Reply) -> u64 {
    reply.as_ref().map_or_else(|failure| failure.message().len(), Vec::len) as u64
}

impl Gate {
    /// How many calls, other than timers, have yet to pass the gate.
    pub fn queued(&self) -> usize {
        self.tickets.queued[1].len()
    }

    /// Queues a call, and gives its ticket.
    pub fn start(&mut self, call: Call, plan: Plan) -> Result<u32, Halt> {
        let (number, size) = (call.number, call.size());
        self.tickets.open(number);
        self.tickets.queued[call.lane()].push_back((call, plan));
        self.meter.spend(Budget::Journal, size).map(|()| number)
    }

    /// Sets the queued calls going, and returns one of `wanted` that has finished.
    pub async fn wait_for(&mut self, wanted: &[u32]) -> Result<(u32, Reply), Halt> {
        if wanted.is_empty() || !wanted.iter().all(|ticket| self.tickets.position(*ticket).is_some()) {
            return Err(Halt::failed("the agent waited for no ticket, or for one that it does not hold"));
        }
        let recalled = self.recall_choice(wanted)?;
        let wanted = if recalled.is_some() { recalled.as_slice() } else { wanted };
        loop {
            while let Some((call, plan)) = self.tickets.next(self.flights.room()) {
                self.meter.refund(Budget::Journal, call.size());
                if let Some(passing) = self.begin(call, plan)? {
                    passing.await?;
                }
            }
            // What waits is boxed, because this future is allocated and copied for every call.
            if self.flights.has_boarded() {
                Box::pin(self.launch()).await?;
            }
            if let Some((call, reply)) = self.take_reply(&self.ranked(wanted)) {
                // With one ticket there was no choice, so there is nothing for a replay to learn.
                if wanted.len() > 1 {
                    self.record(kind::WAIT, &body::Wait { call }, None)?;
                }
                return Ok((call, reply));
            }
            if !(self.flights.is_idle() && self.tickets.has_queued()) {
                Box::pin(self.advance()).await?;
            }
        }
    }

    pub(super) fn put_reply(&mut self, number: u32, reply: Reply) -> Result<(), Halt> {
        let size = size(&reply);
        let position = self.tickets.position(number).expect("a call is open until its reply is taken");
        self.tickets.open[position].1 = Some(reply);
        self.meter.spend(Budget::Journal, size)
    }

    pub(super) fn take_reply(&mut self, wanted: &[u32]) -> Option<(u32, Reply)> {
        let tickets = &mut self.tickets;
        let position =
            wanted.iter().filter_map(|number| tickets.position(*number)).find(|at| tickets.open[*at].1.is_some())?;
        let (number, reply) = tickets.open.remove(position).and_then(|(number, reply)| Some((number, reply?)))?;
        self.meter.refund(Budget::Journal, size(&reply));
        Some((number, reply))
    }

    /// Records the calls that were never set going, unless the journal has their end already.
    pub fn drop_unsent(&mut self) {
        let queued = std::iter::from_fn(|| self.tickets.next([true; 2])).map(|(call, _)| call);
        for mut call in queued.chain(std::mem::take(&mut self.held)).collect::<Vec<_>>() {
            let past = self.following.as_ref().and_then(|following| following.script.calls.get(&call.number));
            call.was_sent |=
                past.is_some_and(|past| matches!(past.state, State::InFlight)) && self.link(&call).sends_effects();
            if !past.is_some_and(|past| matches!(past.state, State::Ended(_))) {
                // The run is over, so a full journal has nothing left to stop.
                drop(self.record_call(&call, kind::CALL, Some(Status::Dropped), None, None));
            }
        }
    }
}
