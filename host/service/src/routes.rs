//! Resolves what a definition and the command line say of models to the operator's routes.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use remit_connect::{Model, ModelConfig};
use remit_definition::{Agent, Capability};
use remit_runtime::Routing;

use crate::access::Refusal;

const DEFAULT_ROUTE: &str = "default";

pub(crate) struct Routes<'a> {
    pub configured: &'a BTreeMap<String, ModelConfig>,
    /// A route, or `PROVIDER/NAME`, that replaces whatever the definition says.
    pub chosen: Option<&'a str>,
    /// Only the operator may name a provider, or is told how to change the config.
    pub is_operator: bool,
}

impl Routes<'_> {
    /// The models for `agent`. Code may do without; the work loop cannot.
    pub fn resolve(&self, agent: &Agent) -> Result<Option<Routing>> {
        if !agent.grants().iter().any(|grant| grant.capability == Capability::Model) {
            return Ok(None);
        }
        if let Some(name) = self.chosen.filter(|_| !self.is_operator) {
            return Ok(Some(Routing { chain: vec![self.require(name)?], fallback: None }));
        } else if let Some(name) = self.chosen {
            let config = self.find(name).cloned().or_else(|| ModelConfig::of_provider(name));
            let config = config.with_context(|| {
                format!("--model `{name}` is neither a route in remit.toml nor {}", provider_form())
            })?;
            return Ok(Some(Routing { chain: vec![bind(name, &config)?], fallback: None }));
        }
        let routing = &agent.definition().runtime_policy.model_routing;
        let mut chain = routing.upgrade_chain.iter().map(|name| self.require(name)).collect::<Result<Vec<_>>>()?;
        if chain.is_empty() {
            // Only the operator's routes count. A definition cannot name a provider, and so spend its key.
            match routing.route.iter().map(String::as_str).chain([DEFAULT_ROUTE]).find(|name| self.find(name).is_some())
            {
                Some(name) => chain.push(self.require(name)?),
                None if agent.definition().code.is_some() => return Ok(None),
                None if !self.is_operator => bail!(not_enabled(DEFAULT_ROUTE)),
                None => bail!(
                    "there is no model to run it. Either pass --model {}, with that provider's usual key variable set, \
                     or add [models.default] with `api`, `base_url` and `model` to remit.toml",
                    provider_form()
                ),
            }
        }
        Ok(Some(Routing { chain, fallback: agent.fallback_route().map(|name| self.require(name)).transpose()? }))
    }

    fn find(&self, name: &str) -> Option<&ModelConfig> {
        self.configured.iter().find(|(route, _)| route.eq_ignore_ascii_case(name)).map(|(_, config)| config)
    }

    fn require(&self, name: &str) -> Result<Arc<Model>> {
        ensure!(self.is_operator || self.find(name).is_some_and(|model| !model.embeds()), not_enabled(name));
        bind(
            name,
            self.find(name).with_context(|| {
                format!("it needs the route `{name}`; add [models.{name}] to remit.toml, or pass --model")
            })?,
        )
    }
}

fn bind(route: &str, config: &ModelConfig) -> Result<Arc<Model>> {
    ensure!(!config.embeds(), "the model `{route}` makes vectors, and cannot hold a conversation");
    config.bind(route).map(Arc::new).with_context(|| format!("model `{route}`"))
}

fn not_enabled(route: &str) -> Refusal {
    Refusal::invalid(
        "model_not_enabled",
        format!(
            "the model route `{route:.100}` is not enabled for this project, or not in the config as this server last read it"
        ),
    )
}

fn provider_form() -> String {
    format!("PROVIDER/NAME ({})", ModelConfig::providers().collect::<Vec<_>>().join(", "))
}
