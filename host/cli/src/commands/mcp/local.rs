//! The agents that `remit mcp` offers. Their definitions are read at once, and they are built behind the handshake.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use remit_definition::{Agent, Loaded, Purpose, definitions_in, is_definition};
use remit_journal::Envelope;
use remit_runtime::{Admitted, CancellationToken};
use remit_service::access::{Access, Member, Page, Refusal};
use remit_service::edge::{Call, Roster, is_offered};
use remit_service::{Config, Instance, LOCAL_PROJECT, Launch, Options};
use remit_store::Project;
use tokio::sync::{OnceCell, RwLock};

use crate::commands::choices::Choices;
use crate::session::operator_name;
use crate::source;
use crate::team::Team;
use crate::terminal::warn;

/// One agent, and once it has been built, what runs it.
pub struct Offer {
    path: PathBuf,
    agent: Arc<Agent>,
    /// Its definition, unless it was built already.
    loaded: Option<Loaded>,
    ready: OnceCell<Ready>,
}

struct Ready {
    agent: Arc<Admitted>,
    options: Options,
    sources: Vec<PathBuf>,
}

/// An offer, as the handler holds it.
pub struct Found(Arc<Offer>);

impl AsRef<Agent> for Found {
    fn as_ref(&self) -> &Agent {
        &self.0.agent
    }
}

impl Offer {
    /// The agents at `paths` that may be offered.
    pub fn all(paths: &[PathBuf], config: &Config) -> Result<Vec<Arc<Self>>> {
        let files =
            |path: &PathBuf| definitions_in(path).ok().filter(|files| !files.is_empty()).unwrap_or(vec![path.clone()]);
        let mut offers = Vec::<Arc<Self>>::new();
        for path in paths.iter().flat_map(files) {
            let offer = Self::read(&path, config)?;
            let id = offer.agent.id();
            match offers.iter().find(|other| other.agent.id().eq_ignore_ascii_case(id)) {
                Some(other) if other.path.canonicalize()? == path.canonicalize()? => {}
                Some(other) => bail!("{} and {} are both the agent `{id}`", other.path.display(), path.display()),
                None if is_offered(&offer.agent) => offers.push(offer.into()),
                None => warn(format_args!(
                    "`{id}` is not offered: it is not active, not user-invocable, or has `mcp_profile: none`"
                )),
            }
        }
        ensure!(!offers.is_empty(), "there is no agent to offer");
        Ok(offers)
    }

    fn read(path: &Path, config: &Config) -> Result<Self> {
        let loaded = is_definition(path).then(|| source::load(path, config, Purpose::Build)).transpose()?;
        let agent = match &loaded {
            // Building shows the warnings.
            Some(loaded) => loaded.agent.as_ref().map_or_else(|| source::agent_of(loaded), Ok)?.clone(),
            None => source::package(path, config)?.package.agent().clone(),
        };
        Ok(Self { path: path.into(), agent: agent.into(), loaded, ready: OnceCell::new() })
    }

    fn build(&self, config: &Config) -> Result<Team<source::Sourced>> {
        let first = self
            .loaded
            .as_ref()
            .map_or_else(|| source::package(&self.path, config), |loaded| source::build(loaded, config))?;
        let is_same = self.loaded.is_some() || first.package.agent().manifest() == self.agent.manifest();
        ensure!(is_same, "{} has changed; start `remit mcp` again", self.path.display());
        Team::gather(&self.path, first, |path| source::package(path, config))
    }
}

#[derive(Clone)]
pub struct Local(Arc<Parts>);

struct Parts {
    instance: Instance,
    project: Project,
    offers: Vec<Arc<Offer>>,
    chosen: Choices,
    access: OnceCell<Access>,
    /// Cancels every run.
    stop: CancellationToken,
    /// Each run holds it to read.
    busy: RwLock<()>,
}

impl Local {
    pub fn new(instance: Instance, offers: Vec<Arc<Offer>>, chosen: Choices, stop: CancellationToken) -> Self {
        let project = instance.store().project(LOCAL_PROJECT);
        Self(Arc::new(Parts {
            instance,
            project,
            offers,
            chosen,
            stop,
            access: OnceCell::new(),
            busy: RwLock::new(()),
        }))
    }

