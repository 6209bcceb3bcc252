//! A tool as the operator writes it under `[tools.NAME]`.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use remit_definition::spec::{ApprovalTier, SideEffectClass};
use remit_definition::{Signature, read_text};
use reqwest::Certificate;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::route::Route;
use super::{a2a, mcp};
use crate::endpoint::{Endpoint, Service};
use crate::json::read_json;
use crate::oauth::OAuthConfig;

/// The entry of `operations` for those that a server or a component offers, and that have none of their own.
const THE_REST: &str = "*";
const DEFAULT_TIMEOUT_MS: u64 = 30_000;
/// Another agent takes longer over a task than a server over a request.
const AGENT_TIMEOUT_MS: u64 = 300_000;
const DEFAULT_RESPONSE_KB: u64 = 4096;

/// What a server or a component says that its operations are, by name.
pub type Offered = BTreeMap<String, Signature>;

/// What a tool is: its address, its credential and what each of its operations changes.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolConfig {
    /// How it is reached.
    pub kind: Kind,
    base_url: Option<String>,
    pub(super) url: Option<String>,
    pub(super) api_key_env: Option<String>,
    pub(super) api_key_header: Option<String>,
    pub(super) oauth: Option<OAuthConfig>,
    ca_file: Option<PathBuf>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    timeout_ms: Option<u64>,
    max_response_kb: Option<u64>,
    #[serde(default)]
    pub(super) command: Vec<String>,
    #[serde(default)]
    pub(super) env: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) inherit_env: Vec<String>,
    /// For each variable of the server's, the variable or file that holds it here.
    #[serde(default)]
    pub(super) secret_env: BTreeMap<String, String>,
    pub(super) start_timeout_ms: Option<u64>,
    pub(super) path: Option<PathBuf>,
    #[serde(default)]
    pub(super) mounts: BTreeMap<String, PathBuf>,
    #[serde(default)]
    pub(super) operations: BTreeMap<String, OperationConfig>,
    /// For a component, its functions; for an MCP server, the tools that are pinned.
    #[serde(skip)]
    pub offered: Offered,
    #[serde(skip)]
    pub(super) servers: mcp::Servers,
}

/// How a tool is reached.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// By plain requests.
    Http,
    /// As an MCP server, on standard input and output or over HTTP.
    Mcp,
    /// As a Wasm component, in a sandbox of its own.
    Component,
    /// As another agent, by A2A.
    A2a,
    /// Not at all: its operations give back their arguments.
    Echo,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct OperationConfig {
    pub description: Option<String>,
    pub side_effect_class: Option<SideEffectClass>,
    pub approval_tier: Option<ApprovalTier>,
    pub idempotent: bool,
    pub requestable: bool,
    pub act: Option<Act>,
    /// A JSON Schema, or the path of a file that holds one.
    pub input_schema: Option<Value>,
    pub output_schema: Option<Value>,
    pub method: Option<String>,
    pub path: Option<String>,
    pub query: Vec<String>,
    pub header: Vec<String>,
    pub body: Option<String>,
    pub form: bool,
    pub metadata: Map<String, Value>,
}

/// A kind of act that has a permission flag of its own.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Act {
    /// Needs `can_draft`.
    Draft,
    /// Needs `can_recommend`.
    Recommend,
}

impl OperationConfig {
    pub fn class(&self) -> SideEffectClass {
        self.side_effect_class.unwrap_or(SideEffectClass::ExternalWrite)
    }
}

impl ToolConfig {
    /// Finds the mistakes that can be found without credentials or files.
    pub fn check(&self) -> Result<()> {
        if let Some(key) = self.unused_key() {
            let kind = match self.kind {
                Kind::Http => "an `http` tool",
                Kind::Mcp if self.url.is_some() => "an `mcp` tool with a `url`",
                Kind::Mcp => "an `mcp` tool with a `command`",
                Kind::Component => "a `component` tool",
                Kind::A2a => "an `a2a` tool",
                Kind::Echo => "an `echo` tool",
            };
            bail!("it has `{key}`, which {kind} does not use");
        }
        ensure!(
            self.is_self_describing() || !self.operations.is_empty(),
            "it has no operations; add `operations.NAME = {{ ... }}`"
        );
        match self.kind {
            Kind::Http => self.service().and_then(|_| self.each(|_, config| Route::new(config, self))).map(drop),
            Kind::Mcp if self.url.is_none() => mcp::check_command(self),
            Kind::Mcp | Kind::A2a => self.service().map(drop),
            Kind::Component => self.path.as_ref().map(drop).context("it has no `path`"),
            Kind::Echo => Ok(()),
        }
    }

