//! The terms on which an agent is admitted: the operator's config, narrowed by the caller's project and tier.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use remit_connect::{Model, ModelConfig, Operation, Place, Shell};
use remit_definition::{Agent, Capability, SHELL, WEB};
use remit_runtime::Terms;

use crate::config::Config;
use crate::launch::Options;
use crate::routes::Routes;
use crate::tiers::Allowance;

/// The config as one project sees it. The command line's own has no allowance, and sees all of it.
pub(crate) struct View<'a> {
    pub config: &'a Config,
    pub project: &'a str,
    pub allowance: Option<&'a Allowance>,
}

impl View<'_> {
    fn enables(&self, name: &str) -> bool {
        self.allowance.is_none_or(|allowance| allowance.enables(name))
    }

    fn credential(&self, name: &str, shared: &Option<String>) -> Option<String> {
        self.config
            .projects
            .get(self.project)
            .and_then(|project| project.credentials.get(name))
            .or(shared.as_ref())
            .cloned()
    }

    fn models(&self) -> BTreeMap<String, ModelConfig> {
        let enabled = self.config.models.iter().filter(|(route, _)| self.enables(route));
        let own = |(route, shared): (&String, &ModelConfig)| {
            let mut model = shared.clone();
            model.api_key_env = self.credential(route, &shared.api_key_env);
            (route.clone(), model)
        };
        enabled.map(own).collect()
    }

    /// The model that makes vectors for memory.
    pub fn embedder(&self) -> Result<Option<Arc<Model>>> {
        let route = self.config.memory.embedding_model.as_ref();
        let bind = |(route, model): (String, ModelConfig)| {
            model.bind(&route).map(Arc::new).with_context(|| format!("model `{route}`"))
        };
        route.and_then(|route| self.models().remove_entry(route)).map(bind).transpose()
    }

    /// Only the tools that `agent` may call are bound, and their credentials read.
    pub fn terms(&self, agent: &Agent, options: &Options) -> Result<Terms> {
        let config = self.config;
        let mut terms =
            Terms { ceilings: config.ceilings().clone(), prompt_limits: config.prompts, ..Terms::default() };
        if let Some(allowance) = self.allowance {
            self.narrow(&mut terms, agent, allowance)?;
        }
        let allowed =
            || agent.tools().filter(|(import, _)| !terms.withheld.contains_key(*import)).map(|(_, grant)| grant);
        let names = |tool: &str| allowed().any(|grant| grant.tool == tool);
        let tools = config.tools.keys().filter(|name| names(name)).map(|name| {
            let is_granted =
                |operation: &str| allowed().any(|grant| grant.tool == *name && grant.operation == operation);
            let place = Place { folder: &config.folder, project: self.project };
            let tool = config.tool_of(self.project, name).and_then(|tool| tool.bind(place, is_granted));
            Ok((name.clone(), tool.with_context(|| format!("tool `{name}`"))?))
        });
        let routes = Routes {
            configured: &self.models(),
            chosen: options.model.as_deref(),
            is_operator: self.allowance.is_none(),
        };
        Ok(Terms {
            tools: tools.collect::<Result<_>>()?,
            models: routes.resolve(agent)?,
            embedder: if agent.searches_memory() { self.embedder()? } else { None },
            shell: (options.allow_shell && names(SHELL.0))
                .then(|| Shell::open(&config.shell).map(Arc::new))
                .transpose()?,
            web: (!config.web.hosts.is_empty() && names(WEB.0))
                .then(|| Operation::web(&config.web).map(Arc::new))
                .transpose()?,
            ..terms
        })
    }

    fn narrow(&self, terms: &mut Terms, agent: &Agent, allowance: &Allowance) -> Result<()> {
        let tier = self.config.tier(&allowance.tier)?;
        terms.ceilings = terms.ceilings.lowered(&tier.limits, tier.daily.usd);
        for (grant, tool) in agent.grants().iter().filter_map(|grant| Some((grant, grant.capability.tool()?))) {
            let is_memory = matches!(grant.capability, Capability::Memory(..));
            let refusal = if tool.tool == SHELL.0 {
                "no project gets a shell".into()
            } else if !is_memory && !allowance.enables(&tool.tool) {
                format!("`{}` is not enabled for this project", tool.tool)
            } else if !tier.allows(tool) {
                format!("the tier `{}` does not have {}", allowance.tier, grant.import)
            } else {
                terms.requestable.extend(tier.is_requestable(tool).then(|| grant.import.clone()));
                continue;
            };
            terms.withheld.insert(grant.import.clone(), refusal);
        }
        Ok(())
    }
}
