//! The changes that people make to memory, each within its command's transaction.

use anyhow::{Result, ensure};
use remit_connect::Vector;
use remit_definition::spec::RecallScope;
use remit_runtime::Content;
use remit_store::Transaction;
use remit_store::memory::{Memory, Place, State};
use serde_json::{Value, json};

use super::broker::{proposal, vector_of};
use super::vectors::Spent;
use super::{curate, import};
use crate::access::{Member, Permission, Refusal, new_id};

pub(crate) enum MemoryCommand {
    Commit(String),
    Reject {
        id: String,
        reason: Option<String>,
    },
    Import(Vec<(Memory, Option<Vector>)>, Spent),
    Embed(Vec<(Memory, Vector)>, Spent),
    /// A search changes nothing, but what its vector cost is recorded.
    Search(Spent),
    Forget(String),
    ForgetSubject(Place),
    EndSession(Place),
}

impl MemoryCommand {
    pub fn rule(&self) -> (&'static str, Permission) {
        match self {
            Self::Commit(_) => ("commit_memory", Permission::Curate),
            Self::Reject { .. } => ("reject_memory", Permission::Curate),
            Self::Import(..) => ("import_memory", Permission::Curate),
            Self::Embed(..) => ("embed_memory", Permission::Curate),
            Self::Search(_) => ("search_memory", Permission::Read),
            Self::Forget(_) => ("forget_memory", Permission::Forget),
            Self::ForgetSubject(_) => ("forget_subject", Permission::Forget),
            Self::EndSession(_) => ("end_session", Permission::Run),
        }
    }

    pub async fn apply(self, transaction: &mut Transaction, by: &Member) -> Result<Value> {
        Ok(match self {
            Self::Commit(id) => {
                let memory = undecided(transaction, &id).await?;
                by.require(if memory.tier.is_none() { Permission::Forget } else { Permission::Curate })?;
                let stale = Refusal::conflict("version_taken", "another version was committed first; reject this one");
                ensure!(curate::commit(transaction, memory, &by.did).await?, stale);
                json!({ "memory": id })
            }
            Self::Reject { id, reason } => {
                let memory = undecided(transaction, &id).await?;
                transaction.discard(&memory, State::Rejected, &by.did, reason.as_deref()).await?;
                json!({ "memory": id })
            }
            Self::Import(records, spent) => {
                let imported = import::store(transaction, records, &by.did).await?;
                spent.settle(transaction, by, json!(imported)).await?
            }
            Self::Embed(records, spent) => {
                for (memory, vector) in &records {
                    transaction.set_vector(memory, vector_of(vector)).await?;
                }
                spent.settle(transaction, by, json!({ "embedded": records.len() })).await?
            }
            Self::Search(spent) => spent.settle(transaction, by, json!({})).await?,
            Self::Forget(id) => {
                found(transaction.memory(&id).await?)?;
                json!({ "records": transaction.forget(&id, &by.did).await? })
            }
            Self::ForgetSubject(place) => {
                let mut request =
                    proposal(new_id("mem_"), (None, RecallScope::Subject), place, Content::default(), &by.did);
                transaction.propose(&mut request).await?;
                json!({ "records": transaction.forget_subject(&request, &by.did).await? })
            }
            Self::EndSession(place) => json!({ "removed": transaction.end_session(&place).await? }),
        })
    }
}

pub(super) fn found(memory: Option<Memory>) -> Result<Memory> {
    Ok(memory.ok_or_else(|| Refusal::not_found("memory_not_found", "this project has no memory with that id"))?)
}

async fn undecided(transaction: &mut Transaction, id: &str) -> Result<Memory> {
    let memory = found(transaction.memory(id).await?)?;
    ensure!(
        memory.state.is_undecided(),
        Refusal::conflict("decided", format!("{id} is {} already", memory.state.as_str()))
    );
    Ok(memory)
}
