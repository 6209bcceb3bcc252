//! A member's own workspace, and the project's reference documents.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use remit_connect::Failure;
use remit_definition::spec::Tier;
use remit_journal::Digest;
use remit_runtime::Directory;
pub use remit_runtime::MAX_FILE_BYTES;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::access::{Member, Permission, Refusal};
use crate::command::Command;
use crate::memory::tier_named;

/// What is in a directory.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Files {
    entries: Vec<FileEntry>,
    /// Whether a limit cut the list short.
    truncated: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
struct FileEntry {
    path: String,
    kind: String,
    size: u64,
}

/// One mount of one member.
pub struct Shelf<'a> {
    member: &'a Member,
    /// `None` for the member's workspace.
    tier: Option<Tier>,
}

impl Member {
    /// This member's workspace, or with a tier's name, its reference documents.
    pub fn shelf(&self, tier: Option<&str>) -> Result<Shelf<'_>> {
        self.require(Permission::Read)?;
        let tier = tier.map(tier_named).transpose()?;
        ensure!(
            tier != Some(Tier::Working),
            Refusal::invalid("unknown_tier", "working memory has no reference documents")
        );
        Ok(Shelf { member: self, tier })
    }
}

impl Shelf<'_> {
    async fn on<T: Send + 'static>(
        &self,
        work: impl FnOnce(Arc<Directory>) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T> {
        let Self { member, tier } = self;
        let directory = member.instance().storage(
            &member.project,
            tier.map_or(&member.did, |tier| tier.as_str()),
            (!member.is_local()).then_some(&member.tier),
        )?;
        tokio::task::spawn_blocking(|| work(directory)).await?.map_err(|failure| {
            match (failure.code(), failure.message()) {
                ("not_found", detail) => Refusal::not_found("file_not_found", detail).into(),
                ("budget_exhausted", detail) => Refusal::conflict("storage_full", detail).into(),
                ("failed", fault) => anyhow!("{fault}"),
                (_, detail) => Refusal::invalid("bad_path", detail).into(),
            }
        })
    }

    /// What is in the directory `path`, or with `glob`, what matches at any depth.
    pub async fn list(&self, path: String, glob: Option<String>) -> Result<Files> {
        Ok(serde_json::from_value(json!(self.on(move |files| files.list(&path, glob.as_deref())).await?))?)
    }

    /// A whole file.
    pub async fn read(&self, path: String) -> Result<Vec<u8>> {
        self.on(move |files| files.read(&path)).await
    }

    /// Creates or replaces a file, or with no `contents`, removes it. As with any effect, its record comes first.
    pub async fn change(&self, path: String, contents: Option<Vec<u8>>) -> Result<()> {
        let permission = if self.tier.is_some() { Permission::Curate } else { Permission::Run };
        let name = if contents.is_some() { "write_file" } else { "remove_file" };
        let mount = self.tier.map_or("workspace", Tier::as_str);
        let file =
            json!({ "path": path[..path.floor_char_boundary(1024)], "digest": contents.as_deref().map(Digest::of) });
        self.member.command(Command::ChangeFile { name, permission, mount, file: file.to_string() }).await?;
        self.on(move |files| match contents {
            Some(contents) => files.write(&path, &contents),
            None => files.remove(&path),
        })
        .await
    }
}
