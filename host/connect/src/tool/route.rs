//! Puts an operation's arguments into a path, a query and a body, where they stay data.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use percent_encoding::utf8_percent_encode;
use reqwest::{Method, Url};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::config::OperationConfig;
use crate::endpoint::{COMPONENT, Endpoint};
use crate::failure::Failure;

pub(super) struct Route {
    pub method: Method,
    /// Literal text at even positions, and the names of arguments at odd ones.
    path: Vec<String>,
    query: Vec<String>,
}

/// Values stay as they were written, so that no digit of a number is lost.
type Arguments<'a> = BTreeMap<String, &'a RawValue>;

impl Route {
    pub fn new(config: &OperationConfig) -> Result<Self> {
        let method = config.method.as_deref().context("it has no `method`")?.trim().to_uppercase();
        const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
        ensure!(METHODS.contains(&method.as_str()), "`method` must be one of {}", METHODS.join(", "));
        let path = config.path.as_deref().context("it has no `path`")?.trim();
        ensure!(!path.contains(['?', '#']), "`path` cannot hold `?` or `#`; name query parameters in `query`");
        let braces: String = path.matches(['{', '}']).collect();
        ensure!(
            braces.replace("{}", "").is_empty() && !path.contains("{}"),
            "write each placeholder in `path` as {{name}}"
        );
        Ok(Self {
            method: method.parse()?,
            path: path.split(['{', '}']).map(str::to_owned).collect(),
            query: config.query.clone(),
        })
    }

    /// The arguments that the route itself shows, for a model that has no other schema.
    pub fn schema(&self) -> Value {
        let required: Vec<_> = self.path.iter().skip(1).step_by(2).collect();
        let properties: Value =
            required.iter().copied().chain(&self.query).map(|name| (name, json!({ "type": "string" }))).collect();
        json!({ "type": "object", "properties": properties, "required": required })
    }

    /// The URL and the body for `arguments`.
    pub fn fill(&self, endpoint: &Endpoint, arguments: &str) -> Result<(Url, Option<String>), Failure> {
        let has_body = !matches!(self.method, Method::GET | Method::HEAD | Method::DELETE);
        if has_body && self.path.len() == 1 && self.query.is_empty() {
            return Ok((endpoint.url(&self.path[0]), Some(arguments.to_owned())));
        }
        let arguments: Option<Arguments<'_>> =
            serde_json::from_str(arguments).map_err(|_| Failure::invalid("the arguments must be an object"))?;
        let mut arguments = arguments.unwrap_or_default();
        let mut url = endpoint.url(&self.fill_path(&mut arguments)?);

        let (query, body): (Arguments<'_>, Arguments<'_>) = arguments
            .into_iter()
            .partition(|(name, _)| self.query.contains(name) || !has_body && self.query.is_empty());
        if let Some(name) = body.keys().next().filter(|_| !has_body) {
            return Err(Failure::invalid(format!("this operation takes no `{name}`")));
        }
        for (name, value) in query {
            if endpoint.url("").query_pairs().any(|(fixed, _)| fixed == name) {
                return Err(Failure::invalid(format!("`{name}` is fixed by the operator")));
            }
            let values = serde_json::from_str::<Vec<&RawValue>>(value.get()).unwrap_or_else(|_| vec![value]);
            for value in values.into_iter().filter(|value| value.get() != "null") {
                url.query_pairs_mut().append_pair(&name, &text(&name, value)?);
            }
        }
        Ok((url, has_body.then(|| serde_json::to_string(&body).expect("JSON values serialise"))))
    }

    fn fill_path(&self, arguments: &mut Arguments<'_>) -> Result<String, Failure> {
        let mut path = String::new();
        for (index, piece) in self.path.iter().enumerate() {
            if index % 2 == 0 {
                path += piece;
                continue;
            }
            let value = arguments.get(piece).ok_or_else(|| Failure::invalid(format!("`{piece}` is required")))?;
            let value = text(piece, value)?;
            // Escaping cannot make these harmless: servers and proxies decode, then resolve dots.
            if value.is_empty() || value.split(['/', '\\']).any(|segment| matches!(segment, "." | "..")) {
                return Err(Failure::invalid(format!("`{piece}` cannot be empty, or have `.` or `..` as a segment")));
            }
            path.extend(utf8_percent_encode(&value, COMPONENT));
        }
        arguments.retain(|name, _| !self.path.iter().skip(1).step_by(2).any(|placeholder| placeholder == name));
        Ok(path)
    }
}

fn text(name: &str, value: &RawValue) -> Result<String, Failure> {
    match value.get() {
        json if json.starts_with(['{', '[', 'n']) => {
            Err(Failure::invalid(format!("`{name}` must be text, a number or a boolean")))
        }
        json => Ok(serde_json::from_str(json).unwrap_or_else(|_| json.to_owned())),
    }
}
