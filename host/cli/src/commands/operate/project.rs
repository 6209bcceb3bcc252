//! `remit project`: creating projects, and what the instance's owner decides for each.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use axum::http::Method;
use futures_util::StreamExt;
use serde_json::json;

use super::client::{Client, project_path};
use crate::terminal::{line, out, print_json};

const PROJECTS: &str = "/v1/instance/projects";
const FIELDS: [&str; 6] = ["name", "tier", "suspended", "created_at", "stored_bytes", "enabled"];

#[derive(clap::Subcommand)]
pub enum Project {
    /// Create a project, with its first agents
    Create {
        name: String,
        /// A tool or model route that it may use; it gets none by default
        #[arg(long, value_name = "TOOL_OR_MODEL", value_delimiter = ',')]
        enable: Vec<String>,
        /// The tier of its members [default: standard]
        #[arg(long)]
        tier: Option<String>,
    },
    /// List the projects
    List,
    /// Show a project
    Show { name: String },
    /// List the changes that were made to a project, and by whom
    History { name: String },
    /// Let a project use tools or model routes
    Enable(Uses),
    /// Take tools or model routes from a project
    Disable(Uses),
    /// Set the tier of those members who have none of their own
    Tier { name: String, tier: String },
    /// Shut a project's members out
    Suspend { name: String },
    /// Let them back in
    Resume { name: String },
    /// Write all of a project to a tar archive
    Export {
        name: String,
        /// Where to write it
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Erase a suspended project's content for good
    Erase {
        name: String,
        /// Confirm that this cannot be undone
        #[arg(long)]
        yes: bool,
    },
}

#[derive(clap::Args)]
pub struct Uses {
    name: String,
    #[arg(required = true, value_name = "TOOL_OR_MODEL", value_delimiter = ',')]
    uses: Vec<String>,
}

impl Project {
    pub async fn execute(self, api: &Client<'_>) -> Result<()> {
        let (name, change) = match self {
            Self::Create { name, enable, tier } => {
                let new = json!({ "name": name, "enable": enable, "tier": tier });
                return api.print_one(api.post(PROJECTS, &new).await?, FIELDS);
            }
            Self::List => return api.print_all(&api.list(PROJECTS, &[]).await?, FIELDS),
            Self::Show { name } => return api.print_one(api.get(&project_path(&name)).await?, FIELDS),
            Self::History { name } => {
                let records = api.list(&format!("{}/commands", project_path(&name)), &[]).await?;
                return api.print_all(&records, ["at", "actor", "body"]);
            }
            Self::Export { name, output } => return export(api, &name, &output).await,
            Self::Erase { name, yes } => {
                ensure!(yes, "erasing cannot be undone; export the project if you need it, then add --yes");
                api.send(Method::POST, &format!("{}/erase", project_path(&name)), "application/json", Vec::new())
                    .await?;
                return api.print_one(json!({ "erased": name }), ["erased"]);
            }
            Self::Enable(Uses { name, uses }) => (name, json!({ "enable": uses })),
            Self::Disable(Uses { name, uses }) => (name, json!({ "disable": uses })),
            Self::Tier { name, tier } => (name, json!({ "tier": tier })),
            Self::Suspend { name } => (name, json!({ "suspended": true })),
            Self::Resume { name } => (name, json!({ "suspended": false })),
        };
        api.print_one(api.call(Method::PATCH, &project_path(&name), &change).await?, FIELDS)
    }
}

/// The file is private, and takes its name only once it is whole.
async fn export(api: &Client<'_>, name: &str, output: &Path) -> Result<()> {
    let shown = output.display().to_string();
    let unwritable = || format!("cannot write {shown}");
    // Renaming would replace a device or a pipe with a file.
    ensure!(!output.exists() || output.is_file(), "{shown} is not a regular file");
    let mut file = tempfile::NamedTempFile::new_in(output.parent().unwrap_or(output)).with_context(unwritable)?;
    let reply =
        api.send(Method::GET, &format!("{}/export", project_path(name)), "application/json", Vec::new()).await?;
    let mut chunks = reply.into_body().into_data_stream();
    while let Some(chunk) = chunks.next().await {
        file.write_all(&chunk.context("the export was cut short")?).with_context(unwritable)?;
    }
    file.as_file().sync_all().with_context(unwritable)?;
    file.persist(output).with_context(unwritable)?;
    if api.session.json {
        print_json(&json!({ "project": name, "file": shown }))?
    } else {
        out!("{}", line(&shown))
    }
    Ok(())
}
