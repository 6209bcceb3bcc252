//! The one path of every host call: count it, check its link, rate and budget, ask policy and
//! perhaps a person, record its intent, act, record its result. A capability supplies only the act.

mod advice;
mod ask;
mod children;
mod flight;
mod govern;
mod recall;
mod stub;
mod tickets;

use std::borrow::Cow;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use remit_connect::{Answer, Failure, message_bounds};
use remit_definition::Budget;
use remit_definition::spec::{ApprovalTier, SideEffectClass};
use remit_journal::body::{self, Body, Status};
use remit_journal::decision::{Ruling, correlation};
use remit_journal::{Payload, kind};
use serde_json::value::RawValue;

use crate::admission::Admitted;
use crate::capability::delegate::Delegated;
use crate::capability::memory::{Memory, WithVector};
use crate::capability::model::{Counted, Progress};
use crate::component::{Burnt, Furnace};
use crate::halt::{Halt, Setback};
use crate::limiter::Limiter;
use crate::link::{Link, Slot, Target};
use crate::meter::Meter;
use crate::mount::Mounts;
use crate::rate::Windows;
use crate::recorder::Recorder;
use crate::team::{Lineage, Team};
use crate::wasi::Wasi;
pub(crate) use ask::Asked;
use children::Children;
pub(crate) use flight::MAX_FLIGHTS;
use flight::{Flights, Landed};
use govern::Clearance;
pub(crate) use recall::Following;
use recall::Recalled;
pub use stub::{Cleared, Stubbed, Stubs};
use tickets::Tickets;

/// What the guest is told of a call.
pub(crate) type Reply = Result<Vec<u8>, Failure>;

/// How an act ended.
pub(crate) type Ended = Result<Vec<u8>, Setback>;

/// A call as the guest made it.
pub(crate) struct Call {
    pub number: u32,
    pub slot: Slot,
    pub function: &'static str,
    pub request: String,
    /// Bytes that go with the request, such as a file's contents.
    pub data: Option<Arc<Vec<u8>>>,
    /// Where the messages of a model request start and end.
    pub cuts: Vec<usize>,
    /// For a model call, which may take several attempts.
    pub progress: Option<Box<Progress>>,
    /// What policy made of it.
    ruling: Option<Box<Ruling>>,
    advice: Option<Box<advice::Advice>>,
    /// Whether it has been counted against tool hops.
    is_counted: bool,
    /// Whether an earlier process let it through, and so counted it against rate limits.
    is_rated: bool,
    /// Whether it is an effect that an earlier process may have made, and is being sent again under its key.
    was_sent: bool,
    /// Whether a person approved this very call.
    is_approved: bool,
    /// Whether the journal has all of it already, and it is only being done again.
    is_recorded: bool,
}

