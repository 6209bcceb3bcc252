//! Starts a run as a member.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use remit_build::Package;
use remit_definition::Budget;
use remit_journal::{Digest, Envelope, Outcome, Usage};
use remit_runtime::{Admitted, CancellationToken, Continuation, Lineage, Purpose, Task};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::access::{Member, Paging, Permission, Refusal, RefusalKind};
use crate::admit::Admission;
use crate::launch::{Caller, Launch, Observer, Options};
use crate::node::Count;
use crate::registry::{Discovery, Kind, Published};
use crate::trust::choose;

const MAX_KEY_BYTES: usize = 256;
/// How often a repeated request looks for the first one's run, which may not be stored yet.
const LOOKS: u32 = 50;

/// A request for a run.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRun {
    /// A published agent's key, or the id of its active version. With none, the `task` goes to the eligible
    /// agent with the best record at its class.
    #[serde(default)]
    #[schema(example = "conversation")]
    pub agent: String,
    /// For a Markdown agent, this may be plain text.
    #[schema(value_type = Option<Value>)]
    pub input: Option<Box<RawValue>>,
    /// What the agent's contract asks for besides.
    #[schema(value_type = Option<Value>)]
    pub context: Option<Box<RawValue>>,
    /// Answers when the run has ended or waits for a person, and not as soon as it is stored.
    #[serde(default)]
    pub wait: bool,
    /// The class of the task.
    pub task: Option<String>,
    /// The workflow that the task is part of.
    pub workflow: Option<String>,
    /// A model route to use in place of the definition's.
    pub model: Option<String>,
    /// Whose memory it uses. This needs the permission `name-subject`; without that, it is the caller's own.
    pub subject: Option<String>,
    /// The session that it is part of, for memory.
    pub session: Option<String>,
    /// Ends it as `blocked` where it would wait for a person.
    #[serde(default)]
    pub no_wait: bool,
}

/// What the protocol that a request came by adds to it.
#[derive(Default)]
pub(crate) struct Extras {
    pub cancel: CancellationToken,
    pub observer: Option<Observer>,
    pub lineage: Option<Lineage>,
    pub timeout_ms: Option<u64>,
}

/// A run that is ready to be set going.
pub(super) struct Ready {
    pub agent: Arc<Admitted>,
    pub task: Task,
    pub held: Count,
}

impl Member {
    /// A published agent, on this member's terms.
    pub(super) async fn admit(&self, published: &Published, options: &Options) -> Result<Arc<Admitted>> {
        let allowance = self.allowance();
        let admission =
            Admission { project: &self.project, purpose: Purpose::Run, allowance: allowance.as_ref(), options };
        self.instance()
            .admit_as(admission, published.digest, || async { Ok(Package::read(published.component().await?)?) })
            .await
    }

    /// Starts a run. A request that repeats an earlier one's `key` gets that one's run.
    pub async fn start_run(&self, mut new: NewRun, key: Option<&str>) -> Result<Envelope> {
        self.require(Permission::Run)?;
        // Whether to wait is no part of what a key stands for.
        let wait = std::mem::take(&mut new.wait);
        let claim = key.map(|key| self.claim(key, &new)).transpose()?;
        self.start(new, claim, wait, Extras::default()).await
    }

    /// Starts a run, unless `claim`, the digests of a key and of a request, has been made before.
    /// Dropping this future can leave the key claimed for no run.
    pub(crate) async fn start(
        &self,
        new: NewRun,
        claim: Option<(Digest, Digest)>,
        wait: bool,
        extras: Extras,
    ) -> Result<Envelope> {
        if let Some((key, request)) = claim
            && let Some(earlier) = Box::pin(self.project.claimed(key)).await?
        {
            return Box::pin(self.repeat(earlier, request, wait)).await;
        }
        let timeout_ms = extras.timeout_ms;
        let mut ready = self.prepare(new, None, extras).await?;
        if let Some((earlier, (_, request))) = self.account(&mut ready, claim).await?.zip(claim) {
            drop(ready);
            return Box::pin(self.repeat(earlier, request, wait)).await;
        }
        if let Some(most) = timeout_ms {
            let limits = ready.task.limits.unwrap_or(ready.agent.limits());
            ready.task.limits = Some(limits.with_at_most(Budget::WallClock, most));
        }
        self.set_going(ready, wait).await
    }

    /// The digests of a key, which is its caller's alone, and of the request that it is used for.
    fn claim(&self, key: &str, new: &NewRun) -> Result<(Digest, Digest)> {
        let unfit =
            Refusal::invalid("bad_idempotency_key", format!("an idempotency key has 1 to {MAX_KEY_BYTES} bytes"));
        ensure!((1..=MAX_KEY_BYTES).contains(&key.len()), unfit);
        let [key, request] =
            [serde_json::to_vec(&(&self.did, key))?, serde_json::to_vec(&(key, new))?].map(|json| Digest::of(&json));
        Ok((key, request))
    }

