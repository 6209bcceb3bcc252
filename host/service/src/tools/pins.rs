//! The descriptions and schemas that the operator has accepted from each MCP server, in files beside the config.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use remit_connect::{Change, Kind, Offered, Place, read_json};
use remit_definition::Agent;
use remit_journal::Digest;

use crate::config::Config;
use crate::insight::text::encode;

/// What a server offers now, beside its pins.
pub struct Survey {
    /// What it offers.
    pub offered: Offered,
    /// What is pinned.
    pub pinned: Offered,
    /// Whether the server has just been met, and so pinned whole.
    pub is_first: bool,
    /// The operations that the config has an entry for.
    declared: Vec<String>,
    file: PathBuf,
}

impl Survey {
    /// Each operation that the server, the pins or the config has, with how it differs from its pin.
    pub fn changes(&self) -> BTreeMap<String, Option<Change>> {
        let names: BTreeSet<&String> = self.offered.keys().chain(self.pinned.keys()).chain(&self.declared).collect();
        let change = |name: &String| (name.clone(), Change::between(self.pinned.get(name), self.offered.get(name)));
        names.into_iter().map(change).collect()
    }

    /// Stands for all that the server now offers, so that what is accepted is what was read.
    pub fn digest(&self) -> String {
        Digest::of(&serde_json::to_vec(&self.offered).expect("JSON serialises")).hex()[..32].into()
    }

    /// Pins the `chosen` operations as they now are, and gives those of them that differed.
    pub fn accept(&mut self, chosen: impl Fn(&String) -> bool) -> Result<Vec<String>> {
        let mut names: Vec<String> = self.changes().into_keys().filter(chosen).collect();
        names.retain(|name| self.pinned.get(name) != self.offered.get(name));
        for name in &names {
            self.pinned.remove(name);
            self.pinned.extend(self.offered.get(name).map(|signature| (name.clone(), signature.clone())));
        }
        self.save().with_context(|| format!("cannot write {}", self.file.display())).map(|()| names)
    }

    fn save(&self) -> Result<()> {
        let folder = self.file.parent().context("a file is in a folder")?;
        std::fs::create_dir_all(folder)?;
        let mut staged = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o644)).tempfile_in(folder)?;
        writeln!(staged, "{}", serde_json::to_string_pretty(&self.pinned)?)?;
        staged.as_file().sync_all()?;
        Ok(staged.persist(&self.file).map(drop)?)
    }
}

impl Config {
    /// Where the pins of the tool `name` are.
    pub fn pin_file(&self, name: &str) -> PathBuf {
        self.pin_folder.join(format!("{}.json", encode(name)))
    }

    pub(super) fn pins(&self, name: &str) -> Result<Offered> {
        let file = self.pin_file(name);
        let pins = if file.try_exists()? { read_json(&file) } else { Ok(Offered::new()) };
        pins.with_context(|| format!("cannot read the pins in {}", file.display()))
    }

    /// Asks the server of the MCP tool `name` what it offers `project`, and pins that where it has no pins.
    pub async fn survey(&self, project: &str, name: &str) -> Result<Survey> {
        let tool = self.tool_of(project, name)?;
        let offered = tool.ask_server(Place { folder: &self.folder, project }).await?;
        // Read again, since another process may have pinned some while the server started.
        let (pinned, declared, file) = (self.pins(name)?, tool.declared().cloned().collect(), self.pin_file(name));
        let mut survey = Survey { offered, pinned, is_first: !file.exists(), declared, file };
        if survey.is_first {
            survey.accept(|_| true)?;
        }
        Ok(survey)
    }

    /// Pins each server that `agent` is the first to use.
    pub(crate) async fn pin_on_first_use(
        &self,
        project: &str,
        agent: &Agent,
        may_use: impl Fn(&str) -> bool,
    ) -> Result<()> {
        for (name, _) in self.tools.iter().filter(|(name, tool)| tool.kind == Kind::Mcp && may_use(name)) {
            if agent.tools().any(|(_, grant)| grant.tool == *name) && !self.pin_file(name).exists() {
                self.survey(project, name).await.with_context(|| format!("tool `{name}`"))?;
            }
        }
        Ok(())
    }
}
