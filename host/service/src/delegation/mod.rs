//! Trees of runs. A parent sees its children through, and one that was taken up by itself wakes its parent.

mod crew;
mod report;
mod tree;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use remit_build::Package;
use remit_definition::Agent;
use remit_journal::Digest;
use remit_store::Project;
use serde::{Deserialize, Serialize};

use crate::access::INSTANCE;
use crate::instance::Instance;
pub(crate) use report::{handed_to, heir_of};

/// How many agents one may reach, through any number of others.
pub const MAX_TEAM: usize = 400;
/// How many definitions are kept read.
const KEPT: usize = 256;

/// For the component of each agent in a tree that delegates, the version that each of its `agents` means.
pub type Pins = BTreeMap<Digest, BTreeMap<String, Pin>>;

/// One version of an agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    /// Its component.
    pub digest: Digest,
    /// Its id in the registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
}

pub(crate) type Definitions = Mutex<HashMap<Digest, Arc<Agent>>>;

impl Instance {
    /// A component that the project has, or that the instance has published.
    pub(crate) async fn package(&self, project: &Project, digest: Digest) -> Result<Package> {
        let bytes = match project.component(digest).await {
            Ok(bytes) => bytes,
            Err(absent) => self.store().project(INSTANCE).component(digest).await.map_err(|_| absent)?,
        };
        Ok(Package::read(bytes)?)
    }

    /// The agent in such a component. `digest` comes from a run or a pin, and never from a caller.
    pub(crate) async fn definition(&self, project: &Project, digest: Digest) -> Result<Arc<Agent>> {
        let known = || self.0.definitions.lock().expect("nothing panics under this lock");
        if let Some(agent) = known().get(&digest) {
            return Ok(agent.clone());
        }
        let agent = Arc::new(self.package(project, digest).await?.agent().clone());
        let mut known = known();
        if known.len() >= KEPT {
            known.clear();
        }
        Ok(known.entry(digest).or_insert(agent).clone())
    }
}
