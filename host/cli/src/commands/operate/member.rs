//! `remit members`: who is in a project, with which role and tier.

use anyhow::Result;
use axum::http::Method;
use remit_service::access::Role;
use serde_json::json;

use super::client::{Client, encode};

const FIELDS: [&str; 4] = ["did", "role", "tier", "issuer"];

#[derive(clap::Args)]
pub struct Members {
    #[command(subcommand)]
    change: Option<Change>,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Set the role of a member, given by name or DID
    Role { member: String, role: Role },
    /// Remove a member, revoking their tokens and those that they issued
    Remove { member: String },
    /// Set a member's tier; with none, they follow the project's
    Tier { member: String, tier: Option<String> },
}

impl Members {
    pub async fn execute(self, api: &Client<'_>) -> Result<()> {
        let members = format!("{}/members", api.project().await?);
        let (member, field, value) = match self.change {
            None => return api.print_all(&api.list(&members, &[]).await?, FIELDS),
            Some(Change::Role { member, role }) => (member, "role", json!(role)),
            Some(Change::Remove { member }) => (member, "role", json!(Role::Removed)),
            Some(Change::Tier { member, tier }) => (member, "tier", json!(tier)),
        };
        let path = format!("{members}/{}/{field}", encode(&member));
        api.print_one(api.call(Method::PUT, &path, &json!({ field: value })).await?, FIELDS)
    }
}
