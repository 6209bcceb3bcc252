//! Published agents: what each may do, what it has used of that, and how its versions differ.

use remit_definition::{Agent, Capability, wit};
use remit_service::insight::authority::{self, Reach};
use remit_service::insight::changes::between;
use remit_service::insight::{Profile, Uses, Written};
use remit_service::registry::{About, AgentFacts, Kind};
use remit_service::trust::{Trust, TrustQuery};

use super::prelude::*;
use super::registry::{self, Comparison, History, Listed, Other, differences};

pub(super) fn routes() -> Vec<Route> {
    let pages = [
        page(Permission::Read, "/agents", list),
        page(Permission::Read, "/agents/{agent}", show),
        page(Permission::Read, "/agents/{agent}/compare", compare),
    ];
    pages.into_iter().chain(registry::changes(Kind::Agent)).collect()
}

/// One grant, in plain words.
pub(super) struct Granted {
    pub import: String,
    pub meaning: String,
    pub reach: Reach,
    /// Whether the project lacks its tool, so that each call is denied.
    pub is_withheld: bool,
}

pub(super) fn withholds(visit: &Visit, tool: &str) -> bool {
    !visit.enabled.iter().any(|enabled| enabled.eq_ignore_ascii_case(tool))
}

pub(super) fn grants(visit: &Visit, agent: &Agent) -> Vec<Granted> {
    let catalog = visit.instance().config().catalog();
    let granted = agent.grants().iter().map(|grant| Granted {
        import: grant.import.clone(),
        meaning: authority::describe(&grant.capability, agent, &catalog),
        reach: authority::reach(&grant.capability, agent, &catalog),
        is_withheld: matches!(&grant.capability, Capability::Tool(granted) if withholds(visit, &granted.tool)),
    });
    granted.collect()
}

#[derive(Template)]
#[template(path = "agents.html")]
struct Agents {
    visit: Visit,
    profiles: Page<Profile>,
    archived: Vec<String>,
}

#[derive(Template)]
#[template(path = "agent.html")]
struct AgentPage {
    visit: Visit,
    profile: Profile,
    history: History,
    uses: Uses,
    /// Whether `uses` covers every run.
    is_whole: bool,
    trust: Vec<Trust>,
    written: Written,
}

impl Agents {
    /// The furthest that an agent reaches, itself or through others.
    fn furthest(&self, Profile { agent, team, .. }: &Profile) -> Reach {
        let (catalog, mut furthest) = (self.visit.instance().config().catalog(), Reach::Reads);
        for agent in team.iter().chain([&**agent]) {
            let reaches = agent.grants().iter().map(|grant| authority::reach(&grant.capability, agent, &catalog));
            furthest = reaches.fold(furthest, Reach::max);
        }
        furthest
    }
}

impl AgentPage {
    fn facts(&self) -> Option<&AgentFacts> {
        if let About::Agent(facts) = &self.profile.entry.about { Some(facts) } else { None }
    }

    fn terms(&self) -> impl Iterator<Item = [String; 2]> {
        let agent = &self.profile.agent;
        authority::terms(agent).into_iter().chain(authority::budgets(agent, self.visit.instance().config().ceilings()))
    }

    fn world(&self) -> String {
        wit::world(&self.profile.agent)
    }
}

async fn list(visit: Visit, cursor: Query<Cursor>) -> Answer<Response> {
    html(Agents {
        profiles: visit.profiles(&cursor.of(50)).await?,
        archived: visit.archived_keys(Kind::Agent).await?,
        visit,
    })
}

async fn show(visit: Visit, Id(name): Id, cursor: Query<Cursor>) -> Answer<Response> {
    let profile = visit.profile(&name).await?;
    let (history, is_whole) = (History::of(&visit, Kind::Agent, &profile.entry, &cursor).await?, visit.tally().await?);
    let actor = Some(remit_journal::did("agent", profile.agent.id()).to_string());
    let (uses, trust) = (visit.uses(&profile.agent).await?, visit.trust(TrustQuery { actor, domain: None }).await?);
    html(AgentPage { written: Written::of(&profile.agent)?, visit, profile, history, uses, is_whole, trust })
}

/// All the text that makes an agent: its definition, and what is pinned beside that.
fn whole_text(agent: &Agent) -> anyhow::Result<String> {
    let manifest = agent.manifest();
    let schemas = manifest.schemas.iter().map(|(name, schema)| (name.as_str(), format!("{schema:#}")));
    let texts = manifest.prompts.iter().map(|(name, text)| (name.as_str(), text.clone())).chain(schemas);
    let texts = texts.chain(manifest.tailoring.clone().map(|text| ("tailoring", text)));
    let texts = texts.chain(manifest.opening.clone().map(|text| ("opening", text)));
    Ok(texts.fold(Written::of(agent)?.text, |whole, (name, text)| format!("{whole}\n# {name}\n{text}\n")))
}

async fn compare(visit: Visit, Id(name): Id, other: Query<Other>, cursor: Query<Cursor>) -> Answer<Response> {
    let new = visit.profile(&name).await?;
    let old = visit.profile(&other.id(&visit, Kind::Agent, &new.entry).await?).await?;
    html(Comparison {
        history: History::of(&visit, Kind::Agent, &new.entry, &cursor).await?,
        changes: Some(between((&old.agent, &old.team), (&new.agent, &new.team))),
        lines: differences(&whole_text(&old.agent)?, &whole_text(&new.agent)?),
        old: old.entry,
        new: new.entry,
        visit,
    })
}
