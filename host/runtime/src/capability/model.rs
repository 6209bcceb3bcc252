//! The model. Each attempt reserves the most that it can cost, and is settled when it ends.

use std::sync::Arc;
use std::time::Duration;

use remit_connect::{Answer, Attempt, Bill, Model, RequestOutline, Tokens};
use remit_definition::Budget;
use remit_journal::{Payload, body, kind};

use crate::gate::{Act, Call, Ended, Gate};
use crate::halt::{Halt, Setback};
use crate::link::Target;
use crate::meter::Meter;

/// What a provider's chat template may add to a request, beyond what its JSON syntax covers.
const TEMPLATE_TOKENS: u64 = 128;
/// Providers refuse a lower cap, and no useful reply would fit in one.
const LEAST_OUTPUT_TOKENS: u64 = 16;

/// What an embedding model puts around a text.
const MARKER_TOKENS: u64 = 8;
const SMALL_CAP: u64 = 1024;

/// The models that an agent's calls go to.
#[derive(Clone)]
pub struct Routing {
    /// From cheap to strong. A fixed route is a chain of one.
    pub chain: Vec<Arc<Model>>,
    /// Tried when the chosen one keeps failing.
    pub fallback: Option<Arc<Model>>,
}

/// How far a model call has got.
#[derive(Default)]
pub(crate) struct Progress {
    pub turn: u64,
    /// Failed attempts at the current model.
    failures: u32,
    on_fallback: bool,
    /// A lower cap on output, after the server said that the first did not fit its window.
    cap: Option<u64>,
    delay: Duration,
    reservation: Option<Reservation>,
}

struct Reservation {
    model: Arc<Model>,
    routing_mode: &'static str,
    complexity: f64,
    most: Tokens,
}

/// The last request that a server counted, by which the next is bounded more tightly.
pub(crate) struct Counted {
    route: String,
    request: String,
    /// Where its last message ends.
    end: usize,
    tokens: u64,
}

impl Progress {
    pub fn is_retry(&self) -> bool {
        self.failures > 0 || self.on_fallback || self.cap.is_some()
    }

    /// The tokens and dollars that are held for the attempt under way.
    pub fn reserved(&self) -> Option<(u64, f64)> {
        self.reservation.as_ref().map(|held| (held.most.input + held.most.output, held.usd(held.most)))
    }
}

impl Reservation {
    fn taken_from(self, meter: &mut Meter) -> Result<Self, Halt> {
        meter.spend(Budget::Tokens, self.most.input + self.most.output)?;
        meter.usd += self.usd(self.most);
        Ok(self)
    }

    fn usd(&self, most: Tokens) -> f64 {
        self.model.price.map_or(0.0, |price| price.most(most.input, most.output))
    }
}

pub(crate) fn plan(gate: &mut Gate, call: &mut Call) -> Result<Act, Setback> {
    let Target::Model(Routing { chain, fallback }) = &gate.agent.links[call.slot].target else {
        unreachable!("only the model is linked to this plan");
    };
    let request = RequestOutline::parse(&call.request)?;
    let progress = call.progress.get_or_insert_default();
    if progress.turn == 0 {
        gate.meter.spend(Budget::Turns, 1)?;
        progress.turn = gate.meter.used(Budget::Turns);
    }
    let (model, routing_mode) = match (fallback, chain.as_slice()) {
        (Some(fallback), _) if progress.on_fallback => (fallback, "fallback"),
        (_, [only]) => (only, "fixed"),
        _ => (&chain[request.upgrade.min(chain.len() - 1)], "upgrade_chain"),
    };

    let input = input_bound(&call.request, &model.route, gate.counted.as_ref());
    let wanted = request
        .max_output_tokens
        .unwrap_or(u64::MAX)
        .clamp(1, model.max_output_tokens.min(progress.cap.unwrap_or(u64::MAX)).max(1));
    let by_tokens = gate.meter.left(Budget::Tokens).saturating_sub(input);
    let by_usd = model
        .price
        .zip(gate.meter.usd_budget)
        .map_or(u64::MAX, |(price, usd)| price.output_within(usd - gate.meter.usd, input));
    if by_tokens < wanted.min(LEAST_OUTPUT_TOKENS) {
        return Err(gate.meter.exhausted(Budget::Tokens).into());
    } else if by_usd < wanted.min(LEAST_OUTPUT_TOKENS) {
        return Err(gate.meter.out_of_money().into());
    }
    let most = Tokens { input, output: wanted.min(by_tokens).min(by_usd), ..Tokens::default() };
    let reservation =
        Reservation { model: model.clone(), routing_mode, complexity: request.complexity(call.request.len()), most };
    progress.reservation = Some(reservation.taken_from(&mut gate.meter)?);

    let limit = gate.meter.budgets.limit(Budget::Payload);
    let (delay, attempt) =
        (progress.delay, Attempt { call: call.number, earlier: progress.failures, cap: most.output, limit });
    let send = model.prepare(call.request.clone(), attempt);
    Ok(Act::Metered(Box::pin(async move {
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        send.await
    })))
}

