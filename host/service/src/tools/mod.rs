//! The operator's tools as one project has them, and what servers and components say that they offer.

mod components;
mod pins;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use remit_connect::{Kind, ToolConfig};
use remit_definition::{Agent, Signatures};

use crate::config::Config;
pub use pins::Survey;

impl Config {
    /// The tools, by name.
    pub fn tools(&self) -> impl Iterator<Item = (&String, &ToolConfig)> {
        self.tools.iter()
    }

    /// Where the paths in the config start from.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Gives each tool the operations that its pins or its component have. Opens no connection.
    pub(crate) fn read_offers(&mut self, private: &[PathBuf]) -> Result<()> {
        let mut tools = std::mem::take(&mut self.tools);
        for (name, tool) in &mut tools {
            let offered = match tool.kind {
                Kind::Mcp => self.pins(name),
                Kind::Component => components::functions(tool, &self.folder, private),
                _ => continue,
            };
            tool.offered = offered.with_context(|| format!("[tools.{name}]"))?;
        }
        self.tools = tools;
        Ok(())
    }

    /// The tool `name`, with `project`'s own credentials, and its pins as they now stand.
    pub fn tool_of(&self, project: &str, name: &str) -> Result<ToolConfig> {
        let mut tool = self.tools.get(name).with_context(|| format!("this instance has no tool `{name}`"))?.clone();
        for (key, source) in self.projects.get(project).iter().flat_map(|project| &project.credentials) {
            let (owner, which) =
                key.split_once('/').map_or((key.as_str(), None), |(owner, which)| (owner, Some(which)));
            if owner == name {
                tool.replace_credential(which, source).with_context(|| format!("`{key}`"))?;
            }
        }
        if tool.kind == Kind::Mcp {
            tool.offered = self.pins(name)?;
        }
        Ok(tool)
    }

    /// The signatures of those of `agent`'s operations that this instance has.
    pub fn signatures(&self, agent: &Agent) -> Result<Signatures> {
        let known = agent.tools().filter_map(|(import, grant)| {
            let signature = self.tools.get(&grant.tool)?.signature(&grant.operation, &self.folder).transpose()?;
            Some(signature.map(|signature| (import.to_owned(), signature)))
        });
        known.collect()
    }
}
