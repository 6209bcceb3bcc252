//! `remit why` and `unused`: an auditor's questions.

use anyhow::{Context, Result, ensure};
use remit_build::Package;
use remit_service::insight::authority::never_used;
use remit_service::insight::explain;
use remit_store::RunFilter;
use serde_json::{Value, json};

use crate::Exit;
use crate::session::Session;
use crate::terminal::{BOLD, count, excerpt, line, out, print_json, table, unquoted};

#[derive(clap::Args)]
pub struct Why {
    /// An effect's correlation id, which is the idempotency key it was sent with, or text from its request or result
    effect: String,
}

#[derive(clap::Args)]
pub struct Unused {
    /// Only this agent
    #[arg(value_name = "AGENT")]
    agent: Option<String>,
}

impl Why {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let effects = session.read_store(async |project| {
            let (project, mut effects) = (project.context("nothing has run yet")?, Vec::new());
            for correlation in project.effects(self.effect.trim()).await? {
                effects.push(explain(&project, &correlation).await?);
            }
            Ok(effects)
        })?;
        ensure!(!effects.is_empty(), "no effect has that correlation id, or that text in its request or result");
        if session.json {
            return Ok(print_json(&effects).map(|()| Exit::Done)?);
        }
        for effect in &effects {
            out!("{BOLD}{}{BOLD:#}", line(effect["correlation"].as_str().unwrap_or_default()));
            let fields = effect
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, value)| *key != "correlation" && !value.is_null());
            let show = |value: &Value| excerpt(unquoted(value).as_bytes(), 400);
            table(&fields.map(|(key, value)| [key.clone(), show(value)]).collect::<Vec<_>>())
                .for_each(|row| out!("  {row}"));
        }
        Ok(Exit::Done)
    }
}

impl Unused {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let mut rows = Vec::new();
        session.read_store(async |project| {
            let project = project.context("nothing has run yet")?;
            for (id, runs) in
                project.agents().await?.into_iter().filter(|(id, _)| self.agent.as_ref().is_none_or(|only| only == id))
            {
                let latest =
                    project.runs(RunFilter { agent: Some(&id), limit: 1, ..Default::default() }).await?.remove(0).start;
                let (package, used) =
                    (Package::read(project.component(latest.digest).await?)?, project.used_imports(&id).await?);
                let unused = never_used(package.agent(), &used);
                rows.push((id, latest.version, runs, unused.map(String::from).collect::<Vec<_>>()));
            }
            Ok(())
        })?;
        ensure!(!rows.is_empty(), "no such agent has run");
        if session.json {
            print_json(&rows.iter().map(|(agent, version, runs, unused)| json!({ "agent": agent, "version": version, "runs": runs, "unused": unused })).collect::<Vec<_>>())?;
        }
        for (agent, version, runs, unused) in rows.iter().filter(|_| !session.json) {
            let unused = if unused.is_empty() {
                "every grant has been used".into()
            } else {
                format!("never used: {}", unused.join(", "))
            };
            out!("{}", line(format_args!("{agent} {version}, in {}: {unused}", count(*runs, "run"))));
        }
        Ok(Exit::Done)
    }
}
