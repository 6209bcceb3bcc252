//! `remit memory`: what agents remember, and a person's say in it.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use remit_definition::read_utf8;
use remit_store::memory::State;
use serde_json::{Map, Value, json};

use super::operate::client::{Client, encode};
use crate::terminal::{count, excerpt, out, print_json, unquoted};

const MAX_IMPORT_BYTES: u64 = 48 << 20;

#[derive(clap::Args)]
pub struct Memory {
    #[command(subcommand)]
    action: Action,
    /// The tier
    #[arg(long, global = true)]
    tier: Option<String>,
    /// Who or what the records are about
    #[arg(long, global = true, value_name = "NAME")]
    subject: Option<String>,
    /// The agent that formed them
    #[arg(long, global = true, value_name = "ID")]
    agent: Option<String>,
    /// The session that they were formed in
    #[arg(long, global = true, value_name = "NAME")]
    session: Option<String>,
    /// The tenant, as in `remit run --tenant`
    #[arg(long, global = true, value_name = "NAME")]
    tenant: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List records, the latest first
    List {
        /// `held` lists the proposals that wait for a person
        #[arg(long, default_value = "committed", value_parser = State::WORDS)]
        state: String,
        /// How many to list
        #[arg(short = 'n', long, default_value_t = 50)]
        limit: usize,
    },
    /// Search as an agent would
    Search {
        /// Plain text
        #[arg(allow_hyphen_values = true)]
        query: String,
        /// How many to give of each tier
        #[arg(short = 'n', long, default_value_t = 10)]
        limit: u32,
    },
    /// Commit the records in a file of JSON lines, all or none; the options fill in what a line omits
    Import { file: PathBuf },
    /// Commit proposals
    Commit {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Turn proposals down
    Reject {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        /// Why
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Erase a record, or all about a --subject, and the payloads of the runs that held it
    Forget { id: Option<String> },
    /// Remove a session's working memory
    EndSession { name: String },
    /// Give records the vectors that they lack, after a change of model or an outage
    Embed,
}

impl Memory {
    pub async fn execute(self, api: &Client<'_>) -> Result<()> {
        let path = format!("{}/memory", api.project().await?);
        let Self { action, tier, subject, agent, session, tenant } = &self;
        let named = [("tier", tier), ("subject", subject), ("agent", agent), ("session", session), ("tenant", tenant)];
        let named = named.map(|(name, value)| (name, value.as_deref()));
        let is_by_id = matches!(action, Action::Commit { .. } | Action::Reject { .. } | Action::Forget { id: Some(_) });
        if let Some((name, _)) = named.iter().find(|(_, value)| value.is_some()) {
            anyhow::ensure!(!is_by_id, "an id says which record is meant, so leave out --{name}");
            anyhow::ensure!(
                !matches!(action, Action::Embed),
                "`embed` covers the whole project, so leave out --{name}"
            );
        }
        let mut whose = json!({ "subject": subject, "agent": agent, "session": session, "tenant": tenant });
        let decide = async |ids: &[String], verb: &str, body: Value| {
            let mut decided = Vec::new();
            for id in ids {
                decided.push(api.post(&format!("{path}/{}/{verb}", encode(id)), &body).await?);
            }
            show(api, decided)
        };
        let (reply, nouns): (_, &[_]) = match action {
            Action::List { state, limit } => {
                return show(
                    api,
                    api.list_first(*limit, &path, &[&named[..], &[("state", Some(state.as_str()))]].concat()).await?,
                );
            }
            Action::Search { query, limit } => {
                let limit = limit.to_string();
                let filters = [&named[..], &[("query", Some(query.as_str())), ("limit", Some(&limit))]].concat();
                return show(api, api.list(&format!("{path}/search"), &filters).await?);
            }
            Action::Commit { ids } => return decide(ids, "commit", Value::Null).await,
            Action::Reject { ids, reason } => return decide(ids, "reject", json!({ "reason": reason })).await,
            Action::Import { file } => {
                let records = read_lines(file, &named).with_context(|| file.display().to_string())?;
                (
                    api.post(&path, &json!({ "records": records })).await?,
                    &[("imported", "Imported", "record"), ("duplicates", "Passed over", "duplicate")],
                )
            }
            Action::Forget { id } => {
                anyhow::ensure!(
                    tier.is_none() && id.is_some() != subject.is_some(),
                    "give a record's id or a --subject, and no --tier"
                );
                let reply = match id {
                    Some(id) => api.post(&format!("{path}/{}/forget", encode(id)), &Value::Null).await?,
                    None => api.post(&format!("{path}/forget"), &whose).await?,
                };
                (reply, &[("records", "Forgot", "record"), ("runs", "Erased the payloads of", "run")])
            }
            Action::EndSession { name } => {
                whose["session"] = name.as_str().into();
                (api.post(&format!("{path}/end-session"), &whose).await?, &[("removed", "Removed", "value")])
            }
            Action::Embed => {
                (api.post(&format!("{path}/embed"), &Value::Null).await?, &[("embedded", "Embedded", "record")])
            }
        };
        if api.session.json {
            return Ok(print_json(&reply)?);
        }
        for (field, verb, noun) in nouns {
            let number = reply[field].as_array().map(|items| items.len() as u64).or(reply[field].as_u64());
            out!("{verb} {}.", count(number.unwrap_or_default(), noun));
        }
        Ok(())
    }
}

fn read_lines(file: &Path, defaults: &[(&str, Option<&str>)]) -> Result<Vec<Map<String, Value>>> {
    let text = read_utf8(File::open(file)?, MAX_IMPORT_BYTES)?;
    let records = serde_json::Deserializer::from_str(&text).into_iter::<Map<_, _>>();
    let records = records.map(|record| {
        let defaults = defaults.iter().filter_map(|(name, value)| Some(((*name).to_owned(), Value::from((*value)?))));
        let fields = record.context("each record is one JSON object")?.into_iter();
        Ok(defaults.chain(fields.filter(|(name, value)| name == "value" || !value.is_null())).collect())
    });
    records.collect()
}

fn show(api: &Client<'_>, mut records: Vec<Value>) -> Result<()> {
    for record in records.iter_mut().filter(|_| !api.session.json) {
        let said = ["source", "relation", "target", "text", "value", "reason"].map(|field| &record[field]);
        let said = said.into_iter().filter(|value| !value.is_null()).map(unquoted);
        record["content"] = excerpt(said.collect::<Vec<_>>().join(" ").as_bytes(), 100).into();
    }
    api.print_all(&records, ["id", "tier", "state", "subject", "key", "content"])
}
