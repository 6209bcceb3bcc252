//! Traces an effect back to its agent, its rule and its approvers.

use anyhow::Result;
use remit_build::Package;
use remit_journal::decision::{Answer, run_of};
use remit_journal::{Payloads, Record, RunStart, body, kind};
use remit_store::Project;
use serde_json::{Value, json};

use crate::history::{find_run, read_run};

/// Who made one effect, under which authority, and who allowed it.
pub async fn explain(project: &Project, correlation: &str) -> Result<Value> {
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