/// Holds the most that a vector for `text` can cost. It is no turn of the conversation.
pub(crate) fn reserve_embedding(gate: &mut Gate, call: &mut Call, model: &Arc<Model>, text: &str) -> Result<(), Halt> {
    let most = Tokens { input: text.len() as u64 + MARKER_TOKENS, ..Tokens::default() };
    let reservation = Reservation { model: model.clone(), routing_mode: body::EMBEDDING, complexity: 0.0, most };
    if gate.meter.left(Budget::Tokens) < most.input {
        return Err(gate.meter.exhausted(Budget::Tokens));
    } else if gate.meter.usd_budget.is_some_and(|budget| gate.meter.usd + reservation.usd(most) > budget) {
        return Err(gate.meter.out_of_money());
    }
    call.progress.get_or_insert_default().reservation = Some(reservation.taken_from(&mut gate.meter)?);
    Ok(())
}

/// No tokeniser makes more tokens than there are bytes. Where a request only adds messages to
/// one that was counted, just the addition needs that rough bound.
fn input_bound(request: &str, route: &str, counted: Option<&Counted>) -> u64 {
    let extension = counted.filter(|counted| counted.route == route).and_then(|counted| {
        let (head, tail) = counted.request.split_at(counted.end);
        Some(counted.tokens.saturating_add(request.strip_circumfix(head, tail)?.len() as u64))
    });
    extension.unwrap_or(request.len() as u64).saturating_add(TEMPLATE_TOKENS)
}

/// Settles an attempt, and gives how the call ends. `None` means that it is to be tried again.
pub(crate) fn land(gate: &mut Gate, call: &mut Call, answer: Answer) -> Option<Ended> {
    let Answer { reply, bill, retry } = answer;
    let error = reply.as_ref().err().map(|failure| (failure.code(), failure.message()));
    if let Err(halt) = settle(gate, call, bill, error) {
        return Some(Err(halt.into()));
    }
    let failure = match reply {
        Ok(reply) => return Some(Ok(reply.into_bytes())),
        Err(failure) => failure,
    };
    let has_fallback = matches!(&gate.link(call).target, Target::Model(Routing { fallback: Some(_), .. }));
    let progress = call.progress.as_mut()?;
    let blames_cap = failure.code() == "context_window"
        && ["completion", "max_tokens", "output"].iter().any(|word| failure.message().contains(word));
    match retry {
        _ if blames_cap && progress.cap.is_none() => progress.cap = Some(SMALL_CAP),
        Some(delay) if progress.failures < gate.agent.agent.retries() => {
            (progress.failures, progress.delay) = (progress.failures + 1, delay)
        }
        _ if has_fallback && !progress.on_fallback => {
            **progress = Progress { turn: progress.turn, on_fallback: true, ..Progress::default() }
        }
        _ => return Some(Err(failure.into())),
    }
    None
}

/// Replaces the call's reservation, if it holds one, with what it cost, and records the turn.
pub(crate) fn settle(gate: &mut Gate, call: &mut Call, bill: Bill, error: Option<(&str, &str)>) -> Result<(), Halt> {
    let Some((turn, held)) =
        call.progress.as_mut().and_then(|progress| Some((progress.turn, progress.reservation.take()?)))
    else {
        return Ok(());
    };
    let tokens = match bill {
        Bill::Counted(tokens) => tokens,
        Bill::Refused => Tokens::default(),
        Bill::Input => Tokens { output: 0, ..held.most },
        Bill::Unknown => held.most,
    };
    let total = tokens.input.saturating_add(tokens.output).min(u32::MAX.into());
    let mut usd = held.usd(tokens);
    if bill == Bill::Counted(tokens) {
        usd = held.model.price.map_or(0.0, |price| price.of(tokens));
    }
    if bill == Bill::Counted(tokens) && turn > 0 {
        gate.counted = Some(Counted {
            route: held.model.route.clone(),
            request: call.request.clone(),
            end: call.cuts.last().copied().unwrap_or_default(),
            tokens: total,
        });
    }
    gate.meter.refund(Budget::Tokens, held.most.input + held.most.output);
    // Only a server that ignores its cap, or miscounts, takes the run past a budget here.
    let spent = gate.charge(total, usd - held.usd(held.most));
    let body = body::Turn {
        call: call.number,
        turn,
        route: held.model.route.as_str().into(),
        model: held.model.name.as_str().into(),
        routing_mode: held.routing_mode,
        complexity_score: held.complexity,
        input_tokens: tokens.input,
        cached_tokens: tokens.cached,
        output_tokens: tokens.output,
        usd,
        estimated: matches!(bill, Bill::Input | Bill::Unknown),
        error: error.map(|(code, _)| code),
    };
    gate.record(kind::TURN, &body, error.map(|(_, message)| Payload::whole("message", message))).and(spent)
}