    /// Builds and compiles each agent, so that its first call need not.
    pub async fn warm(self) {
        for offer in &self.0.offers {
            if let Err(error) = self.ready(offer).await {
                warn(format_args!("{error:#}"));
            }
        }
    }

    /// Resolves once no run is under way.
    pub async fn idle(&self) {
        drop(self.0.busy.write().await);
    }

    /// What failed is tried again at the next call.
    async fn ready<'a>(&self, offer: &'a Arc<Offer>) -> Result<&'a Ready> {
        let Parts { instance, project, chosen, offers, .. } = &*self.0;
        let prepare = async || {
            let (own, config) = (offer.clone(), instance.config());
            let team = tokio::task::spawn_blocking(move || own.build(&config)).await??;
            let options = chosen.options(team.pins());
            // No agent may change what another of them is at the next start.
            let others = offers
                .iter()
                .flat_map(|other| other.loaded.iter().flat_map(|loaded| &loaded.sources).chain([&other.path]));
            let sources = team.members.iter().flat_map(|member| &member.sources).chain(others);
            let mut sources = sources.map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
            sources.sort();
            sources.dedup();
            let mut packages = team.members.into_iter().map(|member| member.package);
            let first = packages.next().context("a team has a first member")?;
            for package in packages {
                project.keep_component(package.digest(), package.bytes()).await?;
            }
            let agent = instance.admit(project, first, &options).await?;
            ensure!(
                chosen.has_workspace() || !agent.needs_workspace(),
                "it works in a workspace; give `remit mcp` one with --workspace DIR"
            );
            Ok(Ready { agent, options, sources })
        };
        offer.ready.get_or_try_init(prepare).await.with_context(|| format!("`{}` cannot run", offer.agent.id()))
    }

    async fn run(&self, offer: &Arc<Offer>, Call { input, context, cancel, observer }: Call) -> Result<Envelope> {
        let Parts { instance, project, chosen, stop, busy, .. } = &*self.0;
        // In a task of its own, so that a cancelled call does not throw a build away.
        let (local, own) = (self.clone(), offer.clone());
        let building = tokio::spawn(async move { local.ready(&own).await.map(drop) });
        cancel.run_until_cancelled(building).await.context("the call was cancelled before its run began")???;
        let Ready { agent, options, sources } = self.ready(offer).await?;
        let caller = chosen.caller(sources)?;
        let (input, context, options) = (input.to_string(), context.to_string(), options.clone());
        let launch = Launch { input, context, options, cancel: cancel.clone(), observer, ..Launch::new(caller) };
        let _busy = busy.read().await;
        ensure!(!stop.is_cancelled(), "this server is stopping");
        let mut running = Box::pin(instance.run(project, agent, instance.task(project, agent, launch)?));
        match stop.run_until_cancelled(&mut running).await {
            Some(envelope) => envelope,
            None => (cancel.cancel(), running.await).1,
        }
    }
}

impl Roster for Local {
    type Found = Found;

    async fn agents(&self, after: Option<String>) -> Result<Page<Arc<Agent>>> {
        ensure!(after.is_none(), Refusal::invalid("bad_cursor", "the list has only one page"));
        Ok(Page { items: self.0.offers.iter().map(|offer| offer.agent.clone()).collect(), next: None })
    }

    async fn find(&self, name: &str) -> Result<Option<Found>> {
        Ok(self.0.offers.iter().find(|offer| offer.agent.id().eq_ignore_ascii_case(name.trim())).cloned().map(Found))
    }

    async fn call(&self, Found(offer): &Found, call: Call) -> Result<Envelope> {
        // The client is the operator's own, so it is told every cause.
        Ok(self.run(offer, call).await.map_err(|error| Refusal::invalid("cannot_run", format!("{error:#}")))?)
    }

    async fn member(&self) -> Result<Member> {
        let access = self.0.access.get_or_try_init(|| Access::open(self.0.instance.clone())).await?;
        access.local_operator(&operator_name()).enter(LOCAL_PROJECT).await
    }

    fn tenant(&self) -> Option<&str> {
        self.0.chosen.tenant.as_deref()
    }
}
