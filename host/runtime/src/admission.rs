//! Compiles a package and links exactly its grants, before any of its code runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use remit_build::Package;
use remit_connect::{Model, Operation, Shell, Tool};
use remit_definition::spec::Status;
use remit_definition::{Agent, Budgets, Capability, Ceilings, PromptLimits};
use remit_journal::{Digest, Record, body};
use serde_json::value::RawValue;
use wasmtime::component::{Component, HasSelf, Linker};

use crate::bindings::{Host_Pre, events, files_read, files_write, operation};
use crate::capability::context;
use crate::capability::model::Routing;
use crate::engine::Engine;
use crate::gate::Gate;
use crate::link::{Link, Target};
use crate::policy::Policy;
use crate::rate::Rate;
use crate::verdict::Contracts;

/// Why an agent is admitted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    /// To run.
    Run,
    /// To judge the calls of runs, which hold their own sandboxes meanwhile.
    Guard,
    /// To decide on proposals to memory.
    Curator,
    /// To be executed against a journal, which needs nothing of the instance.
    Replay,
}

/// What the operator allows an agent. Its definition is only a request.
pub struct Terms<'a> {
    /// Why it is admitted.
    pub purpose: Purpose,
    /// The start record of the run that is being followed, whose budgets then apply.
    pub recorded: Option<&'a Record>,
    /// The operator's governance.
    pub policy: Arc<Policy>,
    /// The most of each budget, where that is not the default ceiling.
    pub ceilings: &'a Ceilings,
    /// How large a prompt may be.
    pub prompt_limits: PromptLimits,
    /// The models that the agent's routing resolves to.
    pub models: Option<Routing>,
    /// The model that makes vectors for memory.
    pub embedder: Option<Arc<Model>>,
    /// The shell, where the operator has enabled it.
    pub shell: Option<Arc<Shell>>,
    /// The operation that fetches pages, where the operator lists any host.
    pub web: Option<Arc<Operation>>,
    /// The tools that the instance has, by name.
    pub tools: BTreeMap<String, Tool>,
}

/// An agent that is ready to run, any number of times and at once.
pub struct Admitted {
    pub(crate) engine: Engine,
    pub(crate) agent: Agent,
    pub(crate) digest: Digest,
    pub(crate) budgets: Budgets,
    pub(crate) usd: Option<f64>,
    pub(crate) purpose: Purpose,
    pub(crate) policy: Arc<Policy>,
    /// Whether the run being followed, if any, burnt its fuel on this engine.
    pub(crate) same_engine: bool,
    pub(crate) links: Vec<Link>,
    pub(crate) contracts: Contracts,
    pub(crate) pre: Host_Pre<Box<Gate>>,
    pub(crate) labels: Labels,
}

/// What every run's records say of the agent, made once.
pub(crate) struct Labels {
    pub id: Arc<str>,
    pub version: Arc<str>,
    pub did: Arc<str>,
    pub engine: Arc<str>,
    pub budgets: Box<RawValue>,
}

