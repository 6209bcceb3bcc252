//! The schemas that the API gives to types of the journal and the store, which know nothing of it.

use remit_journal::Envelope;
use serde_json::Value;
use utoipa::ToSchema;

/// Declares a wrapper that is written as what it holds, and has the schema of `$fields`.
macro_rules! shown {
    ($(#[$doc:meta])* $name:ident($inner:ty) as $title:literal like $fields:ty) => {
        $(#[$doc])*
        #[derive(Debug, serde::Serialize)]
        pub struct $name(pub $inner);

        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                <$fields as utoipa::PartialSchema>::schema()
            }
        }

        impl utoipa::ToSchema for $name {
            fn name() -> std::borrow::Cow<'static, str> {
                $title.into()
            }
        }
    };
}
pub(crate) use shown;

shown!(
    /// What the caller of a run is told.
    ShownEnvelope(Envelope) as "Envelope" like EnvelopeFields
);
shown!(
    /// A run in a list.
    RunRow(Value) as "Run" like RunFields
);

/// What a run used, with what it delegated.
#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Usage {
    tokens: u64,
    usd: f64,
    fuel: u64,
    wall_ms: u64,
    calls: u64,
}

/// How a run stands.
#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct EnvelopeFields {
    run: String,
    agent: String,
    version: String,
    digest: String,
    /// `running` or `waiting`, until it is `completed`, `blocked`, `cancelled`, `max_turns`, `budget_exhausted`,
    /// `guardrail_halt` or `failed`.
    outcome: String,
    reason: Option<String>,
    budget_kind: Option<String>,
    limit: Option<String>,
    /// For `waiting`, the request to answer.
    decision: Option<String>,
    message: Option<String>,
    result: Value,
    quality: Option<Value>,
    #[schema(inline)]
    usage: Usage,
}

/// A run, without its result.
#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct RunFields {
    run: String,
    parent: Option<String>,
    agent: String,
    version: String,
    digest: String,
    caller: String,
    #[schema(format = DateTime)]
    started_at: String,
    /// Absent while it is under way.
    outcome: Option<String>,
    #[schema(inline)]
    usage: Option<Usage>,
}
