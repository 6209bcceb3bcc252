//! How a run starts others: what it passes down, and what the instance does for it.

use std::sync::Arc;

use anyhow::Result;
use futures_util::future::BoxFuture;
use remit_connect::Failure;
use remit_definition::spec::{ApprovalTier, RiskTier};
use remit_definition::{Agent, is_in_scope};
use remit_journal::body::Origin;
use remit_journal::delegation::{Loan, Settlement};
use remit_journal::{Digest, Envelope};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::meter::Limits;

/// The agents that one run may delegate to. An outer error is the host's own failure.
pub trait Team: Send + Sync {
    /// The version that `name` is pinned to.
    fn member(&self, name: &str) -> Option<(&Agent, Digest)>;

    /// Starts a child, or goes on with it where it has been started before, until it ends or waits.
    /// A failure means that it never started.
    fn delegate(self: Arc<Self>, assignment: Assignment) -> BoxFuture<'static, Result<Result<Report, Failure>>>;

    /// Ends a child that its parent no longer waits for.
    fn dismiss<'a>(&'a self, loan: &'a Loan) -> BoxFuture<'a, Result<Settlement>>;

    /// The trust of `name` at tasks of `class`. A failure means that it could not be given one.
    fn trust(self: Arc<Self>, name: String, class: Option<String>) -> BoxFuture<'static, Result<Result<f64, Failure>>>;
}

/// What a child run, or a peer's task, is bound by, beyond its own definition.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    /// The agents above it, from the first.
    pub ancestors: Vec<String>,
    /// The least approval that any of them demands for an effect.
    pub approval: ApprovalTier,
    /// The `approval_requirements` of each that has some.
    pub approvers: Vec<Vec<String>>,
    /// Their approval matrices.
    pub matrices: Vec<String>,
    /// The policy packs that they need to allow each effect.
    pub packs: Vec<String>,
    /// The highest of their risk tiers.
    pub risk: RiskTier,
    /// Its part, where its parent is a workflow.
    pub part: Option<Part>,
    /// Where the first run is an A2A peer's task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peer: Option<Box<Peer>>,
}

/// What binds every run that works on an A2A peer's task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    /// How the task came in.
    pub origin: Origin,
    /// The profile's `data_scopes`.
    pub scopes: Vec<String>,
}

impl Lineage {
    /// The denial of a call to `import`, where a peer's task may not reach that.
    pub(crate) fn out_of_scope(&self, import: &str) -> Option<Failure> {
        let why = || format!("{import} is outside the `data_scopes` of this peer's task");
        (!is_in_scope(&self.peer.as_ref()?.scopes, import)).then(|| Failure::denied("not_permitted", why()))
    }
}

/// An agent's part in a workflow.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// The workflow's id.
    pub workflow: String,
    /// The role. With none, the agent is only consulted.
    pub role: Option<String>,
}

/// The work for a child run.
pub struct Assignment {
    /// The agent, as its parent names it.
    pub name: String,
    /// The run, and its share.
    pub loan: Loan,
    /// Its input, as JSON.
    pub input: String,
    /// Its context, as JSON.
    pub context: String,
    /// The class of its task.
    pub task_class: Option<String>,
    /// The most that it may use.
    pub limits: Limits,
    /// What it inherits.
    pub lineage: Lineage,
    /// Ends it as `cancelled`.
    pub cancel: CancellationToken,
}

/// How a child run stands.
pub struct Report {
    /// It has ended, or waits for a person.
    pub envelope: Envelope,
    /// What it used and did, once it has ended.
    pub settlement: Settlement,
}
