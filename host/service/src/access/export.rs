//! Exports all of a project, as one archive.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use futures_util::Stream;
use remit_definition::spec::Tier;
use remit_journal::{Digest, Reader, Time};
use remit_store::memory::State;
use serde::Serialize;
use serde_json::json;

use super::archive::Archive;
use super::{Member, Page, Paging, Permission};
use crate::bundle::Bundle;
use crate::command::Command;
use crate::history::WithPayloads;
use crate::memory::{Listing, Whose};
use crate::registry::Kind;

const FORMAT: u32 = 1;

/// Adds every page of a list.
async fn pages<T: Serialize, F: Future<Output = Result<Page<T>>>>(
    archive: &mut Archive,
    folder: &str,
    fetch: impl Fn(Paging) -> F,
) -> Result<()> {
    let mut after = None;
    loop {
        let Page { items, next } = fetch(Paging { limit: None, after }).await?;
        archive.page(folder, items).await?;
        let Some(next) = next else { return Ok(()) };
        after = Some(next);
    }
}

/// What a run or a member has removed meanwhile is left out.
fn present<T>(read: std::io::Result<T>) -> std::io::Result<Option<T>> {
    read.map(Some).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(None) } else { Err(error) })
}

impl Member {
    /// The bytes of a tar archive. It holds every member's workspace and every subject's memory, so it is
    /// for the instance's owner. Taking it out is recorded.
    pub async fn export_project(&self) -> Result<impl Stream<Item = Result<Vec<u8>>> + use<>> {
        self.command(Command::Announce { name: "export_project", permission: Permission::Instance, body: json!({}) })
            .await?;
        let (owner, (mut archive, bytes)) = (self.clone(), Archive::new(self.project.name()));
        tokio::spawn(async move {
            if let Err(error) = owner.fill(&mut archive).await {
                tracing::warn!(project = &**owner.project.name(), "an export was cut short: {error:#}");
                archive.fail(error).await;
            }
        });
        Ok(bytes)
    }

    async fn fill(&self, archive: &mut Archive) -> Result<()> {
        let keys: Vec<_> = self.instance().public_keys()?.iter().map(ToString::to_string).collect();
        let about = json!({
            "remit_project_export": FORMAT,
            "exported_at": Time::now(),
            "project": self.project_info().await?,
            "switches": self.project.switches().await?,
            "keys": keys,
        });
        archive.json("project.json", about).await?;
        pages(archive, "members", |paging| async move { self.members(&paging).await }).await?;
        pages(archive, "tokens", |paging| async move { self.tokens(&paging).await }).await?;
        self.add_registry(archive).await?;
        self.add_memory(archive).await?;
        self.add_files(archive).await?;
        self.add_threads(archive).await?;
        archive.finish().await
    }

    async fn add_registry(&self, archive: &mut Archive) -> Result<()> {
        for (kind, name) in [(Kind::Prompt, "prompt"), (Kind::Agent, "agent")] {
            for id in self.project.entry_ids(name).await? {
                let entry = self.entry(kind, &id).await?;
                archive.json(&format!("{name}s/{id}.json"), &entry).await?;
                if kind == Kind::Agent {
                    archive.file(format!("{name}s/{id}.wasm"), &self.project.component(entry.digest).await?).await?;
                }
            }
        }
        Ok(())
    }

    async fn add_memory(&self, archive: &mut Archive) -> Result<()> {
        for tenant in self.project.memory_tenants().await? {
            let tenant = &Some(tenant).filter(|tenant| !tenant.is_empty());
            for word in State::WORDS {
                let state = Some(serde_json::from_value(word.into())?);
                let fetch = |paging| async move {
                    let whose = Whose { tenant: tenant.clone(), ..Whose::default() };
                    let Page { items, next } = self.memories(whose, Listing { tier: None, state }, &paging).await?;
                    let items = items.into_iter().map(|memory| Remembered { tenant: tenant.clone(), memory });
                    Ok(Page { items: items.collect(), next })
                };
                pages(archive, "memory", fetch).await?;
            }
        }
        Ok(())
    }

    /// A folder on disk is named for the digest of its owner. This gives the owners that are known their names back.
    async fn folders(&self) -> Result<HashMap<String, String>> {
        let dids =
            self.project.seats("", u32::MAX).await?.into_iter().map(|seat| seat.did).chain([self.did.to_string()]);
        let workspaces =
            dids.map(|did| (format!("workspaces/{}", did.trim_start_matches("did:remit:").replace(':', "-")), did));
        let documents = Tier::ALL.iter().map(|tier| (format!("documents/{tier}"), tier.to_string()));
        Ok(workspaces.chain(documents).map(|(folder, owner)| (Digest::of(owner.as_bytes()).hex(), folder)).collect())
    }

    /// Follows no link.
    async fn add_files(&self, archive: &mut Archive) -> Result<()> {
        let folders = self.folders().await?;
        let mut left = vec![(self.instance().files_of(&self.project), None::<PathBuf>)];
        while let Some((directory, shown)) = left.pop() {
            let Some(mut entries) = present(tokio::fs::read_dir(directory).await)? else { continue };
            while let Some(entry) = entries.next_entry().await? {
                let (name, kind) = (entry.file_name(), entry.file_type().await?);
                let shown = match (&shown, folders.get(&*name.to_string_lossy())) {
                    (Some(above), _) => above.join(name),
                    (None, Some(folder)) => folder.into(),
                    (None, None) => Path::new("workspaces").join(name),
                };
                if kind.is_dir() {
                    left.push((entry.path(), Some(shown)));
                } else if kind.is_file()
                    && let Some(bytes) = present(tokio::fs::read(entry.path()).await)?
                {
                    archive.file(shown, &bytes).await?;
                }
            }
        }
        Ok(())
    }

    async fn add_threads(&self, archive: &mut Archive) -> Result<()> {
        let mut after = String::new();
        while let page = self.project.thread_ids(&after).await?
            && !page.is_empty()
        {
            for id in page {
                if id.starts_with("run_") {
                    let mut bytes = Vec::new();
                    Bundle::from_store(&self.project, &id).await?.write(&mut bytes)?;
                    archive.file(format!("runs/{id}.jsonl"), &bytes).await?;
                } else {
                    self.add_thread(archive, &id).await?;
                }
                after = id;
            }
        }
        Ok(())
    }

    async fn add_thread(&self, archive: &mut Archive, id: &str) -> Result<()> {
        let (folder, mut next) = (format!("threads/{}", id.split(':').next().unwrap_or(id)), 0);
        while let page = self.project.records(id, next).await?
            && !page.is_empty()
        {
            next += page.len() as u64;
            let mut shown = Vec::new();
            for record in page {
                let mut reader = Reader::at(&record);
                let payloads = reader.push(&record)?;
                shown.push(WithPayloads::new(record, Some(&payloads)));
            }
            archive.page(&folder, shown).await?;
        }
        Ok(())
    }
}

#[derive(Serialize)]
struct Remembered {
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    #[serde(flatten)]
    memory: crate::memory::Shown,
}
