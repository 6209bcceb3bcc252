//! `remit usage`, `reload`, `backup` and `restored`: looking after an instance.

use std::path::PathBuf;

use anyhow::Result;
use axum::http::Method;
use remit_journal::Time;
use serde_json::json;

use super::client::Client;
use crate::session::Session;
use crate::terminal::{line, out, print_json};

#[derive(clap::Args)]
pub struct Usage {
    /// Only runs that started since: 2027-01-01, 2027-01-01T08:00:00Z or 30d
    #[arg(long, value_name = "TIME")]
    since: Option<Time>,
    /// Only runs that started before
    #[arg(long, value_name = "TIME")]
    until: Option<Time>,
}

#[derive(clap::Args)]
pub struct Backup {
    /// The file to create
    file: PathBuf,
}

impl Usage {
    pub async fn execute(self, api: &Client<'_>) -> Result<()> {
        let is_for_all = api.session.project.is_none() && api.get("/v1/me").await?["project"].is_null();
        let scope = if is_for_all { "/v1/instance".into() } else { api.project().await? };
        let [since, until] = [self.since, self.until].map(|time| time.map(|time| time.to_string()));
        let rows =
            api.list(&format!("{scope}/usage"), &[("since", since.as_deref()), ("until", until.as_deref())]).await?;
        api.print_all(&rows, ["month", "project", "agent", "runs", "tokens", "usd"])
    }
}

pub async fn reload(api: &Client<'_>) -> Result<()> {
    anyhow::ensure!(api.session.url.is_some(), "say which server with --url, or send it SIGHUP");
    api.send(Method::POST, "/v1/instance/reload", "application/json", Vec::new()).await?;
    anstream::eprintln!("The server has read its config again.");
    Ok(())
}

impl Backup {
    pub fn execute(self, session: &Session) -> Result<()> {
        session.with_store(async |store| store.back_up(&self.file).await)?;
        let file = self.file.display().to_string();
        if session.json {
            print_json(&json!({ "file": file }))?
        } else {
            out!("{}", line(file))
        }
        Ok(())
    }
}

pub fn restored(session: &Session) -> Result<()> {
    session.with_store(async |store| store.note_restore().await.map(drop))?;
    anstream::eprintln!("Each unfinished run now goes on only when a person says so.");
    Ok(())
}
