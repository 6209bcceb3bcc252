//! Tools: checks a call's arguments, and prepares the act that the gate may then perform.

mod a2a;
mod component;
mod config;
mod http;
mod mcp;
mod route;
mod secrets;
mod web;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use remit_definition::spec::{ApprovalTier, SideEffectClass};
use remit_definition::{Contract, Signature, UsablePatterns};
use remit_journal::body::Origin;
use serde_json::Value;

use crate::failure::Failure;
use crate::json::{check_json, parse_json};
pub use component::ComponentFile;
use config::OperationConfig;
pub use config::{Act, Kind, Offered, ToolConfig};
pub use mcp::{Change, stop_servers};
use route::Route;
use web::Web;
pub use web::WebConfig;

/// Where a tool is bound.
#[derive(Debug, Clone, Copy)]
pub struct Place<'a> {
    /// The folder of the config file, from which paths start.
    pub folder: &'a Path,
    /// The project whose runs call it. No two share a server.
    pub project: &'a str,
}

/// A tool that is ready to be called.
pub struct Tool {
    operations: BTreeMap<String, Arc<Operation>>,
}

/// One operation of a tool, on the operator's terms.
pub struct Operation {
    /// What it does, for a model.
    pub description: Option<String>,
    /// What it changes.
    pub class: SideEffectClass,
    /// Who must agree to each call.
    pub approval: ApprovalTier,
    /// Whether the server makes a repeated request with the same key harmless.
    pub idempotent: bool,
    /// Whether a run gets it only when a person grants it.
    pub requestable: bool,
    /// The kind of act that it is.
    pub act: Option<Act>,
    /// The schema of its arguments.
    pub input_schema: Option<Value>,
    input: Option<Contract>,
    output: Option<Contract>,
    transport: Transport,
}

enum Transport {
    Echo,
    Http(Arc<http::Server>, Route),
    Mcp(Arc<mcp::Server>, Arc<mcp::Pinned>),
    A2a(Arc<a2a::Peer>, serde_json::Map<String, Value>),
    Component(Arc<ComponentFile>),
    Web(Arc<Web>),
}

/// What the calling run allows one call.
#[derive(Debug, Clone, Copy)]
pub struct CallTerms<'a> {
    /// The run and the call's number in it, which together are its idempotency key.
    pub call: (&'a str, u32),
    /// Whether the operator or the definition says that it changes something.
    pub is_write: bool,
    /// How often it may be tried again, where that is safe.
    pub retries: u32,
    /// The most bytes of result.
    pub limit: u64,
    /// The peer's task that the run is part of.
    pub origin: Option<&'a Origin>,
}

/// A call that has passed its checks. Nothing has left the host.
pub enum Prepared {
    /// The result needed nothing outside the host.
    Immediate(Result<String, Failure>),
    /// Polling this sends the request.
    Remote(BoxFuture<'static, Result<String, Failure>>),
}

impl ToolConfig {
    /// Reads the credential, and binds the operations that are `wanted`. Opens no connection.
    pub fn bind(&self, place: Place<'_>, wanted: impl Fn(&str) -> bool) -> Result<Tool> {
        let (folder, limit) = (place.folder, self.max_response_bytes());
        let bind = |transport: &dyn Fn(&str, &OperationConfig) -> Result<Transport>| {
            let operations = self.each(|name, config| {
                let Some(signature) = wanted(name).then(|| self.signature(name, folder)).transpose()?.flatten() else {
                    return Ok(None);
                };
                Operation::new(config, signature, transport(name, config)?).map(|operation| Some(Arc::new(operation)))
            });
            Ok(Tool { operations: operations?.into_iter().filter_map(|(name, each)| Some((name, each?))).collect() })
        };
        match self.kind {
            Kind::Echo => bind(&|_, _| Ok(Transport::Echo)),
            Kind::Http => {
                let server = Arc::new(http::Server { endpoint: self.endpoint(folder)?, limit });
                bind(&|_, config| Ok(Transport::Http(server.clone(), Route::new(config, self)?)))
            }
            Kind::Mcp => {
                let server = self.servers.of(self, place)?;
                bind(&|name, _| Ok(Transport::Mcp(server.clone(), mcp::Pinned::new(name, &self.offered))))
            }
            Kind::A2a => {
                let peer = Arc::new(a2a::Peer::new(self, folder)?);
                bind(&|_, config| Ok(Transport::A2a(peer.clone(), config.metadata.clone())))
            }
            Kind::Component => {
                let file = Arc::new(self.component_file(folder).context("it has no `path`")?);
                bind(&|_, _| Ok(Transport::Component(file.clone())))
            }
        }
    }
}

impl Tool {
    /// The operation called `name`.
    pub fn operation(&self, name: &str) -> Option<&Arc<Operation>> {
        self.operations.get(name)
    }
}

impl Operation {
    fn new(config: &OperationConfig, signature: Signature, transport: Transport) -> Result<Self> {
        let compile = |schema: &Option<Value>| schema.as_ref().map(|schema| contract(schema, &transport)).transpose();
        let usual = if config.class().needs_execute() { ApprovalTier::Policy } else { ApprovalTier::None };
        let of_route = || if let Transport::Http(_, route) = &transport { Some(route.schema()) } else { None };
        Ok(Self {
            description: signature.description,
            class: config.class(),
            approval: config.approval_tier.unwrap_or(usual),
            idempotent: config.idempotent,
            requestable: config.requestable,
            act: config.act,
            input: compile(&signature.input).context("`input_schema`")?,
            output: compile(&signature.output).context("`output_schema`")?,
            input_schema: signature.input.or_else(of_route),
            transport,
        })
    }

