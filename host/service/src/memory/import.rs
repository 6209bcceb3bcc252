//! Records that a person brings, and so commits.

use anyhow::{Context, Result, bail, ensure};
use remit_connect::Vector;
use remit_definition::MemoryAction;
use remit_definition::spec::{RecallScope, RetentionClass, Tier};
use remit_runtime::MemoryCall;
use remit_store::Transaction;
use remit_store::memory::Memory;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::broker::{proposal, vector_of};
use super::command::MemoryCommand;
use super::people::{Whose, tier_named};
use crate::access::{Member, Permission, Refusal, new_id};
use crate::command::Command;

const MAX_RECORDS: usize = 10_000;

/// Records to import, all or none.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Import {
    /// Each has a `tier`, the arguments of a proposal to it, and perhaps a `tenant`, `subject`, `agent`,
    /// `session` and `retention_class`.
    #[schema(value_type = Vec<Object>, max_items = 10_000)]
    pub records: Vec<Map<String, Value>>,
}

/// What an import did.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Imported {
    /// How many records were committed.
    pub imported: u64,
    /// How many were there already.
    pub duplicates: u64,
}

impl Member {
    /// Commits records under this member's name.
    pub async fn import_memory(&self, Import { records }: Import) -> Result<Imported> {
        self.require(Permission::Curate).and_then(|()| self.require_room())?;
        let detail = format!("an import has at most {MAX_RECORDS} records; split it");
        ensure!(records.len() <= MAX_RECORDS, Refusal::invalid("too_many_records", detail));
        let read = |(fields, number)| {
            self.read_import(fields)
                .map_err(|cause| Refusal::invalid("bad_record", format!("record {number}: {cause}")))
        };
        let records = records.into_iter().zip(1..).map(read).collect::<Result<Vec<_>, _>>()?;
        let is_searched = |memory: &Memory| memory.tier.is_some_and(Tier::is_searched);
        let texts: Vec<_> =
            records.iter().filter(|memory| is_searched(memory)).map(|memory| memory.text.as_str()).collect();
        let (vectors, spent) = self.embed(&texts).await?;
        let mut vectors = vectors.into_iter();
        let records = records.into_iter().map(|memory| {
            let vector = is_searched(&memory).then(|| vectors.next()).flatten();
            (memory, vector)
        });
        let imported = self.command(Command::Memory(MemoryCommand::Import(records.collect(), spent))).await;
        if imported.as_ref().is_err_and(|error| error.is::<Refusal>()) {
            self.write_off(spent).await?;
        }
        Ok(serde_json::from_value(imported?)?)
    }

    fn read_import(&self, mut fields: Map<String, Value>) -> Result<Memory> {
        let mut take = |name| match fields.remove(name) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(Value::Number(number)) => Ok(Some(number.to_string())),
            Some(_) => bail!("`{name}` is not text"),
        };
        let Some(tier) = take("tier")? else { bail!("`tier` is required") };
        let whose = Whose {
            tenant: take("tenant")?,
            subject: take("subject")?,
            agent: take("agent")?,
            session: take("session")?,
        };
        let (tier, place) = (tier_named(&tier)?, self.place(whose)?);
        let class = |name: String| RetentionClass::parse(&name).context("`retention_class` is not a retention class");
        let retention = take("retention_class")?.map(class).transpose()?;
        ensure!(retention != Some(RetentionClass::Ephemeral), "an `ephemeral` record would expire at once");
        ensure!(tier != Tier::Working, "working memory belongs to a run");
        ensure!(place.session.is_empty() || !place.agent.is_empty(), "a session is an agent's, so it needs `agent`");

        let is_forced = tier == Tier::Canonical && !fields.contains_key("replaces");
        fields.extend(is_forced.then(|| ("replaces".into(), 0.into())));
        if !fields.contains_key("scope") {
            fields.insert("scope".into(), place.narrowest().min(RecallScope::Subject).as_str().into());
        }
        let call =
            MemoryCall::parse(MemoryAction::Propose(tier), &Value::Object(fields).to_string(), RecallScope::Tenant);
        let MemoryCall::Propose { scope, mut content, .. } = call.map_err(anyhow::Error::msg)? else {
            unreachable!("it is a proposal")
        };
        content.replaces.take_if(|_| is_forced);
        let expires_at = self.instance().config().retention.memory_expiry(retention);
        Ok(Memory { retention, expires_at, ..proposal(new_id("mem_"), (Some(tier), scope), place, content, &self.did) })
    }
}

pub(super) async fn store(
    transaction: &mut Transaction,
    records: Vec<(Memory, Option<Vector>)>,
    by: &str,
) -> Result<Imported> {
    let mut done = Imported::default();
    for ((mut memory, vector), number) in records.into_iter().zip(1..) {
        let original = transaction.original(&memory).await?;
        if let Some(original) = original.filter(|original| {
            memory.tier != Some(Tier::Audit) && (memory.tier != Some(Tier::Episodic) || original.at == memory.at)
        }) {
            transaction.renew(&original, &memory).await?;
            done.duplicates += 1;
            continue;
        }
        transaction.propose(&mut memory).await?;
        let stale =
            Refusal::conflict("version_taken", format!("record {number}: `replaces` is not the latest version"));
        ensure!(transaction.admit(&mut memory, by).await?, stale);
        if let Some(vector) = &vector {
            transaction.set_vector(&memory, vector_of(vector)).await?;
        }
        done.imported += 1;
    }
    Ok(done)
}
