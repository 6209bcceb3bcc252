//! The agents that an MCP client may call.

use std::sync::Arc;

use anyhow::{Result, ensure};
use remit_definition::Agent;
use remit_definition::spec::Status;
use remit_journal::{Digest, Envelope, did};
use remit_runtime::CancellationToken;
use serde_json::Value;
use serde_json::value::to_raw_value;

use crate::access::{Member, Page, Paging, Permission, Refusal};
use crate::launch::Observer;
use crate::registry::{Discovery, Kind};
use crate::runs::{Extras, NewRun};

/// Whether `agent` is offered to MCP clients.
pub fn is_offered(agent: &Agent) -> bool {
    let definition = agent.definition();
    agent.is_invocable() && definition.status == Status::Active && !definition.interop.refuses_mcp()
}

/// A client's call of an agent. There is nothing else that a client can choose.
pub struct Call {
    /// The input.
    pub input: Value,
    /// The context.
    pub context: Value,
    /// Ends the run as `cancelled`.
    pub cancel: CancellationToken,
    /// Follows the run.
    pub observer: Option<Observer>,
}

/// The agents that are offered to one client: a project's, or those on a command line.
pub trait Roster: Send + Sync + 'static {
    /// What is needed to run one.
    type Found: AsRef<Agent> + Send + Sync;

    /// A page of them.
    fn agents(&self, after: Option<String>) -> impl Future<Output = Result<Page<Arc<Agent>>>> + Send;

    /// The one with the id `name`.
    fn find(&self, name: &str) -> impl Future<Output = Result<Option<Self::Found>>> + Send;

    /// Runs one until it ends or waits for a person.
    fn call(&self, agent: &Self::Found, call: Call) -> impl Future<Output = Result<Envelope>> + Send;

    /// Who the client acts as.
    fn member(&self) -> impl Future<Output = Result<Member>> + Send;

    /// The tenant that the runs are started as, if not as that member.
    fn tenant(&self) -> Option<&str> {
        None
    }
}

/// One version of a published agent.
pub struct Version {
    pub(super) id: String,
    pub(super) agent: Arc<Agent>,
}

impl AsRef<Agent> for Version {
    fn as_ref(&self) -> &Agent {
        &self.agent
    }
}

impl Roster for Member {
    type Found = Version;

    async fn agents(&self, after: Option<String>) -> Result<Page<Arc<Agent>>> {
        let unfit = Refusal::invalid("bad_cursor", "the cursor is not that of an earlier page");
        ensure!(!after.as_ref().is_some_and(|key| key.contains(char::is_control)), unfit);
        let page = self.entries(Kind::Agent, &Discovery::default(), &Paging { after, limit: None }).await?;
        let mut items = Vec::new();
        for entry in page.items {
            items.push(self.instance().definition(&self.project, entry.digest).await?);
        }
        items.retain(|agent| is_offered(agent));
        Ok(Page { items, next: page.next })
    }

    async fn find(&self, name: &str) -> Result<Option<Version>> {
        self.require(Permission::Read)?;
        Ok(self.version(name).await?.filter(|version| is_offered(&version.agent)))
    }

    async fn call(&self, version: &Version, Call { input, context, cancel, observer }: Call) -> Result<Envelope> {
        self.require(Permission::Run)?;
        let extras = Extras { cancel, observer, ..Extras::default() };
        self.start(version.new_run(&input, &context)?, None, true, extras).await
    }

    async fn member(&self) -> Result<Member> {
        Ok(self.clone())
    }
}

impl Version {
    /// By its id, so that what runs is the version whose definition was consulted.
    pub(super) fn new_run(&self, input: &Value, context: &Value) -> Result<NewRun> {
        let (input, context) = (Some(to_raw_value(input)?), Some(to_raw_value(context)?));
        Ok(NewRun { agent: self.id.clone(), input, context, ..NewRun::default() })
    }
}

impl Member {
    /// The active version of the agent `name`, if there is one.
    pub(super) async fn version(&self, name: &str) -> Result<Option<Version>> {
        if name.contains(char::is_control) {
            return Ok(None);
        }
        let published = match self.resolve_agent(name).await {
            Err(error) if error.is::<Refusal>() => return Ok(None),
            published => published?,
        };
        let agent = self.instance().definition(&self.project, published.digest).await?;
        Ok(Some(Version { id: published.id.clone(), agent }))
    }

    /// Refuses unless `id` is the whole id of a run that this member started, of an agent that `roster` offers.
    pub async fn require_own_run(&self, roster: &impl Roster, id: &str) -> Result<()> {
        let run = if id.contains(char::is_control) { None } else { self.project.run(id).await? };
        let caller = roster.tenant().map_or(self.did.clone(), |name| did("tenant", name.trim()));
        let own = run.filter(|run| run.start.caller == caller && run.start.parent.is_none());
        let is_offered = match own {
            Some(run) => roster.find(&run.start.agent).await?.is_some(),
            None => false,
        };
        ensure!(is_offered, Refusal::not_found("run_not_found", format!("you have started no run `{id:.100}`")));
        Ok(())
    }

    fn withdrawal(&self, request: &str) -> Digest {
        Digest::of(format!("withdrawn {} {request}", self.did).as_bytes())
    }

    /// Says to every node that this member no longer wants an answer to `request`.
    pub async fn withdraw(&self, request: &str) -> Result<()> {
        self.require(Permission::Run)?;
        // As a key that is claimed for no run, it lapses by itself.
        let (mut transaction, key) = (self.project.begin().await?, self.withdrawal(request));
        transaction.claim_key(key, key, "").await?;
        transaction.commit().await
    }

    /// Whether they have just said so.
    pub async fn has_withdrawn(&self, request: &str) -> Result<bool> {
        Ok(self.project.claimed(self.withdrawal(request)).await?.is_some())
    }
}
