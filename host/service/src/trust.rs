//! Trust: how likely an actor's next piece of work in a domain is to be approved, going by reviews of its runs.

use anyhow::{Result, ensure};
use remit_definition::Agent;
use remit_journal::{Time, did};
use remit_store::Project;
use remit_store::trust::{Review, Tally};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::access::{Member, Permission, Refusal};
use crate::command::Command;
use crate::history::{find_run, read_run};

/// A run counts half as much after this many days.
const HALF_LIFE: f64 = 90.0;
/// For 95% confidence.
const Z: f64 = 1.96;
const DEFAULT_DOMAIN: &str = "general";

/// What a member says of a run that has ended.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewReview {
    /// Whether the work was good.
    pub approved: bool,
    /// Whose work is meant, if not the agent's: the name or DID of someone who started the run, or answered in it.
    pub actor: Option<String>,
}

/// Whose trust to list.
#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TrustQuery {
    /// Only this actor's: an agent's id, a person's name, or a DID.
    pub actor: Option<String>,
    /// Only in this domain.
    pub domain: Option<String>,
}

/// One actor's record in one domain.
#[derive(Debug, Serialize, ToSchema)]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub struct Trust {
    pub actor: String,
    pub domain: String,
    /// From 0 to 1.
    pub trust: f64,
    /// How many of their runs have been reviewed.
    pub runs: u64,
}

/// The class of the task, or else the agent's `domain_scope`.
fn domain(agent: &Agent, class: Option<&str>) -> String {
    class.or(agent.definition().domain_scope.as_deref()).unwrap_or(DEFAULT_DOMAIN).trim().to_lowercase()
}

/// The lower end of the Wilson interval, with each run weighted by its age. With no runs, that is 0.
fn score(tallies: &[Tally]) -> f64 {
    let today = Time::now().0 / Time::DAY;
    let weight = |tally: &Tally| 0.5_f64.powf((today - tally.day).max(0) as f64 / HALF_LIFE);
    let all: f64 = tallies.iter().map(|tally| weight(tally) * tally.runs as f64).sum();
    let good: f64 = tallies.iter().map(|tally| weight(tally) * tally.approved).sum();
    let margin = Z * (good * (all - good) / all + Z * Z / 4.0).sqrt();
    // With no runs this is not a number, which `max` passes over.
    (((good + Z * Z / 2.0 - margin) / (all + Z * Z)).max(0.0) * 1e4).round() / 1e4
}

fn is_named(actor: &str, name: &str) -> bool {
    let is_so = |kind| did(kind, name.trim()).eq_ignore_ascii_case(actor);
    actor == name.trim() || ["agent", "user", "operator", "tenant"].into_iter().any(is_so)
}

/// The trust of `agent` at tasks of `class`.
pub async fn trust_of(project: &Project, agent: &Agent, class: Option<&str>) -> Result<f64> {
    Ok(score(&project.tallies(Some(&did("agent", agent.id())), Some(&domain(agent, class))).await?))
}

/// Of the agents that are `eligible` for a task of `class`, the one with the best record, and the trust of each.
/// Of equals, the first.
pub async fn choose<T>(
    project: &Project,
    class: &str,
    eligible: Vec<T>,
    agent: impl Fn(&T) -> &Agent,
) -> Result<(T, Vec<(String, f64)>)> {
    let mut rated = Vec::new();
    for each in eligible {
        rated.push((trust_of(project, agent(&each), Some(class)).await?, each));
    }
    rated.sort_by(|(left, _), (right, _)| right.total_cmp(left));
    let considered = rated.iter().map(|(trust, each)| (agent(each).id().to_owned(), *trust)).collect();
    let none =
        || Refusal::not_found("no_eligible_agent", format!("no agent can take a task of the class `{class:.200}`"));
    Ok((rated.into_iter().next().ok_or_else(none)?.1, considered))
}

impl Member {
    /// Records a review of the run `name`, and gives the trust that follows.
    pub async fn review(&self, name: &str, NewReview { approved, actor }: NewReview) -> Result<Trust> {
        self.require(Permission::Approve)?;
        let mut run = find_run(&self.project, name).await?;
        ensure!(run.end.is_some(), Refusal::conflict("run_unfinished", format!("{} has not ended", run.run)));
        let (wanted, mut found, mut class) = (actor.unwrap_or(did("agent", &run.start.agent).to_string()), None, None);
        let read = read_run(&self.project, &mut run, |record, _| {
            if record.clock == 0 {
                class = record.body::<remit_journal::body::Start<'_>>()?.task.map(String::from);
            }
            found = found.take().or(is_named(&record.actor, &wanted).then(|| record.actor.to_string()));
            Ok(())
        });
        read.await?;
        let actor = found
            .ok_or_else(|| Refusal::invalid("not_in_run", format!("`{wanted:.200}` did nothing in {}", run.run)))?;
        let own =
            Refusal::forbidden("own_work", "nobody reviews their own work, or that of whoever shares their tokens");
        ensure!(actor == *did("agent", &run.start.agent) || !self.answers_for(&actor).await?, own);
        let agent = self.instance().definition(&self.project, run.start.digest).await?;
        let domain = domain(&agent, class.as_deref());
        let review = Review {
            run: run.run,
            actor: actor.clone(),
            domain: domain.clone(),
            is_approved: approved,
            at: run.start.started_at,
        };
        self.command(Command::Review(review)).await?;
        Ok(summary(&self.project.tallies(Some(&actor), Some(&domain)).await?))
    }

    /// The record of each actor in each domain.
    pub async fn trust(&self, TrustQuery { actor, domain }: TrustQuery) -> Result<Vec<Trust>> {
        self.require(Permission::Read)?;
        let exact = actor.as_deref().map(str::trim).filter(|name| name.starts_with("did:"));
        let mut tallies =
            self.project.tallies(exact, domain.map(|domain| domain.trim().to_lowercase()).as_deref()).await?;
        tallies.retain(|tally| actor.as_ref().is_none_or(|name| is_named(&tally.actor, name)));
        let records = tallies.chunk_by(|left, right| (&left.actor, &left.domain) == (&right.actor, &right.domain));
        Ok(records.map(summary).collect())
    }
}

/// Of the tallies of one actor in one domain.
fn summary(tallies: &[Tally]) -> Trust {
    let (actor, domain) = tallies.first().map(|first| (first.actor.clone(), first.domain.clone())).unwrap_or_default();
    Trust { actor, domain, trust: score(tallies), runs: tallies.iter().map(|tally| tally.runs).sum() }
}
