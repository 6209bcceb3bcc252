//! Published prompts.

use remit_service::registry::{About, Discovery, Entry, Kind};

use super::prelude::*;
use super::registry::{self, Comparison, History, Listed, Other, differences};

pub(super) fn routes() -> Vec<Route> {
    let pages = [
        page(Permission::Read, "/prompts", list),
        page(Permission::Read, "/prompts/{prompt}", show),
        page(Permission::Read, "/prompts/{prompt}/compare", compare),
    ];
    pages.into_iter().chain(registry::changes(Kind::Prompt)).collect()
}

#[derive(Template)]
#[template(path = "prompts.html")]
struct Prompts {
    visit: Visit,
    entries: Page<Entry>,
    archived: Vec<String>,
}

#[derive(Template)]
#[template(path = "prompt.html")]
struct PromptPage {
    visit: Visit,
    entry: Entry,
    history: History,
}

/// A prompt's text, and its placeholders.
pub(super) fn content(entry: &Entry) -> (&str, &[String]) {
    match &entry.about {
        About::Prompt(prompt) => (&prompt.content, &prompt.placeholders),
        About::Agent(_) => ("", &[]),
    }
}

async fn list(visit: Visit, cursor: Query<Cursor>) -> Answer<Response> {
    let entries = visit.entries(Kind::Prompt, &Discovery::default(), &cursor.of(50)).await?;
    html(Prompts { archived: visit.archived_keys(Kind::Prompt).await?, visit, entries })
}

async fn show(visit: Visit, Id(name): Id, cursor: Query<Cursor>) -> Answer<Response> {
    let entry = visit.latest_entry(Kind::Prompt, &name).await?;
    html(PromptPage { history: History::of(&visit, Kind::Prompt, &entry, &cursor).await?, visit, entry })
}

async fn compare(visit: Visit, Id(name): Id, other: Query<Other>, cursor: Query<Cursor>) -> Answer<Response> {
    let new = visit.latest_entry(Kind::Prompt, &name).await?;
    let old = visit.entry(Kind::Prompt, &other.id(&visit, Kind::Prompt, &new).await?).await?;
    let [before, after] = [&old, &new].map(|entry| format!("{}\n", content(entry).0));
    let history = History::of(&visit, Kind::Prompt, &new, &cursor).await?;
    html(Comparison { visit, history, old, new, changes: None, lines: differences(&before, &after) })
}
