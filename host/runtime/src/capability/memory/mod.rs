//! Memory. The broker here settles the scope of a call; the instance's [`Memory`] does the rest.

mod arguments;
mod request;
mod typed;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use remit_connect::{Bill, Embedded, Failure, Vector, embedded_part};
use remit_definition::spec::RecallScope;
use remit_definition::{Budget, Capability, MemoryAction};

use super::model;
use crate::gate::{Act, Call, Ended, Gate};
use crate::halt::{Halt, Setback};
use crate::link::Target;
pub(crate) use arguments::describe;
pub use request::{Content, Curation, Direction, MemoryCall, Recall};

/// The memory of one run. It knows the run's tenant, subject and session, which no guest can name.
pub trait Memory: Send + Sync {
    /// Notes that `run` is about to begin, so that forgetting its subject finds it whatever it goes on to do.
    fn enter<'a>(&'a self, run: &'a str) -> BoxFuture<'a, anyhow::Result<()>>;

    /// Does `request`, the call `number` of `run`, and gives its reply as JSON. Doing one call twice
    /// is as doing it once. The outer error is the host's own failure.
    fn act(
        self: Arc<Self>,
        call: (Arc<str>, u32),
        request: MemoryCall,
        vector: Option<Vector>,
    ) -> BoxFuture<'static, anyhow::Result<Result<Vec<u8>, Failure>>>;
}

/// How a call that asked for a vector ended.
pub(crate) struct WithVector {
    pub ended: Ended,
    pub bill: Bill,
    /// Why there was no vector. The call goes on without, on full text alone.
    pub failure: Option<Failure>,
}

pub(crate) fn plan(gate: &mut Gate, call: &mut Call) -> Result<Act, Setback> {
    let link = gate.link(call);
    let (Capability::Memory(action, _), Target::Memory(embedder)) = (&link.grant.capability, &link.target) else {
        unreachable!("only memory is linked to this plan");
    };
    let memory = gate.setting.memory.clone().ok_or_else(|| Failure::denied("unavailable", "this run has no memory"))?;
    let ceiling = match gate.agent.agent.definition().memory_profile.recall_scope {
        // Such an agent has no import to read with, and what it proposes is its own.
        RecallScope::None => RecallScope::Agent,
        ceiling => ceiling,
    };
    let request = MemoryCall::parse(*action, &call.request, ceiling).map_err(Failure::invalid)?;

    let is_read = matches!(action, MemoryAction::Read(_));
    let embedding = embedder.clone().zip(request.searched_text().map(|text| embedded_part(text).to_owned()));
    let (id, limit) = ((gate.recorder.run().clone(), call.number), gate.meter.budgets.limit(Budget::Payload));
    let act = async move |vector| match memory.act(id, request, vector).await.map_err(Halt::fault)?? {
        reply if reply.len() as u64 > limit => {
            Err(Failure::error("too_large", "the records are larger than `payload_budget_kb`; ask for fewer").into())
        }
        reply => Ok(reply),
    };
    // Forgetting finds a run by what it has recalled, and must then be able to stop and erase it.
    gate.store_first();
    let Some((embedder, text)) = embedding else {
        return Ok(if is_read { Act::Local(Box::pin(act(None))) } else { Act::Outward(Box::pin(act(None))) });
    };
    model::reserve_embedding(gate, call, &embedder, &text)?;
    Ok(Act::Embedding(Box::pin(async move {
        let Embedded { vectors, bill } = embedder.embed(&[&text]).await;
        let failure = vectors.as_ref().err().cloned();
        WithVector { ended: act(vectors.ok().and_then(|mut vectors| vectors.pop())).await, bill, failure }
    })))
}
