//! An MCP server as a tool. It is started when it is first called, and again when it has died or hangs.

mod child;
mod connection;
mod pins;
mod reply;
mod watch;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use remit_definition::Signature;
use rmcp::model::{CallToolRequestParams, RequestMetaObject};
use serde_json::Value;

use super::config::{Offered, ToolConfig};
use super::{CallTerms, Place};
use crate::endpoint::Lost;
use crate::failure::Failure;
pub(super) use child::check_command;
pub use child::stop_servers;
use connection::{Address, Connection};
pub use pins::Change;

const DEFAULT_START_MS: u64 = 60_000;
/// How long a server that is in doubt has to list its tools before another takes its place.
const PATIENCE: Duration = Duration::from_secs(5);

/// The servers of one tool: one for each project, for as long as an agent of that project is admitted.
#[derive(Debug, Clone, Default)]
pub(super) struct Servers(Arc<std::sync::Mutex<HashMap<String, Weak<Server>>>>);

impl Servers {
    pub fn of(&self, config: &ToolConfig, place: Place<'_>) -> Result<Arc<Server>> {
        let mut servers = self.0.lock().expect("nothing panics under this lock");
        if let Some(server) = servers.get(place.project).and_then(Weak::upgrade) {
            return Ok(server);
        }
        let server = Arc::new(Server {
            address: Address::new(config, place.folder)?,
            timeout: Duration::from_millis(config.timeout_ms()),
            start_timeout: Duration::from_millis(config.start_timeout_ms.unwrap_or(DEFAULT_START_MS)),
            limit: config.max_response_bytes(),
            state: Default::default(),
        });
        servers.insert(place.project.into(), Arc::downgrade(&server));
        Ok(server)
    }
}

/// One of a server's tools, as the operator has accepted it.
pub(super) struct Pinned {
    name: String,
    signature: Option<Signature>,
    /// The last list in which it was found unchanged.
    confirmed: std::sync::Mutex<Weak<Offered>>,
}

impl Pinned {
    pub fn new(name: &str, pins: &Offered) -> Arc<Self> {
        Arc::new(Self { name: name.into(), signature: pins.get(name).cloned(), confirmed: Default::default() })
    }

    fn confirm(&self, offered: &Arc<Offered>) -> Result<(), Failure> {
        let mut confirmed = self.confirmed.lock().expect("nothing panics under this lock");
        if confirmed.as_ptr() != Arc::as_ptr(offered) {
            if let Some(change) = Change::between(self.signature.as_ref(), offered.get(&self.name)) {
                return Err(change.refusal(&self.name));
            }
            *confirmed = Arc::downgrade(offered);
        }
        Ok(())
    }
}

pub(super) struct Server {
    address: Address,
    timeout: Duration,
    start_timeout: Duration,
    limit: u64,
    state: tokio::sync::Mutex<State>,
}

#[derive(Default)]
struct State {
    /// With the tools that it last listed.
    kept: Option<(Arc<Connection>, Arc<Offered>)>,
    /// When the last start that failed ended, and how.
    failed: Option<(Instant, Failure)>,
}

impl Server {
    /// A connection that has lately listed its tools. No call has been risked on finding one.
    async fn ready(self: &Arc<Self>) -> Result<(Arc<Connection>, Arc<Offered>), Failure> {
        let kept = self.state.try_lock().ok().and_then(|state| state.kept.clone());
        if let Some(kept) = kept.filter(|(connection, _)| connection.is_ready(&self.address)) {
            return Ok(kept);
        }
        // In a task of its own, since a caller may be on a guest's stack, or give up while others still wait.
        let server = self.clone();
        let readying = tokio::spawn(async move { Box::pin(server.make_ready()).await });
        readying.await.unwrap_or_else(|error| Err(Lost::NotSent(error.to_string()).into()))
    }

    async fn make_ready(&self) -> Result<(Arc<Connection>, Arc<Offered>), Failure> {
        let arrived = Instant::now();
        let State { kept, failed } = &mut *self.state.lock().await;
        // Otherwise each who stood in line would wait out the same failure in turn.
        if let Some((_, failure)) = failed.as_ref().filter(|(at, _)| *at > arrived) {
            return Err(failure.clone());
        }
        if let Some((connection, offered)) = kept.as_mut()
            && connection.is_current(&self.address).await
        {
            if !connection.is_stale() {
                return Ok((connection.clone(), offered.clone()));
            }
            // One that is busy with other calls may be slow, and is not hung for that.
            let patience = if connection.is_suspect() { PATIENCE.min(self.timeout) } else { self.timeout };
            if let Ok(Ok(listed)) = tokio::time::timeout(patience, connection.list()).await {
                *offered = listed.into();
                return Ok((connection.clone(), offered.clone()));
            }
        }
        // The calls that are under way on the old one keep it until they end.
        *kept = None;
        let opened = Connection::open(&self.address, self.limit, self.start_timeout).await;
        let (connection, offered) = opened.inspect_err(|failure| *failed = Some((Instant::now(), failure.clone())))?;
        Ok(kept.insert((connection.into(), offered.into())).clone())
    }

    pub fn prepare(
        self: &Arc<Self>,
        tool: &Arc<Pinned>,
        arguments: Value,
        CallTerms { call: (run, call), is_write, limit, .. }: CallTerms<'_>,
    ) -> Result<impl Future<Output = Result<String, Failure>> + use<>, Failure> {
        let mut params = CallToolRequestParams::new(tool.name.clone());
        params.arguments = match arguments {
            Value::Object(arguments) => Some(arguments),
            Value::Null => Some(Default::default()),
            _ => return Err(Failure::invalid("the arguments must be an object")),
        };
        if is_write {
            let key = remit_journal::decision::correlation(run, call);
            params.meta.insert(RequestMetaObject::new()).insert("remit/idempotency-key".into(), key.into());
        }
        let (server, tool) = (self.clone(), tool.clone());
        Ok(async move {
            let (connection, offered) = server.ready().await?;
            tool.confirm(&offered)?;
            let answer = connection.call(params, server.timeout).await;
            let has_schema = tool.signature.as_ref().is_some_and(|signature| signature.output.is_some());
            let reply = reply::Reply { is_write, has_schema, limit: limit.min(server.limit), connection: &connection };
            reply.read(answer)
        })
    }
}

impl ToolConfig {
    /// What an MCP tool's server offers now. Where it is not running, it is started, and stopped again.
    pub async fn ask_server(&self, place: Place<'_>) -> Result<Offered> {
        let listed = self.servers.of(self, place)?.ready().await;
        listed.map(|(_, offered)| Offered::clone(&offered)).map_err(|failure| anyhow::anyhow!("{}", failure.message()))
    }
}
