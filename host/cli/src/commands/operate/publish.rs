//! `remit publish`: an agent, into a project's registry or the instance's.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use axum::http::Method;
use remit_definition::{Agent, Loaded, Purpose, is_definition, read_text};
use remit_service::evaluation::CASES_FOLDER;
use serde_json::{Map, Value, json};

use super::registry::FIELDS;
use super::{Scope, client};
use crate::commands::test::suites;
use crate::session::Session;
use crate::source;
use crate::terminal::warn;

#[derive(clap::Args)]
pub struct Publish {
    /// A definition, the folder that holds it, or a built component
    path: PathBuf,
    #[command(flatten)]
    scope: Scope,
}

impl Publish {
    pub fn execute(self, session: &Session) -> Result<()> {
        let config = session.config()?;
        let loaded =
            is_definition(&self.path).then(|| source::load(&self.path, &config, Purpose::Check)).transpose()?;
        // A build would also complain of the references that only the instance can resolve.
        if let Some(faulty) = loaded.as_ref().filter(|loaded| loaded.agent.is_none()) {
            source::agent_of(faulty)?;
        }
        let path = loaded.as_ref().map_or(&self.path, |loaded| &loaded.path).clone();
        // The instance builds what it can, since it is its tools and prompts that a definition names.
        let (route, media_type, body) = match loaded.filter(|loaded| is_text(loaded, session)) {
            Some(loaded) => ("agents", "application/json", text_with_files(&loaded)?),
            None => {
                let package = source::package(&self.path, &config)?.package;
                match named_suites(&path, package.agent())? {
                    files if files.is_empty() => ("components", "application/octet-stream", package.bytes().to_vec()),
                    files => {
                        let body = json!({ "component": const_hex::encode(package.bytes()), "files": files });
                        ("components", "application/json", body.to_string().into())
                    }
                }
            }
        };
        session.with_client(async |api| {
            let path = format!("{}/{route}", self.scope.path(api).await?);
            let entry: Value = client::json(api.send(Method::POST, &path, media_type, body).await?).await?;
            entry["warnings"].as_array().into_iter().flatten().filter_map(|warning| warning.as_str()).for_each(warn);
            api.print_one(entry, FIELDS)
        })
    }
}

/// Whether the definition's text and the files beside it are all that there is to this agent.
fn is_text(loaded: &Loaded, session: &Session) -> bool {
    let is_plain = |agent: &Agent| agent.definition().code.is_none() && agent.manifest().opening.is_none();
    session.tools.is_none() && loaded.agent.as_ref().is_some_and(is_plain)
}

/// The suites that the agent at `path` names. The instance runs them, and refuses where one is missing.
fn named_suites(path: &Path, agent: &Agent) -> Result<Map<String, Value>> {
    let named = &agent.definition().observability.eval_suite_ids;
    let mut found = if named.is_empty() { Default::default() } else { suites::of(path, agent.id())? };
    found.retain(|id, _| named.iter().any(|name| name.trim().to_lowercase() == *id));
    found.iter().map(|(id, file)| Ok((format!("{CASES_FOLDER}/{id}.yaml"), suites::read(file)?.into()))).collect()
}

fn text_with_files(loaded: &Loaded) -> Result<Vec<u8>> {
    let mut files = loaded.agent.as_ref().map_or(Ok(Map::new()), |agent| named_suites(&loaded.path, agent))?;
    for path in loaded.sources.iter().filter(|path| **path != loaded.path && path.is_file()) {
        if let Ok(name) = path.strip_prefix(loaded.folder()) {
            files.insert(name.display().to_string(), read_text(File::open(path)?)?.into());
        }
    }
    let name = loaded.path.file_name().unwrap_or_default().to_string_lossy();
    Ok(json!({ "name": name, "text": loaded.text, "files": files }).to_string().into())
}
