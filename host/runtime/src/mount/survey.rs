//! Finds what is protected in a workspace, so that the shell can be kept from it.
//!
//! What exists is covered by a mount. What does not exist yet cannot be, so anything that a
//! command creates under a protected name is set aside when the command ends.

use std::collections::BTreeMap;
use std::fs::{self, DirEntry, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use remit_connect::{Confinement, Cover};
use tokio::sync::OwnedMutexGuard;

use super::directory::{Directory, Kind};
use super::protection::{Protection, Standing, is_top_level_ci};
use super::read::HEAD_BYTES;
use crate::halt::Halt;

const OBEYED: [&str; 2] = [".envrc", ".npmrc"];
const SET_ASIDE: &str = "refused-by-remit";

/// A protected path, with its target if it is a link.
type Found = BTreeMap<PathBuf, (Standing, Option<PathBuf>)>;

pub(crate) struct Survey {
    workspace: Arc<Directory>,
    /// The files that held a private key before the first command.
    keys: Option<Vec<PathBuf>>,
    before: Found,
}

impl Survey {
    pub(super) fn of(workspace: &Arc<Directory>) -> Option<Self> {
        workspace.is_of_host().then(|| Self { workspace: workspace.clone(), keys: None, before: Found::new() })
    }

    fn host(&self) -> (&Path, &Protection) {
        let Kind::Host(root, protection) = &self.workspace.kind else {
            unreachable!("only a host directory is surveyed")
        };
        (root, protection)
    }

    /// What the next command must be kept from.
    pub fn confine(&mut self, toolchains: &[PathBuf], read_only: bool) -> Confinement {
        let mut keys = Vec::new();
        self.before = self.scan(self.keys.is_none().then_some(&mut keys), None);
        let keys = self.keys.get_or_insert(keys).clone();
        let (root, protection) = self.host();
        let covers = self.before.iter().filter(|(_, (_, link))| link.is_none()).map(|(path, (standing, _))| {
            (
                path.clone(),
                if matches!(standing, Standing::Own | Standing::Secret) { Cover::Hidden } else { Cover::ReadOnly },
            )
        });
        let in_toolchains = toolchains.iter().flat_map(|toolchain| protection.hidden_within(toolchain));
        let hidden = keys
            .into_iter()
            .chain(in_toolchains)
            .filter(|path| !matches!(path.try_exists(), Ok(false)))
            .map(|path| (path, Cover::Hidden));
        Confinement { root: root.to_owned(), read_only, covers: covers.chain(hidden).collect() }
    }

    /// Every path that is protected otherwise than the directory that holds it.
    /// After a command, `before` tells what was there from what the command made.
    fn scan(&self, mut keys: Option<&mut Vec<PathBuf>>, before: Option<&Found>) -> Found {
        let is_new = |path: &Path| before.is_some_and(|before| !before.contains_key(path));
        let is_repository = |git: &Path| before.map_or_else(|| git.symlink_metadata().is_ok(), |_| !is_new(git));
        let (root, protection) = self.host();
        let (mut found, mut pending) = (Found::new(), vec![(root.to_owned(), false)]);
        if protection.standing(root, Path::new("")).is_some_and(|standing| standing != Standing::OnTheWay) {
            found.insert(root.to_owned(), (Standing::Source, None));
        }
        // CI systems look at the top of a repository. Elsewhere, as among dependencies, such files are many and inert.
        let is_in_use = |ci: &Path| {
            let is_top = |top: &Path| top.is_empty() || is_repository(&root.join(top).join(".git"));
            ci.ancestors().any(|top| is_top_level_ci(ci.trim_prefix(top)) && is_top(top))
        };
        while let Some((directory, is_covered)) = pending.pop() {
            // The dot makes this need the right to search the directory, as well as to list it.
            let open = || directory.join(".").read_dir();
            let reopen = |error| if is_new(&directory) && unlock(&directory) { open() } else { Err(error) };
            let Ok(entries) = open().or_else(reopen) else {
                // What cannot be looked into could hold anything.
                found.insert(directory, (Standing::Secret, None));
                continue;
            };
            for entry in entries.flatten() {
                let (path, Ok(kind)) = (directory.join(entry.file_name()), entry.file_type()) else { continue };
                let relative = path.trim_prefix(root);
                let standing = match protection.standing(root, relative) {
                    hidden @ Some(Standing::Own | Standing::Secret) => hidden,
                    // A socket or a pipe leads to a process outside.
                    _ if !(kind.is_dir() || kind.is_file() || kind.is_symlink()) => Some(Standing::Secret),
                    Some(Standing::OnTheWay) if !kind.is_symlink() => None,
                    Some(Standing::Ci) if !is_in_use(relative) => None,
                    standing => standing.filter(|_| !is_covered),
                };
                let is_hidden = matches!(standing, Some(Standing::Own | Standing::Secret));
                if kind.is_dir() && !is_hidden && !relative.ends_with(".git/objects") {
                    pending.push((path.clone(), is_covered || standing.is_some()));
                }
                if let Some(keys) =
                    keys.as_mut().filter(|_| kind.is_file() && !is_hidden && holds_key(protection, &entry, relative))
                {
                    keys.push(path.clone());
                }
                found.extend(standing.map(|standing| (path.clone(), (standing, path.read_link().ok()))));
            }
        }
        found
    }
}

fn holds_key(protection: &Protection, entry: &DirEntry, relative: &Path) -> bool {
    let mut head = Vec::with_capacity(HEAD_BYTES as usize);
    drop(fs::File::open(entry.path()).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)));
    protection.permit_content(relative, &head).is_err()
}