    /// The built-in operation that fetches a page.
    pub fn web(config: &WebConfig) -> Result<Self> {
        let (web, terms) = (
            Web::new(config)?,
            OperationConfig { side_effect_class: Some(SideEffectClass::None), ..Default::default() },
        );
        let signature = Signature { description: Some(web.description()), ..Signature::default() };
        Ok(Self { input_schema: Some(Web::schema()), ..Self::new(&terms, signature, Transport::Web(Arc::new(web)))? })
    }

    /// Checks `arguments` against the operation's schema. No key may appear twice, so that
    /// policy, a person and the server all read the same call.
    pub fn check(&self, arguments: &str) -> Result<Value, Failure> {
        let value = parse_json(arguments).map_err(misfit)?;
        self.input.as_ref().map_or(Ok(()), |contract| contract.check(&value)).map_err(misfit).map(|()| value)
    }

    /// Checks `arguments`, and prepares the call.
    pub fn prepare(self: &Arc<Self>, arguments: &str, terms: CallTerms<'_>) -> Result<Prepared, Failure> {
        let value = match (&self.input, &self.transport) {
            (None, Transport::Echo) => check_json(arguments).map(|()| Value::Null).map_err(misfit)?,
            _ => self.check(arguments)?,
        };
        let is_write = terms.is_write;
        let call = match &self.transport {
            Transport::Echo => return Ok(Prepared::Immediate(self.accept(arguments.to_owned(), is_write))),
            Transport::Web(web) => web.prepare(arguments, terms.limit)?.boxed(),
            Transport::Http(server, route) => server.prepare(route, arguments, self.idempotent, terms)?.boxed(),
            Transport::Mcp(server, tool) => server.prepare(tool, value, terms)?.boxed(),
            Transport::A2a(peer, metadata) => peer.prepare(metadata, value, terms)?.boxed(),
            Transport::Component(_) => unreachable!("the runtime calls a component itself"),
        };
        let operation = self.clone();
        Ok(Prepared::Remote(Box::pin(async move { operation.accept(call.await?, is_write) })))
    }

    /// Refuses the `arguments` that a call would, and makes none.
    pub fn rehearse(self: &Arc<Self>, arguments: &str) -> Result<(), Failure> {
        let terms = CallTerms { call: ("", 0), is_write: false, retries: 0, limit: 0, origin: None };
        match self.transport {
            Transport::Component(_) => self.check(arguments).map(drop),
            _ => self.prepare(arguments, terms).map(drop),
        }
    }

    /// Whether it only gives its arguments back.
    pub fn is_echo(&self) -> bool {
        matches!(self.transport, Transport::Echo)
    }

    /// Whether it is a tool of an MCP server.
    pub fn is_mcp(&self) -> bool {
        matches!(self.transport, Transport::Mcp(..))
    }

    /// The component that it is a function of, which is for the runtime to call.
    pub fn component(&self) -> Option<&Arc<ComponentFile>> {
        if let Transport::Component(file) = &self.transport { Some(file) } else { None }
    }

    /// Checks a result against the operation's schema.
    pub fn accept(&self, result: String, is_write: bool) -> Result<String, Failure> {
        match self.output.as_ref().map(|contract| contract.check(&parse_json(&result)?)) {
            Some(Err(cause)) if is_write => Err(Failure::Unknown(format!("its result breaks its schema: {cause}"))),
            Some(Err(cause)) => Err(Failure::error("invalid_result", format!("its result breaks its schema: {cause}"))),
            _ => Ok(result),
        }
    }
}

fn contract(schema: &Value, transport: &Transport) -> Result<Contract> {
    let compiled = match (Contract::new(schema), transport) {
        // Servers often write patterns that look ahead, which Remit's do not. They check those themselves.
        (Err(_), Transport::Mcp(..)) => {
            let mut usable = UsablePatterns::default();
            // Patterns that each compile may still be too large together.
            Contract::new(&with_patterns(schema, &mut |pattern| usable.admits(pattern)))
                .or_else(|_| Contract::new(&with_patterns(schema, &mut |_| false)))
        }
        (compiled, _) => compiled,
    };
    compiled.map_err(|cause| anyhow!(cause))
}

fn with_patterns<'a>(schema: &'a Value, is_kept: &mut dyn FnMut(&'a str) -> bool) -> Value {
    match schema {
        Value::Array(items) => items.iter().map(|item| with_patterns(item, is_kept)).collect(),
        Value::Object(entries) => Value::from_iter(entries.iter().filter_map(|(key, value)| match value.as_str() {
            Some(pattern) if key == "pattern" && !is_kept(pattern) => None,
            _ => Some((key, with_patterns(value, is_kept))),
        })),
        other => other.clone(),
    }
}

fn misfit(cause: String) -> Failure {
    Failure::invalid(format!("the arguments do not fit: {cause}"))
}
