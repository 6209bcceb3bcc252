//! `remit decisions`, `approve`, `decline` and `resume`: the runs that wait, and taking them up.

use anyhow::{Result, ensure};
use remit_journal::decision::{Subject, Verdict};
use remit_journal::{Outcome, Time};
use remit_service::Unfinished;
use serde_json::json;

use crate::Exit;
use crate::conduct::{self, Word, show_request};
use crate::session::Session;
use crate::terminal::{self, print_json};

#[derive(clap::Args)]
pub struct Decisions {}

#[derive(clap::Args)]
pub struct Answer {
    /// The request's id, or its run's where that has only one
    id: String,
    /// Why; for an agent's question, the answer
    #[arg(long, visible_alias = "answer", value_name = "TEXT")]
    reason: Option<String>,
    /// For an effect whose result is unknown: it did happen, with this result, so do not repeat it
    #[arg(long, value_name = "JSON")]
    result: Option<String>,
}

#[derive(clap::Args)]
pub struct Resume {
    /// A run's id, the start of one, or `last`
    #[arg(required_unless_present = "all")]
    run: Option<String>,
    /// Every run whose process died, or whose request has expired
    #[arg(long, conflicts_with = "run")]
    all: bool,
}

impl Decisions {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let mut open = Vec::new();
        session.read_store(async |project| {
            let Some(project) = project else { return Ok(()) };
            for run in Unfinished::idle(&project).await? {
                match Unfinished::read(&project, &run.run).await {
                    Ok(unfinished) => {
                        open.extend(unfinished.script.pending.into_iter().map(|pending| (run.clone(), pending)))
                    }
                    Err(error) => terminal::warn(format_args!("{}: {error:#}", run.run)),
                }
            }
            Ok(())
        })?;
        if session.json {
            let text =
                |bytes: &Option<Vec<u8>>| bytes.as_deref().map(|bytes| String::from_utf8_lossy(bytes).into_owned());
            let rows = open.iter().map(|(run, pending)| {
                let mut row = json!(pending.request);
                let more = json!({ "id": pending.request.decision, "run": run.run, "agent": run.start.agent, "version": run.start.version,
                    "caller": run.start.caller, "message": pending.message, "request": text(&pending.arguments), "data": text(&pending.data),
                    "expires_at": Time(pending.request.expires_at) });
                more.as_object().into_iter().flatten().for_each(|(key, value)| row[key] = value.clone());
                row
            });
            print_json(&rows.collect::<Vec<_>>())?;
        } else if open.is_empty() {
            anstream::eprintln!("Nothing waits for a decision.");
        } else {
            open.iter().for_each(|(run, pending)| terminal::write_result(show_request(run, pending)));
        }
        Ok(Exit::Done)
    }
}

impl Answer {
    pub fn execute(self, session: &Session, verdict: Verdict) -> Result<Exit> {
        session.with_instance(async |instance, project| {
            let unfinished = Unfinished::read(project, &self.id).await?;
            let request = &unfinished.request(&self.id)?.request;
            if let Some(result) = &self.result {
                ensure!(
                    request.subject == Subject::UnknownResult && verdict == Verdict::Approved,
                    "--result is only for approving an effect whose result is unknown"
                );
                serde_json::from_str::<&serde_json::value::RawValue>(result)
                    .map_err(|error| anyhow::anyhow!("--result is not valid JSON: {error}"))?;
            }
            if request.expires_at <= Time::now().0 {
                terminal::warn(format_args!("{} has expired, so the run goes on without an answer", request.decision));
            }
            let word = Word { decision: request.decision.clone(), verdict, message: self.reason, result: self.result };
            conduct::take_up(session, instance, project, unfinished, Some(word)).await
        })
    }
}

impl Resume {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        session.with_instance(async |instance, project| {
            if let Some(run) = &self.run {
                return conduct::take_up(session, instance, project, Unfinished::read(project, run).await?, None).await;
            }
            let mut exit = Exit::Done;
            for run in Unfinished::idle(project).await? {
                let resume = async {
                    let unfinished = Unfinished::read(project, &run.run).await?;
                    let has_lapsed =
                        unfinished.script.pending.iter().any(|pending| pending.request.expires_at <= Time::now().0);
                    if run.is_waiting() && !has_lapsed {
                        Ok(Exit::Done)
                    } else {
                        conduct::take_up(session, instance, project, unfinished, None).await
                    }
                };
                exit = exit.max(resume.await.unwrap_or_else(|error| {
                    session.report(&error.context(run.run));
                    Exit::Refused
                }));
            }
            Ok(exit)
        })
    }
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Completed => Self::Done,
            Outcome::Waiting => Self::Waiting,
            _ => Self::No,
        }
    }
}
