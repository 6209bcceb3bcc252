//! `remit run`: one run of an agent, on this machine or in a project.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use axum::http::Method;
use remit_definition::spec::{Mount, Status};
use remit_definition::{Agent, Budget, Capability, Purpose, SHELL, definitions_in, read_utf8};
use remit_journal::{Envelope, Outcome};
use remit_runtime::{Continuation, Task};
use remit_service::runs::NewRun;
use remit_service::{Caller, Config, Earlier, Instance, Launch, Options, Pins, trust};
use remit_store::Project;
use serde_json::Value;
use serde_json::value::RawValue;

use super::choices::Choices;
use super::operate::client::{self, Client, encode};
use crate::Exit;
use crate::conduct::{self, Stage, conduct};
use crate::session::{Session, TREE_SANDBOXES};
use crate::source::{self, Sourced};
use crate::team::Team;
use crate::terminal::{print_json, warn};

const MAX_REQUEST_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Run {
    /// A built component, a definition, or the folder that holds one; in a project, a published agent
    #[arg(required_unless_present_any = ["continues", "task"])]
    path: Option<PathBuf>,
    /// The input, as plain text
    #[arg(conflicts_with = "input")]
    goal: Option<String>,
    /// The input, as JSON: itself, @FILE, or - for standard input [default: {}]
    #[arg(long, value_name = "JSON|@FILE|-", allow_negative_numbers = true)]
    input: Option<String>,
    /// The context that the agent's contract asks for, given like the input
    #[arg(long, value_name = "JSON|@FILE|-")]
    context: Option<String>,
    /// Send a follow-up in this run's conversation, to the same agent, model and workspace
    #[arg(long = "continue", value_name = "RUN")]
    continues: Option<String>,
    #[command(flatten)]
    choices: Choices,
    /// The class of the task. With a folder of agents, or in a project with none named, the one with the best record gets it
    #[arg(long, value_name = "CLASS")]
    task: Option<String>,
    /// The workflow that the task is part of, for policy and the agent's roles
    #[arg(long, value_name = "ID")]
    workflow: Option<String>,
    /// In a project: show what the run could do, and start nothing
    #[arg(long)]
    preview: bool,
    /// On a server: return as soon as the run is stored
    #[arg(long)]
    detach: bool,
    /// In a project: repeating this key, within a day, gives the first run again
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    /// Show every record as it is made, not only logs and failed calls
    #[arg(short, long)]
    verbose: bool,
}

/// What is to run on this machine.
struct Start {
    /// The agent, and then those of its team that the store may not have.
    members: Vec<Sourced>,
    pins: Pins,
    continues: Option<Continuation>,
    chosen_from: Vec<(String, f64)>,
}

impl Run {
    pub fn execute(mut self, session: &Session) -> Result<Exit> {
        ensure!(!self.detach || session.url.is_some(), "--detach leaves the run to a server; say which with --url");
        if session.is_shared() {
            return session.with_client(async |api| self.run_published(api).await);
        }
        ensure!(
            !self.preview && self.idempotency_key.is_none(),
            "--preview and --idempotency-key are for a published agent; say which --project"
        );
        let config = session.config()?;
        let start = match (self.continues.take(), self.path.clone()) {
            (Some(run), _) => self.follow_up(session, &config, &run)?,
            (None, path) => {
                let (path, chosen_from) =
                    self.choose(session, &config, path.context("say which agent, or which folder of them")?)?;
                let team =
                    Team::gather(&path, source::package(&path, &config)?, |path| source::package(path, &config))?;
                Start { pins: team.pins(), members: team.members, continues: None, chosen_from }
            }
        };
        let sandboxes = if start.pins.is_empty() { 1 } else { TREE_SANDBOXES };
        session
            .with_config(config, sandboxes, async |instance, project| self.run(session, instance, project, start).await)
    }

