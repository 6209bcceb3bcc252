//! Compiles a package and links exactly its grants, before any of its code runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use remit_build::Package;
use remit_connect::{Model, Operation, Shell, Tool};
use remit_definition::spec::Status;
use remit_definition::{Agent, Budget, Budgets, Capability, Ceilings, PromptLimits};
use remit_journal::Digest;
use serde_json::value::RawValue;
use wasmtime::component::{Component, HasSelf, Linker};

use crate::bindings::{Host_Pre, events, files_read, files_write, operation};
use crate::capability::context;
use crate::capability::model::Routing;
use crate::engine::{Engine, weight};
use crate::gate::{Gate, Stubs};
use crate::link::{Link, Target};
use crate::meter::Limits;
use crate::policy::Policy;
use crate::rate::Rate;
use crate::verdict::Contracts;

/// Why an agent is admitted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// To run.
    #[default]
    Run,
    /// To judge the calls of runs, which hold their own sandboxes meanwhile.
    Guard,
    /// To decide on proposals to memory.
    Curator,
    /// To be executed against a journal, which needs nothing of the instance.
    Replay,
}

/// What the operator allows an agent. Its definition is only a request.
#[derive(Default)]
pub struct Terms {
    /// Why it is admitted.
    pub purpose: Purpose,
    /// The operator's governance.
    pub policy: Arc<Policy>,
    /// The most of each budget, where that is not the default ceiling.
    pub ceilings: Ceilings,
    /// The imports that the caller's project or tier does not allow, each with the reason.
    pub withheld: BTreeMap<String, String>,
    /// The imports that the caller's tier allows only when a person grants them.
    pub requestable: Vec<String>,
    /// For a test, what stands in for the outside world.
    pub stubs: Option<Arc<dyn Stubs>>,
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
    pub(crate) limits: Limits,
    pub(crate) ceilings: Ceilings,
    /// How many sandboxes each of its runs takes.
    pub(crate) weight: u32,
    pub(crate) purpose: Purpose,
    pub(crate) policy: Arc<Policy>,
    pub(crate) links: Vec<Link>,
    pub(crate) contracts: Contracts,
    pub(crate) stubs: Option<Arc<dyn Stubs>>,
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
    pub fn admit(&self, package: &Package, terms: &Terms) -> Result<Admitted> {
        let agent = package.agent();
        let definition = agent.definition();
        ensure!(
            definition.status == Status::Active,
            "its status is `{}`, and only an active agent runs",
            definition.status
        );
        terms.prompt_limits.check(agent.manifest()).map_err(|cause| anyhow!(cause))?;
        let limits = Limits { budgets: agent.budgets().capped(&terms.ceilings), usd: terms.ceilings.usd(definition) };
        let links = Link::all(self, agent, package.digest(), terms)?;
        let component = self.component(package)?;
        let pre = linker(&component, package, &links)?.instantiate_pre(&component).and_then(Host_Pre::new);
        let pre = pre.map_err(|error| {
            anyhow!("this component was built against a different contract; rebuild it with `remit build` ({error:#})")
        })?;
        let admitted = Admitted {
            labels: Labels {
                id: agent.id().into(),
                version: definition.version().into(),
                did: remit_journal::did("agent", agent.id()),
                engine: Self::VERSION.into(),
                budgets: serde_json::value::to_raw_value(&limits.budgets)?,
            },
            contracts: Contracts::of(agent.manifest())?,
            stubs: terms.stubs.clone(),
            engine: self.clone(),
            agent: agent.clone(),
            digest: package.digest(),
            limits,
            ceilings: terms.ceilings.clone(),
            weight: weight(&component),
            purpose: terms.purpose,
            policy: terms.policy.clone(),
            links,
            pre,
        };
        admitted.check_prices(limits.usd).map(|()| admitted)
    }
}

/// A linker that defines the granted imports and nothing else.
fn linker(component: &Component, package: &Package, links: &[Link]) -> wasmtime::Result<Linker<Box<Gate>>> {
    type Own = HasSelf<Gate>;
    let mut linker = Linker::new(component.engine());
    linker.allow_shadowing(true);
    if package.agent().definition().wasi {
        crate::wasi::link(&mut linker, component)?;
    }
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
        &self.limits.budgets
    }

    /// The dollars that each run may spend.
    pub fn usd_budget(&self) -> Option<f64> {
        self.limits.usd
    }

    /// Both together.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The digest of its component.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The agent that judges its effects.
    pub fn guard(&self) -> Option<&Self> {
        self.policy.guard.as_ref().map(|(guard, _)| &**guard)
    }

    /// Whether none of its imports is denied outright.
    pub fn is_whole(&self) -> bool {
        self.links.iter().all(|link| link.refusal.is_none())
    }

    /// Whether a rule about it reads its trust, which its task must then carry.
    pub fn needs_trust(&self) -> bool {
        self.links.iter().flat_map(|link| &link.rules).any(|rules| rules.read_trust())
    }

    /// The most that a run of it can cost, where dollars are limited: no more than its tokens at the dearest price.
    pub fn most_usd(&self) -> Option<f64> {
        let tokens = self.limits.budgets[Budget::Tokens];
        let costs = self
            .models()
            .into_iter()
            .filter_map(|model| model.price)
            .map(|price| price.most(tokens, 0).max(price.most(0, tokens)));
        let dearest = costs.reduce(f64::max).filter(|_| self.agent.definition().agents.is_empty());
        self.limits.usd.map(|usd| usd.min(dearest.unwrap_or(usd)))
    }

    /// Whether a run of it can use tokens.
    pub fn spends(&self) -> bool {
        !self.models().is_empty() || !self.agent.definition().agents.is_empty()
    }

    /// The models that a run of it pays for: its own, and where it has effects, its guard's.
    fn models(&self) -> Vec<&Model> {
        let own = self.links.iter().flat_map(|link| match &link.target {
            Target::Model(Routing { chain, fallback }) => chain.iter().chain(fallback),
            Target::Memory(embedder) => [].iter().chain(embedder),
            _ => [].iter().chain(&None),
        });
        let guard = self.guard().filter(|_| self.links.iter().any(|link| link.class.needs_execute()));
        own.map(Arc::as_ref).chain(guard.into_iter().flat_map(Self::models)).collect()
    }

    /// Whether a rule of the operator's would treat any agent with its id better than others.
    pub fn is_favoured(&self) -> bool {
        self.policy.favours(self.agent.id())
    }

    pub(crate) fn check_prices(&self, usd: Option<f64>) -> Result<()> {
        match usd.and_then(|_| self.models().into_iter().find(|model| model.price.is_none())) {
            Some(Model { route, .. }) => bail!(
                "a `usd_budget` applies to the agent and any guard, and the model `{route}` has no price; give it `price = {{ input = ..., output = ... }}` under [models.NAME] in remit.toml"
            ),
            None => Ok(()),
        }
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
    pub(crate) fn rates(&self) -> impl Iterator<Item = &Rate> {
        let first_links = |link: &'_ Link, rate: &Rate| rate.imports[0] == link.grant.import;
        self.links
            .iter()
            .flat_map(move |link| link.rates.iter().map(Arc::as_ref).filter(move |rate| first_links(link, rate)))
    }
}