/// What a capability does for a call. Its futures do nothing until the gate polls them.
pub(crate) enum Act {
    /// Nothing is left to do.
    Done(Vec<u8>),
    /// Work inside the host that can be redone from the journal, so it needs no intent.
    Local(BoxFuture<'static, Ended>),
    /// An effect, or a request that leaves the host. Its intent is synced first.
    Outward(BoxFuture<'static, Ended>),
    /// An attempt at a model call: outward too, with a reservation to settle.
    Metered(BoxFuture<'static, Answer>),
    /// A use of memory that first asks a model for a vector, so it too has a reservation.
    Embedding(BoxFuture<'static, WithVector>),
    /// A child run, which has a loan to settle.
    Delegated(BoxFuture<'static, Delegated>),
    /// A call to a component, which has fuel to settle.
    Burning(BoxFuture<'static, Burnt>),
}

/// What is particular to one run.
pub(crate) struct Setting {
    pub context: String,
    pub history: Vec<Box<RawValue>>,
    pub caller: Arc<str>,
    pub project: Arc<str>,
    pub task_class: Option<String>,
    pub workflow: Option<String>,
    /// The least approval that each effect needs.
    pub effect_tier: ApprovalTier,
    pub no_wait: bool,
    pub memory: Option<Arc<dyn Memory>>,
    pub team: Option<Arc<dyn Team>>,
    pub lineage: Option<Box<Lineage>>,
    pub trust: f64,
}

/// All that a sandbox can reach.
pub(crate) struct Gate {
    pub agent: Arc<Admitted>,
    pub meter: Meter,
    pub limiter: Limiter,
    pub recorder: Recorder,
    pub mounts: Mounts,
    /// What the guest last said at the level `panic`.
    pub panic: Option<String>,
    pub setting: Setting,
    pub counted: Option<Counted>,
    pub following: Option<Box<Following>>,
    /// For a replay of a run that the host stopped: it ends once the last call is confirmed.
    pub stops_with_journal: bool,
    pub asked: Vec<Asked>,
    /// The effects that may have happened, each with the cause of the doubt.
    pub unknown: Vec<(Call, String)>,
    pub children: Children,
    pub furnace: Option<Furnace>,
    pub wasi: Option<Box<Wasi>>,
    /// The calls that wait for a person. They go on only in a later process.
    held: Vec<Call>,
    windows: Windows,
    tickets: Tickets,
    flights: Flights,
}

impl Gate {
    pub fn new(agent: Arc<Admitted>, meter: Meter, recorder: Recorder, mounts: Mounts, setting: Setting) -> Self {
        Self {
            limiter: Limiter::new(meter.budgets),
            agent,
            meter,
            recorder,
            mounts,
            panic: None,
            setting,
            counted: None,
            following: None,
            stops_with_journal: false,
            asked: Vec::new(),
            unknown: Vec::new(),
            children: Children::default(),
            furnace: None,
            wasi: None,
            held: Vec::new(),
            windows: Windows::new(),
            tickets: Tickets::default(),
            flights: Flights::default(),
        }
    }

    pub fn link(&self, call: &Call) -> &Link {
        &self.agent.links[call.slot]
    }

    /// Counts a call. Every host function starts here.
    pub fn enter(
        &mut self,
        slot: Slot,
        function: &'static str,
        request: String,
        data: Option<Vec<u8>>,
    ) -> Result<Call, Halt> {
        let counted = self.meter.spend(Budget::Calls, 1);
        let number = self.meter.used(Budget::Calls) as u32;
        let mut call = Call::new(number, slot, function, request, data);
        self.confirm(&call)?;
        let halt = if call.size() > self.meter.budgets.limit(Budget::Payload) {
            (call.request, call.data) = (String::new(), None);
            self.meter.exhausted(Budget::Payload)
        } else if let Err(halt) = counted {
            halt
        } else {
            return Ok(call);
        };
        self.conclude(&call, kind::CALL, Err(halt.into())).map(|_| call)
    }

    /// Makes a call of `context` that needs no waiting. These carry no authority to check.
    pub fn immediate(&mut self, mut call: Call, act: impl FnOnce(&mut Self, &Call) -> Reply) -> Result<Reply, Halt> {
        match self.recall(&mut call)? {
            Recalled::Reply(reply) => Ok(reply),
            Recalled::Hold => Err(Halt::waiting()),
            Recalled::Live => {
                let result = self.stubbed_reading(&call).unwrap_or_else(|| act(self, &call));
                self.conclude(&call, kind::CALL, result.map_err(Into::into))
            }
        }
    }

    /// Makes a call and waits for it, leaving the queued ones queued.
    pub async fn call(
        &mut self,
        call: Call,
        plan: impl FnOnce(&mut Self, &mut Call) -> Result<Act, Setback> + Send,
    ) -> Result<Reply, Halt> {
        let number = call.number;
        self.tickets.open(number);
        if let Some(passing) = self.begin(call, plan)? {
            passing.await?;
        }
        loop {
            if let Some((_, reply)) = self.take_reply(&[number]) {
                return Ok(reply);
            }
            self.advance().await?;
        }
    }

    /// Runs between slices of the guest's computing.
    pub fn tick(&mut self) -> Result<(), Halt> {
        match self.following.as_ref().map(|following| following.is_replay) {
            Some(false) if self.is_catching_up() => self.meter.forgive(),
            Some(true) if self.stops_with_journal && !self.is_catching_up() => return Err(Halt::waiting()),
            // A replay is bounded by its fuel. Its time would differ on every machine.
            Some(true) => return Ok(()),
            _ => {}
        }
        self.meter.check()?;
        self.recorder.tend(self.meter.now()).map_err(Halt::fault)
    }

    /// Takes a call to its reply, or to the launch pad. Where policy or a rate limit must be waited for, gives what does so.
    fn begin<'a>(
        &'a mut self,
        mut call: Call,
        plan: impl FnOnce(&mut Self, &mut Call) -> Result<Act, Setback> + Send + 'a,
    ) -> Result<Option<BoxFuture<'a, Result<(), Halt>>>, Halt> {
        if !self.needs_advice(&call) && self.link(&call).rates.is_empty() {
            return self.pass(call, plan).map(|()| None);
        }
        Ok(Some(Box::pin(async move {
            if let Err(halt) = self.take_advice(&mut call).await {
                self.held.push(call);
                return Err(halt);
            }
            let mut clearance = self.clear(&mut call)?;
            if matches!(clearance, Ok(Clearance::Cleared))
                && !call.is_rated
                && let Err(halt) = self.take_rates(&call).await
            {
                clearance = Err(halt.into());
            }
            self.act(call, clearance, plan)
        })))
    }

    /// The same for a call that has nothing to wait for.
    fn pass(
        &mut self,
        mut call: Call,
        plan: impl FnOnce(&mut Self, &mut Call) -> Result<Act, Setback>,
    ) -> Result<(), Halt> {
        let clearance = self.clear(&mut call)?;
        self.act(call, clearance, plan)
    }

    fn clear(&mut self, call: &mut Call) -> Result<Result<Clearance, Setback>, Halt> {
        Ok(match self.recall(call)? {
            Recalled::Reply(reply) => Ok(Clearance::Recalled(reply)),
            Recalled::Hold => Ok(Clearance::Hold),
            Recalled::Live => self.check(call),
        })
    }

    fn act(
        &mut self,
        mut call: Call,
        clearance: Result<Clearance, Setback>,
        plan: impl FnOnce(&mut Self, &mut Call) -> Result<Act, Setback>,
    ) -> Result<(), Halt> {
        let planned = match clearance {
            Ok(Clearance::Cleared) if self.agent.stubs.is_some() => self.stubbed(&mut call, plan),
            Ok(Clearance::Cleared) => plan(self, &mut call),
            Ok(Clearance::Recalled(reply)) => return self.put_reply(call.number, reply),
            Ok(Clearance::Hold) => return self.hold(call, Ok(())),
            Ok(Clearance::Ask(subject, why)) => {
                let asked = self.ask(subject, Some(&call), &call.request, why);
                return self.hold(call, asked);
            }
            Err(setback) => Err(setback),
        };
        let result = match planned {
            Ok(Act::Local(act)) => return self.board(call, kind::CALL, act.map(Landed::Plain).boxed()),
            Ok(Act::Outward(act)) => return self.board(call, kind::RESULT, act.map(Landed::Plain).boxed()),
            Ok(Act::Metered(act)) => return self.board(call, kind::RESULT, act.map(Landed::Model).boxed()),
            Ok(Act::Embedding(act)) => return self.board(call, kind::RESULT, act.map(Landed::WithVector).boxed()),
            Ok(Act::Delegated(act)) => {
                return self.board(call, kind::RESULT, act.map(|child| Landed::Delegated(Box::new(child))).boxed());
            }
            Ok(Act::Burning(act)) => return self.board(call, kind::RESULT, act.map(Landed::Burnt).boxed()),
            Ok(Act::Done(result)) => Ok(result),
            Err(setback) => Err(setback),
        };
        // A retry that cannot be made ends the intent of the attempt before it.
        let kind =
            if call.progress.as_ref().is_some_and(|progress| progress.is_retry()) { kind::RESULT } else { kind::CALL };
        let reply = self.conclude(&call, kind, result)?;
        self.put_reply(call.number, reply)
    }

    fn hold(&mut self, call: Call, asked: Result<(), Halt>) -> Result<(), Halt> {
        let size = call.size();
        self.held.push(call);
        asked.and(self.meter.spend(Budget::Journal, size))
    }

    /// Records how a call ended, and gives what the guest is to be told.
    pub fn conclude(&mut self, call: &Call, kind: &'static str, result: Ended) -> Result<Reply, Halt> {
        let result = result.map_err(|setback| match setback {
            Setback::Failure(failure) => failure.in_doubt_if(call.was_sent).into(),
            halt => halt,
        });
        let (status, code, last) = match &result {
            Ok(result) => (Status::Ok, None, Payload::whole("result", result)),
            Err(Setback::Halt(halt)) => {
                (Status::Denied, Some(halt.ending.outcome.as_str()), Payload::whole("message", &halt.message))
            }
            Err(Setback::Failure(failure)) => {
                let status = match failure {
                    Failure::Denied { .. } => Status::Denied,
                    Failure::Error { .. } => Status::Error,
                    Failure::Unknown(_) => Status::Unknown,
                };
                (status, Some(failure.code()), Payload::whole("message", failure.message()))
            }
        };
        let recorded = self.record_call(call, kind, Some(status), code, Some(last));
        match result {
            Ok(result) => recorded.map(|()| Ok(result)),
            Err(Setback::Halt(halt)) => Err(halt),
            // The guest is not told, so that it cannot make the effect a second time.
            Err(Setback::Failure(Failure::Unknown(cause))) => {
                let data = call.data.as_deref().cloned();
                self.unknown
                    .push((Call::new(call.number, call.slot, call.function, call.request.clone(), data), cause));
                Err(Halt::waiting())
            }
            Err(Setback::Failure(failure)) => recorded.map(|()| Err(failure)),
        }
    }

    fn record_call(
        &mut self,
        call: &Call,
        kind: &'static str,
        status: Option<Status>,
        code: Option<&str>,
        last: Option<Payload<'_>>,
    ) -> Result<(), Halt> {
        if call.is_recorded {
            return Ok(());
        }
        // Whatever ends such a call ends the intent of the earlier process.
        let kind = if call.was_sent && status.is_some() { kind::RESULT } else { kind };
        let (status, code) = match status {
            Some(Status::Denied | Status::Dropped) if call.was_sent => (Some(Status::Unknown), Some("unknown_result")),
            _ => (status, code),
        };
        let Link { grant, class, .. } = &self.agent.links[call.slot];
        let import = &grant.import;
        let is_traced = *class != SideEffectClass::None || call.ruling.is_some() || call.is_approved;
        let correlation = is_traced.then(|| correlation(self.recorder.run(), call.number));
        let policy = call.ruling.as_deref().filter(|_| kind != kind::RESULT).map(Cow::Borrowed);
        let reserved = call.progress.as_ref().and_then(|progress| progress.reserved());
        let body = body::Call {
            call: call.number,
            import,
            function: call.function,
            status,
            code,
            reserved,
            correlation: correlation.as_deref(),
            policy,
        };
        let holds_messages = matches!(self.agent.links[call.slot].target, Target::Model(_)) || call.function == "brief";
        let cuts = last.filter(|_| holds_messages).map(|last| message_bounds(last.bytes)).unwrap_or_default();
        let last = last.map(|last| Payload { cuts: &cuts, ..last });
        let request = (!call.request.is_empty())
            .then(|| Payload { cuts: &call.cuts, ..Payload::whole("request", &call.request) });
        let data = call.data.as_deref().map(|data| Payload::whole("data", data));
        let arguments = request.into_iter().chain(data).filter(|_| kind != kind::RESULT);
        let payloads = arguments.chain(last.filter(|payload| !payload.bytes.is_empty()));
        let size = self.recorder.append(&self.agent.labels.did, kind, self.meter.now(), &body, payloads).size();
        self.meter.spend(Budget::Journal, size)
    }

    /// Records something other than a call.
    pub fn record<'a>(
        &mut self,
        kind: &'static str,
        body: &impl Body,
        payloads: impl IntoIterator<Item = Payload<'a>>,
    ) -> Result<(), Halt> {
        let size = self.recorder.append(&self.agent.labels.did, kind, self.meter.now(), body, payloads).size();
        self.meter.spend(Budget::Journal, size)
    }
}

impl Call {
    pub fn new(number: u32, slot: Slot, function: &'static str, request: String, data: Option<Vec<u8>>) -> Self {
        Self {
            number,
            slot,
            function,
            request,
            data: data.map(Arc::new),
            cuts: Vec::new(),
            progress: None,
            ruling: None,
            advice: None,
            is_counted: false,
            is_rated: false,
            was_sent: false,
            is_approved: false,
            is_recorded: false,
        }
    }

    /// 0 for a timer, which is the only slow call of `context`, and 1 for the rest.
    fn lane(&self) -> usize {
        self.slot.min(1)
    }

    /// The size of its largest argument.
    fn size(&self) -> u64 {
        self.request.len().max(self.data.as_ref().map_or(0, |data| data.len())) as u64
    }
}
