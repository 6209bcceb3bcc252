//! Publishing agents. What is uploaded is validated here, and compiled in a process of its own.

use std::collections::BTreeMap;
use std::fmt::Display;

use anyhow::{Result, bail, ensure};
use remit_build::Package;
use remit_definition::load::load_text;
use remit_definition::{Catalog, Diagnostic, Loaded, Severity, secrets};
use remit_journal::did;
use serde::Deserialize;
use utoipa::ToSchema;

use super::entry::folded;
use super::prompts::secret;
use super::references::Pinned;
use super::{About, AgentFacts, Draft, Entry, Kind};
use crate::access::{Member, Permission, Refusal};
use crate::command::Command;
use crate::evaluation::TestedComponent;
use crate::governance::reserved_id;

const MAX_LABELS: usize = 100;
const MAX_LABEL_BYTES: usize = 200;
const MAX_FINDINGS: usize = 10;
/// The most characters of a description or a finding that are kept.
const EXCERPT: usize = 500;

/// An agent to publish, with the suites that it names.
pub enum Source {
    /// A file from `remit build`.
    Component(TestedComponent),
    /// A definition, to be built with the work loop.
    Text(DefinitionText),
}

/// A Markdown or YAML definition.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DefinitionText {
    /// Its file's name, which gives the format, and the agent's id where the text does not.
    #[schema(example = "greeter.agent.md")]
    pub name: String,
    /// Its text.
    #[schema(example = "---\nversion: 1.0.0\n---\nGreet whoever writes.")]
    pub text: String,
    /// The files beside it, by path, with each suite as `cases/ID.yaml`. A `prompt://` reference that is not among them is the registry's.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
}

pub(super) fn bad_definition(detail: impl Display) -> Refusal {
    Refusal::invalid("invalid_definition", format!("{:.5000}", detail.to_string()))
}

fn bad_component(cause: remit_build::Refusal) -> Refusal {
    Refusal::invalid("invalid_component", format!("{:.EXCERPT$}", cause.to_string()))
}

impl Member {
    /// Publishes an agent, and archives the version before.
    pub async fn publish_agent(&self, mut source: Source) -> Result<Entry> {
        self.require(Permission::ManageAgents).and_then(|()| self.require_room())?;
        let (files, is_upload) = match &mut source {
            Source::Component(built) => (std::mem::take(&mut built.files), true),
            Source::Text(text) => (text.files.clone(), false),
        };
        let mut draft = self.draft(source, self.instance().config().catalog()).await?;
        if let Some(package) = draft.package.as_ref().filter(|_| !self.owns_instance()) {
            let (config, id) = (self.instance().config(), package.agent().id());
            ensure!(!self.build(move || config.policy()).await?.favours(id), reserved_id(id));
        }
        // So that what cannot be compiled is refused now, and not at each run.
        if let Some(package) = draft.package.clone().filter(|_| is_upload) {
            let engine = self.instance().0.engine.clone();
            self.build(move || {
                Ok(engine
                    .precompile(&package)
                    .map_err(|cause| Refusal::invalid("invalid_component", cause.to_string()))?)
            })
            .await?;
        }
        if let (Some(package), About::Agent(facts)) = (draft.package.clone(), &mut draft.about) {
            facts.evaluations = self.evaluate(package, files).await?;
        }
        self.change_entry(Kind::Agent, Command::Publish(draft)).await
    }

    pub(super) async fn draft(&self, source: Source, catalog: Catalog) -> Result<Draft> {
        let mut pinned = Pinned::default();
        let (package, warnings) = match source {
            Source::Component(TestedComponent { component, .. }) => {
                (self.build(|| Ok(Package::read(component).map_err(bad_component)?)).await?, Vec::new())
            }
            Source::Text(text) => self.build_text(text, &catalog, &mut pinned).await?,
        };
        let overlays = self.overlays(package.agent().manifest(), &mut pinned).await?;
        self.pin_members(package.agent().manifest(), &mut pinned).await?;
        self.build(move || {
            let package = with_overlays(package, overlays)?;
            package.validate().map_err(bad_component)?;
            catalog.prompt_limits.check(package.agent().manifest()).map_err(bad_definition)?;
            describe(package, pinned, warnings)
        })
        .await
    }

