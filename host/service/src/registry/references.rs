//! Resolves what a definition refers to in the registry, and pins each reference to a version.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use remit_build::Package;
use remit_definition::load::PUBLISHED_SCHEMA;
use remit_definition::{Loaded, Manifest};

use super::agents::bad_definition;
use super::{About, Entry, Kind, Scope};
use crate::access::{Member, Refusal};
use crate::delegation::{MAX_TEAM, Pin, Pins};

const PROMPT: &str = "prompt://";
/// Each is a lookup, and a schema's is the reading of a component too.
const MAX_REFERENCES: usize = 64;

/// What a definition has taken from the registry.
#[derive(Default)]
pub(super) struct Pinned {
    ids: BTreeMap<String, String>,
    placeholders: Vec<String>,
    /// The agents that it delegates to.
    pub members: BTreeMap<String, Pin>,
    /// And those that they do.
    pub below: Pins,
}

impl Pinned {
    /// The id for each reference, if the agent has `declared` what its prompts need.
    pub fn finish(self, declared: &[String]) -> Result<BTreeMap<String, String>> {
        if let Some(name) = self.placeholders.iter().find(|name| !declared.contains(name)) {
            let detail = format!("one of its prompts needs `{name}`; add that to `prompt_policy.placeholders`");
            bail!(Refusal::invalid("placeholder_not_declared", detail));
        }
        Ok(self.ids)
    }
}

fn unresolved(kind: Kind, name: &str) -> Refusal {
    Refusal::invalid("unresolved_reference", kind.missing(name).detail)
}

impl Member {
    /// The texts that `loaded` lacks and the registry has, under the names by which it will look for them.
    pub(super) async fn supply(&self, loaded: &Loaded, pinned: &mut Pinned) -> Result<BTreeMap<String, String>> {
        let too_many = format!("a definition has at most {MAX_REFERENCES} references to the registry");
        ensure!(loaded.missing.len() <= MAX_REFERENCES, bad_definition(too_many));
        let mut texts = BTreeMap::new();
        for reference in &loaded.missing {
            if let Some(name) = reference.strip_prefix(PROMPT) {
                texts.insert(reference.clone(), self.prompt(reference, name, pinned).await?);
            } else if let Some(name) = reference.strip_prefix(PUBLISHED_SCHEMA) {
                texts.insert(reference.clone(), self.schema(reference, name, pinned).await?);
            }
        }
        // A short name in `agents` is kept where that agent lies beside the definition.
        for name in loaded.left_out.iter().take(MAX_REFERENCES) {
            if self.find(Kind::Agent, name).await?.is_some() {
                texts.insert(format!("{name}.agent.md"), String::new());
            }
        }
        Ok(texts)
    }

    /// The overlays that a build leaves out because they name a `{tenant_id}` or the like, which is this project.
    pub(super) async fn overlays(&self, manifest: &Manifest, pinned: &mut Pinned) -> Result<BTreeMap<String, String>> {
        let layers = manifest.definition.prompt_policy.layers().map(|(_, reference)| reference);
        let mut texts = BTreeMap::new();
        for reference in layers.filter(|reference| !manifest.prompts.contains_key(*reference)).collect::<Vec<_>>() {
            let detail = format!("`{reference}` differs by project; publish this agent in each");
            ensure!(!self.is_instance_scope(), bad_definition(detail));
            let mut pieces = reference.trim_start_matches(PROMPT).split('{');
            let start = pieces.next().unwrap_or_default().to_owned();
            let name = pieces
                .fold(start, |name, piece| name + self.project.name() + piece.split_once('}').unwrap_or_default().1);
            texts.insert(reference.to_owned(), self.prompt(reference, &name, pinned).await?);
        }
        Ok(texts)
    }

    /// Pins each of the `agents` of `manifest` to its active version.
    pub(super) async fn pin_members(&self, manifest: &Manifest, pinned: &mut Pinned) -> Result<()> {
        for name in &manifest.definition.agents {
            let Some(Entry { id, digest, about: About::Agent(facts), .. }) = self.find(Kind::Agent, name).await? else {
                bail!(unresolved(Kind::Agent, name));
            };
            if let Some(workflow) = &manifest.workflow {
                let member = self.instance().definition(&self.project, digest).await?;
                workflow.cast(&manifest.definition.agent_id, name, member.definition()).map_err(bad_definition)?;
            }
            pinned.ids.insert(format!("agent:{name}"), id.clone());
            pinned.members.insert(name.clone(), Pin { digest, definition: Some(id) });
            pinned.below.extend(facts.team);
        }
        let reached = pinned.members.len() + pinned.below.values().map(BTreeMap::len).sum::<usize>();
        ensure!(reached <= MAX_TEAM, bad_definition(format!("an agent reaches at most {MAX_TEAM} others")));
        Ok(())
    }

    async fn prompt(&self, reference: &str, name: &str, pinned: &mut Pinned) -> Result<String> {
        let Some(Entry { id, about: About::Prompt(prompt), .. }) = self.find(Kind::Prompt, name).await? else {
            bail!(unresolved(Kind::Prompt, name));
        };
        pinned.ids.insert(reference.into(), id);
        pinned.placeholders.extend(prompt.placeholders);
        Ok(prompt.content)
    }

    /// The output schema of the agent that `key:KEY` or `id:ID` means.
    async fn schema(&self, reference: &str, target: &str, pinned: &mut Pinned) -> Result<String> {
        let Some(("key" | "id", name)) = target.split_once(':') else {
            bail!(bad_definition(format!(
                "write `{PUBLISHED_SCHEMA}key:KEY` or `{PUBLISHED_SCHEMA}id:ID`, not `{reference}`"
            )));
        };
        let agent = self.find(Kind::Agent, name).await?.ok_or_else(|| unresolved(Kind::Agent, name))?;
        if agent.scope == Scope::Instance && !self.is_instance_scope() && !Kind::Agent.read_name(name).1 {
            let detail = format!(
                "only the instance has `{name}`; publish it here, or write `{PUBLISHED_SCHEMA}id:{}`",
                agent.id
            );
            bail!(Refusal::invalid("output_schema_ref_instance_scope_not_allowed", detail));
        }
        let bytes = self.home_of(agent.scope).component(agent.digest).await?;
        pinned.ids.insert(reference.into(), agent.id);
        self.build(move || {
            let package = Package::read(bytes)?;
            let manifest = package.agent().manifest();
            let schema = manifest.definition.contracts.output_schema.as_ref().and_then(|field| manifest.schema(field));
            Ok(schema.ok_or_else(|| bad_definition(format!("`{}` has no output schema", agent.key)))?.to_string())
        })
        .await
    }
}
