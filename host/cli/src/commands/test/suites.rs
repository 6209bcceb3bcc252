//! Where an agent's suites are.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use remit_definition::load::folder_of;
use remit_definition::{definitions_in, is_definition, read_utf8};
use remit_service::evaluation::{CASES_FOLDER, MAX_SUITE_BYTES, Suite};

/// The folder of the suites of the agent `id`. Where definitions share a folder, each has its own.
pub fn folder(agent: &Path, id: &str) -> Result<PathBuf> {
    let all = folder_of(agent).join(CASES_FOLDER);
    Ok(if all.join(id).is_dir() || definitions_in(folder_of(agent))?.len() > 1 { all.join(id) } else { all })
}

/// The file of each suite of the agent `id`, by the suite's id.
pub fn of(agent: &Path, id: &str) -> Result<BTreeMap<String, PathBuf>> {
    let (folder, mut suites) = (folder(agent, id)?, BTreeMap::new());
    for entry in folder.is_dir().then(|| folder.read_dir()).transpose()?.into_iter().flatten() {
        let file = entry?.path();
        let id = file.file_name().and_then(|name| Suite::id_of(name.to_str()?)).filter(|_| file.is_file());
        if let Some(other) = id.and_then(|id| suites.insert(id, file.clone())) {
            bail!("{} and {} would be the same suite; rename one", other.display(), file.display());
        }
    }
    Ok(suites)
}

pub fn read(file: &Path) -> Result<String> {
    File::open(file).and_then(|text| read_utf8(text, MAX_SUITE_BYTES)).with_context(|| file.display().to_string())
}

/// `path` itself, or for a folder every definition below it that git does not ignore.
pub fn agents_under(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.metadata().with_context(|| path.display().to_string())?.is_dir() {
        let is_suite =
            is_definition(path) && path.ancestors().skip(1).take(2).any(|folder| folder.ends_with(CASES_FOLDER));
        anyhow::ensure!(!is_suite, "{} is a suite; name its agent, and choose cases with --only", path.display());
        return Ok(vec![path.to_owned()]);
    }
    let mut walk = ignore::WalkBuilder::new(path);
    walk.hidden(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git" && entry.file_type().is_some_and(|kind| kind.is_dir()));
    let mut agents = Vec::new();
    for folder in walk.build() {
        agents.extend(definitions_in(folder?.path())?);
    }
    Ok(agents)
}
