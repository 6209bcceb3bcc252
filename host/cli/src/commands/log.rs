//! `remit log`: the records of one run, checked as they are shown.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use remit_journal::{Broken, Payloads, Reader, Record, kind};
use remit_store::{Project, Run, RunFilter};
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
            let mut run = find(&project, &self.run).await?;
            if !session.json {
                out!("{BOLD}{}{BOLD:#}  {:.0}  {DIM}{}{DIM:#}", line(&run.run), run.start.started_at, run.start.digest);
            }
            match self.show(&project, &mut run, session.json).await? {
                Ok(_) if session.json => {}
                Ok(records) => match &run.end {
                    Some(end) => {
                        out!("{}, chain intact and sealed; {}", count(records, "record"), timeline::usage(&end.usage))
                    }
                    None => {
                        out!("{}, chain intact; the run is under way, or its process died", count(records, "record"))
                    }
                },
                Err(broken) => {
                    anstream::eprintln!("{BAD}the journal has been altered{BAD:#}: {broken}");
                    return Ok(Exit::No);
                }
            }
            Ok(Exit::Done)
        })
    }

    /// Shows the records for as long as they verify, and counts them.
    async fn show(&self, project: &Project, run: &mut Run, json: bool) -> Result<Result<u64, Broken>> {
        let (mut reader, mut timeline, mut shown) = (Reader::default(), Timeline::default(), 0);
        loop {
            let page = project.records(&run.run, shown).await?;
            if page.is_empty() {
                return Ok(reader.finish(run.end.as_ref()).map(|()| shown));
            }
            for record in &page {
                if record.kind == kind::OUTCOME && run.end.is_none() {
                    // The run may have ended since it was looked up.
                    *run = find(project, &run.run).await?;
                }
                match reader
                    .push(record)
                    .and_then(|payloads| run.start.confirm(run.end.as_ref(), record).map(|()| payloads))
                {
                    Ok(payloads) if json => {
                        print_json(&WithPayloads { record, payloads: self.payloads.then(|| contents(&payloads)) })?
                    }
                    Ok(payloads) => out!("{}", timeline.entry(record, &payloads)?.text),
                    Err(broken) => return Ok(Err(broken)),
                }
                shown += 1;
            }
        }
    }
}

/// Each payload as text, as `{"bytes": [...]}` where it is not text, or as null where it is erased.
fn contents<'a>(payloads: &'a Payloads<'_>) -> BTreeMap<&'a str, Value> {
    let content =
        |bytes| String::from_utf8(bytes).map_or_else(|other| json!({ "bytes": other.into_bytes() }), Value::from);
    payloads.names().map(|name| (name, payloads.get(name).map_or(Value::Null, content))).collect()
}

async fn find(project: &Project, name: &str) -> Result<Run> {
    let id = name.trim().to_uppercase();
    let (prefix, limit) = match id.as_str() {
        "LAST" => (String::new(), 1),
        id => (format!("run_{}", id.trim_start_matches("RUN_")), 2),
    };
    match project.runs(RunFilter { prefix: &prefix, limit, agent: None }).await?.as_slice() {
        [run] => Ok(run.clone()),
        [] => bail!("there is no run `{name}`; `remit runs` lists them"),
        _ => bail!("more than one run starts with `{name}`; give more of its id"),
    }
}
