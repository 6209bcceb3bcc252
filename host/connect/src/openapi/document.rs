//! Reads an OpenAPI document, follows its references, and lists its operations.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use remit_definition::{suggestion, visible_line, wit_name};
use serde::Serialize;
use serde_json::Value;

/// The largest document.
pub const MAX_DOCUMENT_BYTES: u64 = 32 << 20;
const MAX_OPERATIONS: usize = 10_000;
/// How many references may lead straight to another.
pub(super) const MAX_HOPS: usize = 16;
/// The longest path, reference, address or name.
pub(super) const MAX_TEXT_BYTES: usize = 1024;
const MAX_PROSE_CHARS: usize = 300;
const MAX_NAME_BYTES: usize = 80;
const METHODS: [&str; 8] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"];

/// An OpenAPI 3 document.
pub struct Document {
    pub(super) root: Value,
}

/// One operation of a document.
#[derive(Serialize)]
pub struct Listed<'a> {
    /// Its name in Remit, which does not depend on which others are picked.
    pub name: String,
    /// In upper case.
    pub method: &'static str,
    /// With its placeholders.
    pub path: &'a str,
    /// The groups that the document puts it in.
    pub tags: Vec<&'a str>,
    /// What it does, in a line.
    pub summary: String,
    #[serde(skip)]
    pub(super) operation: &'a Value,
    /// What it shares with the other methods of its path.
    #[serde(skip)]
    pub(super) item: &'a Value,
}

impl Document {
    /// Reads JSON or YAML, in UTF-8 or in the UTF-16 that PowerShell saves.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let wide = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
            String::from_utf16(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).ok()
        };
        let text = match bytes {
            [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
            [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
            _ => String::from_utf8(bytes.to_vec()).ok(),
        };
        let text = text.context("this is not UTF-8 text; save it as UTF-8")?;
        let text = text.trim_start_matches('\u{feff}');
        ensure!(!text.trim_start().starts_with('<'), "this is a web page; save the JSON or YAML that it links to");
        let root: Value = match text.trim_start().starts_with('{') {
            true => serde_json::from_str(text).context("this is not valid JSON")?,
            false => super::yaml::parse(text)?,
        };
        ensure!(
            root.get("swagger").is_none(),
            "this is a Swagger 2 document; convert it to OpenAPI 3, for example with swagger2openapi"
        );
        let version = root.get("openapi").context("this is not an OpenAPI document: it has no `openapi` key")?;
        let version = version.as_str().map_or_else(|| version.to_string(), |text| text.trim().to_owned());
        ensure!(
            version.split('.').next() == Some("3"),
            "this is OpenAPI {}, and Remit reads 3.0 and 3.1",
            line(&version)
        );
        Ok(Self { root })
    }

    /// The operations with a name, id, tag or path that one of `patterns` matches, or with no pattern, all.
    pub fn pick(&self, patterns: &[String]) -> Result<Vec<Listed<'_>>> {
        let all = self.operations()?;
        let mut picked = vec![patterns.is_empty(); all.len()];
        for pattern in patterns.iter().map(|pattern| pattern.trim()) {
            let pieces: Vec<_> = pattern.split('*').map(regex::escape).collect();
            let matcher = regex::Regex::new(&format!("(?i)^{}$", pieces.join(".*")))?;
            let matches = all.iter().enumerate().filter(|(_, listed)| listed.labels().any(|it| matcher.is_match(it)));
            if matches.map(|(index, _)| picked[index] = true).count() == 0 {
                let advice = suggestion(pattern, all.iter().map(|listed| listed.name.as_str()))
                    .map_or("--list shows them".into(), |name| format!("did you mean `{name}`?"));
                bail!("no operation matches `{pattern}`; {advice}");
            }
        }
        Ok(all.into_iter().zip(picked).filter_map(|(listed, picked)| picked.then_some(listed)).collect())
    }

    fn operations(&self) -> Result<Vec<Listed<'_>>> {
        let (mut all, mut names) = (Vec::new(), Names::default());
        for (path, item) in entries(&self.root["paths"]).filter(|(path, _)| !path.starts_with("x-")) {
            ensure!(path.len() <= MAX_TEXT_BYTES, "the path {} is longer than {MAX_TEXT_BYTES} bytes", line(path));
            let found = self.resolve(item).map(|item| {
                let operations = METHODS.map(|method| (method, &item[method.to_lowercase()], item));
                operations.into_iter().filter(|(_, operation, _)| operation.is_object()).collect()
            });
            for (method, operation, item) in found.unwrap_or_else(|_| vec![("ANY", &Value::Null, item)]) {
                let prose = ["summary", "description"].map(|key| line(operation[key].as_str().unwrap_or_default()));
                let id = short(&operation["operationId"]).filter(|id| id.contains(|c: char| c.is_ascii_alphanumeric()));
                all.push(Listed {
                    name: names.add(id.unwrap_or(&format!("{method} {path}"))),
                    method,
                    path,
                    tags: items(&operation["tags"]).iter().take(16).filter_map(short).collect(),
                    summary: prose.into_iter().find(|text| !text.is_empty()).unwrap_or_default(),
                    operation,
                    item,
                });
            }
            ensure!(all.len() <= MAX_OPERATIONS, "it has more than {MAX_OPERATIONS} operations");
        }
        ensure!(!all.is_empty(), "it has no operations under `paths`");
        Ok(all)
    }

    /// What `reference` points to.
    pub(super) fn target(&self, reference: &str) -> Result<&Value> {
        let Some(pointer) = reference.strip_prefix('#') else {
            bail!("it refers to `{}`, outside the document, and nothing is fetched", line(reference));
        };
        let pointer = (pointer.len() <= MAX_TEXT_BYTES).then(|| percent_decode_str(pointer).decode_utf8_lossy());
        let target = pointer.filter(|pointer| !pointer.is_empty()).and_then(|pointer| self.root.pointer(&pointer));
        target.with_context(|| format!("it refers to `{}`, which is not in the document", line(reference)))
    }

    /// `value`, or where it is a reference, what that leads to.
    pub(super) fn resolve<'a>(&'a self, value: &'a Value) -> Result<&'a Value> {
        self.follow(value, |_| true)
    }

    /// The same for a schema, stopping at a reference that has rules beside it.
    pub(super) fn resolve_plain<'a>(&'a self, schema: &'a Value) -> Result<&'a Value> {
        let is_label = |key: &str| ["$ref", "description", "summary", "title"].contains(&key);
        self.follow(schema, |schema| entries(schema).all(|(key, _)| is_label(key)))
    }

    fn follow<'a>(&'a self, mut value: &'a Value, may_leave: impl Fn(&Value) -> bool) -> Result<&'a Value> {
        for _ in 0..=MAX_HOPS {
            let Some(reference) = value["$ref"].as_str().filter(|_| may_leave(value)) else { return Ok(value) };
            value = self.target(reference)?;
        }
        bail!("its references go round in a circle, or more than {MAX_HOPS} follow each other")
    }
}

