//! The list of runs.

use remit_journal::{Outcome, Time};
use remit_service::insight::{Run, RunSearch};
use remit_service::registry::{About, Discovery, Kind};

use super::prelude::*;

pub(super) const OUTCOMES: [Outcome; 9] = {
    use Outcome::*;
    [Running, Waiting, Completed, Blocked, BudgetExhausted, MaxTurns, GuardrailHalt, Failed, Cancelled]
};

pub(super) fn routes() -> Vec<Route> {
    vec![page(Permission::Read, "/runs", list)]
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct Filter {
    /// A run's id or the start of one, to go straight to.
    id: String,
    agent: String,
    outcome: String,
    /// The first day, and the last.
    from: String,
    to: String,
}

#[derive(Template)]
#[template(path = "runs.html")]
struct Runs {
    visit: Visit,
    is_filtered: bool,
    filter: Filter,
    agents: Vec<String>,
    runs: Page<Run>,
    is_whole: bool,
    is_live: bool,
}

/// The ids of the project's active agents, to choose among.
pub(super) async fn agent_ids(visit: &Visit) -> Answer<Vec<String>> {
    let entries = visit.entries(Kind::Agent, &Discovery::default(), &Paging { limit: Some(500), after: None }).await?;
    let id = |about| if let About::Agent(facts) = about { Some(facts.agent_id) } else { None };
    Ok(entries.items.into_iter().filter_map(|entry| id(entry.about)).collect())
}

async fn list(visit: Visit, Query(filter): Query<Filter>, cursor: Query<Cursor>) -> Answer<Response> {
    if let Some(id) = filter.id.given() {
        return Ok(Redirect::to(&format!("{}/runs/{}", visit.base, id.encoded())).into_response());
    }
    let day = |text: &str| {
        text.given().map(|day| day.parse::<Time>()).transpose().map_err(|cause| Refusal::invalid("bad_time", cause))
    };
    let unknown = || Refusal::invalid("bad_outcome", "that is not an outcome");
    let outcome =
        filter.outcome.given().map(|word| Outcome::parse(&word.to_lowercase()).ok_or_else(unknown)).transpose()?;
    let (agent, until) = (filter.agent.given(), day(&filter.to)?.map(|last| Time(last.0 + Time::DAY)));
    let search = RunSearch { agent: agent.as_deref(), outcome, since: day(&filter.from)?, until };
    let is_whole = matches!(outcome, None | Some(Outcome::Running | Outcome::Waiting)) || visit.tally().await?;
    let runs = visit.search_runs(&search, &cursor.of(50)).await?;
    let mut agents = agent_ids(&visit).await?;
    agents.extend(agent.filter(|agent| !agents.contains(agent)));
    let (is_filtered, is_live) =
        (filter != Filter::default(), !is_whole || cursor.after.is_none() && outcome.is_none());
    html(Runs { visit, is_filtered, filter, agents, runs, is_whole, is_live })
}
