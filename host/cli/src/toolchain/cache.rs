//! The tools that have been installed, and the components that they have made.
//!
//! A snapshot of an interpreter takes seconds to make and is never the same twice, so each would be compiled afresh.
//! They are kept outside the project, where a cloned repository cannot bring one that its sources do not give.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use remit_journal::Digest;

use super::{Project, SOURCES, home, progress, write_file};

const KEPT_BUILDS: usize = 32;
const MODULES: &str = "modules.json";
const COMPONENT: &str = "component.wasm";

/// The folder of the tool `name`, once `install` has filled it from its `pins`, each a file's name and text.
pub fn tool(name: &str, pins: &[(&str, &str)], install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let folder = home()?.join(format!("{name}-{}", &Digest::of(&serde_json::to_vec(pins)?).hex()[..12]));
    let (lock, done) = (folder.with_extension("lock"), folder.join("installed"));
    if !done.exists() {
        write_file(&lock, "")?;
        let lock = File::open(lock)?;
        lock.lock()?;
        if !done.exists() {
            progress(format_args!("Installing {name} in {}, which is done once", folder.display()));
            pins.iter().try_for_each(|(file, text)| write_file(&folder.join(file), text))?;
            install(&folder)?;
            write_file(&done, "")?;
        }
    }
    Ok(folder.canonicalize()?)
}

/// The files of a project's `src`, by their paths from there.
pub type Sources = BTreeMap<PathBuf, Vec<u8>>;

/// The component that was last made of these very inputs, or else the one that `make` writes to the path that it is
/// given. `make` says what other files it read, from the project's folder, and those are returned too.
pub fn built(
    project: &Project<'_>,
    manifests: &[&str],
    pins: &[(&str, &str)],
    make: impl FnOnce(&Sources, &Path) -> Result<Vec<PathBuf>>,
) -> Result<(Vec<u8>, Vec<PathBuf>)> {
    let digest = |path: &Path| std::fs::read(project.folder.join(path)).ok().map(|bytes| Digest::of(&bytes));
    let sources = sources(&project.folder.join(SOURCES))?;
    let inputs = (
        (env!("CARGO_PKG_VERSION"), pins, project.generate()?),
        Vec::from_iter(manifests.iter().map(|name| digest(name.as_ref()))),
        Vec::from_iter(sources.iter().map(|(path, bytes)| (path.to_string_lossy(), Digest::of(bytes)))),
    );
    let builds = home()?.join("builds");
    let folder = builds.join(Digest::of(&serde_json::to_vec(&inputs)?).hex());
    let take = || {
        let modules: BTreeMap<PathBuf, Option<Digest>> = serde_json::from_slice(&std::fs::read(folder.join(MODULES))?)?;
        anyhow::ensure!(modules.iter().all(|(path, was)| digest(path) == *was), "a file changed during the build");
        Ok((std::fs::read(folder.join(COMPONENT))?, modules.keys().map(|path| project.folder.join(path)).collect()))
    };
    take().or_else(|_| {
        progress(format_args!("Building {}", project.agent.id()));
        std::fs::create_dir_all(&builds).with_context(|| format!("cannot create {}", builds.display()))?;
        let staged = tempfile::tempdir_in(&builds)?;
        let read = make(&sources, &staged.path().join(COMPONENT))?;
        let modules = BTreeMap::from_iter(read.iter().map(|path| (path, digest(path))));
        write_file(&staged.path().join(MODULES), serde_json::to_vec(&modules)?)?;
        // Where another process has built the same meanwhile, its component is as good.
        if take().is_err() {
            drop(std::fs::remove_dir_all(&folder));
            drop(std::fs::rename(&staged, &folder));
        }
        prune(&builds)?;
        take()
    })
}

fn sources(folder: &Path) -> Result<Sources> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).hidden(true).follow_links(true);
    let mut sources = Sources::new();
    for entry in walk.filter_entry(|entry| entry.file_name() != "__pycache__").build() {
        let path = entry?.into_path();
        if path.is_file() {
            let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            sources.insert(path.strip_prefix(folder)?.to_owned(), bytes);
        }
    }
    Ok(sources)
}

fn prune(builds: &Path) -> Result<()> {
    let mut entries: Vec<_> = builds.read_dir()?.flatten().collect();
    entries.sort_by_cached_key(|entry| entry.metadata().and_then(|data| data.modified()).ok());
    entries.iter().rev().skip(KEPT_BUILDS).for_each(|oldest| drop(std::fs::remove_dir_all(oldest.path())));
    Ok(())
}
