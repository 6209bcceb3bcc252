//! Which files in the workspace a run changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use remit_journal::body::{Call, Status};
use remit_journal::{Payloads, Record};

use crate::terminal::{DIM, line};

type Snapshot = BTreeMap<PathBuf, (u64, Option<SystemTime>)>;

/// Writes are in the journal. What commands change is not, so it is found by looking.
#[derive(Default)]
pub struct Changes {
    before: Option<(PathBuf, Snapshot)>,
    /// The path of each write whose result has not come, by its call's number.
    intended: BTreeMap<u32, PathBuf>,
    changed: BTreeMap<PathBuf, &'static str>,
}

impl Changes {
    /// `shell_workspace` is the workspace of a run that has the shell.
    pub fn watch(shell_workspace: Option<&Path>) -> Self {
        Self { before: shell_workspace.map(|root| (root.to_owned(), snapshot(root))), ..Self::default() }
    }

    pub fn note(&mut self, record: &Record, payloads: &Payloads<'_>) {
        let Some(call) = record.body::<Call<'_>>().ok().filter(|call| call.import == "files:workspace/write") else {
            return;
        };
        let intended = &mut self.intended;
        let request =
            payloads.get("request").and_then(|json| serde_json::from_slice::<BTreeMap<String, PathBuf>>(&json).ok());
        if let Some(path) = request.and_then(|mut request| request.remove("path")) {
            intended.insert(call.call, path.trim_prefix(".").to_owned());
        }
        if let Some(path) =
            call.status.and_then(|_| intended.remove(&call.call)).filter(|_| call.status == Some(Status::Ok))
        {
            self.changed.insert(path, if call.function == "remove" { "removed" } else { "changed" });
        }
    }

    pub fn show(self) {
        let mut changed = self.changed;
        if let Some((root, before)) = &self.before {
            let after = snapshot(root);
            changed
                .extend(before.keys().filter(|path| !after.contains_key(*path)).map(|path| (path.clone(), "removed")));
            changed.extend(
                after
                    .into_iter()
                    .filter(|(path, state)| before.get(path) != Some(state))
                    .map(|(path, _)| (path, "changed")),
            );
        }
        for (path, how) in changed {
            anstream::eprintln!("{DIM}{how:>11}{DIM:#}  {}", line(path.display()));
        }
    }
}

/// The files that git would not ignore.
fn snapshot(root: &Path) -> Snapshot {
    let walk = ignore::WalkBuilder::new(root)
        .hidden(false)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    let files = walk.flatten().filter_map(|entry| {
        let metadata = entry.metadata().ok().filter(|metadata| !metadata.is_dir())?;
        Some((entry.path().strip_prefix(root).ok()?.to_owned(), (metadata.len(), metadata.modified().ok())))
    });
    files.collect()
}
