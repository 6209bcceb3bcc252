//! `remit.toml`, in which the operator says what tools are and what runs may use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use remit_build::Package;
use remit_connect::{Kind, ModelConfig, ShellConfig, ToolConfig, WebConfig};
use remit_definition::{Catalog, Ceilings, PromptLimits, SHELL, WEB, read_text, suggestion};
use remit_runtime::{Policy, Protection, WorkspaceRules};
use serde::Deserialize;

use crate::access::Refusal;
use crate::governance::{Pinned, PolicyConfig};
use crate::keys::KEY_VARIABLE;
use crate::locations::Locations;
use crate::memory::{Committer, MemoryConfig};
use crate::node::ServerConfig;
use crate::retention::Retention;
use crate::telemetry::TelemetryConfig;
use crate::tiers::{DEFAULT_TIER, OPERATOR_TIER, Tier};
use crate::webhooks::WebhookConfig;

/// The operator's settings. All are optional, and an unknown key is an error.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// What a Markdown definition that names no tools asks for.
    pub default_tools: Vec<String>,
    pub(crate) policy: PolicyConfig,
    /// How long payloads and memories are kept.
    pub retention: Retention,
    pub(crate) memory: MemoryConfig,
    pub(crate) models: BTreeMap<String, ModelConfig>,
    pub(crate) tools: BTreeMap<String, ToolConfig>,
    pub(crate) web: WebConfig,
    pub(crate) shell: ShellConfig,
    pub(crate) prompts: PromptLimits,
    limits: Ceilings,
    tiers: BTreeMap<String, Tier>,
    pub(crate) projects: BTreeMap<String, ProjectConfig>,
    /// How `remit serve` runs.
    pub server: ServerConfig,
    pub(crate) webhooks: BTreeMap<String, WebhookConfig>,
    /// Logs, metrics and traces.
    pub telemetry: TelemetryConfig,
    pub(crate) workspace: WorkspaceRules,
    #[serde(skip)]
    loaded_policy: OnceLock<Policy>,
    /// Where the paths in the file start from.
    #[serde(skip)]
    pub(crate) folder: PathBuf,
    #[serde(skip)]
    pub(crate) pin_folder: PathBuf,
}

/// The operator's `[projects.NAME]` settings.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ProjectConfig {
    /// For a tool or a model route, the variable or file to read its credential from.
    pub credentials: BTreeMap<String, String>,
}

impl Config {
    /// Reads the config file. Only the user's own may be absent.
    pub fn load(locations: &Locations) -> Result<Self> {
        let path = match locations.config_file() {
            Ok(path) if locations.config.is_some() || path.exists() => path,
            _ => return Ok(Self::default()),
        };
        let text = std::fs::File::open(&path)
            .and_then(read_text)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let mut config: Self = toml::from_str(&text).map_err(|error| explain(&path, &text, &error))?;
        config.folder = path.parent().unwrap_or(&path).to_owned();
        config.pin_folder = path.with_extension("pins");
        config.check(locations).with_context(|| path.display().to_string())?;
        Ok(config)
    }

    fn check(&mut self, locations: &Locations) -> Result<()> {
        self.tools.iter().try_for_each(|(name, tool)| tool.check().with_context(|| format!("[tools.{name}]")))?;
        self.models.iter().try_for_each(|(name, model)| model.check().with_context(|| format!("[models.{name}]")))?;
        if let Some(name) = [SHELL.0, WEB.0].into_iter().find(|name| self.tools.contains_key(*name)) {
            bail!("[tools.{name}]: that name is built in; its settings are under [{name}]");
        }
        ensure!(!self.tiers.contains_key(OPERATOR_TIER), "[tiers.operator]: that tier is this machine's user's alone");
        self.read_offers(&Vec::from_iter(locations.all().into_iter().chain(self.credential_files())))?;
        let catalog = self.catalog();
        self.tiers
            .iter()
            .try_for_each(|(name, tier)| tier.check(&catalog).with_context(|| format!("[tiers.{name}]")))?;
        for (project, ProjectConfig { credentials }) in &self.projects {
            ensure!(*project == project.to_lowercase(), "[projects.{project}]: a project's name is in lower case");
            for key in credentials.keys().filter(|key| !self.models.contains_key(*key)) {
                let tool = key.split('/').next().filter(|name| self.tools.contains_key(*name));
                let tool =
                    tool.with_context(|| format!("[projects.{project}]: `{key}` is neither a tool nor a model route"))?;
                self.tool_of(project, tool).with_context(|| format!("[projects.{project}]"))?;
            }
        }
        self.server.check().context("[server]")?;
        self.telemetry.check().context("[telemetry]")?;
        self.webhooks.iter().try_for_each(|(name, hook)| hook.check().with_context(|| format!("[webhooks.{name}]")))?;
        if let Some(route) = &self.memory.embedding_model {
            ensure!(
                self.models.get(route).is_some_and(ModelConfig::embeds),
                "[memory]: `embedding_model` needs [models.{route}] with `api = \"openai-embeddings\"`"
            );
        }
        ensure!(
            self.memory.curator.is_none() || self.memory.committed_by == Committer::Curator,
            "[memory]: with `committed_by = \"people\"`, `curator` would never run"
        );
        self.web.check().context("[web]")?;
        Protection::new(&self.workspace, &[], &[]).map(drop).context("[workspace]")
    }

