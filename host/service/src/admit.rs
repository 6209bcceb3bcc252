//! Admits agents, each once for as long as the config stands.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use remit_build::Package;
use remit_journal::Digest;
use remit_runtime::{Admitted, Policy, Purpose, Terms};
use remit_store::Project;
use tokio::sync::OnceCell;

use crate::access::{Refusal, RefusalKind, speaks_for_instance};
use crate::config::Config;
use crate::governance::reserved_id;
use crate::instance::Instance;
use crate::launch::Options;
use crate::terms::View;
use crate::tiers::Allowance;

/// Beyond this many, those that no run is using are dropped.
const KEPT: usize = 256;

/// One reading of the config, and what has been admitted under it.
pub(crate) struct Generation {
    pub config: Arc<Config>,
    admitted: Mutex<HashMap<Key, Arc<OnceCell<Arc<Admitted>>>>>,
}

/// All that the terms of an admission depend on.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    project: Arc<str>,
    digest: Digest,
    purpose: Purpose,
    allowance: Option<Allowance>,
    model: Option<String>,
    allow_shell: bool,
}

/// Whose run an agent is admitted for.
#[derive(Clone, Copy)]
pub(crate) struct Admission<'a> {
    pub project: &'a Project,
    pub purpose: Purpose,
    pub allowance: Option<&'a Allowance>,
    pub options: &'a Options,
}

impl Generation {
    pub fn new(config: Config) -> Arc<Self> {
        Arc::new(Self { config: config.into(), admitted: Mutex::default() })
    }

    fn slot(&self, key: Key) -> Arc<OnceCell<Arc<Admitted>>> {
        let mut admitted = self.admitted.lock().expect("nothing panics under this lock");
        if admitted.len() >= KEPT && !admitted.contains_key(&key) {
            admitted.retain(|_, slot| {
                Arc::strong_count(slot) > 1 || slot.get().is_some_and(|agent| Arc::strong_count(agent) > 1)
            });
        }
        admitted.entry(key).or_default().clone()
    }
}

impl Instance {
    /// Compiles and links `package` on the operator's terms, and keeps it beside its runs.
    pub async fn admit(&self, project: &Project, package: Package, options: &Options) -> Result<Arc<Admitted>> {
        let admission = Admission { project, purpose: Purpose::Run, allowance: None, options };
        self.admit_as(admission, package.digest(), async || Ok(package)).await
    }

    /// The same for anyone. `load` gives the component with `digest`, where it has not been admitted already.
    pub(crate) async fn admit_as<F: Future<Output = Result<Package>>>(
        &self,
        admission: Admission<'_>,
        digest: Digest,
        load: impl FnOnce() -> F,
    ) -> Result<Arc<Admitted>> {
        let (generation, Admission { project, purpose, allowance, options }) = (self.generation(), admission);
        let (model, allow_shell) = (options.model.clone(), options.allow_shell);
        let key =
            Key { project: project.name().clone(), digest, purpose, allowance: allowance.cloned(), model, allow_shell };
        let admit = || {
            Box::pin(async {
                let (config, package) = (&generation.config, load().await?);
                let mut policy = Policy { knows_people: allowance.is_some(), ..config.policy()? };
                if let Some((guard, context)) = config.guard()? {
                    // The guard is the operator's own, so it has the operator's tools.
                    let admission =
                        Admission { project, purpose: Purpose::Guard, allowance: None, options: &Options::default() };
                    policy.guard = Some((
                        self.link(config, admission, guard, policy.clone()).await.context("the guard")?,
                        context,
                    ));
                }
                self.link(config, admission, package, policy).await
            })
        };
        let agent = generation.slot(key).get_or_try_init(admit).await?.clone();
        self.0.switchboard.refuse_stopped(project, &agent).await.map(|()| agent)
    }

    async fn link(
        &self,
        config: &Arc<Config>,
        admission: Admission<'_>,
        package: Package,
        policy: Policy,
    ) -> Result<Arc<Admitted>> {
        let Admission { project, purpose, allowance, options } = admission;
        let hide = |error| if allowance.is_some() { conceal(error) } else { error };
        let may_use = |tool: &str| allowance.is_none_or(|allowance| allowance.enables(tool));
        config.pin_on_first_use(project.name(), package.agent(), may_use).await.map_err(hide)?;
        let (config, engine, name) = (config.clone(), self.0.engine.clone(), project.name().clone());
        let (is_shared, allowance, options) = (allowance.is_some(), allowance.cloned(), options.clone());
        let admit = move || {
            let terms = View { config: &config, project: &name, allowance: allowance.as_ref() }
                .terms(package.agent(), &options);
            let terms = terms.map_err(|error| if allowance.is_some() { conceal(error) } else { error })?;
            let admitted = engine.admit(&package, &Terms { purpose, policy: policy.into(), ..terms });
            anyhow::Ok((admitted.map_err(|error| Refusal::invalid("cannot_run", format!("{error:#}")))?, package))
        };
        let (admitted, package) = tokio::task::spawn_blocking(admit).await??;
        // The rule may be newer than the agent, which would otherwise have been refused when it was published.
        if is_shared && admitted.is_favoured() {
            let publishers = project.publishers(package.digest()).await?;
            ensure!(publishers.iter().any(|did| speaks_for_instance(did)), reserved_id(package.agent().id()));
        }
        project.keep_component(package.digest(), package.bytes()).await?;
        Ok(Arc::new(admitted))
    }
}

/// What is wrong with the operator's bindings is for the operator's log, and not for a tenant.
fn conceal(error: anyhow::Error) -> anyhow::Error {
    if error.is::<Refusal>() {
        return error;
    }
    tracing::error!("an agent cannot be admitted: {error:#}");
    Refusal::new(
        RefusalKind::Unavailable,
        "misconfigured",
        "a tool or model of this agent is not set up; the instance's log has the cause",
    )
    .into()
}
