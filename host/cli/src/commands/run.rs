//! `remit run`: one run of an agent on this machine.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use remit_definition::{Budget, read_limited};
use remit_journal::{Envelope, Outcome, Reader};
use remit_runtime::{Admitted, CancellationToken};
use remit_service::{Caller, Instance, LOCAL_PROJECT, Launch, Observer};
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};

use crate::Exit;
use crate::session::{self, Session, Sourced};
use crate::terminal::{DIM, block, out, print_json, safe_json, warn};
use crate::timeline::{self, Timeline};

#[derive(clap::Args)]
pub struct Run {
    /// A built component, a definition, or the folder that holds one
    path: PathBuf,
    /// The input, as plain text
    #[arg(conflicts_with = "input")]
    goal: Option<String>,
    /// The input, as JSON: itself, @FILE, or - for standard input [default: {}]
    #[arg(long, value_name = "JSON|@FILE|-", allow_negative_numbers = true)]
    input: Option<String>,
    /// The context that the agent's contract asks for, given like the input
    #[arg(long, value_name = "JSON|@FILE|-", default_value = "{}")]
    context: String,
    /// The directory to mount as the agent's workspace
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Run as this tenant, whose workspace is storage of its own and never a host path
    #[arg(long, value_name = "NAME", conflicts_with = "workspace")]
    tenant: Option<String>,
    /// Show every record as it is made, not only logs and failed calls
    #[arg(short, long)]
    verbose: bool,
}

impl Run {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let config = session.config()?;
        let sourced = session::package(&self.path, &config)?;
        session::block_on(async {
            let instance = Instance::open(session.locations.clone(), config, 1).await?;
            let exit = self.run(session, &instance, sourced).await;
            instance.store().close().await;
            exit
        })
    }

    async fn run(self, session: &Session, instance: &Instance, sourced: Sourced) -> Result<Exit> {
        let project = instance.store().project(LOCAL_PROJECT);
        let agent = instance.admit(&project, sourced.package).await.with_context(|| self.path.display().to_string())?;
        let has_workspace = self.workspace.is_some() || self.tenant.is_some();
        ensure!(
            has_workspace || !agent.needs_workspace(),
            "this agent works in a workspace; give it one with --workspace DIR"
        );
        let limit = agent.budgets().limit(Budget::Payload);
        let launch = Launch {
            input: match self.goal {
                Some(goal) => Value::from(goal).to_string(),
                None => read_json(self.input.as_deref().unwrap_or("{}"), limit).context("--input")?,
            },
            context: read_json(&self.context, limit).context("--context")?,
            caller: match self.tenant {
                Some(name) => Caller::Tenant(name),
                None => {
                    let name = std::env::var("USER").unwrap_or_else(|_| "local".into());
                    Caller::Operator { name, workspace: self.workspace, sources: sourced.sources }
                }
            },
            cancel: cancel_on_signal()?,
            observer: Some(progress(self.verbose)),
        };
        let task = instance.task(&project, &agent, launch)?;
        warn_of_narrowing(&agent);
        match agent.run(task).await {
            Ok(envelope) => {
                show(&envelope, session.json).map(|()| Exit::done_if(envelope.ending.outcome == Outcome::Completed))
            }
            Err(error) => {
                session.report(&error);
                Ok(Exit::No)
            }
        }
    }
}

fn read_json(argument: &str, limit: u64) -> Result<String> {
    let bytes = match argument.strip_prefix('@') {
        Some(path) => File::open(path).and_then(|file| read_limited(file, limit)).context(path.to_owned())?,
        None if argument == "-" => read_limited(std::io::stdin(), limit)?,
        None => argument.into(),
    };
    let text = String::from_utf8(bytes).context("this is not UTF-8 text")?;
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}

/// Ctrl-C, `kill` and a closed terminal all end the run as `cancelled`, with its journal sealed.
fn cancel_on_signal() -> Result<CancellationToken> {
    let cancel = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signal, cancel) = (signal(kind)?, cancel.clone());
        tokio::spawn(async move { signal.recv().await.map(|()| cancel.cancel()) });
    }
    Ok(cancel)
}

/// Says where this instance gives the agent less than its definition asks for.
fn warn_of_narrowing(agent: &Admitted) {
    for link in agent.links() {
        if let Some(denial) = link.refusal.clone().or_else(|| link.missing_approval()) {
            warn(format_args!("calls to {} will be denied: {}", link.grant.import, denial.message()));
        }
    }
    let asked = agent.agent().budgets();
    for &budget in Budget::ALL.iter().filter(|budget| agent.budgets()[**budget] < asked[**budget]) {
        warn(format_args!("{} is {}, the most that this instance allows", budget.key(), agent.budgets()[budget]));
    }
}

fn progress(verbose: bool) -> Observer {
    let state = Mutex::new((Reader::default(), Timeline::default()));
    Arc::new(move |records| {
        let (reader, timeline) = &mut *state.lock().expect("showing progress does not panic");
        for record in records {
            let entry = reader.push(record).ok().and_then(|payloads| timeline.entry(record, &payloads).ok());
            if let Some(entry) = entry.filter(|entry| verbose || entry.is_notable) {
                anstream::eprintln!("{}", entry.text);
            }
        }
    })
}

fn show(envelope: &Envelope, json: bool) -> Result<()> {
    if json {
        return Ok(print_json(envelope)?);
    }
    if let Some(result) = &envelope.result {
        match serde_json::from_str(result.get()) {
            Ok(Value::String(text)) => out!("{}", block(text.trim_end())),
            // Indenting goes through `Value`, which rounds very long numbers; those stay as written.
            Ok(value) if serde_json::to_string(&value)? == result.get() => out!("{}", safe_json(&format!("{value:#}"))),
            _ => out!("{}", safe_json(result.get())),
        }
    }
    let why = envelope
        .message
        .as_ref()
        .map(|message| format!(": {}", block(message).replace('\n', "\n  ")))
        .unwrap_or_default();
    anstream::eprintln!("{}{why}", timeline::ending(&envelope.ending));
    anstream::eprintln!("{DIM}{}  {}{DIM:#}", envelope.run, timeline::usage(&envelope.usage));
    Ok(())
}
