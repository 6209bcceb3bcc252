//! The records of a project's commands.

use anyhow::Result;
use remit_journal::Record;
use serde::Serialize;
use serde_json::Value;
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use crate::access::{Member, Page, Paging, Permission, Refusal};

/// A [`Record`], with the schema that the API gives it.
#[derive(Debug, Serialize)]
pub struct ShownRecord(pub Record);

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
}

impl PartialSchema for ShownRecord {
    fn schema() -> RefOr<Schema> {
        Fields::schema()
    }
}

impl ToSchema for ShownRecord {
    fn name() -> std::borrow::Cow<'static, str> {
        "Record".into()
    }
}

impl Member {
    /// The record of each change to the project, oldest first.
    pub async fn commands(&self, paging: &Paging) -> Result<Page<ShownRecord>> {
        self.require(Permission::Read)?;
        let bad = |_| Refusal::invalid("bad_cursor", "`after` is not the `next` of an earlier page");
        let from = match paging.after() {
            "" => 0,
            clock => u64::from(clock.parse::<u32>().map_err(bad)?) + 1,
        };
        let records = self.project.records(&self.command_thread(), from).await?;
        paging.page(records.into_iter().map(ShownRecord).collect(), |record: &ShownRecord| record.0.clock.to_string())
    }
}
