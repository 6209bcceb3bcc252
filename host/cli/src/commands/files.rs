//! `remit files`: your workspace in a project, and each memory tier's reference documents.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use axum::body::to_bytes;
use axum::http::Method;
use remit_definition::read_limited;
use remit_service::files::MAX_FILE_BYTES;

use super::operate::client::{Client, encode};
use crate::terminal::warn;

const BYTES: &str = "application/octet-stream";

#[derive(clap::Args)]
pub struct Files {
    #[command(subcommand)]
    action: Action,
    /// `workspace`, or a memory tier for its reference documents
    #[arg(long, global = true, default_value = "workspace")]
    mount: String,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the files, at any depth
    List,
    /// Store a file
    Put {
        file: PathBuf,
        /// Its path in the mount [default: its name]
        path: Option<String>,
    },
    /// Write a file to standard output, as it is
    Get { path: String },
    /// Remove a file or an empty directory
    Remove { path: String },
}

impl Files {
    pub async fn execute(self, api: &Client<'_>) -> Result<()> {
        let mount = match self.mount.as_str() {
            "workspace" => format!("{}/workspace", api.project().await?),
            tier => format!("{}/documents/{}", api.project().await?, encode(tier)),
        };
        let send = async |method, path: &str, body| {
            api.send(method, &format!("{mount}/file?path={}", encode(path)), BYTES, body).await
        };
        match self.action {
            Action::List => {
                let listing = api.get(&format!("{mount}?glob=*")).await?;
                if listing["truncated"] == true {
                    warn("there are more files than can be listed");
                }
                api.print_all(listing["entries"].as_array().map_or(&[], Vec::as_slice), ["path", "kind", "size"])
            }
            Action::Put { file, path } => {
                let contents = File::open(&file).and_then(|file| read_limited(file, MAX_FILE_BYTES));
                let path = path.unwrap_or_else(|| file.file_name().unwrap_or_default().display().to_string());
                send(Method::PUT, &path, contents.with_context(|| file.display().to_string())?).await.map(drop)
            }
            Action::Get { path } => {
                let body = send(Method::GET, &path, Vec::new()).await?.into_body();
                Ok(std::io::stdout().write_all(&to_bytes(body, MAX_FILE_BYTES as usize).await?)?)
            }
            Action::Remove { path } => send(Method::DELETE, &path, Vec::new()).await.map(drop),
        }
    }
}
