//! `remit runs`: what has run.

use anyhow::Result;
use remit_definition::wit_name;
use remit_journal::decision::run_of;
use remit_journal::{Ending, Outcome, Record, Time, Usage};
use remit_service::runs::{RunQuery, RunRow};
use serde::Deserialize;
use serde_json::Value;

use crate::Exit;
use crate::session::Session;
use crate::terminal::{grouped, line, print_json, print_table};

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
    #[arg(long, value_parser = [&Outcome::ENDED.map(Outcome::as_str)[..], &["waiting", "unfinished"]].concat())]
    outcome: Option<String>,
    /// Only the runs that this one started
    #[arg(long, value_name = "RUN")]
    parent: Option<String>,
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
    /// The runs that match, newest first, as the API gives them. With `only`, no others than that run.
    pub fn runs(&self, session: &Session, only: Option<&str>, limit: u32) -> Result<Vec<Value>> {
        let [agent, version, actor, import, outcome] =
            [&self.agent, &self.version, &self.actor, &self.tool, &self.outcome].map(Clone::clone);
        let prefix = only.or(self.correlation.as_deref().map(run_of)).map(String::from);
        let mut query = RunQuery {
            prefix,
            agent,
            version,
            actor,
            import,
            outcome,
            parent: self.parent.clone(),
            since: self.since,
            until: self.until,
        };
        if session.url.is_some() {
            let asked = serde_json::to_value(query)?;
            let filters: Vec<_> =
                asked.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value.as_str())).collect();
            return session.with_client(async |api| {
                api.list_first(limit as usize, &format!("{}/runs", api.project().await?), &filters).await
            });
        }
        session.read_store(async |project| {
            let Some(project) = project else { return Ok(Vec::new()) };
            query.resolve(&project).await?;
            Ok(project.runs(query.filter(limit)).await?.into_iter().map(|run| RunRow::from(run).0).collect())
        })
    }

    /// Whether a record of a matching run is one of those that were asked for.
    pub fn admits(&self, record: &Record) -> bool {
        let body = || record.body::<Value>().unwrap_or_default();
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
        let runs = self.filter.runs(session, None, self.limit)?;
        if session.json {
            print_json(&runs)?;
        } else if runs.is_empty() {
            anstream::eprintln!("No runs were found. `remit run PATH` starts one.");
        } else {
            print_table(["RUN", "STARTED", "AGENT", "VERSION", "OUTCOME", "CALLS", "TIME"], runs.iter().map(row));
        }
        Ok(Exit::Done)
    }
}

fn row(run: &Value) -> [String; 7] {
    let text = |field: &str| line(run[field].as_str().unwrap_or_default());
    let (outcome, calls, time) = match (Ending::deserialize(run), Usage::deserialize(&run["usage"])) {
        (Ok(ending), Ok(usage)) => (ending.to_string(), grouped(usage.calls), format!("{} ms", grouped(usage.wall_ms))),
        (ending, _) => (ending.map_or("unfinished".into(), |ending| ending.to_string()), String::new(), String::new()),
    };
    let started = Time::deserialize(&run["started_at"]).map(|at| format!("{at:.0}")).unwrap_or_default();
    [text("run"), started, text("agent"), text("version"), outcome, calls, time]
}