    /// What definitions may ask for by short name.
    pub fn catalog(&self) -> Catalog {
        let tools = self.tools.iter().map(|(name, tool)| (name.clone(), tool.classes()));
        Catalog { tools: tools.collect(), default_tools: self.default_tools.clone(), prompt_limits: self.prompts }
    }

    /// The tools, models and limits alone, with nothing that names a credential.
    pub(crate) fn without_credentials(&self) -> Self {
        Self {
            models: self.models.iter().map(|(route, model)| (route.clone(), model.without_key())).collect(),
            tools: self.tools.iter().map(|(name, tool)| (name.clone(), tool.without_key())).collect(),
            web: self.web.clone(),
            shell: self.shell.clone(),
            prompts: self.prompts,
            limits: self.limits.clone(),
            tiers: self.tiers.clone(),
            workspace: self.workspace.clone(),
            folder: self.folder.clone(),
            pin_folder: self.pin_folder.clone(),
            ..Self::default()
        }
    }

    /// Whether actors can be given the tier `name`.
    pub fn has_tier(&self, name: &str) -> bool {
        name == DEFAULT_TIER || self.tiers.contains_key(name)
    }

    /// The tools and model routes that can be enabled for a project.
    pub fn enableable(&self) -> Vec<String> {
        let web = (!self.web.hosts.is_empty()).then(|| WEB.0.to_owned());
        self.tools.keys().chain(self.models.keys()).cloned().chain(web).collect()
    }

    /// The operator's ceilings on budgets.
    pub fn ceilings(&self) -> &Ceilings {
        &self.limits
    }

    /// The environment variables that hold credentials, which no child process is to inherit.
    pub fn credential_variables(&self) -> impl Iterator<Item = String> {
        let of_models = self.models.values().flat_map(|model| &model.api_key_env);
        let of_projects = self.projects.values().flat_map(|project| project.credentials.values());
        let others = self.webhooks.values().flat_map(WebhookConfig::secrets).chain(self.telemetry.secrets());
        self.tools
            .values()
            .flat_map(ToolConfig::credentials)
            .chain(of_models)
            .chain(of_projects)
            .cloned()
            .chain(others)
            .chain(["REMIT_TOKEN", "REMIT_DATABASE", "PGPASSWORD"].map(String::from))
            .chain(ModelConfig::usual_key_variables())
            .chain([KEY_VARIABLE.into()])
    }

    /// The files that hold credentials, which no agent is to read.
    pub(crate) fn credential_files(&self) -> impl Iterator<Item = PathBuf> {
        self.credential_variables().map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// The settings of the tier `name`. One that has left the config allows nothing, rather than the default's share.
    pub(crate) fn tier(&self, name: &str) -> Result<&Tier> {
        static STANDARD: LazyLock<Tier> = LazyLock::new(Tier::default);
        let unknown = || Refusal::forbidden("unknown_tier", format!("this instance no longer has the tier `{name}`"));
        Ok(self.tiers.get(name).or((name == DEFAULT_TIER).then(|| &*STANDARD)).ok_or_else(unknown)?)
    }

    /// The policy packs, read and validated on first use.
    pub fn policy(&self) -> Result<Policy> {
        if let Some(policy) = self.loaded_policy.get() {
            return Ok(policy.clone());
        }
        let policy = self.policy.load(&self.folder, &self.catalog())?;
        Ok(self.loaded_policy.get_or_init(|| policy).clone())
    }

    /// Finds the mistakes in the files that it names, which a run would otherwise be the first to meet.
    pub fn check_files(&self) -> Result<()> {
        self.policy()?;
        self.guard()?;
        self.memory.curator.iter().try_for_each(|curator| curator.read(&self.folder).map(drop).context("the curator"))
    }

    pub(crate) fn guard(&self) -> Result<Option<(Package, String)>> {
        self.policy.guard(&self.folder)
    }

    /// The other files that the config refers to.
    pub(crate) fn files(&self) -> impl Iterator<Item = PathBuf> {
        let curator = self.memory.curator.iter().flat_map(Pinned::files).map(|path| self.folder.join(path));
        self.tools
            .values()
            .flat_map(|tool| tool.files(&self.folder))
            .chain(self.policy.files(&self.folder))
            .chain(curator)
            .chain(self.tools.values().any(|tool| tool.kind == Kind::Mcp).then(|| self.pin_folder.clone()))
    }
}

/// One line with the place and the cause. The line itself is not shown, as it may hold a secret.
fn explain(path: &Path, text: &str, error: &toml::de::Error) -> anyhow::Error {
    let line = error.span().map_or(1, |span| 1 + text.bytes().take(span.start).filter(|byte| *byte == b'\n').count());
    let (place, cause) = (format!("{}:{line}", path.display()), error.message());
    let mut quoted = cause.split('`').skip(1).step_by(2);
    match quoted
        .next()
        .filter(|_| cause.starts_with("unknown"))
        .and_then(|word| Some((word, suggestion(word, quoted)?)))
    {
        Some((word, nearest)) => anyhow!("{place}: `{word}` is unknown; did you mean `{nearest}`?"),
        None => anyhow!("{place}: {cause}"),
    }
}
