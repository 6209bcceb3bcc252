//! Offers agents as tools to MCP clients. One handler serves standard input and `/mcp`.

mod http;
mod progress;
mod runs;
mod tool;

use std::sync::Arc;

use anyhow::Result;
use remit_service::access::Refusal;
use remit_service::edge::{Call, CancellationToken, Roster};
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::problem::told;
pub(crate) use http::router;
use progress::Progress;
use tool::Shape;

const INSTRUCTIONS: &str = "Each tool runs one agent, in a sandbox and on record. A run may stop to wait for a \
    person's decision, which you cannot give. Do not start it again: ask for it later with remit_get_run.";

struct Handler<R> {
    roster: R,
    /// Set where a cancellation comes as a request of its own, perhaps to another node.
    legacy: Option<http::Legacy>,
}

/// Serves one client until it closes `input`.
pub async fn serve_mcp(
    roster: impl Roster,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> Result<()> {
    match (Handler { roster, legacy: None }).serve((input, output)).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        service => Ok(service?.waiting().await.map(drop)?),
    }
}

/// What a client is told of `error`, unless it is a fault of the instance.
fn refusal(error: &anyhow::Error) -> Result<Refusal, ErrorData> {
    told(error, "an MCP request").map_err(|detail| ErrorData::internal_error(detail, None))
}

fn failure(text: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}

impl<R: Roster> Handler<R> {
    /// `None` where there is no such tool.
    async fn call(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<Option<CallToolResult>> {
        let arguments = request.arguments.unwrap_or_default();
        if runs::is_own(&request.name) {
            return runs::call(&self.roster, &request.name, arguments).await.map(Some);
        }
        let Some(agent) = self.roster.find(&request.name).await? else { return Ok(None) };
        let (shape, cancel, (progress, observer)) =
            (Shape::of(agent.as_ref()), CancellationToken::new(), Progress::new());
        let (input, given) = shape.request(arguments)?;
        let token = context.meta.get_progress_token();
        let call =
            Call { input, context: given, cancel: cancel.clone(), observer: token.is_some().then_some(observer) };
        let cancelling = async {
            match &self.legacy {
                Some(legacy) if http::is_legacy(context) => legacy.withdrawn(&context.id).await,
                _ => context.ct.cancelled().await,
            }
            cancel.cancel();
            std::future::pending().await
        };
        tokio::select! {
            biased;
            envelope = progress.report(&context.peer, token, self.roster.call(&agent, call)) => Ok(Some(shape.result(&envelope?))),
            never = cancelling => never,
        }
    }
}

impl<R: Roster> ServerHandler for Handler<R> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("remit", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let page = match self.roster.agents(request.and_then(|request| request.cursor)).await {
            Ok(page) => page,
            Err(error) => return Err(ErrorData::invalid_params(refusal(&error)?.detail, None)),
        };
        let agents = page.items.iter().map(Arc::as_ref).filter(|agent| !runs::is_own(agent.id()));
        let own = page.next.is_none().then(runs::tools).into_iter().flatten();
        let mut listed =
            ListToolsResult::with_all_items(agents.map(|agent| Shape::of(agent).tool()).chain(own).collect());
        listed.next_cursor = page.next;
        Ok(listed.with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = request.name.clone();
        let result = match self.call(request, &context).await {
            Ok(result) => {
                result.ok_or_else(|| ErrorData::invalid_params(format!("there is no tool `{name:.200}`"), None))?
            }
            Err(error) => failure(refusal(&error)?.detail),
        };
        Ok(result.into())
    }
}
