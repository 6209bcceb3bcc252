//! What a run could do, before it starts.

use anyhow::Result;
use remit_definition::Capability;
use remit_runtime::{Admitted, Link};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::{Member, Permission};
use crate::launch::Options;

/// An agent's definition, as the caller's project and tier narrow it.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Preview {
    /// The agent's id.
    pub agent: String,
    /// Its version.
    pub version: String,
    /// Its component.
    pub digest: String,
    /// The imports that it can call without asking anyone.
    pub granted: Vec<String>,
    /// Those that need a person's word.
    pub requestable: Vec<Condition>,
    /// Those whose every call is denied.
    pub denied: Vec<Condition>,
    /// The models that it runs on.
    pub models: Vec<String>,
    /// What one run may use, by the keys of `runtime_policy`.
    #[schema(value_type = Object)]
    pub budgets: remit_definition::Budgets,
    /// The dollars that one run may spend.
    pub usd_budget: Option<f64>,
}

/// An import, and what stands in its way.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Condition {
    pub import: String,
    pub reason: String,
}

impl Preview {
    /// Of `agent`, for a task of the class `task`.
    pub fn of(agent: &Admitted, task: Option<&str>) -> Self {
        let definition = agent.agent().definition();
        let mut preview = Self {
            agent: definition.agent_id.clone(),
            version: definition.version().into(),
            digest: agent.digest().to_string(),
            granted: Vec::new(),
            requestable: Vec::new(),
            denied: Vec::new(),
            models: agent.routing().iter().flat_map(|routing| &routing.chain).map(|model| model.name.clone()).collect(),
            budgets: *agent.budgets(),
            usd_budget: agent.usd_budget(),
        };
        for link @ Link { grant, .. } in
            agent.links().iter().filter(|link| link.grant.capability != Capability::Context)
        {
            let because = |reason: &str| Condition { import: grant.import.clone(), reason: reason.into() };
            match &link.refusal {
                Some(refusal) => preview.denied.push(because(refusal.message())),
                None if link.is_requestable => preview.requestable.push(because("a person must grant it")),
                None if link.needs_person(definition.approval_for_effects(task)) => {
                    preview.requestable.push(because("a person must approve each call"))
                }
                None => preview.granted.push(grant.import.clone()),
            }
        }
        preview
    }
}

impl Member {
    /// What a run of the agent `name` could do for this member.
    pub async fn preview(&self, name: &str, task: Option<&str>) -> Result<Preview> {
        self.require(Permission::Read)?;
        let published = self.resolve_agent(name).await?;
        Ok(Preview::of(&*self.admit(&published, &Options::default()).await?, task))
    }
}
