//! One connection to a server, in whichever revision of the protocol it speaks.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use remit_definition::Signature;
use rmcp::model::{CallToolRequestParams, CallToolResponse, ClientConfig, Implementation, ProtocolVersion, Tool};
use rmcp::service::{ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use rmcp::{RoleClient, ServiceError};
use serde_json::Value;

use super::child::{Child, Program};
use super::reply::of_transport;
use super::watch::{Watch, Watched};
use crate::credential::{Credential, Scrubber};
use crate::endpoint::{Endpoint, Lost};
use crate::failure::Failure;
use crate::tool::config::{Offered, ToolConfig};

/// How long a list of tools is believed. A server need not say when it changes.
const FRESH: Duration = Duration::from_secs(5);
const MAX_PAGES: usize = 1000;
const MAX_LIST_BYTES: usize = 16 << 20;
/// A message may be this long whatever the limit on results, since a list of tools is one too.
const MIN_MESSAGE_BYTES: u64 = 4 << 20;
/// As many as one run may have under way, several times over.
const MAX_POSTS: usize = 1024;

pub(super) enum Address {
    Program(Program),
    Url(Endpoint),
}

impl Address {
    pub fn new(config: &ToolConfig, folder: &Path) -> Result<Self> {
        Ok(if config.url.is_some() {
            Self::Url(config.endpoint(folder)?)
        } else {
            Self::Program(Program::new(config, folder)?)
        })
    }
}

type Service = RunningService<RoleClient, ClientConfig>;

pub(super) struct Connection {
    service: Service,
    watch: Arc<Watch>,
    child: Option<Child>,
    credential: Option<Arc<Credential>>,
    pub secrets: Scrubber,
    /// The most bytes of one message.
    limit: i64,
    listed_at: Mutex<Instant>,
    /// Whether a request has gone unanswered since it last listed its tools.
    is_suspect: AtomicBool,
    is_refused: AtomicBool,
}

/// A request that is under way. Unless it is answered, its server comes under suspicion.
struct Awaited<'a>(&'a Connection, bool);

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        let Self(connection, is_answered) = self;
        connection.watch.expected.fetch_sub(connection.limit, Relaxed);
        connection.is_suspect.fetch_or(!*is_answered, Relaxed);
    }
}

impl Connection {
    /// Connects, and lists the tools. `limit` is the most bytes of a result.
    pub async fn open(address: &Address, limit: u64, patience: Duration) -> Result<(Self, Offered), Failure> {
        let current = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        // A result is often sent twice, as text and as structured content.
        let limit = limit.saturating_mul(3).clamp(MIN_MESSAGE_BYTES, 1 << 32) as usize;
        let open = async {
            let connection = match Self::greet(address, current, limit).await {
                Ok(connection) => connection,
                // Some older servers give up at a first message that they do not know.
                Err(_) => Self::greet(address, ClientLifecycleMode::Initialize, limit).await?,
            };
            let offered =
                connection.list().await.map_err(|error| anyhow!("{}", connection.secrets.scrub(format!("{error:#}"))));
            anyhow::Ok((connection, offered?))
        };
        let opened = tokio::time::timeout(patience, open).await;
        let late = |_| Err(anyhow!("it did not list its tools in time (start_timeout_ms is {})", patience.as_millis()));
        opened.unwrap_or_else(late).map_err(|error| Lost::NotSent(format!("{error:#}")).into())
    }

    async fn greet(address: &Address, mode: ClientLifecycleMode, limit: usize) -> Result<Self> {
        let watch = Arc::new(Watch::default());
        let (service, child, credential, secrets) = match address {
            Address::Program(program) => {
                let (mut child, stdout, stdin) = program.start()?;
                // Until it answers: this future may be dropped at any time.
                child.is_hung = true;
                let transport = AsyncRwTransport::new_client(Watched(stdout, watch.clone()), stdin);
                let service = match serve(transport.with_max_line_length(limit), &watch, mode).await {
                    Ok(service) => service,
                    Err(cause) => {
                        // Its standard error is read apart from its output, and may be a moment behind.
                        tokio::time::sleep(Duration::from_millis(20)).await;
                        let (cause, complaint) = (program.secrets.scrub(cause), child.complaint(&program.secrets));
                        return Err(anyhow!(
                            "{}{}",
                            if complaint.is_empty() { cause } else { complaint },
                            program.hint()
                        ));
                    }
                };
                child.is_hung = false;
                (service, Some(child), None, program.secrets.clone())
            }
            Address::Url(endpoint) => {
                let credential = endpoint.credential().await.map_err(|lost| anyhow!("{}", lost.cause()))?;
                let secrets = credential.as_ref().map(|credential| credential.secrets.clone()).unwrap_or_default();
                let headers = credential.iter().map(|credential| (credential.header.clone(), credential.value.clone()));
                let config = StreamableHttpClientTransportConfig::with_uri(endpoint.base().as_str())
                    .custom_headers(headers.collect())
                    .max_concurrent_requests(MAX_POSTS)
                    .max_json_response_size(limit)
                    .max_sse_event_size(limit);
                let transport = StreamableHttpClientTransport::with_client(endpoint.client().clone(), config);
                match serve(transport, &watch, mode).await {
                    Ok(service) => (service, None, credential, secrets),
                    Err(cause) => {
                        endpoint.renew(credential.as_ref()).await;
                        return Err(anyhow!("{}", secrets.scrub(cause)));
                    }
                }
            }
        };
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let (limit, listed_at) = (limit as i64, Instant::now().into());
        Ok(Self {
            service,
            watch,
            child,
            credential,
            secrets,
            limit,
            listed_at,
            is_suspect: false.into(),
            is_refused: false.into(),
        })
    }