    /// The agent that `path` means. Of a folder of several, the one with the best record at the class of the task.
    fn choose(&self, session: &Session, config: &Config, path: PathBuf) -> Result<(PathBuf, Vec<(String, f64)>)> {
        let several = self.task.as_ref().zip(definitions_in(&path).ok().filter(|files| files.len() > 1));
        let Some((class, files)) = several else { return Ok((path, Vec::new())) };
        let agents =
            files.into_iter().filter_map(|file| Some((source::load(&file, config, Purpose::Check).ok()?.agent?, file)));
        let is_eligible = |agent: &Agent| {
            agent.is_invocable() && agent.supports(Some(class)) && agent.definition().status == Status::Active
        };
        let eligible = agents.filter(|(agent, _)| is_eligible(agent)).collect();
        let ((_, file), considered) = session
            .with_instance(async |_, project| trust::choose(project, class, eligible, |(agent, _)| agent).await)?;
        Ok((file, considered))
    }

    async fn run_published(self, api: &Client<'_>) -> Result<Exit> {
        let is_of_host = self.choices.allow_shell || self.choices.has_workspace() || self.continues.is_some();
        ensure!(
            !is_of_host,
            "a project's run has no --workspace, --allow-shell, --tenant or --continue; see `remit files` and `remit thread`"
        );
        let (project, agent) = (api.project().await?, self.path.unwrap_or_default().display().to_string());
        if self.preview {
            let task = self.task.map(|class| format!("?task={}", encode(&class))).unwrap_or_default();
            let preview = api.get(&format!("{project}/agents/{}/capability{task}", encode(&agent))).await?;
            if api.session.json {
                print_json(&preview)?
            } else {
                conduct::show_preview(&serde_json::from_value(preview)?)
            }
            return Ok(Exit::Done);
        }
        let (input, context) = request(self.goal, self.input, self.context, MAX_REQUEST_BYTES)?;
        let json =
            |text, what| RawValue::from_string(text).map(Some).with_context(|| format!("the {what} is not valid JSON"));
        let Self { task, workflow, choices: Choices { model, subject, session, no_wait, .. }, .. } = self;
        let new = NewRun {
            agent,
            input: json(input, "input")?,
            context: json(context, "context")?,
            wait: false,
            task,
            workflow,
            model,
            subject,
            session,
            no_wait,
        };
        let interruption = conduct::interruption()?;
        let key = self.idempotency_key.as_deref().map(|key| ("idempotency-key", key));
        let runs = format!("{project}/runs");
        let started = api.send_with(key, Method::POST, &runs, "application/json", serde_json::to_vec(&new)?);
        let mut envelope: Envelope = client::json(started.await?).await?;
        let path = format!("{project}/runs/{}", encode(&envelope.run));
        while envelope.ending.outcome == Outcome::Running && !self.detach {
            envelope = tokio::select! {
                ended = api.envelope(Method::GET, format!("{path}?wait=true"), String::new()) => ended,
                () = interruption.cancelled() => api.envelope(Method::POST, format!("{path}/cancel"), String::new()).await,
            }
            .with_context(|| format!("{} may be going on", envelope.run))?;
        }
        let exit = conduct::result(&envelope, api.session)?;
        Ok(if envelope.ending.outcome == Outcome::Running { Exit::Done } else { exit })
    }

