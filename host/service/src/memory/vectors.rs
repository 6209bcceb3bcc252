//! Vectors that a person's command needs. What they cost goes in that command's record.

use anyhow::{Result, bail, ensure};
use remit_connect::{Bill, Embedded, Tokens, Vector, embedded_part};
use remit_journal::Time;
use remit_store::Transaction;
use remit_store::load::Amount;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::MemoryCommand;
use crate::access::{Member, Permission, Refusal, RefusalKind};
use crate::command::Command;
use crate::terms::View;

const TEXTS_PER_REQUEST: usize = 64;

#[derive(Clone, Copy, Default)]
pub(crate) struct Spent {
    pub tokens: u64,
    pub usd: f64,
}

/// What giving records their missing vectors did.
#[derive(Debug, Serialize, ToSchema)]
pub struct Backfilled {
    /// How many records got one.
    pub embedded: u64,
}

impl Spent {
    /// Counts it against the tier's day, and adds it to the body of a record.
    pub async fn settle(self, transaction: &mut Transaction, by: &Member, mut body: Value) -> Result<Value> {
        if self.tokens > 0 {
            transaction.add_use(&by.tier, Time::now(), Amount { runs: 0, tokens: self.tokens, usd: self.usd }).await?;
            body["embedding"] = json!({ "tokens": self.tokens, "usd": self.usd });
        }
        Ok(body)
    }
}

/// No text makes more tokens than it has bytes.
fn most_tokens(texts: &[&str]) -> u64 {
    texts.iter().map(|text| embedded_part(text).len() as u64).sum()
}

impl Member {
    /// A vector for each of `texts`, or none at all where the project has no model for them.
    pub(super) async fn embed(&self, texts: &[&str]) -> Result<(Vec<Vector>, Spent)> {
        let (mut all, mut spent) = (Vec::new(), Spent::default());
        let Some(model) = self.embedder()? else { return Ok((all, spent)) };
        self.require_tokens(most_tokens(texts), model.price).await?;
        for texts in texts.chunks(TEXTS_PER_REQUEST) {
            let Embedded { vectors, bill } = model.embed(texts).await;
            match vectors {
                Ok(vectors) => all.extend(vectors),
                Err(failure) => {
                    self.write_off(spent).await?;
                    let detail = format!("the embedding model failed: {}", failure.code());
                    bail!(Refusal::new(RefusalKind::Unavailable, "embedding_failed", detail));
                }
            }
            let most = || Tokens { input: most_tokens(texts), ..Tokens::default() };
            let tokens = if let Bill::Counted(tokens) = bill { tokens } else { most() };
            spent.tokens += tokens.input;
            spent.usd += model.price.map_or(0.0, |price| price.of(tokens));
        }
        Ok((all, spent))
    }

    /// Records the cost of vectors that came to nothing, so that failing is no way round a daily cap.
    pub(super) async fn write_off(&self, spent: Spent) -> Result<()> {
        if spent.tokens > 0 {
            self.command(Command::Memory(MemoryCommand::Embed(Vec::new(), spent))).await?;
        }
        Ok(())
    }

    fn embedder(&self) -> Result<Option<std::sync::Arc<remit_connect::Model>>> {
        View { config: &self.instance().config(), project: self.project.name(), allowance: self.allowance().as_ref() }
            .embedder()
    }

    /// Gives a vector to each searched record that lacks one from the model that is now configured.
    pub async fn embed_memory(&self) -> Result<Backfilled> {
        self.require(Permission::Curate)?;
        let model = self.embedder()?.map(|model| model.name.clone()).unwrap_or_default();
        ensure!(
            !model.is_empty(),
            Refusal::conflict(
                "no_embedding_model",
                "this project has no `embedding_model`: set one under [memory], and enable its route for the project"
            )
        );
        let (mut embedded, mut after) = (0, 0);
        while let records = self.project.unembedded(&model, after, TEXTS_PER_REQUEST as u32).await?
            && let Some(last) = records.last()
        {
            (embedded, after) = (embedded + records.len() as u64, last.seq);
            let (vectors, spent) =
                self.embed(&records.iter().map(|memory| memory.text.as_str()).collect::<Vec<_>>()).await?;
            self.command(Command::Memory(MemoryCommand::Embed(records.into_iter().zip(vectors).collect(), spent)))
                .await?;
        }
        Ok(Backfilled { embedded })
    }
}
