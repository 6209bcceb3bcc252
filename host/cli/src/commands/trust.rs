//! `remit review` and `remit trust`: a verdict on a run, and the records that come of such verdicts.

use anyhow::Result;
use serde_json::json;

use super::operate::client::Client;

const FIELDS: [&str; 4] = ["actor", "domain", "trust", "runs"];

#[derive(clap::Args)]
pub struct Review {
    /// A run's id, the start of one, or `last`
    run: String,
    /// Whether the work was good
    #[arg(value_parser = ["good", "bad"], ignore_case = true)]
    verdict: String,
    /// Whose work, if not the agent's: someone who started the run, or answered in it
    #[arg(long, value_name = "NAME|DID")]
    of: Option<String>,
}

#[derive(clap::Args)]
pub struct Trust {
    /// Only this agent, person or DID
    actor: Option<String>,
    /// Only this class of task, or `domain_scope`
    #[arg(long)]
    domain: Option<String>,
}

impl Review {
    pub async fn execute(self, api: &Client<'_>) -> Result<()> {
        let review = json!({ "approved": self.verdict.eq_ignore_ascii_case("good"), "actor": self.of });
        api.print_one(api.post(&format!("{}/review", api.run(&self.run).await?), &review).await?, FIELDS)
    }
}

impl Trust {
    pub async fn execute(self, api: &Client<'_>) -> Result<()> {
        let filters = [("actor", self.actor.as_deref()), ("domain", self.domain.as_deref())];
        api.print_all(&api.list(&format!("{}/trust", api.project().await?), &filters).await?, FIELDS)
    }
}
