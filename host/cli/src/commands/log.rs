//! `remit log`: the records of one run, checked as they are shown.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use remit_journal::{Broken, Payloads, Record};
use remit_service::{find_run, read_run};
use serde::Serialize;
use serde_json::{Value, json};

use crate::Exit;
use crate::session::Session;
use crate::terminal::{BAD, BOLD, DIM, count, line, out, print_json};
use crate::timeline::{self, Timeline};

#[derive(clap::Args)]
pub struct Log {
    /// A run's id, the start of one, or `last`
    #[arg(default_value = "last")]
    run: String,
    /// With --json, add the content of each record's payloads
    #[arg(long, requires = "json")]
    payloads: bool,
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
            let mut run = find_run(&project, &self.run).await?;
            if !session.json {
                out!("{BOLD}{}{BOLD:#}  {:.0}  {DIM}{}{DIM:#}", line(&run.run), run.start.started_at, run.start.digest);
            }
            let mut timeline = Timeline::default();
            let read = read_run(&project, &mut run, |record, payloads| {
                match session.json {
                    true => print_json(&WithPayloads { record, payloads: self.payloads.then(|| contents(payloads)) })?,
                    false => out!("{}", timeline.entry(record, payloads)?.text),
                }
                Ok(())
            });
            match (read.await.map(|records| count(records, "record")), &run.end) {
                (Ok(_), _) if session.json => {}
                (Ok(records), Some(end)) => out!("{records}, chain intact and sealed; {}", timeline::usage(&end.usage)),
                (Ok(records), None) => out!("{records}, chain intact; the run is under way, or its process died"),
                (Err(error), _) => {
                    anstream::eprintln!("{BAD}the journal has been altered{BAD:#}: {}", error.downcast::<Broken>()?);
                    return Ok(Exit::No);
                }
            }
            Ok(Exit::Done)
        })
    }
}

/// Each payload as text, as `{"bytes": [...]}` where it is not text, or as null where it is erased.
fn contents<'a>(payloads: &'a Payloads<'_>) -> BTreeMap<&'a str, Value> {
    let content =
        |bytes| String::from_utf8(bytes).map_or_else(|other| json!({ "bytes": other.into_bytes() }), Value::from);
    payloads.names().map(|name| (name, payloads.get(name).map_or(Value::Null, content))).collect()
}