    async fn build_text(
        &self,
        text: DefinitionText,
        catalog: &Catalog,
        pinned: &mut Pinned,
    ) -> Result<(Package, Vec<String>)> {
        let DefinitionText { name, text, files } = text;
        let is_named = name.len() <= MAX_LABEL_BYTES && !name.contains(['/', '\0']);
        let ending = name.rsplit_once('.').map(|(_, ending)| ending.to_lowercase());
        let rule = "`name` is a file's name, such as NAME.agent.md or NAME.agent.yaml";
        ensure!(is_named && matches!(ending.as_deref(), Some("md" | "yaml" | "yml")), bad_definition(rule));
        let load = |files: BTreeMap<String, String>| {
            let (name, text, catalog) = (name.clone(), text.clone(), catalog.clone());
            self.build(move || Ok((load_text(&name, &text, &files, &catalog), files)))
        };
        // The first reading tells what the definition wants from the registry.
        let (first, files) = load(files).await?;
        let supplied = self.supply(&first, pinned).await?;
        let loaded = match supplied.is_empty() {
            true => first,
            false => load(files.into_iter().chain(supplied).collect()).await?.0,
        };
        let warnings = findings(&loaded, Severity::Warning);
        let errors = findings(&loaded, Severity::Error).join("; ");
        let Some(agent) = loaded.agent else {
            let has_secret = loaded.diagnostics.iter().any(|found| found.message.contains(secrets::FOUND));
            bail!(Refusal {
                code: if has_secret { "secret_like_string" } else { "invalid_definition" },
                ..bad_definition(errors)
            });
        };
        let is_plain = !agent.has_project() && !agent.definition().wasi;
        ensure!(
            is_plain,
            bad_definition("an agent with `code` or `wasi` is published as the component that `remit build` makes")
        );
        let package = self.build(move || Ok(remit_build::join(&agent).map_err(bad_definition)?.package));
        Ok((package.await?, warnings))
    }

    /// Does work whose cost a stranger chooses, away from the threads that answer requests.
    pub(crate) async fn build<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        // One of a project's at a time. The work holds the permit, since it goes on after a caller hangs up.
        let turn = self.project.line("builds").lock_owned().await;
        let permit = (turn, self.access().0.builds.clone().acquire_owned().await?);
        tokio::task::spawn_blocking(move || (work(), permit).0).await?
    }
}

fn findings(loaded: &Loaded, severity: Severity) -> Vec<String> {
    let describe = |found: &Diagnostic| {
        let place = found.at.map(|at| format!("line {}: ", at.line)).unwrap_or_default();
        let help = found.help.as_ref().map(|help| format!(" ({help:.EXCERPT$})")).unwrap_or_default();
        format!("{place}{:.EXCERPT$}{help}", found.message)
    };
    loaded.diagnostics.iter().filter(|found| found.severity == severity).take(MAX_FINDINGS).map(describe).collect()
}

/// The same code, with `overlays` among its prompts.
fn with_overlays(package: Package, overlays: BTreeMap<String, String>) -> Result<Package> {
    if overlays.is_empty() {
        return Ok(package);
    }
    let (mut bytes, mut manifest) = (package.code().to_vec(), package.agent().manifest().clone());
    manifest.prompts.extend(overlays);
    remit_build::embed(&mut bytes, &manifest);
    Ok(Package::read(bytes).map_err(bad_component)?)
}

fn describe(package: Package, mut pinned: Pinned, warnings: Vec<String>) -> Result<Draft> {
    let (agent, definition) = (package.agent(), package.agent().definition());
    if let Some(kind) = secrets::find_in(&serde_json::to_value(agent.manifest())?) {
        bail!(secret(kind, "the definition"));
    }
    let version = definition.version();
    let rule = format!("`{version}` is not a semantic version, such as 1.2.0");
    ensure!(semver::Version::parse(version).is_ok(), Refusal::invalid("bad_version", rule));
    let (tags, task_classes) = (&definition.capability_tags, &definition.task_surface.supported_task_classes);
    let is_label = |label: &String| label.len() <= MAX_LABEL_BYTES && !label.contains(char::is_control);
    ensure!(
        [tags, task_classes].iter().all(|labels| labels.len() <= MAX_LABELS && labels.iter().all(is_label)),
        bad_definition(format!(
            "there are at most {MAX_LABELS} tags and task classes, each a line of {MAX_LABEL_BYTES} bytes"
        ))
    );
    let (members, mut team) = (std::mem::take(&mut pinned.members), std::mem::take(&mut pinned.below));
    team.extend((!members.is_empty()).then(|| (package.digest(), members)));
    let facts = AgentFacts {
        team,
        agent_id: agent.id().into(),
        did: did("agent", agent.id()).to_string(),
        description: format!("{:.EXCERPT$}", definition.purpose.mission.as_deref().unwrap_or_default()),
        tags: tags.clone(),
        task_classes: task_classes.clone(),
        imports: agent.imports().map(String::from).collect(),
        pins: pinned.finish(&definition.prompt_policy.placeholders)?,
        warnings,
        evaluations: Vec::new(),
    };
    let (key, version, digest) = (folded(agent.id()), Some(version.into()), package.digest());
    Ok(Draft { kind: Kind::Agent, key, version, digest, about: About::Agent(facts), package: Some(package.into()) })
}
