//! `remit runs`: what has run.

use anyhow::Result;
use remit_store::{Run, RunFilter};

use crate::Exit;
use crate::session::Session;
use crate::terminal::{grouped, line, out, print_json, table};

#[derive(clap::Args)]
pub struct Runs {
    /// Only this agent's runs
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// How many to list
    #[arg(short = 'n', long, default_value_t = 50)]
    limit: u32,
}

impl Runs {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let filter = RunFilter { agent: self.agent.as_deref(), limit: self.limit, ..Default::default() };
        let runs = session.read_store(async |project| match project {
            Some(project) => project.runs(filter).await,
            None => Ok(Vec::new()),
        })?;
        if session.json {
            print_json(&runs)?;
        } else if runs.is_empty() {
            anstream::eprintln!("No runs. Start one with `remit run PATH`.");
        } else {
            let heading = ["RUN", "STARTED", "AGENT", "VERSION", "OUTCOME", "CALLS", "TIME"].map(String::from);
            let rows: Vec<_> = std::iter::once(heading).chain(runs.iter().map(row)).collect();
            table(&rows).for_each(|row| out!("{row}"));
        }
        Ok(Exit::Done)
    }
}

fn row(Run { run, start, end }: &Run) -> [String; 7] {
    let (outcome, calls, time) = match end {
        Some(end) => (end.ending.to_string(), grouped(end.usage.calls), format!("{} ms", grouped(end.usage.wall_ms))),
        None => ("unfinished".into(), String::new(), String::new()),
    };
    [line(run), format!("{:.0}", start.started_at), line(&start.agent), line(&start.version), outcome, calls, time]
}