    async fn repeat(&self, (first, run): (Digest, String), request: Digest, wait: bool) -> Result<Envelope> {
        ensure!(first == request, Refusal::conflict("idempotency_key_reused", "this key was used for another request"));
        for _ in 0..LOOKS {
            if self.project.run(&run).await?.is_some() {
                return self.run(&run, wait).await;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let busy = RefusalKind::Busy { retry_after: Duration::from_secs(1) };
        bail!(Refusal::new(busy, "first_request_under_way", "the first request with this key is still being accepted"))
    }

    /// `thread` is the conversation that hands off to it, with the run that it last handed off to.
    pub(super) async fn prepare(
        &self,
        new: NewRun,
        thread: Option<(String, Option<String>)>,
        Extras { cancel, observer, lineage, .. }: Extras,
    ) -> Result<Ready> {
        self.require_room()?;
        let (instance, (thread, earlier)) = (self.instance(), thread.unzip());
        let place =
            instance.place(&self.project, new.input.iter().chain(&new.context).map(|json| json.get().len()).sum())?;
        let NewRun { agent, input, context, task, workflow, model, subject, session, no_wait, .. } = new;
        crate::launch::place_name("workflow", &workflow)?;
        // These become the keys of caches, which are bounded by count.
        let is_short = [&agent].into_iter().chain(&task).chain(&model).all(|name| name.len() <= MAX_KEY_BYTES);
        let unfit =
            || Refusal::invalid("bad_name", format!("`agent`, `task` and `model` have at most {MAX_KEY_BYTES} bytes"));
        ensure!(is_short, unfit());
        let (is_named, subject) = (subject.is_some(), self.subject(subject)?);
        let mut options = Options {
            model,
            task_class: task,
            workflow,
            no_wait,
            subject,
            session,
            thread,
            lineage,
            ..Options::default()
        };
        let (published, chosen_from) = match options.task_class.as_ref().filter(|_| agent.is_empty()) {
            Some(class) => Box::pin(self.best_for(class, &options)).await?,
            None => (self.resolve_agent(&agent).await?, Vec::new()),
        };
        options.team.clone_from(&published.team);
        let agent = self.admit(&published, &options).await?;
        // Nothing of it would use the caller as its subject, and each run would record that.
        options.subject.take_if(|_| !is_named && !agent.agent().reaches_memory());
        let json = |json: Option<Box<RawValue>>| json.map_or("{}".into(), |json| Box::<str>::from(json).into());
        let launch = Launch {
            options,
            cancel,
            observer,
            input: json(input),
            context: json(context),
            continues: earlier.flatten().map(|run| Continuation { run, messages: Vec::new() }),
            ..Launch::new(Caller::Member { did: self.did.clone(), tier: self.tier.clone() })
        };
        let mut task = instance.task(&self.project, &agent, launch)?;
        (task.definition, task.chosen_from) = (Some(published.id.clone()), chosen_from);
        task.queueing.place = Some(Box::new(place));
        Ok(Ready { held: instance.hold(&task.id), agent, task })
    }

    /// The agent with the best record at `class`, of those that could take such a task from this member now.
    async fn best_for(&self, class: &str, options: &Options) -> Result<(Arc<Published>, Vec<(String, f64)>)> {
        let (wanted, mut eligible) = (Discovery { task: Some(class.into()), ..Discovery::default() }, Vec::new());
        for entry in self.entries(Kind::Agent, &wanted, &Paging { after: None, limit: None }).await?.items {
            let published = self.resolve_agent(&entry.key).await?;
            match self.admit(&published, options).await {
                Ok(agent)
                    if agent.agent().is_invocable() && agent.agent().supports(Some(class)) && agent.is_whole() =>
                {
                    eligible.push((published, agent))
                }
                Err(error) if !error.is::<Refusal>() => return Err(error),
                _ => {}
            }
        }
        let ((published, _), considered) = choose(&self.project, class, eligible, |(_, agent)| agent.agent()).await?;
        Ok((published, considered))
    }

    pub(super) async fn set_going(&self, Ready { agent, task, held }: Ready, wait: bool) -> Result<Envelope> {
        let (run, digest) = (task.id.clone(), agent.digest());
        match self.instance().set_going(&self.project, agent.clone(), task, held, wait).await? {
            Some(envelope) => Ok(envelope),
            None if wait => Box::pin(self.run(&run, true)).await,
            None => {
                let (id, version) = (agent.agent().id().into(), agent.agent().definition().version().into());
                Ok(super::read::unended(run, (id, version, digest), Outcome::Running, Usage::default()))
            }
        }
    }
}
