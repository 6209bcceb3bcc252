//! `remit check`: what is wrong with definitions.

use std::path::PathBuf;

use anyhow::Result;
use remit_build::{WORLD_FILE, world_file};
use remit_definition::{Agent, Diagnostic, Loaded, Purpose, Severity, ToolGrant, read_text, suggestion};
use remit_service::Config;
use serde_json::json;

use crate::session::Session;
use crate::source::{self, Examined};
use crate::terminal::{self, BAD, GOOD, count, line, out, print_json, warn};
use crate::{Exit, diagnostics};

#[derive(clap::Args)]
pub struct Check {
    /// Definitions, or folders that hold one each
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also hold Markdown agents to the conventions of Soul, Duties and Workflow
    #[arg(long)]
    strict: bool,
}

impl Check {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let config = session.config()?;
        config.policy()?;
        let (mut exit, mut reports) = (Exit::Done, Vec::new());
        for path in &self.files {
            let mut loaded = match source::load(path, &config, if self.strict { Purpose::Lint } else { Purpose::Check })
            {
                Ok(loaded) => loaded,
                Err(error) => {
                    terminal::error(&error);
                    let diagnostic = json!({ "severity": Severity::Error, "message": format!("{error:#}") });
                    reports
                        .push(json!({ "file": path.display().to_string(), "ok": false, "diagnostics": [diagnostic] }));
                    exit = Exit::Refused;
                    continue;
                }
            };
            check_cast(&mut loaded, &config);
            exit = exit.max(Exit::done_if(loaded.agent.is_some()));
            warn_of_stale_world(&loaded);
            warn_of_missing_operations(&mut loaded, &config);
            if session.json {
                reports.push(json!({
                    "file": loaded.path.display().to_string(),
                    "ok": loaded.agent.is_some(),
                    "agent": loaded.agent.as_ref().map(|agent| agent.id()),
                    "imports": loaded.agent.as_ref().map(|agent| agent.imports().collect::<Vec<_>>()),
                    "diagnostics": loaded.diagnostics,
                }));
            } else {
                show(&loaded);
            }
        }
        if session.json {
            print_json(&json!({ "ok": exit == Exit::Done, "files": reports }))?;
        }
        Ok(exit)
    }
}

/// A workflow is judged with its agents, whose roles it depends on.
fn check_cast(loaded: &mut Loaded, config: &Config) {
    let Some(agent) = loaded.agent.clone().filter(|agent| agent.manifest().workflow.is_some()) else { return };
    let first = Examined { agent, digest: None, left_out: Vec::new(), team: Vec::new() };
    if let Err(error) = source::with_team(&loaded.path, first, config) {
        loaded.diagnostics.insert(0, Diagnostic::error(format!("{error:#}")));
        loaded.agent = None;
    }
}

fn show(loaded: &Loaded) {
    diagnostics::show(loaded, Severity::Note);
    let path = line(loaded.path.display());
    match &loaded.agent {
        Some(agent) => {
            out!("{GOOD}ok{GOOD:#}     {path}: {}, {}", line(agent.id()), count(agent.grants().len() as u64, "import"))
        }
        None => {
            let errors = loaded.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
            out!("{BAD}failed{BAD:#} {path}: {}", count(errors as u64, "error"));
        }
    }
}

/// A tool that this instance lacks may be another's, but an operation that its tool lacks is most likely misspelt.
fn warn_of_missing_operations(loaded: &mut Loaded, config: &Config) {
    let catalog = config.catalog();
    for (_, ToolGrant { tool, operation, .. }) in loaded.agent.iter().flat_map(Agent::tools) {
        if let Some(known) = catalog.tools.get(tool).filter(|known| !known.contains_key(operation)) {
            let help = match suggestion(operation, known.keys().map(String::as_str)) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => "`remit tools` lists them".into(),
            };
            let message = format!("`{tool}` has no operation `{operation}` here, so a run would be refused");
            loaded.diagnostics.push(Diagnostic::warning(message).help(help));
        }
    }
}

/// Reviewers read the committed world, so it must not lag behind the definition.
fn warn_of_stale_world(loaded: &Loaded) {
    let path = loaded.folder().join(WORLD_FILE);
    if let Some(agent) = loaded.agent.as_ref().filter(|agent| agent.has_project() && path.is_file())
        && !std::fs::File::open(&path).and_then(read_text).is_ok_and(|text| text == world_file(agent))
    {
        warn(format_args!("{} no longer matches the definition; `remit build` rewrites it", path.display()));
    }
}
