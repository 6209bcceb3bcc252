//! The two tools that are not agents: they follow and cancel the client's own runs.

use std::time::Duration;

use anyhow::Result;
use remit_service::access::Refusal;
use remit_service::edge::Roster;
use rmcp::model::{CallToolResult, JsonObject, Tool, ToolAnnotations};
use serde::Deserialize;
use serde_json::json;

use super::tool::object;

const GET: &str = "remit_get_run";
const CANCEL: &str = "remit_cancel_run";
/// Less than clients wait for an answer.
const PATIENCE: Duration = Duration::from_secs(25);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    run: String,
}

pub(super) fn is_own(name: &str) -> bool {
    [GET, CANCEL].contains(&name)
}

pub(super) fn tools() -> [Tool; 2] {
    let run = json!({ "type": "string", "description": "The run's id, which starts with run_" });
    let schema = object(json!({ "type": "object", "properties": { "run": run }, "required": ["run"] }));
    let get = "Shows how a run that you started stands: its `outcome`, and its `result` once that is `completed`. \
               While the outcome is `waiting`, a person has yet to answer its `decision`.";
    [(GET, get), (CANCEL, "Cancels a run that you started, and that has not ended.")].map(|(name, about)| {
        Tool::new(name, about, schema.clone()).annotate(ToolAnnotations::new().read_only(name == GET))
    })
}

pub(super) async fn call(roster: &impl Roster, name: &str, arguments: JsonObject) -> Result<CallToolResult> {
    let unfit = |cause: serde_json::Error| Refusal::invalid("bad_task", format!("{:.200}", cause.to_string()));
    let Arguments { run } = serde_json::from_value(arguments.into()).map_err(unfit)?;
    let (member, run) = (roster.member().await?, run.trim());
    member.require_own_run(roster, run).await?;
    let envelope = match name {
        CANCEL => member.cancel(run).await?,
        _ => match tokio::time::timeout(PATIENCE, member.run(run, true)).await {
            Ok(settled) => settled?,
            Err(_) => member.run(run, false).await?,
        },
    };
    Ok(CallToolResult::structured(serde_json::to_value(envelope)?))
}