    /// Takes from the earlier run whatever was not given again, except `--allow-shell`.
    fn follow_up(&mut self, session: &Session, config: &Config, run: &str) -> Result<Start> {
        let Earlier { package, continuation, setup, context } =
            session.read_store(async |project| Earlier::read(&project.context("nothing has run yet")?, run).await)?;
        if self.goal.is_none() && self.input.is_none() {
            self.goal = Some(self.path.take().context("say what the follow-up is")?.display().to_string());
        }
        if let Some(path) = &self.path {
            let (named, ran) = (source::examine(path, config)?.agent, package.agent().id());
            ensure!(named.id() == ran, "{} is a run of `{ran}`, not of `{}`", continuation.run, named.id());
        }
        self.choices.model = self.choices.model.take().or(setup.options.model);
        self.task = self.task.take().or(setup.options.task_class);
        self.workflow = self.workflow.take().or(setup.options.workflow);
        ensure!(
            self.choices.subject.is_none() || self.choices.subject == setup.options.subject,
            "{} is about another subject, whose conversation it is",
            continuation.run
        );
        self.choices.subject = setup.options.subject;
        let own_session = package.agent().uses_memory().then(|| continuation.run.clone());
        self.choices.session = self.choices.session.take().or(setup.options.session).or(own_session);
        self.context.get_or_insert(context);
        let sources = match setup.caller {
            Caller::Operator { workspace, sources, .. } if self.choices.tenant.is_none() => {
                self.choices.workspace = self.choices.workspace.take().or(workspace);
                sources
            }
            Caller::Tenant(name)
                if self.choices.workspace.is_none()
                    && self.choices.tenant.as_ref().is_none_or(|given| *given == name) =>
            {
                self.choices.tenant = Some(name);
                Vec::new()
            }
            _ => anyhow::bail!("{} was started by someone else, whose conversation it is", continuation.run),
        };
        let members = vec![Sourced { package, sources }];
        Ok(Start { members, pins: setup.options.team, continues: Some(continuation), chosen_from: Vec::new() })
    }

    async fn run(
        self,
        session: &Session,
        instance: &Instance,
        project: &Project,
        Start { mut members, pins, continues, chosen_from }: Start,
    ) -> Result<Exit> {
        let mut sourced = members.remove(0);
        for Sourced { package, sources } in &members {
            project.keep_component(package.digest(), package.bytes()).await?;
            sourced.sources.extend(sources.iter().cloned());
        }
        let any_member = |grants: &dyn Fn(&Capability) -> bool| {
            members.iter().flat_map(|member| member.package.agent().grants()).any(|grant| grants(&grant.capability))
        };
        let mut options = Options { task_class: self.task, workflow: self.workflow, ..self.choices.options(pins) };
        options.begin_conversation(sourced.package.agent());
        let name = self.path.map_or(sourced.package.agent().id().to_owned(), |path| path.display().to_string());
        let agent = instance.admit(project, sourced.package, &options).await.context(name)?;
        ensure!(
            self.choices.has_workspace()
                || !agent.needs_workspace() && !any_member(&|each| *each == Capability::ReadFiles(Mount::Workspace)),
            "this agent, or one that it delegates to, works in a workspace; give it one with --workspace DIR"
        );
        let has_shell = agent.has_shell()
            || self.choices.allow_shell && any_member(&|each| each.tool().is_some_and(|grant| grant.tool == SHELL.0));
        if self.choices.allow_shell && !has_shell {
            warn("--allow-shell does nothing, since the definition does not ask for `execute`");
        }
        let stage = Stage::new(self.verbose, 0, self.choices.workspace.as_deref().filter(|_| has_shell))?;
        let (input, context) = request(self.goal, self.input, self.context, agent.budgets().limit(Budget::Payload))?;
        let launch = Launch {
            input,
            context,
            caller: self.choices.caller(&sourced.sources)?,
            continues,
            options,
            cancel: stage.cancel.clone(),
            observer: Some(stage.observer.clone()),
        };
        let task = Task { chosen_from, ..instance.task(project, &agent, launch)? };
        conduct::capability(&agent, task.task_class.as_deref());
        conduct(session, instance, project, (stage, agent, task)).await
    }
}

/// The input and the context, as JSON.
fn request(
    goal: Option<String>,
    input: Option<String>,
    context: Option<String>,
    limit: u64,
) -> Result<(String, String)> {
    let input = match goal {
        Some(goal) => Value::from(goal).to_string(),
        None => read_json(input.as_deref().unwrap_or("{}"), limit).context("--input")?,
    };
    Ok((input, read_json(context.as_deref().unwrap_or("{}"), limit).context("--context")?))
}

fn read_json(argument: &str, limit: u64) -> Result<String> {
    let text = match argument.strip_prefix('@') {
        Some(path) => File::open(path).and_then(|file| read_utf8(file, limit)).context(path.to_owned())?,
        None if argument == "-" => read_utf8(std::io::stdin(), limit)?,
        None => argument.trim_start_matches('\u{feff}').to_owned(),
    };
    Ok(text.trim().to_owned())
}
