//! Under test, a call passes the whole gate, and then a stub stands in for its act.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, pending, ready};
use remit_connect::{Answer, Bill, Failure, ShellRequest, Tokens, Vector};
use remit_definition::Capability;
use remit_definition::spec::SideEffectClass;

use super::{Act, Call, Gate, Reply};
use crate::capability::memory::{Memory, MemoryCall};
use crate::halt::{Halt, Setback};
use crate::link::Target;

/// A call that the gate has let through.
#[derive(Debug, Clone, Copy)]
pub struct Cleared<'a> {
    /// Its number in its run.
    pub number: u32,
    /// The import that it came through.
    pub import: &'a str,
    /// The function of that import.
    pub function: &'a str,
    /// Its request.
    pub request: &'a str,
    /// The bytes that go with the request.
    pub data: Option<&'a [u8]>,
    /// Whether the host is trying it again, on another model or with a lower cap.
    pub is_retry: bool,
}

/// What stands in for an act.
#[derive(Debug, Clone)]
pub enum Stubbed {
    /// Its reply, and for a model, what that used.
    Reply(Result<Vec<u8>, Failure>, Tokens),
    /// No reply ever comes.
    Silence,
}

/// All that an agent under test has of the outside world. With these, no call leaves the host.
pub trait Stubs: Send + Sync {
    /// What stands in for `call`. With `None`, a call that stays in the host is really made.
    fn reply(&self, call: Cleared<'_>) -> Option<Stubbed>;

    /// Is told of a call that would leave the host and has no stub, and says why the run ends.
    fn missing(&self, call: Cleared<'_>) -> String;

    /// Of several calls that have their replies, a wait returns the one of the lowest rank.
    fn rank(&self, number: u32) -> usize;
}

/// Lets the broker check a call's scope. Its act is replaced before it begins.
struct Unreached;

impl Memory for Unreached {
    fn enter<'a>(&'a self, _: &'a str) -> BoxFuture<'a, anyhow::Result<()>> {
        ready(Ok(())).boxed()
    }

    fn act(
        self: Arc<Self>,
        _: (Arc<str>, u32),
        _: MemoryCall,
        _: Option<Vector>,
    ) -> BoxFuture<'static, anyhow::Result<Reply>> {
        ready(Err(anyhow::anyhow!("a test has no memory"))).boxed()
    }
}

impl Gate {
    fn cleared<'a>(&'a self, call: &'a Call) -> Cleared<'a> {
        Cleared {
            number: call.number,
            import: &self.link(call).grant.import,
            function: call.function,
            request: &call.request,
            data: call.data.as_deref().map(Vec::as_slice),
            is_retry: call.progress.as_ref().is_some_and(|progress| progress.is_retry()),
        }
    }

    /// The stub's reading of the clock, of randomness or of the budget.
    pub(super) fn stubbed_reading(&self, call: &Call) -> Option<Reply> {
        match self.agent.stubs.as_ref()?.reply(self.cleared(call))? {
            Stubbed::Reply(reply, _) => Some(reply),
            Stubbed::Silence => None,
        }
    }

    /// `tickets`, in the order in which a wait prefers them.
    pub(super) fn ranked<'a>(&self, tickets: &'a [u32]) -> Cow<'a, [u32]> {
        let mut tickets = Cow::Borrowed(tickets);
        if let Some(stubs) = &self.agent.stubs {
            tickets.to_mut().sort_by_cached_key(|ticket| stubs.rank(*ticket));
        }
        tickets
    }

    /// Makes the checks and reservations of `plan`, whose act does nothing until it is polled, and replaces that act.
    pub(super) fn stubbed(
        &mut self,
        call: &mut Call,
        plan: impl FnOnce(&mut Self, &mut Call) -> Result<Act, Setback>,
    ) -> Result<Act, Setback> {
        let agent = self.agent.clone();
        let Some(stubs) = agent.stubs.as_ref().filter(|_| !call.is_recorded) else { return plan(self, call) };
        self.meter.check()?;
        self.setting.memory.get_or_insert_with(|| Arc::new(Unreached));
        let link = &agent.links[call.slot];
        let planned = match (&link.grant.capability, &link.target) {
            (Capability::Agent(_), _) => None,
            (_, Target::Shell(_)) => ShellRequest::parse(&call.request).map(|_| None)?,
            _ => Some(plan(self, call)?),
        };
        let stays_in_host = match (&link.grant.capability, &link.target) {
            (Capability::Context | Capability::Events | Capability::ReadFiles(_) | Capability::WriteFiles(_), _) => {
                true
            }
            (_, Target::Operation(operation)) => operation.is_echo(),
            _ => false,
        };
        let (reply, tokens) = match (stubs.reply(self.cleared(call)), planned) {
            (Some(Stubbed::Reply(reply, tokens)), _) => (reply, tokens),
            (Some(Stubbed::Silence), _) if link.grant.capability == Capability::Model => {
                return Ok(Act::Metered(pending().boxed()));
            }
            (Some(Stubbed::Silence), _) => return Ok(Act::Outward(pending().boxed())),
            // A timer's milliseconds pass as microseconds, so that a test need not sit out a backoff.
            (None, _) if call.function == "start-timer" => {
                let timer = tokio::time::sleep(Duration::from_micros(call.request.parse().map_err(Halt::fault)?));
                return Ok(Act::Local(timer.map(|()| Ok(b"null".to_vec())).boxed()));
            }
            (None, Some(act)) if stays_in_host => return Ok(act),
            (None, _) => return Err(Halt::failed(stubs.missing(self.cleared(call))).into()),
        };
        let text = String::from_utf8_lossy_owned;
        let reply = match &link.target {
            Target::Model(_) => {
                let bill = if reply.is_ok() { Bill::Counted(tokens) } else { Bill::Refused };
                return Ok(Act::Metered(ready(Answer { reply: reply.map(text), bill, retry: None }).boxed()));
            }
            Target::Operation(operation) => reply
                .and_then(|result| operation.accept(text(result), link.class != SideEffectClass::None))
                .map(String::into_bytes),
            _ => reply,
        };
        Ok(Act::Outward(ready(reply.map_err(Into::into)).boxed()))
    }
}
