//! The directories that a run is given, each its own handle that no path can leave.

mod directory;
mod outside;
mod path;
mod protection;
mod quota;
mod read;
mod search;
mod survey;
mod walk;
mod write;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use remit_definition::spec::Mount;
use remit_definition::{Budget, Budgets, Capability};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::halt::{Halt, Setback};
pub use directory::Directory;
pub use outside::MAX_FILE_BYTES;
pub(crate) use path::confine;
pub use protection::{Protection, WorkspaceRules};
use quota::Quota;
pub(crate) use quota::cost;
use survey::Survey;
pub(crate) use survey::Watch;

/// What a call means to do with a path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Intent {
    Read,
    Change,
}

/// The mounts of one run.
pub(crate) struct Mounts {
    workspace: Option<Arc<Directory>>,
    references: Vec<(Mount, Arc<Directory>)>,
    /// Made on first use.
    working: Option<Arc<Directory>>,
    scratch: Arc<std::path::Path>,
    budgets: Budgets,
    quota: Option<Arc<Quota>>,
    survey: Option<Arc<Mutex<Survey>>>,
    rewritten: BTreeMap<String, i64>,
}

/// Says of a file's real path and size whether policy lets it be read.
pub(crate) type Readable = Box<dyn Fn(&std::path::Path, u64) -> bool + Send + Sync>;

/// One call's use of one path, which has passed the checks that need no disk.
pub(crate) struct Access {
    directory: Arc<Directory>,
    /// Relative, with no `.` or `..`. Symbolic links are not yet resolved.
    path: PathBuf,
    intent: Intent,
    quota: Arc<Quota>,
    /// The most bytes of result.
    limit: u64,
    stop: CancellationToken,
    /// For a search, on whose files policy has not ruled.
    pub readable: Option<Readable>,
}

impl Mounts {
    pub fn new(
        workspace: Option<Arc<Directory>>,
        references: Vec<(Mount, Arc<Directory>)>,
        scratch: Arc<std::path::Path>,
        budgets: Budgets,
    ) -> Self {
        Self {
            workspace,
            references,
            working: None,
            scratch,
            budgets,
            quota: None,
            survey: None,
            rewritten: BTreeMap::new(),
        }
    }

    pub fn access(
        &mut self,
        mount: Mount,
        path: &str,
        intent: Intent,
        limit: u64,
        stop: CancellationToken,
    ) -> Result<Access, Setback> {
        let directory = match (mount, &self.working) {
            (Mount::Workspace, _) => self.workspace.clone().expect("a run that is granted a workspace starts with one"),
            (Mount::Working, Some(working)) => working.clone(),
            (Mount::Working, None) => {
                self.working.insert(Arc::new(Directory::scratch(&self.scratch).map_err(Halt::fault)?)).clone()
            }
            _ => {
                let (_, documents) = self.references.iter().find(|(tier, _)| *tier == mount).ok_or_else(|| {
                    remit_connect::Failure::denied("unavailable", "this run has no reference documents")
                })?;
                documents.clone()
            }
        };
        let path = path::confine(path)?;
        directory.permit(&path, intent)?;
        Ok(Access { directory, path, intent, quota: self.quota().clone(), limit, stop, readable: None })
    }

    fn quota(&mut self) -> &Arc<Quota> {
        let budgets = &self.budgets;
        self.quota.get_or_insert_with(|| {
            Arc::new(Quota::new(0, budgets.limit(Budget::Storage), Halt::exhausted(Budget::Storage, budgets)))
        })
    }

    /// Counts a file that an earlier process wrote with `request`, as though it had been new.
    pub fn recount(&mut self, request: &str, bytes: i64) {
        let earlier = self.rewritten.insert(request.into(), bytes).unwrap_or_default();
        drop(self.quota().change(bytes - earlier));
    }

    /// Where `path` leads in the mount of `capability`, so that no link gets round a policy.
    pub fn real_path(&self, capability: &Capability, path: PathBuf) -> PathBuf {
        let is_workspace =
            matches!(capability, Capability::ReadFiles(Mount::Workspace) | Capability::WriteFiles(Mount::Workspace));
        self.workspace
            .as_ref()
            .filter(|_| is_workspace)
            .and_then(|workspace| workspace.resolve(&path).ok())
            .unwrap_or(path)
    }

    /// What the shell needs to know of the workspace. Only a directory of the host has that.
    pub fn survey(&mut self) -> Option<Arc<Mutex<Survey>>> {
        if self.survey.is_none() {
            self.survey = Some(Arc::new(Mutex::new(Survey::of(self.workspace.as_ref()?)?)));
        }
        self.survey.clone()
    }

    /// The bytes that the run may still add.
    pub fn left(&self) -> u64 {
        self.quota.as_ref().map_or(self.budgets.limit(Budget::Storage), |quota| quota.left())
    }

    /// Deletes the scratch files.
    pub async fn close(&mut self) {
        if let Some(working) = self.working.take() {
            drop(tokio::task::spawn_blocking(|| drop(working)).await);
        }
    }
}
