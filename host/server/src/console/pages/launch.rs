//! Threads. A message hands off to an agent only once its sender has been shown what that agent could do.

use remit_definition::Budget;
use remit_journal::Outcome;
use remit_service::runs::{Message, NewMessage, Preview};

use super::prelude::*;

const MESSAGES: u64 = 20;
const OPENING: &str = "@agent ";

pub(super) fn routes() -> Vec<Route> {
    vec![
        page(Permission::Read, "/launch", async |visit, place| show(visit, None, place).await),
        page(Permission::Read, "/threads/{thread}", async |visit, Id(id), place| show(visit, Some(id), place).await),
        change(Permission::Run, "/threads", async |visit, draft| send(visit, None, draft).await),
        change(Permission::Run, "/threads/{thread}/messages", async |visit, Id(id), draft| {
            send(visit, Some(id), draft).await
        }),
    ]
}

#[derive(Default, Deserialize)]
struct Place {
    /// The start of a message, which says whom it is for.
    to: Option<String>,
    /// The thread that the list of threads goes on from.
    after: Option<String>,
    /// The clock that a thread's messages end before.
    before: Option<u64>,
}

#[derive(Deserialize)]
struct Draft {
    text: String,
    /// The digest of the agent whose capability was on the page.
    #[serde(default)]
    shown: String,
}

#[derive(Template)]
#[template(path = "launch.html")]
struct Launch {
    visit: Visit,
    thread: Option<String>,
    /// The thread's, or with none, the first of each thread.
    messages: Page<Message>,
    agents: Vec<String>,
    text: String,
    /// What the agent that `text` is for could do, or why it cannot run.
    capability: Option<Result<Preview, String>>,
    error: Option<String>,
}

impl Launch {
    async fn new(visit: Visit, thread: Option<String>, place: Place) -> Answer<Self> {
        let messages = match &thread {
            None => visit.openings(&Cursor { after: place.after }.of(20)).await?,
            Some(thread) => {
                let items = visit.messages_before(thread, place.before, MESSAGES).await?;
                Page { next: items.first().filter(|first| first.clock > 0).map(|first| first.clock.to_string()), items }
            }
        };
        let (text, mut capability) = (place.to.unwrap_or(OPENING.into()), None);
        if let Some(agent) = visit.addressee(thread.as_deref(), &text).await?.filter(|_| visit.may(Permission::Run)) {
            capability = Some(visit.preview(&agent, None).await.map_err(|error| match Refusal::of(&error) {
                Some(refusal) => refusal.detail,
                None => {
                    tracing::error!("{agent} cannot be admitted: {error:#}");
                    "the instance cannot run it, and its log has the cause".into()
                }
            }));
        }
        let profiles = visit.profiles(&Cursor { after: None }.of(30)).await?.items;
        let agents =
            profiles.iter().filter(|each| each.agent.is_invocable()).map(|each| each.agent.id().into()).collect();
        Ok(Self { agents, visit, thread, messages, text, capability, error: None })
    }

    /// Where this page is, whichever address it answers at.
    fn address(&self) -> String {
        let path = self.thread.as_ref().map_or("launch".into(), |thread| format!("threads/{}", thread.encoded()));
        format!("{}/{path}", self.visit.base)
    }

    fn is_live(&self) -> bool {
        let mut runs = self.messages.items.iter().filter_map(|message| message.run.as_ref());
        runs.any(|run| matches!(run.0.ending.outcome, Outcome::Running | Outcome::Waiting))
    }

    fn budgets(&self, Preview { budgets, usd_budget, models, .. }: &Preview) -> String {
        let of_models = [budgets[Budget::Tokens].of("token"), budgets[Budget::Turns].of("turn")];
        let all = of_models.into_iter().filter(|_| !models.is_empty()).chain(usd_budget.map(|usd| usd.dollars()));
        all.chain([budgets[Budget::Calls].of("call"), budgets[Budget::WallClock].took()]).collect::<Vec<_>>().join(", ")
    }
}

async fn show(visit: Visit, thread: Option<String>, Query(place): Query<Place>) -> Answer<Response> {
    html(Launch::new(visit, thread, place).await?)
}

async fn send(visit: Visit, thread: Option<String>, Form(Draft { text, shown }): Form<Draft>) -> Answer<Response> {
    let text = text.given().unwrap_or_default();
    let page = Launch::new(visit.clone(), thread, Place { to: Some(text.clone()), ..Place::default() }).await?;
    let sent = match &page.capability {
        Some(Ok(preview)) if preview.digest != shown => {
            Err(Refusal::conflict("not_shown", "nothing has started; see what this agent can do, and send it again")
                .into())
        }
        _ => visit.post(page.thread.as_deref(), NewMessage { text, wait: false }).await,
    };
    match sent {
        Ok(messages) => {
            Ok(Redirect::to(&format!("{}/threads/{}#last", visit.base, messages[0].thread)).into_response())
        }
        Err(error) => refused(error, |detail| Launch { error: Some(detail), ..page }),
    }
}
