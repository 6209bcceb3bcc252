//! From the name in a request to the version that runs.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use remit_journal::Digest;
use remit_store::Project;

use super::{About, Entry, Kind, Scope, Status};
use crate::access::{INSTANCE, Member, Refusal};
use crate::delegation::Pins;

/// The active version of an agent.
#[derive(Debug)]
pub struct Published {
    /// The version's `agdef_` id.
    pub id: String,
    /// The agent's id, as its definition spells it.
    pub agent_id: String,
    /// Its component's digest.
    pub digest: Digest,
    /// The versions that it delegates to.
    pub team: Pins,
    home: Project,
}

impl Published {
    /// Its component, checked against its digest.
    pub async fn component(&self) -> Result<Vec<u8>> {
        self.home.component(self.digest).await
    }
}

impl Member {
    /// The agent with the key or the id `name`. An archived version is refused, so that
    /// withdrawing authority from an agent cannot be undone by naming the version before.
    pub async fn resolve_agent(&self, name: &str) -> Result<Arc<Published>> {
        let find = || async {
            let Some(Entry { id, key, version, digest, scope, status, about: About::Agent(agent), .. }) =
                self.find(Kind::Agent, name).await?
            else {
                bail!(Kind::Agent.missing(name));
            };
            let detail = format!("version {version} of `{key}` is archived");
            ensure!(status == Status::Active, Refusal::conflict("agent_archived", detail));
            let home = self.home_of(scope);
            Ok(Arc::new(Published { id, agent_id: agent.agent_id, digest, team: agent.team, home }))
        };
        self.access().0.agents.get((self.project.name().clone(), Kind::Agent.read_name(name).0), find).await
    }

    pub(crate) fn home_of(&self, scope: Scope) -> Project {
        match scope {
            Scope::Project => self.project.clone(),
            Scope::Instance => self.instance().store().project(INSTANCE),
        }
    }
}
