//! `remit agents` and `remit prompts`: what is published, and its versions.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use remit_definition::read_text;
use serde_json::{Value, json};

use super::Scope;
use super::client::{Client, encode};

pub const FIELDS: [&str; 6] = ["key", "version", "id", "scope", "status", "published_at"];

#[derive(clap::Args)]
pub struct Agents {
    #[command(subcommand)]
    command: Option<Versions>,
    /// List only those with this capability tag
    #[arg(long, global = true)]
    tag: Option<String>,
    /// List only those that handle this class of task
    #[arg(long, global = true, value_name = "CLASS")]
    task: Option<String>,
    /// List only those with an import that starts so, such as tool:payments
    #[arg(long, global = true, value_name = "PREFIX")]
    import: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
pub struct Prompts {
    #[command(subcommand)]
    command: Option<PromptCommand>,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Subcommand)]
enum PromptCommand {
    /// Publish a file as the next version of what prompt://KEY means
    Publish {
        key: String,
        file: PathBuf,
        /// A {{NAME}} in it that each run's context fills
        #[arg(long, value_name = "NAME", value_delimiter = ',')]
        placeholder: Vec<String>,
    },
    #[command(flatten)]
    Versions(Versions),
}

#[derive(Default, clap::Subcommand)]
enum Versions {
    /// List the active versions, as is done by default
    #[default]
    List,
    /// List every version of a key, newest first
    History { key: String },
    /// Archive a version, given by its id or as its key's active one
    Archive { version: String },
    /// Make a version its key's active one
    Activate { id: String },
}

impl Agents {
    pub async fn execute(self, api: &Client<'_>) -> Result<()> {
        let filters =
            [("tag", self.tag.as_deref()), ("task", self.task.as_deref()), ("import", self.import.as_deref())];
        self.command
            .unwrap_or_default()
            .execute(api, &format!("{}/agents", self.scope.path(api).await?), &filters)
            .await
    }
}

impl Prompts {
    pub async fn execute(self, api: &Client<'_>) -> Result<()> {
        let path = format!("{}/prompts", self.scope.path(api).await?);
        match self.command.unwrap_or(PromptCommand::Versions(Versions::List)) {
            PromptCommand::Versions(command) => command.execute(api, &path, &[]).await,
            PromptCommand::Publish { key, file, placeholder } => {
                let content = File::open(&file).and_then(read_text).with_context(|| file.display().to_string())?;
                let new = json!({ "key": key, "content": content, "placeholders": placeholder });
                api.print_one(api.post(&path, &new).await?, FIELDS)
            }
        }
    }
}

impl Versions {
    async fn execute(self, api: &Client<'_>, path: &str, filters: &[(&str, Option<&str>)]) -> Result<()> {
        let is_filtered = filters.iter().any(|(_, value)| value.is_some());
        ensure!(!is_filtered || matches!(self, Self::List), "--tag, --task and --import apply only to the list");
        let of = |name: &str, action: &str| format!("{path}/{}/{action}", encode(name));
        match self {
            Self::List => api.print_all(&api.list(path, filters).await?, FIELDS),
            Self::History { key } => api.print_all(&api.list(&of(&key, "versions"), &[]).await?, FIELDS),
            Self::Archive { version } => api.print_one(api.post(&of(&version, "archive"), &Value::Null).await?, FIELDS),
            Self::Activate { id } => api.print_one(api.post(&of(&id, "activate"), &Value::Null).await?, FIELDS),
        }
    }
}
