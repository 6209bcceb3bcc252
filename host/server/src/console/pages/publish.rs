//! The forms that publish an agent or a prompt.

use std::collections::BTreeMap;

use remit_build::MAX_COMPONENT_BYTES;
use remit_service::evaluation::{MAX_SUITE_BYTES, TestedComponent};
use remit_service::insight::Written;
use remit_service::registry::{DefinitionText, Kind, NewPrompt, Source};

use super::prelude::*;
use super::prompts::content;
use super::registry::published;

const EXAMPLE: &str =
    "---\ndescription: Greets whoever writes.\nversion: 1.0.0\ntools: []\n---\nGreet whoever writes.\n";

pub(super) fn routes() -> Vec<Route> {
    vec![
        page(Permission::ManageAgents, "/publish-agent", agent_form),
        change(Permission::ManageAgents, "/agents", publish_agent)
            .taking(2 * MAX_COMPONENT_BYTES as usize + 3 * MAX_SUITE_BYTES as usize),
        page(Permission::ManagePrompts, "/publish-prompt", prompt_form),
        change(Permission::ManagePrompts, "/prompts", publish_prompt),
    ]
}

/// The version to start from.
#[derive(Deserialize)]
struct Origin {
    from: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NewAgent {
    name: String,
    text: String,
    /// In place of those, a built component in hexadecimal.
    component: String,
    /// A JSON object of each suite's text, by its path.
    files: String,
}

#[derive(Template)]
#[template(path = "publish_agent.html")]
struct AgentForm {
    visit: Visit,
    written: Written,
    /// Whether the version that it starts from is more than a text.
    needs_files: bool,
    error: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Prompt {
    key: String,
    content: String,
    /// With commas or spaces between them.
    placeholders: String,
}

#[derive(Template)]
#[template(path = "publish_prompt.html")]
struct PromptForm {
    visit: Visit,
    prompt: Prompt,
    error: Option<String>,
}

async fn agent_form(visit: Visit, origin: Query<Origin>) -> Answer<Response> {
    let Some(name) = &origin.from else {
        let written = Written { name: "greeter.agent.md".into(), text: EXAMPLE.into() };
        return html(AgentForm { visit, written, needs_files: false, error: None });
    };
    let agent = visit.profile(name).await?.agent;
    let written =
        Some(Written::of(&agent)?).filter(|written| written.makes(&agent, &visit.instance().config().catalog()));
    html(AgentForm { visit, needs_files: written.is_none(), written: written.unwrap_or_default(), error: None })
}

async fn publish_agent(visit: Visit, Form(new): Form<NewAgent>) -> Answer<Response> {
    let damaged = || Refusal::invalid("bad_upload", "the files did not arrive whole; choose them again");
    let files = new.files.given().map(|json| serde_json::from_str::<BTreeMap<_, _>>(&json)).transpose();
    let (files, written) =
        (files.map_err(|_| damaged())?.unwrap_or_default(), Written { name: new.name.trim().into(), text: new.text });
    let source = match new.component.is_empty() {
        true => Source::Text(DefinitionText { name: written.name.clone(), text: written.text.clone(), files }),
        false => {
            let component = const_hex::decode(new.component).map_err(|_| damaged())?;
            Source::Component(TestedComponent { component, files })
        }
    };
    match visit.publish_agent(source).await {
        Ok(entry) => published(&visit, Kind::Agent, entry).await,
        Err(error) => refused(error, |detail| AgentForm { visit, written, needs_files: false, error: Some(detail) }),
    }
}

async fn prompt_form(visit: Visit, origin: Query<Origin>) -> Answer<Response> {
    let mut prompt = Prompt::default();
    if let Some(name) = &origin.from {
        let entry = visit.latest_entry(Kind::Prompt, name).await?;
        let (text, placeholders) = content(&entry);
        prompt = Prompt { content: text.into(), placeholders: placeholders.join(", "), key: entry.key };
    }
    html(PromptForm { visit, prompt, error: None })
}

async fn publish_prompt(visit: Visit, Form(prompt): Form<Prompt>) -> Answer<Response> {
    let placeholders = prompt.placeholders.split([',', ' ']).filter_map(Text::given).collect();
    match visit
        .publish_prompt(NewPrompt { key: prompt.key.clone(), content: prompt.content.clone(), placeholders })
        .await
    {
        Ok(entry) => published(&visit, Kind::Prompt, entry).await,
        Err(error) => refused(error, |detail| PromptForm { visit, prompt, error: Some(detail) }),
    }
}
