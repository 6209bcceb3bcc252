//! `remit why`, `unused` and `prune`: an auditor's questions, and retention.

use anyhow::{Context, Result, ensure};
use remit_build::Package;
use remit_journal::decision::{Answer, run_of};
use remit_journal::{Payloads, Record, RunStart, body, kind};
use remit_service::insight::authority::never_used;
use remit_service::{find_run, read_run};
use remit_store::{Project, RunFilter};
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

#[derive(clap::Args)]
pub struct Prune {
    /// Only list the runs that are due
    #[arg(long)]
    dry_run: bool,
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

/// Who made one effect, under which authority, and who allowed it.
async fn explain(project: &Project, correlation: &str) -> Result<Value> {
    let mut run = find_run(project, run_of(correlation)).await?;
    let package = Package::read(project.component(run.start.digest).await?)?;
    let (authority, start) = (package.agent().definition().authority(), &run.start);
    let flags: Vec<_> = authority.flags().into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)).collect();
    let mut effect = json!({
        "correlation": correlation, "import": null, "request": null, "status": null, "at": null, "run": run.run, "caller": start.caller,
        "agent": start.agent, "version": start.version, "digest": start.digest,
        "authority": { "decision_scope": authority.scope(), "flags": flags, "risk_tier": authority.risk_tier, "governance_class": authority.governance_class },
        "policy": null, "answers": [], "delegated_by": ancestors(project, start).await?,
    });
    let mut answers = Vec::new();
    let mut note = |record: &Record, payloads: &Payloads<'_>| {
        let text = |name| payloads.get(name).map(String::from_utf8_lossy_owned);
        if record.kind == kind::ANSWER {
            let answer: Answer = record.body()?;
            answers.push(
                json!({ "by": record.actor, "verdict": answer.verdict, "at": record.at, "reason": text("message") }),
            );
            return Ok(());
        }
        let call: body::Call<'_> = record.body()?;
        let status = match call.status {
            Some(status) => json!(status),
            None if record.kind != kind::REQUEST => json!("sent"),
            None if effect["status"] == "unknown" => Value::Null,
            None => json!("waiting"),
        };
        for (key, value) in [
            ("import", json!(call.import)),
            ("request", json!(text("request"))),
            ("status", status),
            ("at", json!(record.at)),
            ("policy", json!(call.policy)),
        ] {
            if !value.is_null() {
                effect[key] = value;
            }
        }
        anyhow::Ok(())
    };
    let mark = format!("\"correlation\":{}", json!(correlation));
    read_run(
        project,
        &mut run,
        |record, payloads| if record.body.contains(&mark) { note(record, payloads) } else { Ok(()) },
    )
    .await?;
    effect["answers"] = answers.into();
    Ok(effect)
}

/// The runs above one, from its parent, each with the answers that people gave in it.
async fn ancestors(project: &Project, start: &RunStart) -> Result<Option<Vec<Value>>> {
    let (mut next, mut above) = (start.parent.clone(), Vec::new());
    while let Some(parent) = next {
        let (mut run, mut answers) = (find_run(project, &parent).await?, Vec::new());
        let note = |record: &Record, _: &Payloads<'_>| {
            if record.kind == kind::ANSWER {
                answers
                    .push(json!({ "by": record.actor, "verdict": record.body::<Answer>()?.verdict, "at": record.at }));
            }
            Ok(())
        };
        read_run(project, &mut run, note).await?;
        above.push(
            json!({ "run": run.run, "agent": run.start.agent, "version": run.start.version, "answers": answers }),
        );
        next = run.start.parent;
    }
    Ok(Some(above).filter(|above| !above.is_empty()))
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

impl Prune {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let (memories, runs) = session.with_instance(async |instance, project| {
            if !self.dry_run {
                instance.settle_abandoned_memory(project).await?;
                instance.finish_forgetting(project).await?;
            }
            let retention = &instance.config().retention;
            Ok((retention.expire(project, self.dry_run).await?, retention.prune(project, self.dry_run).await?))
        })?;
        if session.json {
            print_json(&json!({ "runs": runs, "memories": memories, "erased": !self.dry_run }))?;
        } else {
            runs.iter().for_each(|run| out!("{}", line(run)));
            anstream::eprintln!(
                "The payloads of {}, and {} of memory, {}.",
                count(runs.len() as u64, "run"),
                count(memories, "record"),
                if self.dry_run { "are due to be erased" } else { "were erased" }
            );
        }
        Ok(Exit::Done)
    }
}
