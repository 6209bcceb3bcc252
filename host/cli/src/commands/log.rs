//! `remit log`: the records of one run, checked as they are shown.

use anyhow::{Context, Result};
use remit_journal::{Broken, Payloads, Reader, Record, Time, Usage};
use remit_service::{WithPayloads, find_run, read_run};
use serde::Deserialize;
use serde_json::Value;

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

const NOTHING_YET: &str = "nothing has run yet; start with `remit run PATH`";

impl Log {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let named = match self.run.as_deref().or((self.filter == Filter::default()).then_some("last")) {
            None => None,
            Some(name) if session.url.is_some() => {
                session.with_client(async |api| api.get(&api.run(name).await?).await)?["run"].as_str().map(String::from)
            }
            Some(name) => {
                Some(session.read_store(async |project| find_run(&project.context(NOTHING_YET)?, name).await)?.run)
            }
        };
        let (runs, mut exit) = (self.filter.runs(session, named.as_deref(), u32::MAX)?, Exit::Done);
        let runs = runs.iter().rev().map(|run| (run, run["run"].as_str().unwrap_or_default()));
        if session.url.is_some() {
            return session.with_client(async |api| {
                for (run, id) in runs {
                    let (bundle, mut reader, mut show) =
                        (api.bundle(id, "journal").await?, Reader::default(), self.viewer(run, session.json)?);
                    let read = bundle.records().iter().try_for_each(|record| show(record, &reader.push(record)?));
                    exit = exit.max(conclude(run, read.map(|()| bundle.records().len() as u64), session.json)?);
                }
                Ok(exit)
            });
        }
        session.read_store(async |project| {
            let project = project.context(NOTHING_YET)?;
            for (run, id) in runs {
                let read =
                    read_run(&project, &mut find_run(&project, id).await?, self.viewer(run, session.json)?).await;
                exit = exit.max(conclude(run, read, session.json)?);
            }
            Ok(exit)
        })
    }

    /// Shows the heading of `run`, and gives what shows each of its records.
    fn viewer(&self, run: &Value, json: bool) -> Result<impl FnMut(&Record, &Payloads<'_>) -> Result<()>> {
        if !json {
            let [id, digest] = ["run", "digest"].map(|field| line(run[field].as_str().unwrap_or_default()));
            out!("{BOLD}{id}{BOLD:#}  {:.0}  {DIM}{digest}{DIM:#}", Time::deserialize(&run["started_at"])?);
        }
        let mut timeline = Timeline::default();
        Ok(move |record: &Record, payloads: &Payloads<'_>| {
            match (self.filter.admits(record), json) {
                (true, true) => print_json(&WithPayloads::new(record.clone(), self.payloads.then_some(payloads)))?,
                (true, false) => out!("{}", timeline.entry(record, payloads)?.text),
                (false, _) => drop(timeline.entry(record, payloads)),
            }
            Ok(())
        })
    }
}

/// `read` counts the records, or says where they stop verifying.
fn conclude(run: &Value, read: Result<u64>, json: bool) -> Result<Exit> {
    match (read.map(|records| count(records, "record")), Usage::deserialize(&run["usage"])) {
        (Ok(_), _) if json => {}
        (Ok(records), Ok(usage)) => out!("{records}, chain intact and sealed; {}", timeline::usage(&usage)),
        (Ok(records), _) if run["outcome"] == "waiting" => {
            out!("{records}, chain intact; the run waits for a decision")
        }
        (Ok(records), _) => out!("{records}, chain intact; the run is under way, or its process died"),
        (Err(error), _) => {
            anstream::eprintln!("{BAD}the journal has been altered{BAD:#}: {}", error.downcast::<Broken>()?);
            return Ok(Exit::No);
        }
    }
    Ok(Exit::Done)
}
