//! Memory: searching it, deciding on proposals, tracing a record, and forgetting.

use remit_definition::spec::Tier;
use remit_service::memory::{Lineage, Listing, Search, Shown, Whose};

use super::prelude::*;

/// The states that are listed, each with its name here.
const STATES: [(&str, &str); 6] = [
    ("committed", "Committed"),
    ("held", "Proposals"),
    ("proposed", "With the curator"),
    ("replaced", "Replaced"),
    ("rejected", "Rejected"),
    ("forgotten", "Forgotten"),
];

pub(super) fn routes() -> Vec<Route> {
    vec![
        page(Permission::Read, "/memory", list),
        page(Permission::Read, "/memory/{memory}", show),
        change(Permission::Curate, "/memory/{memory}/commit", commit),
        change(Permission::Curate, "/memory/{memory}/reject", reject),
        change(Permission::Forget, "/memory/{memory}/forget", forget),
        change(Permission::Forget, "/memory/forget", forget_subject),
    ]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filter {
    query: String,
    subject: String,
    tier: String,
    state: String,
}

#[derive(Deserialize)]
struct Reason {
    #[serde(default)]
    reason: String,
}

#[derive(Template)]
#[template(path = "memories.html")]
struct Memories {
    visit: Visit,
    filter: Filter,
    is_search: bool,
    records: Page<Shown>,
}

#[derive(Template)]
#[template(path = "memory.html")]
struct MemoryPage {
    visit: Visit,
    lineage: Lineage,
}

/// What a record says, whatever its tier.
fn content(Shown { source, relation, target, text, value, .. }: &Shown) -> String {
    let edge = source.as_ref().zip(relation.as_ref()).zip(target.as_ref());
    let edge = edge.map(|((source, relation), target)| format!("{source} → {relation} → {target}"));
    let parts = edge.into_iter().chain(text.given()).chain(value.as_ref().map(|json| json.get().into()));
    parts.collect::<Vec<_>>().join("\n")
}

fn colour(state: &str) -> &'static str {
    match state {
        "committed" => "good",
        "held" | "proposed" => "ask",
        _ => "plain",
    }
}

async fn list(visit: Visit, Query(mut filter): Query<Filter>, cursor: Query<Cursor>) -> Answer<Response> {
    let (whose, tier) = (Whose { subject: filter.subject.given(), ..Whose::default() }, filter.tier.given());
    filter.state = filter.state.given().unwrap_or(STATES[0].0.into());
    // A search may spend tokens on its vector, which another site's link must not.
    let query = filter.query.given().filter(|_| !visit.is_foreign);
    let (is_search, records) = match query {
        Some(query) => {
            (true, Page { items: visit.search_memory(whose, Search { query, tier, limit: None }).await?, next: None })
        }
        None => {
            let state = serde_json::from_value(filter.state.as_str().into());
            let state = state.map_err(|_| Refusal::invalid("bad_state", "that is not a state of memory"))?;
            (false, visit.memories(whose, Listing { tier, state }, &cursor.of(50)).await?)
        }
    };
    html(Memories { visit, filter, is_search, records })
}

async fn show(visit: Visit, Id(id): Id) -> Answer<Response> {
    html(MemoryPage { lineage: visit.lineage(&id).await?, visit })
}

async fn commit(visit: Visit, Id(id): Id) -> Answer<Redirect> {
    Ok(visit.go(&format!("/memory/{}", visit.commit_memory(&id).await?.id), "committed"))
}

async fn reject(visit: Visit, Id(id): Id, said: Form<Reason>) -> Answer<Redirect> {
    Ok(visit.go(&format!("/memory/{}", visit.reject_memory(&id, said.reason.given()).await?.id), "rejected"))
}

async fn forget(visit: Visit, Id(id): Id) -> Answer<Redirect> {
    visit.forget_memory(&id).await?;
    Ok(visit.go(&format!("/memory/{}", id.encoded()), "forgotten"))
}

async fn forget_subject(visit: Visit, filter: Form<Filter>) -> Answer<Redirect> {
    visit.forget_subject(Whose { subject: filter.subject.given(), ..Whose::default() }).await?;
    Ok(visit.go("/memory", "forgotten"))
}
