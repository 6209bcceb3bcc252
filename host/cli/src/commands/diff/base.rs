//! What a branch changes about a repository's agents and their governance. Nothing is built or launched.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use remit_definition::load::{DEFINITION_ENDINGS, PROMPT_ENDING};
use remit_definition::{Change, Direction, definitions_in, read_text};
use remit_service::{Config, Locations};
use serde::Serialize;
use tempfile::TempDir;

use super::settings::Settings;
use super::tree::{Repository, Tree};
use super::{compare, packs};
use crate::session::Session;
use crate::source::{self, Examined};

const CONFIG: &str = "remit.toml";
/// A built component may be an agent that a definition delegates to.
const ENDINGS: [&str; 8] = [".md", ".txt", ".json", ".yaml", ".yml", ".toml", ".cedar", ".wasm"];

/// The changes to one file.
#[derive(Serialize)]
pub struct Changed {
    pub file: String,
    pub changes: Vec<Change>,
}

struct Review<'a> {
    session: &'a Session,
    /// The base, and the work tree.
    sides: [Tree<'a>; 2],
    /// The config that was named on the command line, where that is in the repository.
    chosen: Option<PathBuf>,
    found: BTreeMap<PathBuf, Vec<Change>>,
}

fn ends(path: &Path, ending: &str) -> bool {
    path.to_string_lossy().to_lowercase().ends_with(ending)
}

fn is_resource(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.iter().any(|name| name == "prompts" || name == "schemas"))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn change(direction: Direction, subject: &str, old: Option<String>, new: Option<String>) -> Change {
    Change { direction, subject: subject.into(), old, new }
}

/// `name`, as the file at `from` means it. `None` where that is outside the repository.
fn named_by(from: &Path, name: &str) -> Option<PathBuf> {
    Path::new(name).components().try_fold(folder_of(from).to_owned(), |mut path, part| match part {
        Component::Normal(name) => Some(path.join(name)),
        Component::CurDir => Some(path),
        Component::ParentDir => path.pop().then_some(path),
        _ => None,
    })
}

/// The commit that is compared with, and each file that has changed since, widenings first.
pub fn since(session: &Session, reference: &str) -> Result<(String, Vec<Changed>)> {
    let repository = Repository::here()?;
    let commit = repository.fork_point(reference)?;
    let (sides, top) = ([repository.at(&commit)?, repository.work_tree()?], repository.0.canonicalize()?);
    let chosen =
        session.locations.config.as_ref().map(|path| path.canonicalize().with_context(|| path.display().to_string()));
    let chosen = chosen.transpose()?.and_then(|path| Some(path.strip_prefix(&top).ok()?.to_owned()));
    let is_read = |path: &Path| is_resource(path) || ENDINGS.iter().any(|ending| ends(path, ending));
    sides.iter().try_for_each(|side| side.copy(|path| is_read(path) || chosen.as_deref() == Some(path)))?;

    let mut review = Review { session, sides, chosen, found: BTreeMap::new() };
    review.governance()?;
    review.agents()?;
    let mut files = Vec::new();
    for (file, mut changes) in review.found.into_iter().filter(|(_, changes)| !changes.is_empty()) {
        changes.sort_by_key(|change| change.direction);
        files.push(Changed { file: file.display().to_string(), changes });
    }
    files.sort_by_key(|file| file.changes[0].direction);
    Ok((commit, files))
}