impl Listed<'_> {
    fn labels(&self) -> impl Iterator<Item = &str> {
        let id = short(&self.operation["operationId"]);
        [self.name.as_str(), self.path].into_iter().chain(id).chain(self.tags.iter().copied())
    }

    /// The server that it names in place of the document's.
    pub(super) fn server(&self) -> Option<String> {
        server(self.operation).or_else(|| server(self.item))
    }
}

/// Names that stay distinct in WIT, which ignores where their hyphens are.
#[derive(Default)]
pub(super) struct Names {
    taken: HashSet<String>,
    last_numbers: HashMap<String, usize>,
}

impl Names {
    pub fn add(&mut self, wanted: &str) -> String {
        let stem = wit_name(wanted);
        let stem = stem[..stem.len().min(MAX_NAME_BYTES)].trim_end_matches('-');
        let number = self.last_numbers.entry(stem.replace('-', "")).or_insert(1);
        let mut name = stem.to_owned();
        while !self.taken.insert(name.replace('-', "")) {
            *number += 1;
            name = format!("{stem}-{number}");
        }
        name
    }
}

/// The first address under `owner`'s `servers`, with its variables at their defaults.
pub(super) fn server(owner: &Value) -> Option<String> {
    let server = &owner["servers"][0];
    let pieces = short(&server["url"])?.trim().split(['{', '}']).enumerate().map(|(index, piece)| {
        match (index % 2, &server["variables"][piece]["default"]) {
            (0, _) => Some(piece.to_owned()),
            (_, Value::Number(port)) => Some(port.to_string()),
            (_, default) => short(default).map(str::to_owned),
        }
    });
    pieces.collect()
}

pub(super) fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Text that is short enough to be a name or an address.
pub(super) fn short(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| text.len() <= MAX_TEXT_BYTES)
}

/// The start of the document's prose, as one line.
pub(super) fn line(text: &str) -> String {
    visible_line(text, MAX_PROSE_CHARS)
}

/// A media type without its parameters.
pub(super) fn essence(kind: &str) -> String {
    kind[..kind.floor_char_boundary(200)].split(';').next().unwrap_or_default().trim().to_lowercase()
}

pub(super) fn is_json(kind: &str) -> bool {
    let kind = essence(kind);
    kind.ends_with("/json") || kind.ends_with("+json")
}