impl Engine {
    /// Admits `package` on `terms`. This may compile, so call it where blocking is allowed.
    pub fn admit(&self, package: &Package, terms: &Terms<'_>) -> Result<Admitted> {
        let agent = package.agent();
        let definition = agent.definition();
        ensure!(
            definition.status == Status::Active,
            "its status is `{}`, and only an active agent runs",
            definition.status
        );
        ensure!(!definition.wasi, "it asks for WASI, which this version of Remit does not link");
        terms.prompt_limits.check(agent.manifest()).map_err(|cause| anyhow!(cause))?;
        let recorded = terms.recorded.map(Record::body::<body::Start<'_>>).transpose()?;
        let (budgets, usd) = match &recorded {
            Some(start) => (serde_json::from_str::<Budgets>(start.budgets.get())?, start.usd_budget),
            None => (agent.budgets(), terms.ceilings.usd(definition)),
        };
        let models = terms.models.iter().flat_map(|routing| routing.chain.iter().chain(&routing.fallback));
        let mut models = models.chain(&terms.embedder);
        if let Some(model) = models.find(|model| usd.is_some() && model.price.is_none()) {
            bail!(
                "a `usd_budget` applies, and the model `{}` has no price; give it `price = {{ input = ..., output = ... }}` under [models.NAME] in remit.toml",
                model.route
            );
        }
        let links = Link::all(agent, package.digest(), terms)?;
        let compile = || Component::from_binary(&self.wasm, package.code());
        let component =
            self.cache.as_ref().map_or_else(compile, |cache| cache.component(&self.wasm, package)).map_err(
                |error| {
                    anyhow!("this component is damaged, or needs more than a sandbox offers: {}", error.root_cause())
                },
            )?;
        let pre = linker(&self.wasm, package, &links)?.instantiate_pre(&component).and_then(Host_Pre::new);
        let pre = pre.map_err(|error| {
            anyhow!("this component was built against a different contract; rebuild it with `remit build` ({error:#})")
        })?;
        let budgets = budgets.capped(terms.ceilings);
        Ok(Admitted {
            labels: Labels {
                id: agent.id().into(),
                version: definition.version().into(),
                did: remit_journal::did("agent", agent.id()),
                engine: Self::VERSION.into(),
                budgets: serde_json::value::to_raw_value(&budgets)?,
            },
            contracts: Contracts::of(agent.manifest())?,
            engine: self.clone(),
            agent: agent.clone(),
            digest: package.digest(),
            budgets,
            usd,
            purpose: terms.purpose,
            policy: terms.policy.clone(),
            same_engine: recorded.is_none_or(|start| start.engine == Self::VERSION),
            links,
            pre,
        })
    }
}

/// A linker that defines the granted imports and nothing else.
fn linker(engine: &wasmtime::Engine, package: &Package, links: &[Link]) -> wasmtime::Result<Linker<Box<Gate>>> {
    type Own = HasSelf<Gate>;
    let mut linker = Linker::new(engine);
    linker.allow_shadowing(true);
    for (slot, link) in links.iter().enumerate() {
        for name in package.imported_as(&link.grant.import) {
            let instance = &mut linker.instance(name)?;
            match link.grant.capability {
                Capability::Context => context::link(instance),
                Capability::Events => events::add_to_linker_instance::<_, Own>(instance, slot, |gate| gate),
                Capability::ReadFiles(_) => files_read::add_to_linker_instance::<_, Own>(instance, slot, |gate| gate),
                Capability::WriteFiles(_) => files_write::add_to_linker_instance::<_, Own>(instance, slot, |gate| gate),
                Capability::Tool(_) | Capability::Agent(_) | Capability::Model | Capability::Decision => {
                    operation::add_to_linker_instance::<_, Own>(instance, slot, |gate| gate)
                }
                Capability::Memory(action, _) => Gate::link_memory(instance, action.shape(), slot),
            }?;
        }
    }
    Ok(linker)
}

impl Admitted {
    /// The agent.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// The budgets that apply to each run.
    pub fn budgets(&self) -> &Budgets {
        &self.budgets
    }

    /// The dollars that each run may spend.
    pub fn usd_budget(&self) -> Option<f64> {
        self.usd
    }

    /// The models that the agent's calls go to.
    pub fn routing(&self) -> Option<&Routing> {
        self.links.iter().find_map(|link| if let Target::Model(routing) = &link.target { Some(routing) } else { None })
    }

    /// Whether the agent is granted the shell, and the operator has enabled it.
    pub fn has_shell(&self) -> bool {
        self.links.iter().any(|link| matches!(link.target, Target::Shell(_)))
    }

    /// What each import leads to.
    pub fn links(&self) -> &[Link] {
        &self.links
    }

    /// Each rate limit, once.
    pub fn rates(&self) -> impl Iterator<Item = &Rate> {
        let first_links = |link: &'_ Link, rate: &Rate| rate.imports[0] == link.grant.import;
        self.links
            .iter()
            .flat_map(move |link| link.rates.iter().map(Arc::as_ref).filter(move |rate| first_links(link, rate)))
    }
}
