//! Drafts HTTP operations from an OpenAPI document.
//!
//! The document is a stranger's. Nothing that it names is fetched, it classifies nothing, and it has no say in which
//! variable holds a credential.

mod arguments;
mod document;
mod render;
mod schema;
mod security;
mod yaml;

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use remit_definition::{SHELL, WEB};
use reqwest::Url;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::ToolConfig;
use arguments::Arguments;
pub use document::{Document, Listed, MAX_DOCUMENT_BYTES};
use document::{entries, is_json, line};
use schema::{Converter, Direction};

/// A schema that is longer than this reads better in a file.
const MAX_INLINE_BYTES: usize = 400;
/// For checking an operation's settings alone.
const ANY_SERVER: &str = "https://invalid";

/// A tool's settings, for the operator to review.
#[derive(Serialize)]
pub struct Draft {
    name: String,
    title: String,
    /// The tool's own keys.
    #[serde(flatten)]
    tool: Table,
    /// What could be drafted.
    pub operations: Vec<Drafted>,
    /// What could not.
    pub left_out: Vec<LeftOut>,
}

/// One operation's settings.
#[derive(Serialize)]
pub struct Drafted {
    name: String,
    #[serde(flatten)]
    table: Table,
}

/// An operation that cannot be expressed.
#[derive(Serialize)]
pub struct LeftOut {
    /// The name that it would have had.
    pub name: String,
    /// What stands in the way.
    pub reason: String,
}

#[derive(Default, Serialize)]
struct Table {
    settings: Map<String, Value>,
    /// What the operator should know of them.
    notes: Vec<String>,
}

impl Table {
    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.settings.insert(key.to_owned(), value.into());
    }
}

impl Document {
    /// Drafts `picked` as the tool `name`, at `base_url` or else at the document's first server.
    pub fn draft(&self, name: &str, base_url: Option<&str>, picked: &[Listed<'_>]) -> Result<Draft> {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        ensure!(
            is_plain && name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphabetic()),
            "`{name}` cannot be a tool's name; use a letter, then up to 63 letters, digits, hyphens and underscores"
        );
        ensure!(![SHELL.0, WEB.0].contains(&name), "the tool `{name}` is built in; choose another name");
        let own = picked.first().and_then(Listed::server);
        let server = document::server(&self.root).or(own);
        let base = match (base_url, &server) {
            (Some(url), _) => Url::parse(url.trim()).context("--base-url is not a URL such as https://example.com")?,
            (None, Some(url)) => Url::parse(url).with_context(|| {
                format!("its server, `{}`, is not a whole URL; give that with --base-url", line(url))
            })?,
            (None, None) => bail!("it names no server; give the API's address with --base-url"),
        };
        let mut tool = Table::default();
        tool.set("kind", "http");
        tool.set("base_url", base.as_str().trim_end_matches('/'));
        check(base.as_str(), &json!({ "method": "GET", "path": "/" }))?;
        if base_url.is_none() {
            tool.notes.push("`base_url` is the document's. Check it before a credential is sent there.".into());
        }

        let (mut converter, mut operations, mut left_out) = (Converter::new(self), Vec::new(), Vec::new());
        let (keys, mut drafted) = (security::key_headers(self), Vec::new());
        for listed in picked {
            let table = match listed.server().filter(|own| Some(own) != server.as_ref()) {
                Some(own) if Url::parse(&own).ok().as_ref() != Some(&base) => {
                    Err(anyhow::anyhow!("it is on another server, {}", line(&own)))
                }
                _ => operation(&mut converter, listed, &keys),
            };
            converter.check_total()?;
            let name = listed.name.clone();
            match table {
                Ok(table) => {
                    drafted.push(listed);
                    operations.push(Drafted { name, table });
                }
                Err(error) => left_out.push(LeftOut { name, reason: line(&format!("{error:#}")) }),
            }
        }
        if let (true, Some(LeftOut { name, reason })) = (operations.is_empty(), left_out.first()) {
            bail!("no operation can be drafted; `{name}` cannot because {reason}");
        }
        security::draft(self, &drafted, name, &base, &mut tool);
        let title = line(self.root["info"]["title"].as_str().unwrap_or("an API"));
        Ok(Draft { name: name.to_owned(), title, tool, operations, left_out })
    }
}