impl Review<'_> {
    fn paths(&self) -> BTreeSet<PathBuf> {
        self.sides.iter().flat_map(Tree::paths).map(Into::into).collect()
    }

    /// A file's text on each side; empty where that side has no such file.
    fn texts(&self, path: &Path) -> [Result<String>; 2] {
        self.sides.each_ref().map(|side| match side.read(path) {
            Some(bytes) => Ok(read_text(bytes.as_slice())?),
            None if side.has(path) => Err(anyhow!("it is too large, or leads out of the repository")),
            None => Ok(String::new()),
        })
    }

    fn differs(&self, path: &Path) -> bool {
        let [old, new] = self.sides.each_ref().map(|side| (side.has(path), side.read(path)));
        old != new
    }

    /// What cannot be read cannot be shown not to widen.
    fn note(&mut self, path: &Path, changes: Result<Vec<Change>>) {
        let unreadable = |error: anyhow::Error| {
            let roots = self.sides.iter().map(|side| format!("{}/", side.root().display()));
            let cause = roots.fold(format!("{error:#}"), |cause, root| cause.replace(&root, ""));
            vec![change(Direction::Wider, &format!("cannot be read: {cause}"), None, None)]
        };
        let changes = changes.unwrap_or_else(unreadable);
        self.found.entry(path.into()).or_default().extend(changes);
    }

    /// Configs, the packs, and the other files that a config names.
    fn governance(&mut self) -> Result<()> {
        let (configs, others): (Vec<_>, Vec<_>) =
            self.paths().into_iter().partition(|path| path.ends_with(CONFIG) || self.chosen.as_ref() == Some(path));
        let mut is_pack: BTreeMap<_, _> =
            others.into_iter().filter(|path| ends(path, ".cedar")).map(|path| (path, true)).collect();
        for path in configs {
            let [old, new] = self.texts(&path).map(|text| Settings::parse(&text?));
            for (name, names_pack) in old.iter().chain(&new).flat_map(Settings::files) {
                named_by(&path, name).into_iter().for_each(|file| *is_pack.entry(file).or_default() |= names_pack);
            }
            if self.differs(&path) {
                self.note(&path, new.and_then(|new| Ok(old.or_else(|_| Settings::parse(""))?.compare(&new))));
            }
        }
        self.sides.iter().try_for_each(|side| side.copy(|path| is_pack.contains_key(path)))?;
        for (path, is_pack) in is_pack {
            let [old, new] = self.texts(&path);
            match new {
                _ if !self.differs(&path) => {}
                new if is_pack => self.note(&path, new.and_then(|new| packs::compare(&old.unwrap_or_default(), &new))),
                _ => self.note(
                    &path,
                    Ok(vec![change(Direction::Wider, "a file that the config checks calls against", None, None)]),
                ),
            }
        }
        Ok(())
    }

    /// The config by which a side's definition is read: the one that was named, or else the nearest above it.
    fn config_of(&self, side: &Tree<'_>, definition: &Path) -> Option<PathBuf> {
        let above = definition.ancestors().skip(1).map(|folder| folder.join(CONFIG));
        let nearest = above.filter(|_| self.session.locations.config.is_none());
        self.chosen.clone().into_iter().chain(nearest).find(|path| side.has(path))
    }

    fn examine(&self, side: &Tree<'_>, definition: &Path) -> Result<Examined> {
        let mut config = match self.config_of(side, definition) {
            Some(path) => Config::load(&Locations { config: Some(side.root().join(path)), ..Locations::default() })?,
            None if self.chosen.is_some() => Config::default(),
            None => Config::load(&self.session.locations)?,
        };
        config.default_tools = self.session.tools.clone().unwrap_or(config.default_tools);
        source::examine(&side.root().join(definition), &config)
    }

    /// Definitions, and the prompts and schemas beside them.
    fn agents(&mut self) -> Result<()> {
        let paths = self.paths();
        let is_link = |path: &Path| self.sides.iter().any(|side| side.is_link(path));
        let touched: Vec<&PathBuf> = paths.iter().filter(|path| is_link(path) || self.differs(path)).collect();
        let mut definitions = BTreeSet::new();
        for side in &self.sides {
            let folders: BTreeSet<&Path> = side.paths().map(folder_of).collect();
            let found =
                folders.into_iter().filter_map(|folder| definitions_in(&side.root().join(folder)).ok()).flatten();
            definitions.extend(found.filter_map(|path| Some(path.strip_prefix(side.root()).ok()?.to_owned())));
            // By name too, since one that could not be copied must not pass unseen.
            let is_named =
                |path: &&Path| DEFINITION_ENDINGS.iter().chain(&[PROMPT_ENDING]).any(|ending| ends(path, ending));
            definitions.extend(side.paths().filter(is_named).map(PathBuf::from));
        }

        let (mut found, mut removed, mut added) = (Vec::new(), Vec::new(), Vec::new());
        for path in &definitions {
            let configs = self.sides.each_ref().map(|side| self.config_of(side, path));
            // A prompt file names an agent in another folder.
            let reach = if ends(path, PROMPT_ENDING) { Path::new("") } else { folder_of(path) };
            if !touched
                .iter()
                .any(|file| file.starts_with(reach) || configs.iter().flatten().any(|config| config == *file))
            {
                continue;
            }
            match self.sides.each_ref().map(|side| side.has(path).then(|| self.examine(side, path))) {
                [Some(Ok(old)), Some(Ok(new))] => found.push((path, Ok(compare(&old, &new)))),
                [Some(Err(_)), Some(Err(_))] if !self.differs(path) => {}
                [_, Some(Err(error))] => found.push((path, Err(error))),
                [_, Some(Ok(new))] => added.push((path, new)),
                [old, None] => removed.push((path, old.and_then(Result::ok))),
            }
        }
        for (path, new) in added {
            let is_same =
                |(_, old): &mut (_, Option<Examined>)| old.as_ref().is_some_and(|old| old.agent.id() == new.agent.id());
            let moved = removed.extract_if(.., is_same).next();
            found.push(match moved {
                Some((from, Some(old))) => {
                    let [from, to] = [from, path].map(|path| Some(path.display().to_string()));
                    (path, Ok([compare(&old, &new), vec![change(Direction::Neutral, "file", from, to)]].concat()))
                }
                _ => (path, granted(&new)),
            });
        }
        for (path, old) in removed {
            let id = old.map_or(path.display().to_string(), |old| old.agent.id().into());
            found.push((path, Ok(vec![change(Direction::Narrower, "agent", Some(id), None)])));
        }
        for path in
            touched.into_iter().filter(|path| is_resource(path) && self.differs(path) && !definitions.contains(*path))
        {
            let is_in = |kind| definitions.iter().any(|definition| path.starts_with(folder_of(definition).join(kind)));
            let how = match self.sides.each_ref().map(|side| side.has(path)) {
                [false, _] => "is added",
                [_, false] => "is removed",
                _ => "is rewritten",
            };
            let kinds = [("prompts", "prompt"), ("schemas", "schema")].into_iter().filter(|(folder, _)| is_in(*folder));
            found.push((
                path,
                Ok(kinds
                    .map(|(_, kind)| change(Direction::Neutral, &format!("the {kind} {how}"), None, None))
                    .collect()),
            ));
        }
        found.into_iter().for_each(|(path, changes)| self.note(path, changes));
        Ok(())
    }
}

/// What a new agent may do, beyond one that is granted nothing.
fn granted(new: &Examined) -> Result<Vec<Change>> {
    let folder = TempDir::new()?;
    std::fs::write(folder.path().join("nothing.agent.yaml"), "code: rust")?;
    let mut changes = compare(&source::examine(folder.path(), &Config::default())?, new);
    changes.retain(|change| change.direction == Direction::Wider);
    let direction = if changes.is_empty() { Direction::Neutral } else { Direction::Wider };
    changes.insert(0, change(direction, "agent", None, Some(new.agent.id().into())));
    Ok(changes)
}
