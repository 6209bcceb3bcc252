//! `remit tools`: what this instance's tools offer, and whether that is still what the operator accepted.

mod import;
mod listing;

use anyhow::{Context, Result, ensure};
use futures_util::future::join_all;
use remit_connect::Kind;
use remit_service::Config;

use crate::Exit;
use crate::session::{Session, block_on};
use crate::terminal::{line, out, print_json};
use listing::Listing;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Tools {
    #[command(subcommand)]
    command: Option<Command>,
    /// Only this tool, or TOOL/OPERATION with its schemas
    #[arg(value_name = "TOOL")]
    name: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Pin what an MCP server now offers, once you have read how it has changed
    Accept {
        /// All of one server, or TOOL/OPERATION
        #[arg(value_name = "TOOL")]
        name: String,
        /// As `remit tools` showed it
        digest: String,
    },
    /// Draft an HTTP tool from an OpenAPI document, for you to classify
    Import(import::Import),
}

impl Tools {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        match self.command {
            None => list(session, self.name.as_deref()),
            Some(Command::Accept { name, digest }) => accept(session, &name, &digest),
            Some(Command::Import(command)) => command.execute(session),
        }
    }
}

/// The tool that `name` means, as the config spells it, and its operation if it names one.
fn find<'a>(config: &'a Config, name: &'a str) -> Result<(&'a str, Kind, Option<&'a str>)> {
    let (tool, operation) = name.trim().split_once('/').map_or((name.trim(), None), |(tool, rest)| (tool, Some(rest)));
    let found =
        config.tools().filter(|(each, _)| each.eq_ignore_ascii_case(tool)).max_by_key(|(each, _)| *each == tool);
    let (tool, config) = found.with_context(|| format!("the config has no [tools.{tool}]"))?;
    Ok((tool, config.kind, operation.filter(|operation| *operation != "*")))
}

fn list(session: &Session, name: Option<&str>) -> Result<Exit> {
    let (config, project) = (session.config()?, session.project_here()?);
    let chosen = name.map(|name| find(&config, name)).transpose()?;
    let tools = config.tools().filter(|(tool, _)| chosen.is_none_or(|(chosen, ..)| chosen == *tool));
    let listings = tools.map(|(name, _)| Listing::take(&config, &project, name));
    let mut listings = block_on(async { Ok(join_all(listings).await) })?;
    let operation = chosen.and_then(|(.., operation)| operation);
    if let (Some(operation), [listing]) = (operation, listings.as_mut_slice()) {
        listing.keep_only(operation)?;
    }
    if session.json {
        print_json(&listings)?;
    } else if listings.is_empty() {
        out!(
            "This instance has no tools. Bind one under [tools.NAME] in {}.",
            session.locations.config_file()?.display()
        );
    } else {
        listings.iter().for_each(|listing| listing.print(operation.is_some()));
    }
    Ok(Exit::done_if(listings.iter().all(Listing::is_sound)))
}

fn accept(session: &Session, name: &str, digest: &str) -> Result<Exit> {
    let (config, project) = (session.config()?, session.project_here()?);
    let (tool, kind, operation) = find(&config, name)?;
    ensure!(kind == Kind::Mcp, "`{tool}` is not an MCP server, so it has no pins");
    let mut survey = block_on(config.survey(&project, tool)).with_context(|| format!("tool `{tool}`"))?;
    ensure!(
        survey.digest().eq_ignore_ascii_case(digest.trim()),
        "that is not the digest of what `{tool}` now offers; read `remit tools {tool}` again"
    );
    if let Some(operation) = operation {
        ensure!(survey.changes().contains_key(operation), "`{tool}` has no operation `{operation}`");
    }
    let accepted = survey.accept(|each| operation.is_none_or(|operation| operation == each))?;
    match (session.json, accepted.is_empty()) {
        (true, _) => print_json(&serde_json::json!({ "tool": tool, "accepted": accepted }))?,
        (_, true) => out!("Nothing differs from its pin."),
        (_, false) => {
            out!("Accepted {}. A running server takes this up when its config is reloaded.", line(accepted.join(", ")))
        }
    }
    Ok(Exit::Done)
}
