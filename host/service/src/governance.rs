//! The operator's `[policy]` settings: packs, the guard, and who approves.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use remit_build::{MAX_COMPONENT_BYTES, Package};
use remit_definition::spec::DecisionScope;
use remit_definition::{Catalog, read_limited, read_text};
use remit_journal::Digest;
use remit_runtime::{Pack, Policy};
use serde::Deserialize;

use crate::access::Refusal;

const DEFAULT_EXPIRY_HOURS: f64 = 7.0 * 24.0;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PolicyConfig {
    packs: BTreeMap<String, PathBuf>,
    guard: Option<Pinned>,
    matrices: BTreeMap<String, BTreeMap<String, Vec<String>>>,
    roles: BTreeMap<String, Vec<String>>,
    request_expiry_hours: Option<f64>,
}

/// An agent that the operator names for a role.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pinned {
    component: PathBuf,
    digest: Digest,
    /// A JSON file that is the context of each of its runs.
    context: Option<PathBuf>,
}

/// Anyone can write any id in a definition, so one that policy trusts must come from whoever wrote the policy.
pub(crate) fn reserved_id(id: &str) -> Refusal {
    let remedy = "or can hold the rule to a `context.project` or a `principal.digest`";
    let detail =
        format!("the instance's policy has a rule for the agent `{id}`, so only its owner can publish that, {remedy}");
    Refusal::forbidden("reserved_id", detail)
}

fn text(path: &Path) -> Result<String> {
    File::open(path).and_then(read_text).with_context(|| format!("cannot read {}", path.display()))
}

impl PolicyConfig {
    /// Reads and validates the packs. The guard is added once it has been admitted.
    pub fn load(&self, folder: &Path, catalog: &Catalog) -> Result<Policy> {
        let load = |(name, path): (&String, &PathBuf)| {
            let pack = text(&folder.join(path)).and_then(|text| Pack::parse(name, &text, catalog));
            pack.map(Arc::new).with_context(|| format!("the policy pack {}", path.display()))
        };
        let hours = self.request_expiry_hours.unwrap_or(DEFAULT_EXPIRY_HOURS);
        Policy {
            packs: self.packs.iter().map(load).collect::<Result<_>>()?,
            guard: None,
            matrices: self.matrices.clone(),
            roles: self.roles.clone(),
            knows_people: false,
            expiry: Duration::try_from_secs_f64(hours * 3600.0)
                .context("`request_expiry_hours` is not a length of time")?,
        }
        .validate(catalog)
    }

    /// Whether a role or a matrix has the person `name`.
    pub fn names(&self, name: &str) -> bool {
        let mut people = self.roles.values().chain(self.matrices.values().flat_map(BTreeMap::values)).flatten();
        people.any(|person| person.eq_ignore_ascii_case(name))
    }

    pub fn has_guard(&self) -> bool {
        self.guard.is_some()
    }

    /// The guard and its context.
    pub fn guard(&self, folder: &Path) -> Result<Option<(Package, String)>> {
        let Some(pinned) = &self.guard else { return Ok(None) };
        let (package, context) = pinned.read(folder).context("the guard")?;
        let scope = package.agent().definition().authority().scope();
        ensure!(
            scope == DecisionScope::Approve,
            "the guard {}: it is not an agent of approve scope",
            pinned.component.display()
        );
        Ok(Some((package, context)))
    }

    pub fn files(&self, folder: &Path) -> Vec<PathBuf> {
        self.packs.values().chain(self.guard.iter().flat_map(Pinned::files)).map(|path| folder.join(path)).collect()
    }
}

impl Pinned {
    /// The agent and its context, if it is the very component that the operator pinned.
    pub fn read(&self, folder: &Path) -> Result<(Package, String)> {
        let read = || {
            let package = Package::read(read_limited(File::open(folder.join(&self.component))?, MAX_COMPONENT_BYTES)?)?;
            ensure!(
                package.digest() == self.digest,
                "its digest is {}, and not the one in remit.toml",
                package.digest()
            );
            Ok((package, self.context.as_ref().map_or(Ok("{}".into()), |path| text(&folder.join(path)))?))
        };
        read().with_context(|| self.component.display().to_string())
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.component).chain(&self.context)
    }
}