/// Sweeps after a command, also one that was cut off.
pub(crate) struct Watch(Option<OwnedMutexGuard<Survey>>);

impl Watch {
    pub fn new(survey: OwnedMutexGuard<Survey>) -> Self {
        Self(Some(survey))
    }

    /// Renames what the command planted, and says so. Nothing is deleted: it could be a person's.
    pub fn sweep(&mut self) -> Result<Vec<String>, Halt> {
        let Some(survey) = self.0.take() else { return Ok(Vec::new()) };
        // Secrets that a command makes are its own, except those that other programs obey.
        let is_inert =
            |path: &Path, standing| standing == Standing::Secret && !OBEYED.iter().any(|name| path.ends_with(name));
        let found = survey.scan(None, Some(&survey.before));
        let planted =
            found.into_iter().filter(|(path, now)| !is_inert(path, now.0) && survey.before.get(path) != Some(now));
        let notices = planted.map(|(path, _)| {
            let aside =
                format!("{SET_ASIDE}-{:08x}-{}", rand::random::<u32>(), path.file_name().unwrap_or_default().display());
            let relative = path.strip_prefix(survey.host().0).unwrap_or(&path).display();
            let rename = || fs::rename(&path, path.with_file_name(&aside));
            match rename().or_else(|error| if path.parent().is_some_and(unlock) { rename() } else { Err(error) }) {
                Ok(()) => Ok(format!("\n[`{relative}` is a protected name, so it was renamed to `{aside}`]")),
                Err(error) => Err(Halt::failed(format!(
                    "a command created the protected `{relative}`; remove it, as Remit cannot: {error}"
                ))),
            }
        });
        // Collected first, so that one that cannot be moved does not spare the rest.
        notices.collect::<Vec<_>>().into_iter().collect()
    }
}

/// Gives a directory's owner back the rights that a command took away.
fn unlock(directory: &Path) -> bool {
    let restored = |metadata: fs::Metadata| Permissions::from_mode(metadata.permissions().mode() | 0o700);
    directory.metadata().and_then(|metadata| fs::set_permissions(directory, restored(metadata))).is_ok()
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Err(halt) = self.sweep() {
            tracing::error!("{halt}");
        }
    }
}