    /// Whether it is open, and has the credential that a new one would have.
    pub async fn is_current(&self, address: &Address) -> bool {
        if let (Address::Url(endpoint), Some(own)) = (address, &self.credential) {
            if self.is_refused.swap(false, Relaxed) {
                endpoint.renew(Some(own)).await;
            }
            if !matches!(endpoint.credential().await, Ok(Some(newest)) if Arc::ptr_eq(&newest, own)) {
                return false;
            }
        }
        self.watch.end.get().is_none()
    }

    /// Whether it can be called with nothing asked of anyone first.
    pub fn is_ready(&self, address: &Address) -> bool {
        let may_need_token = matches!(address, Address::Url(endpoint) if endpoint.has_tokens());
        !may_need_token && self.watch.end.get().is_none() && !self.is_stale()
    }

    pub fn is_suspect(&self) -> bool {
        self.is_suspect.load(Relaxed)
    }

    pub fn is_stale(&self) -> bool {
        let listed_at = *self.listed_at.lock().expect("nothing panics under this lock");
        self.is_suspect() || self.watch.is_stale.load(Relaxed) || listed_at.elapsed() > FRESH
    }

    async fn request<T>(&self, request: impl Future<Output = Result<T, ServiceError>>) -> Result<T, ServiceError> {
        self.watch.expected.fetch_add(self.limit, Relaxed);
        let mut awaited = Awaited(self, false);
        let answer = request.await;
        awaited.1 = matches!(answer, Ok(_) | Err(ServiceError::McpError(_)));
        self.is_refused.fetch_or(answer.as_ref().is_err_and(ServiceError::is_authorization_required), Relaxed);
        answer
    }

    pub async fn list(&self) -> Result<Offered> {
        // Before asking, so that a change meanwhile is not missed.
        self.watch.is_stale.store(false, Relaxed);
        let (mut offered, mut cursor, mut size) = (Offered::new(), None, 0);
        for _ in 0..MAX_PAGES {
            let params = rmcp::model::PaginatedRequestParams::default().with_cursor(cursor);
            let page = self.request(self.service.list_tools(Some(params))).await?;
            let json = self.secrets.scrub_distinctive(serde_json::to_string(&page.tools)?);
            size += json.len();
            ensure!(size <= MAX_LIST_BYTES, "its list of tools is larger than {} MiB", MAX_LIST_BYTES >> 20);
            for tool in serde_json::from_str::<Vec<Tool>>(&json)? {
                let name = tool.name.to_string();
                ensure!(offered.insert(name.clone(), signature(tool)).is_none(), "it lists the tool `{name}` twice");
            }
            cursor = page.next_cursor;
            if cursor.is_none() {
                *self.listed_at.lock().expect("nothing panics under this lock") = Instant::now();
                self.is_suspect.store(false, Relaxed);
                return Ok(offered);
            }
        }
        Err(anyhow!("its list of tools has more than {MAX_PAGES} pages"))
    }

    /// Sends the call once. Dropping the future tells the server to cancel it.
    pub async fn call(
        &self,
        params: CallToolRequestParams,
        timeout: Duration,
    ) -> Result<CallToolResponse, ServiceError> {
        let answer = tokio::time::timeout(timeout, self.request(self.service.call_tool_once(params))).await;
        answer.unwrap_or(Err(ServiceError::Timeout { timeout }))
    }

    /// Why it has closed, for people.
    pub fn last_words(&self) -> String {
        let end = self.watch.end.get().copied().unwrap_or("the server has gone");
        let complaint = self.child.as_ref().map(|child| child.complaint(&self.secrets)).filter(|text| !text.is_empty());
        complaint.map_or(end.into(), |complaint| format!("{end}, after writing: {complaint}"))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let is_hung = self.is_suspect() || self.watch.end.get().is_some();
        self.child.iter_mut().for_each(|child| child.is_hung = is_hung);
    }
}

async fn serve(
    transport: impl Transport<RoleClient> + 'static,
    watch: &Arc<Watch>,
    mode: ClientLifecycleMode,
) -> Result<Service, String> {
    // With no capabilities, the server can ask for no model, no person and no roots.
    let mut client = ClientConfig::new(Default::default(), Implementation::new("remit", env!("CARGO_PKG_VERSION")));
    client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    let served = client.serve_with_lifecycle(Watched(transport, watch.clone()), mode).await;
    served.map_err(|error| match error {
        error if error.is_authorization_required() => "it refused the credential, or wants one".into(),
        ClientInitializeError::TransportError { error, .. } => of_transport(error).cause(),
        error => error.to_string(),
    })
}

/// All of a tool that an agent or a model is shown. Its annotations are the server's claims, and count for nothing.
fn signature(tool: Tool) -> Signature {
    let schema = |schema: Arc<_>| Value::Object(Arc::unwrap_or_clone(schema));
    Signature {
        description: tool.description.map(Into::into),
        input: Some(schema(tool.input_schema)),
        output: tool.output_schema.map(schema),
    }
}