    /// A key that is set, and would do nothing.
    fn unused_key(&self) -> Option<&'static str> {
        let [is_http, is_mcp, is_component, is_a2a] =
            [Kind::Http, Kind::Mcp, Kind::Component, Kind::A2a].map(|kind| self.kind == kind);
        let is_child = is_mcp && self.url.is_none();
        let is_remote = is_http || is_a2a || is_mcp && !is_child;
        let any = |is_set: fn(&OperationConfig) -> bool| self.operations.values().any(is_set);
        let keys = [
            ("base_url", self.base_url.is_some(), is_http),
            ("url", self.url.is_some(), is_mcp || is_a2a),
            ("api_key_env", self.api_key_env.is_some(), is_remote),
            ("api_key_header", self.api_key_header.is_some(), is_remote),
            ("oauth", self.oauth.is_some(), is_remote),
            ("ca_file", self.ca_file.is_some(), is_remote),
            ("headers", !self.headers.is_empty(), is_remote),
            ("timeout_ms", self.timeout_ms.is_some(), is_remote || is_child),
            ("max_response_kb", self.max_response_kb.is_some(), is_remote || is_child),
            ("command", !self.command.is_empty(), is_child),
            ("env", !self.env.is_empty(), is_child),
            ("inherit_env", !self.inherit_env.is_empty(), is_child),
            ("secret_env", !self.secret_env.is_empty(), is_child),
            ("start_timeout_ms", self.start_timeout_ms.is_some(), is_mcp),
            ("path", self.path.is_some(), is_component),
            ("mounts", !self.mounts.is_empty(), is_component),
            ("operations.\"*\"", self.operations.contains_key(THE_REST), self.is_self_describing()),
            ("method", any(|each| each.method.is_some()), is_http),
            ("path", any(|each| each.path.is_some()), is_http),
            ("query", any(|each| !each.query.is_empty()), is_http),
            ("header", any(|each| !each.header.is_empty()), is_http),
            ("body", any(|each| each.body.is_some()), is_http),
            ("form", any(|each| each.form), is_http),
            ("metadata", any(|each| !each.metadata.is_empty()), is_a2a),
        ];
        keys.into_iter().find(|(_, is_set, is_used)| *is_set && !is_used).map(|(key, ..)| key)
    }

    fn is_self_describing(&self) -> bool {
        matches!(self.kind, Kind::Mcp | Kind::Component)
    }

    fn service(&self) -> Result<Service> {
        let (name, url) = if self.kind == Kind::Http { ("base_url", &self.base_url) } else { ("url", &self.url) };
        Service::named(name, url.as_deref().with_context(|| format!("it has no `{name}`"))?, &self.headers)?
            .with_key(self.api_key_env.as_deref(), self.api_key_header.as_deref())?
            .with_oauth(self.oauth.as_ref())
    }

    /// Reads the credential and the certificates. Opens no connection.
    pub(super) fn endpoint(&self, folder: &Path) -> Result<Endpoint> {
        let roots = self.ca_file.as_ref().map(|file| {
            let pem = File::open(folder.join(file))
                .and_then(read_text)
                .with_context(|| format!("cannot read {}", file.display()))?;
            let roots = Certificate::from_pem_bundle(pem.as_bytes());
            roots
                .ok()
                .filter(|roots| !roots.is_empty())
                .with_context(|| format!("{} holds no PEM certificate", file.display()))
        });
        self.service()?.trusting(roots.transpose()?.unwrap_or_default()).connect(self.timeout_ms())
    }

    /// Whether the operator or the host sets the header `name`, so that no argument may.
    pub(super) fn fixes_header(&self, name: &str) -> bool {
        const OWN: [&str; 7] = [
            "authorization",
            "connection",
            "content-length",
            "content-type",
            "host",
            "idempotency-key",
            "transfer-encoding",
        ];
        let named = self.headers.keys().chain(&self.api_key_header).map(String::as_str);
        named.chain(OWN).any(|fixed| fixed.eq_ignore_ascii_case(name))
    }

    pub(super) fn timeout_ms(&self) -> u64 {
        self.timeout_ms.unwrap_or(if self.kind == Kind::A2a { AGENT_TIMEOUT_MS } else { DEFAULT_TIMEOUT_MS })
    }

    pub(super) fn max_response_bytes(&self) -> u64 {
        self.max_response_kb.unwrap_or(DEFAULT_RESPONSE_KB).saturating_mul(1024)
    }

    /// The operations that the operator has written an entry for.
    pub fn declared(&self) -> impl Iterator<Item = &String> {
        self.operations.keys().filter(|name| *name != THE_REST)
    }

    /// Every operation, with the operator's terms for it.
    fn all(&self) -> impl Iterator<Item = (&String, &OperationConfig)> {
        static UNCLASSIFIED: std::sync::LazyLock<OperationConfig> = std::sync::LazyLock::new(OperationConfig::default);
        let rest = self.operations.get(THE_REST).unwrap_or(&UNCLASSIFIED);
        let others = self.offered.keys().filter(|name| !self.operations.contains_key(*name));
        self.declared().map(|name| (name, &self.operations[name])).chain(others.map(move |name| (name, rest)))
    }

    pub(super) fn each<T>(&self, make: impl Fn(&str, &OperationConfig) -> Result<T>) -> Result<BTreeMap<String, T>> {
        let named = |(name, config): (&String, _)| {
            Ok((name.clone(), make(name, config).with_context(|| format!("operation `{name}`"))?))
        };
        self.all().map(named).collect()
    }

    /// Each operation's name and class.
    pub fn classes(&self) -> BTreeMap<String, SideEffectClass> {
        self.all().map(|(name, operation)| (name.clone(), operation.class())).collect()
    }

    /// Whether the operator has given the operation `name` a class.
    pub fn is_classified(&self, name: &str) -> bool {
        self.all().any(|(each, operation)| each == name && operation.side_effect_class.is_some())
    }

    /// The signature of the operation `name`, where it has one: the operator's, or else the tool's own.
    /// Schemas' paths start from `folder`.
    pub fn signature(&self, name: &str, folder: &Path) -> Result<Option<Signature>> {
        let Some((_, config)) = self.all().find(|(each, _)| *each == name) else { return Ok(None) };
        let own =
            if self.kind == Kind::A2a { a2a::signature() } else { self.offered.get(name).cloned().unwrap_or_default() };
        Ok(Some(Signature {
            description: config.description.clone().or(own.description),
            input: schema(config.input_schema.as_ref(), folder).context("`input_schema`")?.or(own.input),
            output: schema(config.output_schema.as_ref(), folder).context("`output_schema`")?.or(own.output),
        }))
    }

    /// The files that make the tool what it is, given the folder of the config file.
    pub fn files(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        let schemas =
            self.operations.values().flat_map(|operation| [&operation.input_schema, &operation.output_schema]);
        let schemas = schemas.filter_map(|schema| Some(folder.join(schema.as_ref()?.as_str()?)));
        schemas.chain(self.ca_file.iter().chain(&self.path).map(|path| folder.join(path)))
    }

    /// Where its server, which is not sandboxed, loads code from: where it starts, beside its script, and around its `bin`.
    pub fn code_folders(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        let folder = folder.join(".");
        let start = self.command.first().map(|_| folder.clone());
        let files = self.command.iter().map(move |word| folder.join(word)).filter(|path| path.is_file());
        let is_bin = |above: &&Path| above.ends_with("bin") || above.ends_with(".bin");
        let around =
            files.filter_map(move |file| Some(file.ancestors().skip(1).find(|above| !is_bin(above))?.to_owned()));
        around.chain(start).filter_map(|folder| folder.canonicalize().ok())
    }
}

fn schema(field: Option<&Value>, folder: &Path) -> Result<Option<Value>> {
    let Some(Value::String(file)) = field else { return Ok(field.cloned()) };
    read_json(&folder.join(file)).with_context(|| format!("cannot read {file}"))
}
