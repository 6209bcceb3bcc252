//! A call to an MCP tool through the gate, against the same call made with the protocol's library alone.

use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result};
use remit_runtime::Discard;
use rmcp::model::*;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RequestContext};
use rmcp::{RoleServer, ServerHandler, ServiceExt};
use serde_json::json;

use crate::measure::{Row, Target, Unit, medians, timed};
use crate::workload::Workload;

/// With this argument, the benchmark is the server.
pub const SERVE: &str = "--mcp-server";
const CALLS: u32 = 2000;

struct Echo;

impl ServerHandler for Echo {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let schema =
            json!({ "type": "object", "properties": { "message": { "type": "string" } }, "required": ["message"] });
        Ok(ListToolsResult::with_all_items(
            ["read", "effect"].map(|name| Tool::new(name, "Echoes.", object(schema.clone()))).into(),
        ))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let message = call.arguments.as_ref().and_then(|arguments| arguments["message"].as_str()).unwrap_or_default();
        Ok(CallToolResult::success(vec![ContentBlock::text(message)]).into())
    }
}

fn runtime() -> Result<tokio::runtime::Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
}

/// On pipes that are polled directly, so that the server adds as little as it can to either side.
pub fn serve() -> Result<()> {
    use std::os::fd::AsFd;
    use tokio::net::unix::pipe::{Receiver, Sender};
    runtime()?.block_on(async {
        let input = Receiver::from_owned_fd(std::io::stdin().as_fd().try_clone_to_owned()?)?;
        let output = Sender::from_owned_fd(std::io::stdout().as_fd().try_clone_to_owned()?)?;
        Ok(Echo.serve((input, output)).await?.waiting().await.map(drop)?)
    })
}

pub fn call(workload: &Workload) -> Result<Row> {
    let (program, config) = (std::env::current_exe()?, workload.fresh_dir()?.join("remit.toml"));
    let classes = "operations.read.side_effect_class = \"none\"\noperations.effect = {}";
    std::fs::write(&config, format!("[tools.echo]\nkind = \"mcp\"\ncommand = {}\n{classes}", json!([program, SERVE])))?;
    let arguments = json!({ "message": "x".repeat(56) });
    let caller = crate::sandbox::caller(workload, &arguments.to_string(), CALLS)?;
    let times = runtime()?.block_on(async {
        let echo = workload.admit_under(config, caller).await?;
        let mut command = tokio::process::Command::new(program);
        let mut server = command.arg(SERVE).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let pipes = server.stdout.take().zip(server.stdin.take()).context("the pipes were asked for")?;
        let current = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        let client = ().serve_with_lifecycle(pipes, current).await?;
        let direct = async || {
            for _ in 0..CALLS {
                client
                    .call_tool_once(CallToolRequestParams::new("read").with_arguments(object(arguments.clone())))
                    .await?;
            }
            Ok(())
        };
        medians(15, async || Ok([timed(echo.run("{}", Some(Arc::new(Discard)))).await?, timed(direct()).await?])).await
    });
    let [remit, other] = times?.map(|seconds| seconds / f64::from(CALLS));
    Ok(Row { unit: Unit::Seconds, remit, other, other_name: "rmcp alone".into(), target: Target::AtMostTimes(1.3) })
}
