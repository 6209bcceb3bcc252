//! `remit decisions`, `approve`, `decline` and `resume`: the runs that wait, and taking them up.

use anyhow::{Context, Result};
use axum::http::Method;
use remit_journal::decision::Verdict;
use remit_journal::{Time, did};
use remit_service::Unfinished;
use remit_service::runs::{self, OpenRequest};
use serde_json::value::RawValue;

use super::operate::client::encode;
use crate::Exit;
use crate::conduct::{self, show_request};
use crate::session::{Session, TREE_SANDBOXES, operator_name};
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
    /// Every run whose process died, whose request has expired, or whose child has ended
    #[arg(long, conflicts_with = "run")]
    all: bool,
}

impl Decisions {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let open = match session.url {
            Some(_) => {
                session.with_client(async |api| api.list(&format!("{}/decisions", api.project().await?), &[]).await)?
            }
            None => session.read_store(async |project| {
                let (Some(project), mut open) = (project, Vec::new()) else { return Ok(Vec::new()) };
                for run in Unfinished::idle(&project).await? {
                    match Unfinished::read(&project, &run.run).await {
                        Ok(unfinished) => open
                            .extend(unfinished.script.pending.iter().map(|pending| OpenRequest::of(&run, pending).0)),
                        Err(error) => terminal::warn(format_args!("{}: {error:#}", run.run)),
                    }
                }
                Ok(open)
            })?,
        };
        if session.json {
            print_json(&open)?;
        } else if open.is_empty() {
            anstream::eprintln!("Nothing waits for a decision.");
        } else {
            open.iter().for_each(|request| terminal::write_result(show_request(request)));
        }
        Ok(Exit::Done)
    }
}

impl Answer {
    pub fn execute(self, session: &Session, verdict: Verdict) -> Result<Exit> {
        let result = self.result.map(RawValue::from_string).transpose().context("--result is not valid JSON")?;
        let answer = runs::Answer { reason: self.reason, result, record: None, wait: true };
        if session.is_shared() {
            return session.with_client(async |api| {
                let verb = if verdict == Verdict::Approved { "approve" } else { "decline" };
                let path = format!("{}/decisions/{}/{verb}", api.project().await?, encode(&self.id));
                conduct::result(&api.envelope(Method::POST, path, serde_json::to_string(&answer)?).await?, session)
            });
        }
        session.with_config(session.config()?, TREE_SANDBOXES, async |instance, project| {
            let unfinished = Unfinished::asking(project, &self.id).await?;
            let pending = unfinished.request(&self.id)?;
            if pending.request.expires_at <= Time::now().0 {
                terminal::warn(format_args!(
                    "{} has expired, so the run goes on without an answer",
                    pending.request.decision
                ));
            }
            let word = answer.to(pending, verdict, did("operator", &operator_name()))?;
            conduct::take_up(session, instance, project, unfinished, Some(word)).await
        })
    }
}

impl Resume {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        session.with_config(session.config()?, TREE_SANDBOXES, async |instance, project| {
            if let Some(run) = &self.run {
                return conduct::take_up(session, instance, project, Unfinished::read(project, run).await?, None).await;
            }
            let mut exit = Exit::Done;
            for run in Unfinished::idle(project).await? {
                let resume = async {
                    let Some(due) = instance.next_due(project, &run.run).await? else { return Ok(Exit::Done) };
                    conduct::take_up(session, instance, project, Unfinished::read(project, &due.run).await?, None).await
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
