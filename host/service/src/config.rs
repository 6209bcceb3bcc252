//! `remit.toml`, in which the operator says what tools are and what runs may use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use remit_build::Package;
use remit_connect::{Model, ModelConfig, Operation, Shell, ShellConfig, ToolConfig, WebConfig};
use remit_definition::{Agent, Catalog, Ceilings, PromptLimits, SHELL, WEB, read_text, suggestion};
use remit_runtime::{Policy, Protection, Purpose, Terms, WorkspaceRules};
use serde::Deserialize;

use crate::governance::{Pinned, PolicyConfig};
use crate::keys::KEY_VARIABLE;
use crate::launch::Options;
use crate::locations::Locations;
use crate::memory::{Committer, MemoryConfig};
use crate::retention::Retention;
use crate::routes::Routes;
use crate::tiers::{DEFAULT_TIER, OPERATOR_TIER, Tier};

/// The operator's settings. All are optional, and an unknown key is an error.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// What a Markdown definition that names no tools asks for.
    pub default_tools: Vec<String>,
    pub(crate) policy: PolicyConfig,
    /// How long payloads and memories are kept.
    pub retention: Retention,
    pub(crate) memory: MemoryConfig,
    models: BTreeMap<String, ModelConfig>,
    tools: BTreeMap<String, ToolConfig>,
    web: WebConfig,
    shell: ShellConfig,
    prompts: PromptLimits,
    limits: Ceilings,
    tiers: BTreeMap<String, Tier>,
    pub(crate) workspace: WorkspaceRules,
    /// Where the paths in the file start from.
    #[serde(skip)]
    pub(crate) folder: PathBuf,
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
        config.check().with_context(|| path.display().to_string())?;
        Ok(config)
    }

    fn check(&self) -> Result<()> {
        self.tools.iter().try_for_each(|(name, tool)| tool.check().with_context(|| format!("[tools.{name}]")))?;
        self.models.iter().try_for_each(|(name, model)| model.check().with_context(|| format!("[models.{name}]")))?;
        if let Some(name) = [SHELL.0, WEB.0].into_iter().find(|name| self.tools.contains_key(*name)) {
            bail!("[tools.{name}]: that name is built in; its settings are under [{name}]");
        }
        ensure!(!self.tiers.contains_key(OPERATOR_TIER), "[tiers.operator]: that tier is this machine's user's alone");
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
        let named = self
            .tools
            .values()
            .map(|tool| &tool.api_key_env)
            .chain(self.models.values().map(|model| &model.api_key_env));
        named.flatten().cloned().chain(ModelConfig::usual_key_variables()).chain([KEY_VARIABLE.into()])
    }

    /// The terms for `agent`. Only the tools that it names are bound, and their credentials read.
    pub(crate) fn terms(&self, agent: &Agent, options: &Options, policy: Policy) -> Result<Terms<'_>> {
        let named = self.tools.iter().filter(|(name, _)| agent.tools().any(|(_, grant)| grant.tool == **name));
        let tools = named
            .map(|(name, tool)| Ok((name.clone(), tool.bind(&self.folder).with_context(|| format!("tool `{name}`"))?)));
        let names =
            |built_in| agent.tools().any(|(_, grant)| (grant.tool.as_str(), grant.operation.as_str()) == built_in);
        Ok(Terms {
            purpose: Purpose::Run,
            recorded: None,
            policy: Arc::new(policy),
            ceilings: &self.limits,
            prompt_limits: self.prompts,
            tools: tools.collect::<Result<_>>()?,
            models: Routes { configured: &self.models, chosen: options.model.as_deref() }.resolve(agent)?,
            embedder: if agent.searches_memory() { self.embedder()? } else { None },
            shell: (options.allow_shell && names(SHELL)).then(|| Shell::open(&self.shell).map(Arc::new)).transpose()?,
            web: (!self.web.hosts.is_empty() && names(WEB))
                .then(|| Operation::web(&self.web).map(Arc::new))
                .transpose()?,
        })
    }

    /// The model that makes vectors for memory.
    pub(crate) fn embedder(&self) -> Result<Option<Arc<Model>>> {
        let bind =
            |route: &String| self.models[route].bind(route).map(Arc::new).with_context(|| format!("model `{route}`"));
        self.memory.embedding_model.as_ref().map(bind).transpose()
    }

    /// Reads and validates the policy packs.
    pub fn policy(&self) -> Result<Policy> {
        self.policy.load(&self.folder, &self.catalog())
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
