//! What a person does with memory: look, decide and forget.

use anyhow::{Result, ensure};
use remit_definition::MemoryAction;
use remit_definition::spec::{RecallScope, Tier};
use remit_runtime::MemoryCall;
use remit_store::memory::{MemoryFilter, Place, State};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::broker::vector_of;
use super::command::{MemoryCommand, found};
use super::shown::Shown;
use crate::access::{Member, Page, Paging, Permission, Refusal};
use crate::command::Command;
use crate::launch::place_name;

/// Whose memory is meant. What is omitted means everyone's, as far as the caller may name a subject.
#[derive(Debug, Default, Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
pub struct Whose {
    /// A tenant of the command line's `--tenant`.
    pub tenant: Option<String>,
    /// Who or what it is about.
    pub subject: Option<String>,
    /// The agent that formed it.
    pub agent: Option<String>,
    /// The session that it was formed in.
    pub session: Option<String>,
}

/// Which records to list.
#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Listing {
    /// Only this tier's.
    pub tier: Option<String>,
    /// `proposed`, `held`, `committed` (the default), `replaced`, `merged`, `rejected`, `forgetting` or `forgotten`.
    #[param(value_type = Option<String>)]
    pub state: Option<State>,
}

/// What to search for.
#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Search {
    /// Plain text.
    pub query: String,
    /// One tier, and not all that are searched.
    pub tier: Option<String>,
    /// The most records from each tier.
    #[param(maximum = 1000, default = 10)]
    pub limit: Option<u32>,
}

/// What was forgotten.
#[derive(Debug, Serialize, ToSchema)]
pub struct Forgotten {
    /// The records whose content is gone.
    pub records: Vec<String>,
    /// The runs whose payloads are gone.
    pub runs: Vec<String>,
}

/// What ending a session did.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Removed {
    /// How many values of working memory there were.
    pub removed: u64,
}

pub(crate) fn tier_named(name: &str) -> Result<Tier> {
    let tiers: Vec<_> = Tier::ALL.iter().map(|tier| tier.as_str()).collect();
    let unknown =
        || Refusal::invalid("unknown_tier", format!("`{name:.40}` is not a tier; there are {}", tiers.join(", ")));
    Ok(Tier::parse(name).ok_or_else(unknown)?)
}

impl Member {
    /// The subject that `named` means. Someone who may not name one is their own.
    pub(crate) fn subject(&self, named: Option<String>) -> Result<Option<String>> {
        match (self.check(Permission::NameSubject), named) {
            (Ok(()), named) => Ok(named),
            (Err(refusal), Some(named)) if named.trim() != &*self.did => Err(refusal.into()),
            (Err(_), _) => Ok(Some(self.did.to_string())),
        }
    }

    pub(super) fn place(&self, Whose { tenant, subject, agent, session }: Whose) -> Result<Place> {
        Ok(Place {
            tenant: place_name("tenant", &tenant)?,
            subject: place_name("subject", &self.subject(subject)?)?,
            agent: place_name("agent", &agent)?,
            session: place_name("session", &session)?,
        })
    }

    /// Records or proposals, the latest first.
    pub async fn memories(&self, whose: Whose, listing: Listing, paging: &Paging) -> Result<Page<Shown>> {
        self.require(Permission::Read)?;
        let place = self.place(whose)?;
        let [subject, agent, session, before] = [&*place.subject, &place.agent, &place.session, paging.after()]
            .map(|name| Some(name).filter(|name| !name.is_empty()));
        let (state, tier) =
            (listing.state.unwrap_or(State::Committed), listing.tier.as_deref().map(tier_named).transpose()?);
        let filter = MemoryFilter {
            state,
            tenant: &place.tenant,
            tier,
            subject,
            agent,
            session,
            before,
            limit: paging.fetch()?,
        };
        let shown: Vec<_> = self.project.memories(filter).await?.into_iter().map(Shown::to_person).collect();
        paging.page(shown, |shown: &Shown| shown.id.clone())
    }

    /// The best matches of each tier, as an agent in the narrowest scope that `whose` names would find them.
    pub async fn search_memory(&self, whose: Whose, Search { query, tier, limit }: Search) -> Result<Vec<Shown>> {
        self.require(Permission::Read)?;
        let (place, tier) = (self.place(whose)?, tier.as_deref().map(tier_named).transpose()?);
        let asked = json!({ "query": query, "limit": limit }).to_string();
        let call = MemoryCall::parse(MemoryAction::Read(Tier::Semantic), &asked, RecallScope::Tenant);
        let call = call.map_err(|cause| Refusal::invalid("bad_search", cause))?;
        ensure!(
            tier.is_none_or(Tier::is_searched),
            Refusal::invalid("bad_search", "that tier is not searched; list it instead")
        );
        let vectors = match self.embed(call.searched_text().as_slice()).await {
            Ok((vectors, _)) if vectors.is_empty() => vectors,
            Ok((vectors, spent)) => {
                self.command(Command::Memory(MemoryCommand::Search(spent))).await.map(|_| vectors)?
            }
            Err(error) => {
                tracing::warn!("searching by full text alone: {error:#}");
                Vec::new()
            }
        };
        let mut found = Vec::new();
        for &each in Tier::ALL.iter().filter(|each| each.is_searched() && tier.is_none_or(|tier| tier == **each)) {
            let reach = self.project.reach(&place, place.narrowest(), each);
            found.extend(reach.search(&query, vectors.first().map(vector_of), limit.unwrap_or(10)).await?);
        }
        Ok(found.into_iter().map(Shown::to_person).collect())
    }

    /// Commits a proposal. A request to forget is carried out.
    pub async fn commit_memory(&self, id: &str) -> Result<Shown> {
        self.command(Command::Memory(MemoryCommand::Commit(id.into()))).await?;
        self.instance().finish_forgetting(&self.project).await?;
        found(self.project.memory(id).await?).map(Shown::to_person)
    }

    /// Turns a proposal down, and removes its content.
    pub async fn reject_memory(&self, id: &str, reason: Option<String>) -> Result<Shown> {
        self.command(Command::Memory(MemoryCommand::Reject { id: id.into(), reason })).await?;
        found(self.project.memory(id).await?).map(Shown::to_person)
    }

    /// Forgets a record, with its versions and its copies.
    pub async fn forget_memory(&self, id: &str) -> Result<Forgotten> {
        self.forget(MemoryCommand::Forget(id.into())).await
    }

    /// Forgets everything about a subject.
    pub async fn forget_subject(&self, whose: Whose) -> Result<Forgotten> {
        let is_whole = whose.subject.is_some() && whose.agent.is_none() && whose.session.is_none();
        ensure!(
            is_whole,
            Refusal::invalid("bad_subject", "name a subject, and no agent or session: all of it is forgotten")
        );
        self.forget(MemoryCommand::ForgetSubject(self.place(whose)?)).await
    }

    async fn forget(&self, command: MemoryCommand) -> Result<Forgotten> {
        let records = serde_json::from_value(self.command(Command::Memory(command)).await?["records"].take())?;
        Ok(Forgotten { records, runs: self.instance().finish_forgetting(&self.project).await? })
    }

    /// Removes a session's working memory.
    pub async fn end_session(&self, whose: Whose) -> Result<Removed> {
        ensure!(whose.session.is_some(), Refusal::invalid("bad_session", "name the session"));
        Ok(serde_json::from_value(self.command(Command::Memory(MemoryCommand::EndSession(self.place(whose)?))).await?)?)
    }
}