impl Draft {
    /// Takes out the longer schemas, which the draft then expects in `folder`. Gives each file's name and text.
    pub fn split_schemas(&mut self, folder: &str) -> Vec<(String, String)> {
        let mut files = Vec::new();
        for Drafted { name, table } in &mut self.operations {
            for side in ["input", "output"] {
                let schema = table.settings.get_mut(&format!("{side}_schema"));
                if let Some(schema) = schema.filter(|schema| schema::size(schema) > MAX_INLINE_BYTES) {
                    let file = format!("{}.{name}.{side}.json", self.name);
                    let path = std::path::Path::new(folder).join(&file);
                    files.push((file, format!("{:#}\n", std::mem::replace(schema, json!(path)))));
                }
            }
        }
        files
    }
}

fn operation<'a>(converter: &mut Converter<'a>, listed: &Listed<'a>, keys: &HashSet<String>) -> Result<Table> {
    let Listed { method, path, summary, .. } = listed;
    ensure!(listed.operation.is_object(), "its path is defined in another file, and nothing is fetched");
    let climbs = path.to_lowercase().replace("%2e", ".").split(['/', '\\']).any(|segment| segment == "..");
    ensure!(!climbs && !path.contains(char::is_control), "its path could lead outside `base_url`");
    let mut table = Table::default();
    if !summary.is_empty() {
        table.set("description", summary.as_str());
    }
    table.set("method", *method);
    table.set("path", *path);
    if listed.operation["deprecated"] == true {
        table.notes.push("The document calls it deprecated.".into());
    }
    let input = Arguments::draft(converter, listed, keys, &mut table)?;
    check(ANY_SERVER, &json!(table.settings))?;
    table.set("input_schema", input);
    match result(converter, listed) {
        Ok(Some(schema)) => table.set("output_schema", schema),
        Ok(None) => {}
        Err(error) => table.notes.push(format!("Its result has no schema, because {error:#}.")),
    }
    Ok(table)
}

/// Whether the config would take an operation with these settings.
fn check(base_url: &str, operation: &Value) -> Result<()> {
    let config = json!({ "kind": "http", "base_url": base_url, "operations": { "it": operation } });
    serde_json::from_value::<ToolConfig>(config)?.check().map_err(|error| anyhow::anyhow!("{}", error.root_cause()))
}

/// The schema that every successful reply fits, where the document gives one.
fn result<'a>(converter: &mut Converter<'a>, listed: &Listed<'a>) -> Result<Option<Value>> {
    let responses = entries(&listed.operation["responses"]).filter(|(status, _)| status.starts_with('2'));
    let (mut sources, mut may_be_empty) = (Vec::new(), false);
    for (_, response) in responses.take(20) {
        let content = &converter.document.resolve(response)?["content"];
        match entries(content).take(100).find(|(kind, _)| is_json(kind)).map(|(_, media)| &media["schema"]) {
            Some(schema) if schema.is_object() => sources.push(schema),
            _ if entries(content).next().is_none() => may_be_empty = true,
            _ => return Ok(None),
        }
    }
    let mut choices = Vec::new();
    for source in sources {
        let schema = converter.convert(converter.document.resolve_plain(source)?, Direction::Result)?;
        if !choices.contains(&schema) {
            choices.push(schema);
        }
    }
    if choices.is_empty() || listed.method == "HEAD" {
        return Ok(None);
    }
    choices.extend(may_be_empty.then(|| json!({ "type": "null" })));
    let schema = if choices.len() == 1 { choices.remove(0) } else { json!({ "anyOf": choices }) };
    converter.finish(schema, Direction::Result).map(Some)
}
