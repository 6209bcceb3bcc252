//! Resolves `prompt://` and `schema://` references to the files beside a definition.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use serde_json::Value;

use crate::agent::Manifest;
use crate::diagnostic::{Diagnostic, Severity};
use crate::load::{Purpose, read_text};
use crate::yaml::Node;

/// The folder of a definition. Nothing outside it can be pulled into a build, by `..` or a link.
pub(crate) struct Folder {
    dir: Dir,
    path: PathBuf,
    /// Every file that was read, or would have been had it existed.
    pub consulted: Vec<PathBuf>,
}

impl Folder {
    pub fn open(path: &Path) -> std::io::Result<Self> {
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority())?;
        Ok(Self { dir, path: path.to_owned(), consulted: Vec::new() })
    }

    pub fn has(&self, name: &str) -> bool {
        self.dir.is_file(name)
    }

    /// The text of a file, or `None` where there is no such file.
    pub fn read(&mut self, name: &str) -> Result<Option<String>, Diagnostic> {
        self.consulted.push(self.path.join(name));
        let text = self.dir.metadata(name).and_then(|metadata| match metadata.is_file() {
            true => read_text(self.dir.open(name)?),
            false => Err(ErrorKind::NotFound.into()),
        });
        match text {
            Ok(text) => Ok(Some(text)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Diagnostic::error(format!("cannot read `{name}` beside the definition: {error}"))),
        }
    }

    /// `scheme://a/b` is the file `schemes/a/b`, with one of `endings`.
    fn resolve(&mut self, reference: &str, scheme: &str, endings: &[&str]) -> Result<String, Diagnostic> {
        let Some(name) = reference.strip_prefix(&format!("{scheme}://")) else {
            let error = Diagnostic::error(format!("`{reference}` is not a `{scheme}://` reference"));
            return Err(error.help(format!("write `{scheme}://NAME` for the file `{scheme}s/NAME{}`", endings[0])));
        };
        for ending in endings {
            if let Some(text) = self.read(&format!("{scheme}s/{name}{ending}"))? {
                return Ok(text);
            }
        }
        Err(Diagnostic::warning(format!("`{reference}` does not resolve"))
            .help(format!("create `{scheme}s/{name}{}` beside the definition", endings[0])))
    }
}

/// Whether a layer names a `{tenant_id}` or the like, so that only a project can resolve it.
pub(crate) fn is_per_project((key, reference): &(&str, &str)) -> bool {
    matches!(*key, "tenant_overlay_ref" | "environment_overlay_ref") && reference.contains('{')
}

/// Fills in the prompts and schemas of `manifest`.
pub(crate) fn resolve(manifest: &mut Manifest, folder: &mut Folder, purpose: Purpose, found: &mut Vec<Diagnostic>) {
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
    for (key, field) in manifest.definition.schemas() {
        let Value::String(reference) = field else { continue };
        let schema = folder.resolve(reference, "schema", &[".json", ".yaml", ""]).and_then(|text| {
            // JSON is YAML, so one parser reads both.
            Node::parse(&text).map_err(|cause| Diagnostic::error(format!("in `{reference}`, {cause}")))
        });
        match schema {
            Ok(schema) => drop(manifest.schemas.insert(reference.clone(), schema.to_json())),
            Err(diagnostic) => report(diagnostic, key),
        }
    }
}
