//! Tools: checks a call's arguments, and prepares the act that the gate may then perform.

mod config;
mod http;
mod route;
mod web;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::future::BoxFuture;
use remit_definition::spec::{ApprovalTier, SideEffectClass};
use remit_definition::{Contract, Signature};
use serde_json::Value;

use crate::failure::Failure;
use crate::json::{check_json, parse_json};
pub use config::{Act, ToolConfig};
use config::{Kind, OperationConfig};
use http::Server;
use route::Route;
use web::Web;
pub use web::WebConfig;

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
    Http(Arc<Server>, Route),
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
}

/// A call that has passed its checks. Nothing has left the host.
pub enum Prepared {
    /// The result needed nothing outside the host.
    Immediate(Result<String, Failure>),
    /// Polling this sends the request.
    Remote(BoxFuture<'static, Result<String, Failure>>),
}

impl ToolConfig {
    /// Finds the mistakes that can be found without credentials or files.
    pub fn check(&self) -> Result<()> {
        ensure!(!self.operations.is_empty(), "it has no operations; add `operations.NAME = {{ ... }}`");
        match self.kind {
            Kind::Http => http::service(self).and_then(|_| self.each(Route::new)).map(drop),
            Kind::Echo => {
                let has_route = |op: &OperationConfig| op.method.is_some() || op.path.is_some() || !op.query.is_empty();
                let has_server = self.base_url.is_some() || self.api_key_env.is_some() || self.api_key_header.is_some();
                let has_limits = self.timeout_ms.is_some() || self.max_response_kb.is_some();
                let is_http =
                    has_server || has_limits || !self.headers.is_empty() || self.operations.values().any(has_route);
                ensure!(!is_http, "it has HTTP settings, which an `echo` tool does not use; set `kind = \"http\"`");
                Ok(())
            }
        }
    }

    /// Reads the credential and the schemas, whose paths start from `folder`. Opens no connection.
    pub fn bind(&self, folder: &Path) -> Result<Tool> {
        let server = (self.kind == Kind::Http).then(|| Server::new(self)).transpose()?.map(Arc::new);
        let operations = self.each(|config| {
            let (class, route) = (config.side_effect_class, server.as_ref().map(|_| Route::new(config)).transpose()?);
            let input_schema = schema(config.input_schema.as_ref(), folder).context("`input_schema`")?;
            let output_schema = schema(config.output_schema.as_ref(), folder).context("`output_schema`")?;
            let compile =
                |schema: &Option<Value>| schema.as_ref().map(Contract::new).transpose().map_err(|cause| anyhow!(cause));
            Ok(Arc::new(Operation {
                description: config.description.clone(),
                class,
                approval: config.approval_tier.unwrap_or(match class.needs_execute() {
                    true => ApprovalTier::Policy,
                    false => ApprovalTier::None,
                }),
                idempotent: config.idempotent,
                requestable: config.requestable,
                act: config.act,
                input: compile(&input_schema).context("`input_schema`")?,
                output: compile(&output_schema).context("`output_schema`")?,
                input_schema: input_schema.or_else(|| route.as_ref().map(Route::schema)),
                transport: server
                    .clone()
                    .zip(route)
                    .map_or(Transport::Echo, |(server, route)| Transport::Http(server, route)),
            }))
        })?;
        Ok(Tool { operations })
    }

    /// The signature of the operation `name`, where it has one. Schemas' paths start from `folder`.
    pub fn signature(&self, name: &str, folder: &Path) -> Result<Option<Signature>> {
        let Some(config) = self.operations.get(name) else { return Ok(None) };
        Ok(Some(Signature {
            description: config.description.clone(),
            input: schema(config.input_schema.as_ref(), folder)?,
            output: schema(config.output_schema.as_ref(), folder)?,
        }))
    }

    fn each<T>(&self, make: impl Fn(&OperationConfig) -> Result<T>) -> Result<BTreeMap<String, T>> {
        let made = self
            .operations
            .iter()
            .map(|(name, config)| Ok((name.clone(), make(config).with_context(|| format!("operation `{name}`"))?)));
        made.collect()
    }
}

fn schema(field: Option<&Value>, folder: &Path) -> Result<Option<Value>> {
    let Some(Value::String(file)) = field else { return Ok(field.cloned()) };
    let text = std::fs::read_to_string(folder.join(file)).with_context(|| format!("cannot read {file}"))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).with_context(|| format!("{file} is not valid JSON"))
}

impl Tool {
    /// The operation called `name`.
    pub fn operation(&self, name: &str) -> Option<&Arc<Operation>> {
        self.operations.get(name)
    }
}

impl Operation {
    /// The built-in operation that fetches a page.
    pub fn web(config: &WebConfig) -> Result<Self> {
        let web = Web::new(config)?;
        Ok(Self {
            description: Some(web.description()),
            class: SideEffectClass::None,
            approval: ApprovalTier::None,
            idempotent: false,
            requestable: false,
            act: None,
            input_schema: Some(Web::schema()),
            input: None,
            output: None,
            transport: Transport::Web(Arc::new(web)),
        })
    }

    /// Checks `arguments` against the operation's schema. No key may appear twice, so that
    /// policy, a person and the server all read the same call.
    pub fn check(&self, arguments: &str) -> Result<(), Failure> {
        let checked = parse_json(arguments)
            .and_then(|value| self.input.as_ref().map_or(Ok(()), |contract| contract.check(&value)));
        checked.map_err(misfit)
    }

    /// Checks `arguments`, and prepares the call.
    pub fn prepare(self: &Arc<Self>, arguments: &str, terms: CallTerms<'_>) -> Result<Prepared, Failure> {
        match (&self.input, &self.transport) {
            (None, Transport::Echo) => check_json(arguments).map_err(misfit)?,
            _ => self.check(arguments)?,
        }
        let is_write = terms.is_write;
        match &self.transport {
            Transport::Echo => Ok(Prepared::Immediate(self.accept(arguments.to_owned(), is_write))),
            Transport::Web(web) => Ok(Prepared::Remote(Box::pin(web.prepare(arguments, terms.limit)?))),
            Transport::Http(server, route) => {
                let (call, operation) = (server.prepare(route, arguments, self.idempotent, terms)?, self.clone());
                Ok(Prepared::Remote(Box::pin(async move { operation.accept(call.await?, is_write) })))
            }
        }
    }

    /// Whether it only gives its arguments back.
    pub fn is_echo(&self) -> bool {
        matches!(self.transport, Transport::Echo)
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

fn misfit(cause: String) -> Failure {
    Failure::invalid(format!("the arguments do not fit: {cause}"))
}
