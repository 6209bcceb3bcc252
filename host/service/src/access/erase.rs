//! Erases a project. Its records stay, without their payloads, so the store still verifies.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use remit_build::Package;
use remit_journal::{Digest, Time};
use remit_store::Switch;
use serde_json::json;

use super::{Member, Permission, Refusal, projects};
use crate::command::Command;
use crate::history::unended;

/// By then every node has seen the switch, and has stored or refused each request that it had let in.
const SETTLING: Duration = Duration::from_millis(1500);
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(50);

impl Member {
    /// Erases this project, which must be suspended. It goes on if the caller hangs up, and where it is
    /// cut short, asking again finishes it.
    pub async fn erase_project(&self) -> Result<()> {
        self.require(Permission::Instance)?;
        let owner = self.clone();
        tokio::spawn(async move { owner.erase().await }).await?
    }

    async fn erase(&self) -> Result<()> {
        let active = || Refusal::conflict("not_suspended", "only a suspended project can be erased; suspend it first");
        ensure!(projects::settings_of(&self.project).await?.suspended, active());
        // The project's own history goes out of reach with it, so the record is the instance's.
        let body = json!({ "project": self.project.name() });
        let announcement = Command::Announce { name: "erase_project", permission: Permission::Instance, body };
        self.access.owner(&projects::defaults(super::INSTANCE), &self.name).command(announcement).await?;

        let mut transaction = self.project.begin().await?;
        ensure!(transaction.settings().await?.is_some_and(|settings| settings.suspended), active());
        if !transaction.is_erased().await? {
            transaction.mark_erased(&self.did).await?;
        }
        transaction.commit().await?;

        self.end_runs().await?;
        self.remove_files().await?;
        self.project.erase_content().await?;
        let mut transaction = self.project.begin().await?;
        transaction.remove_settings().await?;
        transaction.commit().await?;
        self.access.forget();
        tracing::info!(project = &**self.project.name(), by = &*self.did, "a project was erased");
        Ok(())
    }

    /// The switch stays on for good, so nothing that was under way can begin later.
    async fn end_runs(&self) -> Result<()> {
        let name = self.project.name().to_string();
        let switch = Switch { kind: "project".into(), name, by: self.did.to_string(), at: Time::now() };
        self.instance().kill(&self.project, &switch).await?;
        tokio::time::sleep(SETTLING).await;
        let began = Instant::now();
        while let Some(run) = unended(&self.project).await?.first() {
            let detail = format!("{} has not stopped, so nothing is erased yet; try again", run.run);
            ensure!(began.elapsed() < PATIENCE, Refusal::conflict("run_is_held", detail));
            self.instance().enforce(&self.project, &switch).await?;
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    /// Its files, and this node's compiled copies of its code, which hold the code's constants.
    /// Another project that has the same code compiles it again.
    async fn remove_files(&self) -> Result<()> {
        let mut compiled = HashSet::new();
        for digest in self.project.component_digests().await? {
            let package = self.project.component_unchecked(digest).await?.and_then(|bytes| Package::read(bytes).ok());
            compiled.extend(package.map(|package| Digest::of(package.code()).hex()));
        }
        let files = self.instance().files_of(&self.project);
        let cache = files.ancestors().nth(2).context("files are in the data directory")?.join("cache");
        let remove = move || {
            let absent = |error: std::io::Error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) };
            for entry in cache.read_dir().into_iter().flatten().flatten() {
                if entry.file_name().to_string_lossy().split('-').next().is_some_and(|code| compiled.contains(code)) {
                    std::fs::remove_file(entry.path()).or_else(absent)?;
                }
            }
            std::fs::remove_dir_all(files).or_else(absent)
        };
        tokio::task::spawn_blocking(remove).await?.context("cannot remove the project's files")
    }
}
