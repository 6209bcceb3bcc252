//! The arguments that `remit run` and `remit mcp` share, and what they make of a run.

use std::path::{PathBuf, absolute};

use anyhow::Result;
use remit_service::{Caller, Options, Pins};

use crate::session::operator_name;

#[derive(clap::Args)]
pub struct Choices {
    /// The model: PROVIDER/NAME, such as anthropic/NAME or ollama/NAME, or a route in the config
    #[arg(long, env = "REMIT_MODEL", value_name = "MODEL")]
    pub model: Option<String>,
    /// Let an agent that is granted the shell run commands, confined to the workspace
    #[arg(long, conflicts_with = "tenant")]
    pub allow_shell: bool,
    /// The directory to mount as the agent's workspace
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Run as this tenant, whose workspace is storage of its own and never a host path
    #[arg(long, value_name = "NAME", conflicts_with = "workspace")]
    pub tenant: Option<String>,
    /// Who or what the run is about, such as a customer: whose memory it uses
    #[arg(long, value_name = "NAME")]
    pub subject: Option<String>,
    /// The session that the run is part of, for memory [default: the run alone]
    #[arg(long, value_name = "NAME")]
    pub session: Option<String>,
    /// End as `blocked` where the run would wait for a person
    #[arg(long)]
    pub no_wait: bool,
}

impl Choices {
    pub fn has_workspace(&self) -> bool {
        self.workspace.is_some() || self.tenant.is_some()
    }

    pub fn options(&self, team: Pins) -> Options {
        Options {
            model: self.model.clone(),
            allow_shell: self.allow_shell,
            no_wait: self.no_wait,
            subject: self.subject.clone(),
            session: self.session.clone(),
            team,
            ..Options::default()
        }
    }

    /// Who starts the run of an agent that is made of `sources`.
    pub fn caller(&self, sources: &[PathBuf]) -> Result<Caller> {
        Ok(match &self.tenant {
            Some(name) => Caller::Tenant(name.clone()),
            // In full, so that a follow-up from another directory means the same places.
            None => Caller::Operator {
                name: operator_name(),
                workspace: self.workspace.as_ref().map(absolute).transpose()?,
                sources: sources.iter().map(absolute).collect::<Result<_, _>>()?,
            },
        })
    }
}
