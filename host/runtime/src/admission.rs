//! Compiles a package and links exactly its grants, before any of its code runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use remit_build::Package;
use remit_connect::Tool;
use remit_definition::spec::Status;
use remit_definition::{Agent, Budget, Budgets, Capability};
use remit_journal::Digest;
use serde_json::value::RawValue;
use wasmtime::component::{HasSelf, Linker};

use crate::bindings::{Host_Pre, events, files_read, files_write, operation};
use crate::capability::context;
use crate::engine::Engine;
use crate::gate::Gate;
use crate::link::Link;
use crate::rate::Rate;
use crate::verdict::Contracts;

/// What the operator allows an agent. Its definition is only a request.
pub struct Terms<'a> {
    /// The most of each budget, where that is not the default ceiling.
    pub ceilings: &'a BTreeMap<Budget, u64>,
    /// The tools that the instance has, by name.
    pub tools: BTreeMap<String, Tool>,
}

/// An agent that is ready to run, any number of times and at once.
pub struct Admitted {
    pub(crate) engine: Engine,
    pub(crate) agent: Agent,
    pub(crate) digest: Digest,
    pub(crate) budgets: Budgets,
    pub(crate) links: Vec<Link>,
    pub(crate) contracts: Contracts,
    pub(crate) pre: Host_Pre<Gate>,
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
        let links = Link::all(agent, terms)?;
        let component = self.cache.component(&self.wasm, package).map_err(|error| {
            anyhow!("this component is damaged, or needs more than a sandbox offers: {}", error.root_cause())
        })?;
        let pre = linker(&self.wasm, package, &links)?.instantiate_pre(&component).and_then(Host_Pre::new);
        let pre = pre.map_err(|error| {
            anyhow!("this component was built against a different contract; rebuild it with `remit build` ({error:#})")
        })?;
        let budgets = agent.budgets().capped(terms.ceilings);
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
            links,
            pre,
        })
    }
}

/// A linker that defines the granted imports and nothing else.
fn linker(engine: &wasmtime::Engine, package: &Package, links: &[Link]) -> wasmtime::Result<Linker<Gate>> {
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
                Capability::Memory(_) => Ok(()),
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
