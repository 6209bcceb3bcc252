//! One tool's operations, as `remit tools` shows them.

use anyhow::{Result, ensure};
use remit_connect::{Change, Kind, Place};
use remit_definition::Signature;
use remit_definition::spec::SideEffectClass;
use remit_service::Config;
use serde::Serialize;
use serde_json::json;

use crate::terminal::{BAD, BOLD, DIM, WARN, block, count, excerpt, line, out, table};

const DESCRIPTION_WIDTH: usize = 70;

#[derive(Serialize)]
pub struct Listing {
    tool: String,
    kind: Kind,
    /// The file, where this is the first time that the server has been seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pinned_in: Option<String>,
    /// Of what the server now offers.
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    operations: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    name: String,
    side_effect_class: SideEffectClass,
    classified: bool,
    #[serde(flatten)]
    signature: Signature,
    change: Option<Change>,
    /// What the server now says, where that has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    offered: Option<Signature>,
}

impl Listing {
    /// Asks an MCP tool's server, and pins one that has no pins yet.
    pub async fn take(config: &Config, project: &str, name: &str) -> Self {
        let kind = config.tools().find(|(each, _)| *each == name).map_or(Kind::Echo, |(_, tool)| tool.kind);
        let mut listing =
            Self { tool: name.into(), kind, pinned_in: None, digest: None, error: None, operations: Vec::new() };
        listing.error = listing.fill(config, project).await.err().map(|error| format!("{error:#}"));
        listing
    }

    async fn fill(&mut self, config: &Config, project: &str) -> Result<()> {
        let survey = if self.kind == Kind::Mcp { Some(config.survey(project, &self.tool).await?) } else { None };
        if let Some(survey) = &survey {
            self.pinned_in = survey.is_first.then(|| config.pin_file(&self.tool).display().to_string());
            self.digest = Some(survey.digest());
        }
        let mut tool = config.tool_of(project, &self.tool)?;
        let changes = survey.as_ref().map(|survey| survey.changes()).unwrap_or_default();
        let offered = survey.map(|survey| survey.offered).unwrap_or_default();
        for (name, signature) in &offered {
            tool.offered.entry(name.clone()).or_insert_with(|| signature.clone());
        }
        for (name, side_effect_class) in tool.classes() {
            let change = changes.get(&name).copied().flatten();
            let now = offered.get(&name).filter(|_| change == Some(Change::Changed)).cloned();
            // A change is to be read against the pin itself, whatever the config says in its place.
            let pinned = now.as_ref().and(tool.offered.get(&name)).cloned();
            let signature = pinned.or(tool.signature(&name, config.folder())?).unwrap_or_default();
            let classified = tool.is_classified(&name);
            self.operations.push(Row { name, side_effect_class, classified, signature, change, offered: now });
        }
        // Binding finds a schema that cannot be used, and needs no credential for that.
        tool.without_key().bind(Place { folder: config.folder(), project }, |_| true).map(drop)
    }

    pub fn keep_only(&mut self, operation: &str) -> Result<()> {
        self.operations.retain(|row| row.name == operation);
        ensure!(self.error.is_some() || !self.operations.is_empty(), "`{}` has no operation `{operation}`", self.tool);
        Ok(())
    }

    /// Whether all that agents may be granted of it would work.
    pub fn is_sound(&self) -> bool {
        self.error.is_none() && self.operations.iter().all(|row| matches!(row.change, None | Some(Change::New)))
    }

    pub fn print(&self, in_full: bool) {
        let (tool, kind) = (line(&self.tool), json!(self.kind));
        out!("{BOLD}{tool}{BOLD:#} {DIM}{}{DIM:#}", kind.as_str().unwrap_or_default());
        let rows: Vec<_> = self.operations.iter().map(Row::cells).collect();
        for (row, cells) in self.operations.iter().zip(table(&rows)) {
            out!("  {cells}");
            row.print_details(in_full);
        }
        if let Some(error) = &self.error {
            out!("  {BAD}{}{BAD:#}", line(error));
        }
        if let Some(file) = &self.pinned_in {
            out!("  Pinned in {}.", line(file));
        }
        let differing = self.operations.iter().filter(|row| row.change.is_some()).count() as u64;
        if let Some(digest) = self.digest.as_ref().filter(|_| differing > 0) {
            out!(
                "  {WARN}{} cannot be called.{WARN:#} To pin what is shown: remit tools accept {tool} {digest}",
                count(differing, "operation")
            );
        }
        if self.operations.iter().any(|row| !row.classified) {
            out!(
                "  {DIM}Unclassified means external-write. For one that only reads, put side_effect_class = \"none\" under [tools.{tool}.operations.NAME]{DIM:#}"
            );
        }
    }
}

impl Row {
    fn cells(&self) -> [String; 3] {
        let class = if self.classified { self.side_effect_class.to_string() } else { "unclassified".into() };
        let description = self.signature.description.as_deref().unwrap_or_default().split_whitespace();
        let description = excerpt(description.collect::<Vec<_>>().join(" ").as_bytes(), DESCRIPTION_WIDTH);
        let about = match self.change {
            None => format!("{DIM}{description}{DIM:#}"),
            Some(Change::New) => format!("{WARN}new{WARN:#}"),
            Some(Change::Changed) => format!("{BAD}changed{BAD:#}"),
            Some(Change::Missing) => format!("{BAD}not offered{BAD:#}"),
        };
        [line(&self.name), class, about]
    }

    /// All that the operator would be accepting, since it is what a model will read.
    fn print_details(&self, in_full: bool) {
        let parts = |signature: &Signature| {
            let [input, output] =
                [&signature.input, &signature.output].map(|schema| schema.as_ref().map(|it| it.to_string()));
            [("description", signature.description.clone()), ("input", input), ("output", output)]
        };
        let show = |label: &str, name: &str, text: &Option<String>| {
            out!(
                "      {DIM}{label}{name}:{DIM:#} {}",
                block(text.as_deref().unwrap_or("none")).replace('\n', "\n        ")
            );
        };
        let now = parts(self.offered.as_ref().unwrap_or(&self.signature));
        for ((name, pinned), (_, now)) in parts(&self.signature).iter().zip(&now) {
            if pinned != now {
                show("pinned ", name, pinned);
                show("   now ", name, now);
            } else if pinned.is_some() && (in_full || self.change == Some(Change::New)) {
                show("", name, pinned);
            }
        }
    }
}
