//! What other systems may do with agents: MCP clients call them as tools, and A2A peers give them tasks.

mod dialogue;
mod endpoint;
mod request;
mod roster;
mod tasks;

pub use dialogue::Turn;
pub use endpoint::{Address, Endpoint};
pub use remit_runtime::CancellationToken;
pub use remit_store::edge::TaskFilter;
pub use request::TaskRequest;
pub use roster::{Call, Roster, is_offered};
pub use tasks::PeerTask;

/// Whether the agent's caller has a context to give it.
pub fn takes_context(agent: &remit_definition::Agent) -> bool {
    let definition = agent.definition();
    definition.contracts.context_requirements_schema.is_some() || !definition.prompt_policy.placeholders.is_empty()
}
