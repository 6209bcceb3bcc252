//! `remit inspect`: what an agent can do.

use std::path::PathBuf;

use anyhow::Result;
use remit_definition::{Agent, Grant, wit};
use remit_service::insight::authority::{self, describe};
use serde_json::json;

use crate::Exit;
use crate::session::Session;
use crate::source::{self, Examined};
use crate::terminal::{BOLD, DIM, line, out, print_json, table};

#[derive(clap::Args)]
pub struct Inspect {
    /// A built component, a definition, or the folder that holds one
    #[arg(default_value = ".")]
    file: PathBuf,
}

impl Inspect {
    pub fn execute(self, session: &Session) -> Result<Exit> {
        let config = session.config()?;
        let Examined { agent, digest, team, .. } = source::examine(&self.file, &config)?;
        let (definition, catalog) = (agent.definition(), config.catalog());
        let meanings = |agent: &Agent| {
            let meaning = |grant: &Grant| [grant.import.clone(), describe(&grant.capability, agent, &catalog)];
            agent.grants().iter().map(meaning).collect::<Vec<_>>().into_iter()
        };
        let listed = |agent| {
            Vec::from_iter(meanings(agent).map(|[import, meaning]| json!({ "import": import, "meaning": meaning })))
        };
        if session.json {
            print_json(&json!({
                "agent": agent.id(),
                "version": definition.version(),
                "digest": digest,
                "imports": agent.imports().collect::<Vec<_>>(),
                "grants": listed(&agent),
                "reachable": Vec::from_iter(team.iter().map(|member| {
                    json!({ "agent": member.id(), "version": member.definition().version(), "grants": listed(member) })
                })),
                "decision_scope": definition.authority().scope(),
                "budgets": agent.budgets(),
                "world": wit::world(&agent),
                "definition": definition,
            }))?;
            return Ok(Exit::Done);
        }

        let digest = digest.map(|digest| format!("  {DIM}{digest}{DIM:#}")).unwrap_or_default();
        out!("{BOLD}{} {}{BOLD:#}{digest}", line(agent.id()), line(definition.version()));
        definition.purpose.mission.iter().for_each(|mission| out!("{}", line(mission)));
        section("It can do this, and nothing else", meanings(&agent));
        for member in &team {
            section(
                &line(format_args!("Through {} {}, it can", member.id(), member.definition().version())),
                meanings(member).skip(1),
            );
        }
        section("Authority", authority::terms(&agent).into_iter());
        section("Each run may use", authority::budgets(&agent, config.ceilings()).into_iter());
        out!("\n{}", wit::world(&agent).trim_end());
        Ok(Exit::Done)
    }
}

fn section(title: &str, rows: impl Iterator<Item = [String; 2]>) {
    out!("\n{BOLD}{title}{BOLD:#}");
    table(&rows.map(|row| row.map(line)).collect::<Vec<_>>()).for_each(|row| out!("  {row}"));
}
