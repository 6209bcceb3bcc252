//! `remit runs`: what has run.

use anyhow::Result;
use remit_definition::wit_name;
use remit_journal::{Record, Time};
use remit_store::{Run, RunFilter};

use crate::Exit;
use crate::session::Session;
use crate::terminal::{grouped, line, out, print_json, table};

const OUTCOMES: [&str; 9] = [
    "completed",
    "blocked",
    "cancelled",
    "max_turns",
    "budget_exhausted",
    "guardrail_halt",
    "failed",
    "waiting",
    "unfinished",
];

#[derive(Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    /// Only this agent's runs
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Only runs of this version
    #[arg(long)]
    version: Option<String>,
    /// Only runs that this person or DID started, or answered a request in
    #[arg(long, value_name = "NAME|DID")]
    actor: Option<String>,
    /// Only calls to this tool, TOOL/OPERATION or import
    #[arg(long, value_parser = import_prefix)]
    tool: Option<String>,
    /// Only runs that ended so
    #[arg(long, value_parser = OUTCOMES)]
    outcome: Option<String>,
    /// Only the call with this correlation id
    #[arg(long, value_name = "ID")]
    correlation: Option<String>,
    /// Only runs that started since: 2027-01-02, 2027-01-02T08:00:00Z, 90m or 7d
    #[arg(long, value_name = "TIME")]
    since: Option<Time>,
    /// Only runs that started before
    #[arg(long, value_name = "TIME")]
    until: Option<Time>,
}

fn import_prefix(name: &str) -> Result<String, std::convert::Infallible> {
    let import = if name.contains(':') {
        name.into()
    } else {
        format!("tool:{}", name.split('/').map(wit_name).collect::<Vec<_>>().join("/"))
    };
    Ok(import + "/")
}

impl Filter {
    pub fn of_runs(&self, limit: u32) -> RunFilter<'_> {
        RunFilter {
            parent: None,
            before: None,
            prefix: self.correlation.as_deref().map_or("", |id| id.rsplit_once('-').map_or(id, |(run, _)| run)),
            agent: self.agent.as_deref(),
            version: self.version.as_deref(),
            actor: self.actor.as_deref(),
            import: self.tool.as_deref(),
            outcome: self.outcome.as_deref(),
            since: self.since,
            until: self.until,
            has_payloads: false,
            is_top_level: false,
            limit,
        }
    }

    /// Whether a record of a matching run is one of those that were asked for.
    pub fn admits(&self, record: &Record) -> bool {
        let body = || record.body::<serde_json::Value>().unwrap_or_default();
        self.tool.as_ref().is_none_or(|prefix| {
            body()["import"].as_str().is_some_and(|import| format!("{import}/").starts_with(prefix))
        }) && self.correlation.as_ref().is_none_or(|id| body()["correlation"] == id.as_str())
    }
}

#[derive(clap::Args)]
pub struct Runs {
    #[command(flatten)]
    filter: Filter,
    /// How many to list
    #[arg(short = 'n', long, default_value_t = 50)]
    limit: u32,
}

impl Runs {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let filter = self.filter.of_runs(self.limit);
        let runs = session.read_store(async |project| match project {
            Some(project) => project.runs(filter).await,
            None => Ok(Vec::new()),
        })?;
        if session.json {
            let rows = runs.iter().map(|run| {
                let mut row = serde_json::json!(run);
                if run.is_waiting() {
                    row["outcome"] = "waiting".into();
                }
                row
            });
            print_json(&rows.collect::<Vec<_>>())?;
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

fn row(whole @ Run { run, start, end, .. }: &Run) -> [String; 7] {
    let (outcome, calls, time) = match end {
        Some(end) => (end.ending.to_string(), grouped(end.usage.calls), format!("{} ms", grouped(end.usage.wall_ms))),
        None => (if whole.is_waiting() { "waiting" } else { "unfinished" }.into(), String::new(), String::new()),
    };
    [line(run), format!("{:.0}", start.started_at), line(&start.agent), line(&start.version), outcome, calls, time]
}
