//! A tar archive that is sent as it is written, so that only an entry or two is ever in memory.

use std::path::Path;

use anyhow::{Result, anyhow};
use futures_util::{Stream, stream};
use remit_journal::Time;
use serde::Serialize;
use tokio::sync::mpsc;

pub(super) struct Archive {
    builder: tar::Builder<Vec<u8>>,
    sender: mpsc::Sender<Result<Vec<u8>>>,
    /// The folder that all is under.
    root: String,
    entries: u64,
}

impl Archive {
    /// An empty archive, and the bytes that it comes to.
    pub fn new(root: &str) -> (Self, impl Stream<Item = Result<Vec<u8>>> + use<>) {
        let (sender, mut receiver) = mpsc::channel(1);
        let archive = Self { builder: tar::Builder::new(Vec::new()), sender, root: root.into(), entries: 0 };
        (archive, stream::poll_fn(move |context| receiver.poll_recv(context)))
    }

    async fn send(&mut self) -> Result<()> {
        let bytes = std::mem::take(self.builder.get_mut());
        self.sender.send(Ok(bytes)).await.map_err(|_| anyhow!("the caller has hung up"))
    }

    pub async fn file(&mut self, path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o600);
        header.set_mtime(Time::now().0 as u64 / 1_000_000);
        self.builder.append_data(&mut header, Path::new(&self.root).join(path), bytes)?;
        self.entries += 1;
        self.send().await
    }

    pub async fn json(&mut self, path: &str, value: impl Serialize) -> Result<()> {
        self.file(path, &serde_json::to_vec_pretty(&value)?).await
    }

    /// One page of a list, an item a line. A folder's pages sort in the order that they were added.
    pub async fn page(&mut self, folder: &str, items: Vec<impl Serialize>) -> Result<()> {
        let lines = items.into_iter().map(|item| serde_json::to_string(&item).map(|line| line + "\n"));
        match lines.collect::<Result<String, _>>()? {
            lines if lines.is_empty() => Ok(()),
            lines => self.file(format!("{folder}/{:09}.jsonl", self.entries), lines.as_bytes()).await,
        }
    }

    /// Ends it with an entry that says it is whole.
    pub async fn finish(&mut self) -> Result<()> {
        self.json("complete.json", serde_json::json!({ "entries": self.entries })).await?;
        self.builder.finish()?;
        self.send().await
    }

    /// Breaks the stream, so that a part cannot pass for the whole.
    pub async fn fail(self, error: anyhow::Error) {
        drop(self.sender.send(Err(error)).await);
    }
}
