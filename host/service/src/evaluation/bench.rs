//! An agent on the operator's real terms, less every credential.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use remit_build::Package;
use remit_connect::{ModelConfig, Shell};
use remit_definition::{Agent, SHELL, WEB, wit_name};
use remit_runtime::{Admitted, Engine, EngineOptions, Policy, Purpose, Terms};
use tempfile::TempDir;

use super::case::Case;
use super::stubs::Stubber;
use crate::config::Config;
use crate::instance::LOCAL_PROJECT;
use crate::launch::Options;
use crate::terms::View;
use crate::tiers::Allowance;

/// Where the cases of one agent run. It has no store, and reads no key.
pub struct Bench {
    pub(super) engine: Engine,
    pub(super) project: Arc<str>,
    /// With none, the cases are the operator's own.
    pub(super) allowance: Option<Allowance>,
    pub(super) config: Config,
    package: Arc<Package>,
    policy: Policy,
    guard: Option<(Package, String)>,
    /// Holds the cases' workspaces.
    pub(super) folder: TempDir,
}

impl Bench {
    /// For the operator's own cases, on an engine that leaves nothing behind but what it compiles into its `cache`.
    pub fn new(config: &Config, package: Package, options: EngineOptions) -> Result<Arc<Self>> {
        let folder = TempDir::with_prefix("remit-cases-")?;
        let state = Some(folder.path().to_owned());
        let engine =
            Engine::new(&EngineOptions { has_guard: config.policy.has_guard(), state, sandboxes: 1, ..options })?;
        Self::on(engine, folder, config, (LOCAL_PROJECT.into(), None), package.into())
    }

    pub(super) fn on(
        engine: Engine,
        folder: TempDir,
        real: &Config,
        (project, mut allowance): (Arc<str>, Option<Allowance>),
        package: Arc<Package>,
    ) -> Result<Arc<Self>> {
        let (mut config, guard) = (real.without_credentials(), real.guard()?);
        config.models.retain(|route, _| allowance.as_ref().is_none_or(|allowance| allowance.enables(route)));
        let guard_agent = guard.as_ref().map(|(guard, _)| guard.agent());
        for route in guard_agent.into_iter().chain([package.agent()]).flat_map(routes) {
            if !config.models.keys().any(|known| known.eq_ignore_ascii_case(route)) {
                config.models.insert(route.into(), ModelConfig::stand_in());
                // Tools and routes are enabled by the same list, so a route's name must not enable a tool.
                if !real.tools.contains_key(route) && route != WEB.0 {
                    allowance.iter_mut().for_each(|allowance| allowance.enabled.push(route.into()));
                }
            }
        }
        Ok(Arc::new(Self { engine, project, allowance, config, package, policy: real.policy()?, guard, folder }))
    }

    /// The case with its imports named in full, and the agent admitted for it alone. This may compile.
    pub(super) fn admit(
        &self,
        mut case: Case,
        unstubbed: &Arc<OnceLock<String>>,
    ) -> Result<(Arc<Case>, Arc<Admitted>)> {
        let of_guard: Vec<&str> = self.guard.iter().flat_map(|(guard, _)| guard.agent().imports()).collect();
        let tools = self.config.catalog().tools.into_iter();
        let tools = tools.filter(|(tool, _)| self.allowance.as_ref().is_none_or(|allowance| allowance.enables(tool)));
        let operations = tools.flat_map(|(tool, operations)| {
            operations.into_keys().map(move |operation| format!("tool:{}/{}", wit_name(&tool), wit_name(&operation)))
        });
        let operations: Vec<String> = operations.collect();
        let of_instance: Vec<&str> = operations.iter().map(String::as_str).collect();
        case.resolve(&self.package.agent().imports().collect::<Vec<_>>(), &of_guard, &of_instance)?;

        let case = Arc::new(case);
        let admit = |package: &Package, purpose, policy: Policy| {
            let is_guard = purpose == Purpose::Guard;
            let allowance = self.allowance.as_ref().filter(|_| !is_guard);
            let view = View { config: &self.config, project: &self.project, allowance };
            let has_shell = case.allow_shell && package.agent().tools().any(|(_, grant)| grant.tool == SHELL.0);
            let terms = Terms {
                purpose,
                policy: policy.into(),
                stubs: Some(Stubber::new(&case, is_guard, unstubbed)),
                shell: has_shell.then(|| Shell::stand_in(&self.config.shell)).transpose()?.map(Arc::new),
                ..view.terms(package.agent(), &Options::default())?
            };
            self.engine.admit(package, &terms).map(Arc::new)
        };
        let mut policy = self.policy.clone();
        if let Some((guard, context)) = &self.guard {
            policy.guard = Some((admit(guard, Purpose::Guard, policy.clone()).context("the guard")?, context.clone()));
        }
        let agent = admit(&self.package, Purpose::Run, policy)?;
        Ok((case, agent))
    }
}

/// The model routes that `agent` may need.
fn routes(agent: &Agent) -> impl Iterator<Item = &str> {
    let chain = agent.definition().runtime_policy.model_routing.upgrade_chain.iter();
    chain.map(String::as_str).chain(agent.fallback_route()).chain(["default"])
}
