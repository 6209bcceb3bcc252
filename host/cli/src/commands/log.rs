//! `remit log`: the records of one run, checked as they are shown.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use remit_journal::{Broken, Payloads, Record};
use remit_service::{find_run, read_run};
use remit_store::{Project, Run, RunFilter};
use serde::Serialize;
use serde_json::{Value, json};

use super::runs::Filter;
use crate::Exit;
use crate::session::Session;
use crate::terminal::{BAD, BOLD, DIM, count, line, out, print_json};
use crate::timeline::{self, Timeline};

#[derive(clap::Args)]
pub struct Log {
    /// A run's id, the start of one, or `last` [default: the last run, or all that the filters match]
    run: Option<String>,
    /// With --json, add the content of each record's payloads
    #[arg(long, requires = "json")]
    payloads: bool,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Serialize)]
struct WithPayloads<'a> {
    #[serde(flatten)]
    record: &'a Record,
    #[serde(skip_serializing_if = "Option::is_none")]
    payloads: Option<BTreeMap<&'a str, Value>>,
}

impl Log {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        session.read_store(async |project| {
            let Some(project) = project else { bail!("nothing has run yet; start with `remit run PATH`") };
            let name = self.run.as_deref().or((self.filter == Filter::default()).then_some("last"));
            let named = match name {
                Some(name) => Some(find_run(&project, name).await?.run),
                None => None,
            };
            let filter = self.filter.of_runs(u32::MAX);
            let mut exit = Exit::Done;
            for run in project
                .runs(RunFilter { prefix: named.as_deref().unwrap_or(filter.prefix), ..filter })
                .await?
                .into_iter()
                .rev()
            {
                exit = exit.max(self.show(&project, run, session.json).await?);
            }
            Ok(exit)
        })
    }

    async fn show(&self, project: &Project, mut run: Run, json: bool) -> Result<Exit> {
        if !json {
            out!("{BOLD}{}{BOLD:#}  {:.0}  {DIM}{}{DIM:#}", line(&run.run), run.start.started_at, run.start.digest);
        }
        let mut timeline = Timeline::default();
        let read = read_run(project, &mut run, |record, payloads| {
            match (self.filter.admits(record), json) {
                (true, true) => {
                    print_json(&WithPayloads { record, payloads: self.payloads.then(|| contents(payloads)) })?
                }
                (true, false) => out!("{}", timeline.entry(record, payloads)?.text),
                (false, _) => drop(timeline.entry(record, payloads)),
            }
            Ok(())
        });
        match (read.await.map(|records| count(records, "record")), &run.end) {
            (Ok(_), _) if json => {}
            (Ok(records), Some(end)) => out!("{records}, chain intact and sealed; {}", timeline::usage(&end.usage)),
            (Ok(records), None) if run.is_waiting() => out!("{records}, chain intact; the run waits for a decision"),
            (Ok(records), None) => out!("{records}, chain intact; the run is under way, or its process died"),
            (Err(error), _) => {
                anstream::eprintln!("{BAD}the journal has been altered{BAD:#}: {}", error.downcast::<Broken>()?);
                return Ok(Exit::No);
            }
        }
        Ok(Exit::Done)
    }
}

/// Each payload as text, as `{"bytes": [...]}` where it is not text, or as null where it is erased.
fn contents<'a>(payloads: &'a Payloads<'_>) -> BTreeMap<&'a str, Value> {
    let content =
        |bytes| String::from_utf8(bytes).map_or_else(|other| json!({ "bytes": other.into_bytes() }), Value::from);
    payloads.names().map(|name| (name, payloads.get(name).map_or(Value::Null, content))).collect()
}
