//! `remit token`: issuing, listing and revoking tokens.

use anyhow::Result;
use remit_service::access::Role;
use serde_json::{Value, json};

use super::Scope;
use super::client::{Client, encode};
use crate::terminal::{line, out, print_json};

const FIELDS: [&str; 5] = ["id", "actor", "issuer", "expires_at", "revoked_at"];

#[derive(clap::Subcommand)]
pub enum Token {
    /// Issue a token and print it, making its holder a member if they are not one yet
    Create {
        /// A person's name, or agent:KEY for a published agent
        #[arg(long, value_name = "NAME")]
        actor: String,
        /// owner, admin, manager, operator, reviewer, read_only, or peer for A2A
        #[arg(long)]
        role: Role,
        #[command(flatten)]
        life: Life,
    },
    /// List tokens, without their secrets
    List(Scope),
    /// Revoke a token, by the id that `list` shows
    Revoke { id: String },
    /// Print a new token for the instance's owner, and revoke the one before
    Owner(Life),
}

#[derive(clap::Args)]
pub struct Life {
    /// How many days it lasts [default: 90]
    #[arg(long)]
    days: Option<u32>,
}

impl Life {
    fn seconds(&self) -> Option<u64> {
        self.days.map(|days| u64::from(days) * 24 * 3600)
    }
}

impl Token {
    pub async fn execute(self, api: &Client<'_>) -> Result<()> {
        let issued = match self {
            Self::Create { actor, role, life } => {
                let new = json!({ "actor": actor, "role": role, "expires_in": life.seconds() });
                api.post(&format!("{}/tokens", api.project().await?), &new).await?
            }
            Self::Owner(life) => api.post("/v1/instance/tokens", &json!({ "expires_in": life.seconds() })).await?,
            Self::List(scope) => {
                return api.print_all(&api.list(&format!("{}/tokens", scope.path(api).await?), &[]).await?, FIELDS);
            }
            Self::Revoke { id } => {
                let path = format!("{}/tokens/{}/revoke", api.project().await?, encode(&id));
                return api.print_one(api.post(&path, &Value::Null).await?, FIELDS);
            }
        };
        match api.session.json {
            true => print_json(&issued)?,
            false => out!("{}", line(issued["token"].as_str().unwrap_or_default())),
        }
        Ok(())
    }
}
