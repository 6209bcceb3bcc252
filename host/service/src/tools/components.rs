//! Reads what a component tool offers, and keeps the instance's own files out of its mounts.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use remit_connect::{Offered, ToolConfig};

/// The functions of `tool`. None of its mounts may hold, or lie in, anything `private`.
pub(super) fn functions(tool: &ToolConfig, folder: &Path, private: &[PathBuf]) -> Result<Offered> {
    let file = tool.component_file(folder).context("it has no `path`")?;
    for (inside, outside) in &file.mounts {
        let real = outside.canonicalize().ok().filter(|real| real.is_dir());
        let real = real.with_context(|| format!("the mount `{inside}`: {} is not a directory", outside.display()))?;
        for path in private {
            let resolved = resolve(path)?;
            let overlaps = resolved.starts_with(&real) || real.starts_with(&resolved);
            ensure!(!overlaps, "the mount `{inside}` would show {}, which is this instance's own", path.display());
        }
    }
    let exports = remit_runtime::read_tool(&file.path)?.1;
    if let Some(name) = tool.declared().find(|name| !exports.contains_key(*name)) {
        let names: Vec<&str> = exports.keys().map(String::as_str).collect();
        anyhow::bail!("{} has no operation `{name}`; it has {}", file.path.display(), names.join(", "));
    }
    Ok(exports.into_iter().map(|(name, export)| (name, export.signature)).collect())
}

/// Where `path` is, or would be once it is made.
fn resolve(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let real = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(real).context("the root is there")
}
