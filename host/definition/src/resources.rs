//! Resolves `prompt://` and `schema://` references to the files beside a definition.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use serde_json::Value;

use crate::agent::Manifest;
use crate::bounds;
use crate::diagnostic::{Diagnostic, Severity};
use crate::load::{PUBLISHED_SCHEMA, Purpose};
use crate::text::read_text;
use crate::yaml::Node;

/// The folder of a definition. Nothing outside it can be pulled into a build, by `..` or a link.
pub(crate) struct Folder<'a> {
    files: Files<'a>,
    path: PathBuf,
    /// Every file that was read, or would have been had it existed.
    pub consulted: Vec<PathBuf>,
    /// The references that did not resolve.
    pub missing: Vec<String>,
}

enum Files<'a> {
    Host(Dir),
    /// Texts by file name or by reference, with nothing of the host behind them.
    Given(&'a BTreeMap<String, String>),
}

impl<'a> Folder<'a> {
    pub fn open(path: &Path) -> io::Result<Self> {
        let files = Files::Host(Dir::open_ambient_dir(path, cap_std::ambient_authority())?);
        Ok(Self { files, path: path.to_owned(), consulted: Vec::new(), missing: Vec::new() })
    }

    pub fn given(texts: &'a BTreeMap<String, String>) -> Self {
        Self { files: Files::Given(texts), path: PathBuf::new(), consulted: Vec::new(), missing: Vec::new() }
    }

    pub fn has(&self, name: &str) -> bool {
        match &self.files {
            Files::Host(dir) => dir.is_file(name),
            Files::Given(texts) => texts.contains_key(name),
        }
    }

    /// The text of a file, or `None` where there is no such file.
    pub fn read(&mut self, name: &str) -> Result<Option<String>, Diagnostic> {
        self.consulted.push(self.path.join(name));
        let text = match &self.files {
            Files::Host(dir) => dir.metadata(name).and_then(|metadata| match metadata.is_file() {
                true => read_text(dir.open(name)?),
                false => Err(ErrorKind::NotFound.into()),
            }),
            Files::Given(texts) => {
                texts.get(name).map_or(Err(ErrorKind::NotFound.into()), |text| read_text(text.as_bytes()))
            }
        };
        match text {
            Ok(text) => Ok(Some(text)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Diagnostic::error(format!("cannot read `{name}` beside the definition: {error}"))),
        }
    }

    /// `scheme://a/b` is the file `schemes/a/b`, with one of `endings`.
    fn resolve(&mut self, reference: &str, scheme: &str, endings: &[&str]) -> Result<String, Diagnostic> {
        if let Files::Given(texts) = &self.files
            && let Some(text) = texts.get(reference)
        {
            return Ok(text.clone());
        }
        let help = match reference.strip_prefix(&format!("{scheme}://")) {
            Some(name) => {
                for ending in endings {
                    if let Some(text) = self.read(&format!("{scheme}s/{name}{ending}"))? {
                        return Ok(text);
                    }
                }
                format!("create `{scheme}s/{name}{}` beside the definition", endings[0])
            }
            None if scheme == "schema" && reference.starts_with(PUBLISHED_SCHEMA) => {
                "`remit publish` resolves it to the output schema of a published agent".into()
            }
            None => {
                let error = Diagnostic::error(format!("`{reference}` is not a `{scheme}://` reference"));
                return Err(error.help(format!("write `{scheme}://NAME` for the file `{scheme}s/NAME{}`", endings[0])));
            }
        };
        self.missing.push(reference.to_owned());
        Err(Diagnostic::warning(format!("`{reference}` does not resolve")).help(help))
    }
}

/// Whether a layer names a `{tenant_id}` or the like, so that only a project can resolve it.
pub(crate) fn is_per_project((key, reference): &(&str, &str)) -> bool {
    matches!(*key, "tenant_overlay_ref" | "environment_overlay_ref") && reference.contains('{')
}

/// Fills in the prompts and schemas of `manifest`.
pub(crate) fn resolve(
    manifest: &mut Manifest,
    folder: &mut Folder,
    purpose: Purpose,
    found: &mut Vec<Diagnostic>,
) -> Result<(), Diagnostic> {
    bounds::of_schema_count(manifest)?;
    let mut report = |mut diagnostic: Diagnostic, key: String| {
        if purpose == Purpose::Build && diagnostic.severity == Severity::Warning {
            diagnostic.severity = Severity::Error;
        }
        found.push(diagnostic.key(key));
    };
    for (key, reference) in manifest.definition.prompt_policy.layers() {
        if is_per_project(&(key, reference)) {
            report(
                Diagnostic::note("this overlay differs by project, so a build leaves it out"),
                format!("prompt_policy/{key}"),
            );
            continue;
        }
        match folder.resolve(reference, "prompt", &[".md", ".txt", ""]) {
            Ok(text) => drop(manifest.prompts.insert(reference.to_owned(), text.trim().to_owned())),
            Err(diagnostic) => report(diagnostic, format!("prompt_policy/{key}")),
        }
    }
    let mut bytes = 0;
    for (key, field) in Vec::from_iter(manifest.schema_fields().map(|(key, field)| (key, field.clone()))) {
        let Value::String(reference) = &field else { continue };
        let schema = folder.resolve(reference, "schema", &[".json", ".yaml", ""]).and_then(|text| {
            bytes += text.len();
            // JSON is YAML, so one parser reads both.
            let schema =
                Node::parse(&text).map_err(|cause| Diagnostic::error(format!("in `{reference}`, {cause}")))?.to_json();
            // Aliases can make it larger than its text.
            bytes += bounds::size(&schema).saturating_sub(text.len());
            Ok(schema)
        });
        bounds::within(bytes, bounds::MAX_SCHEMA_BYTES, "bytes of schemas")?;
        match schema {
            Ok(schema) => drop(manifest.schemas.insert(reference.clone(), schema)),
            Err(diagnostic) => report(diagnostic, key),
        }
    }
    Ok(())
}
