//! The records of a project's commands.

use anyhow::Result;
use remit_journal::Reader;
use serde_json::Value;
use utoipa::ToSchema;

use crate::access::{Member, Page, Paging, Permission};
use crate::history::WithPayloads;
use crate::runs::shown;

shown!(
    /// A record, perhaps with the content of its payloads.
    ShownRecord(WithPayloads) as "Record" like Fields
);

/// One thing that a person or an agent did.
#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Fields {
    id: String,
    thread: String,
    clock: u64,
    parent: Option<String>,
    actor: String,
    kind: String,
    #[schema(format = DateTime)]
    at: String,
    #[schema(value_type = Object)]
    body: Value,
    /// Where they were asked for: each as text, as `{"bytes": [...]}` where it is not text, or null where it is erased.
    #[schema(value_type = Option<Object>)]
    payloads: Value,
}

impl Member {
    /// The record of each change to the project, oldest first. Those who may export are shown its payloads.
    pub async fn commands(&self, paging: &Paging) -> Result<Page<ShownRecord>> {
        self.require(Permission::Read)?;
        let records = self.project.records(&self.command_thread(), paging.clock()?).await?;
        let may_export = self.check(Permission::Export).is_ok();
        let shown = records.into_iter().map(|record| {
            let mut reader = Reader::at(&record);
            let payloads = (may_export && !record.parts.is_empty()).then(|| reader.push(&record).ok()).flatten();
            ShownRecord(WithPayloads::new(record, payloads.as_ref()))
        });
        paging.page(shown.collect(), |shown: &ShownRecord| shown.0.record.clock.to_string())
    }
}
