//! The kinds of record. A released kind never changes its meaning.

/// Opens a run. Body: [`Start`](crate::body::Start). Payloads: `input`, `context`, `setup`.
pub const START: &str = "core.work.loop.v1";
/// A host call that needed no intent, whole. Body: [`Call`](crate::body::Call).
/// Payloads: `request`, `data`, and `result` or `message`.
pub const CALL: &str = "core.call.v1";
/// A call about to be made, synced before it is. Body: [`Call`](crate::body::Call).
/// Payloads: `request`, `data`.
pub const INTENT: &str = "core.call.intent.v1";
/// How the call of an earlier intent ended. Body: [`Call`](crate::body::Call).
/// Payloads: `result` or `message`.
pub const RESULT: &str = "core.call.result.v1";
/// Which of several tickets a `wait` returned. Body: [`Wait`](crate::body::Wait).
pub const WAIT: &str = "core.call.wait.v1";
/// The fuel that a call to a component burnt. Body: [`Fuel`](crate::body::Fuel).
pub const FUEL: &str = "core.call.fuel.v1";
/// What a guard spent on judging a call. Body: [`Judgement`](crate::body::Judgement).
pub const JUDGEMENT: &str = "core.call.judgement.v1";
/// One attempt at a model call, and what it cost. Body: [`Turn`](crate::body::Turn).
/// Payload: `message`, where it failed.
pub const TURN: &str = "core.work.turn.v1";
/// What a post-acceptance validator made of the result. Body: [`Validation`](crate::body::Validation).
/// Payload: `message`, where it failed.
pub const VALIDATION: &str = "core.work.validation.v1";
/// A question for a person. Body: [`Request`](crate::decision::Request).
/// Payloads: `request`, `data`, `message`.
pub const REQUEST: &str = "core.work.decision_request.v1";
/// A person's answer. Body: [`Answer`](crate::decision::Answer). Payloads: `message`, `result`.
pub const ANSWER: &str = "core.work.decision.v1";
/// The run begins to wait. Body: [`Park`](crate::decision::Park).
pub const PARK: &str = "core.work.park.v1";
/// A process takes the run over. Body: [`Resume`](crate::decision::Resume).
pub const RESUME: &str = "core.work.resume.v1";
/// Why a run is blocked. Body: [`Ending`](crate::Ending). Payload: `message`.
pub const COERCION: &str = "core.work.coercion.v1";
/// A person's message on a thread. Body: `thread`. Payload: `text`.
pub const MESSAGE: &str = "core.user.message.v1";
/// A thread hands off to a run. Body: `run`, `agent`, `definition`.
pub const DELEGATION: &str = "core.work.delegation.v1";
/// A run starts another. Body: [`Loan`](crate::delegation::Loan).
pub const CHILD: &str = "core.work.child.v1";
/// That one has ended. Body: [`Settlement`](crate::delegation::Settlement).
pub const CHILD_OUTCOME: &str = "core.work.child_outcome.v1";
/// Seals a run. Body: [`End`](crate::body::End). Payloads: `result`, `quality`, `message`.
pub const OUTCOME: &str = "core.work.loop_outcome.v1";
