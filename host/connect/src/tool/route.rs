//! Puts an operation's arguments into a path, a query, headers and a body, where they stay data.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use percent_encoding::utf8_percent_encode;
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::config::{OperationConfig, ToolConfig};
use crate::endpoint::{COMPONENT, Endpoint, Request};
use crate::failure::Failure;

pub(super) struct Route {
    method: Method,
    /// Literal text at even positions, and the names of arguments at odd ones.
    path: Vec<String>,
    query: Vec<String>,
    headers: Vec<(String, HeaderName)>,
    /// The argument that is the whole body.
    body: Option<String>,
    is_form: bool,
}

/// Values stay as they were written, so that no digit of a number is lost.
type Arguments<'a> = BTreeMap<String, &'a RawValue>;

impl Route {
    pub fn new(config: &OperationConfig, tool: &ToolConfig) -> Result<Self> {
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
        let headers = config.header.iter().map(|name| {
            ensure!(!tool.fixes_header(name), "the header `{name}` is not for an agent to set");
            Ok((name.clone(), name.parse().with_context(|| format!("`{name}` is not a header name"))?))
        });
        let route = Self {
            method: method.parse()?,
            path: path.split(['{', '}']).map(str::to_owned).collect(),
            query: config.query.clone(),
            headers: headers.collect::<Result<_>>()?,
            body: config.body.clone(),
            is_form: config.form,
        };
        ensure!(route.has_body() || !route.is_form, "`form` needs a method that has a body, or `body`");
        Ok(route)
    }

    fn has_body(&self) -> bool {
        self.body.is_some() || !matches!(self.method, Method::GET | Method::HEAD | Method::DELETE)
    }

    /// The arguments that the route itself shows, for a model that has no other schema.
    pub fn schema(&self) -> Value {
        let required: Vec<_> = self.path.iter().skip(1).step_by(2).collect();
        let texts = required.iter().copied().chain(&self.query).chain(self.headers.iter().map(|(name, _)| name));
        let texts = texts.map(|name| (name, json!({ "type": "string" })));
        let properties: Value = texts.chain(self.body.iter().map(|name| (name, json!({})))).collect();
        json!({ "type": "object", "properties": properties, "required": required })
    }

    /// The request for `arguments`, which takes `limit` bytes of reply.
    pub fn fill(&self, endpoint: &Endpoint, arguments: &str, limit: u64) -> Result<Request, Failure> {
        let (method, has_body) = (self.method.clone(), self.has_body());
        let is_all_body = self.path.len() == 1 && self.query.is_empty() && self.headers.is_empty();
        if has_body && is_all_body && self.body.is_none() && !self.is_form {
            return Ok(Request::new(method, endpoint.url(&self.path[0]), Some(arguments.to_owned()), limit));
        }
        let mut arguments = object("the arguments", arguments)?;
        let mut url = endpoint.url(&self.fill_path(&mut arguments)?);
        let headers = self.fill_headers(&mut arguments)?;
        let whole = self.body.as_ref().and_then(|name| arguments.remove(name));

        let (query, rest): (Arguments<'_>, Arguments<'_>) = arguments
            .into_iter()
            .partition(|(name, _)| self.query.contains(name) || !has_body && self.query.is_empty());
        if let Some(name) = rest.keys().next().filter(|_| !has_body || self.body.is_some()) {
            return Err(Failure::invalid(format!("this operation takes no `{name}`")));
        }
        for (name, value) in pairs(query)? {
            if endpoint.base().query_pairs().any(|(fixed, _)| fixed == name) {
                return Err(Failure::invalid(format!("`{name}` is fixed by the operator")));
            }
            url.query_pairs_mut().append_pair(&name, &value);
        }
        let body = match &self.body {
            Some(_) => whole.map(|value| value.get().to_owned()),
            None => has_body.then(|| serde_json::to_string(&rest).expect("JSON values serialise")),
        };
        let mut request = Request::new(method, url, body, limit);
        if let Some(body) = request.body.take_if(|_| self.is_form) {
            request.set_form(pairs(object("the body", &body)?)?);
        }
        request.headers.extend(headers);
        Ok(request)
    }

    fn fill_headers(&self, arguments: &mut Arguments<'_>) -> Result<HeaderMap, Failure> {
        let given = self.headers.iter().filter_map(|(name, header)| Some((name, header, arguments.remove(name)?)));
        let headers = given.filter(|(.., value)| value.get() != "null").map(|(name, header, value)| {
            let unfit = |_| Failure::invalid(format!("`{name}` cannot be sent in a header"));
            Ok((header.clone(), text(name, value)?.parse().map_err(unfit)?))
        });
        headers.collect()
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

fn object<'a>(what: &str, json: &'a str) -> Result<Arguments<'a>, Failure> {
    let object = serde_json::from_str::<Option<_>>(json).map(Option::unwrap_or_default);
    object.map_err(|_| Failure::invalid(format!("{what} must be an object")))
}

/// `arguments` as the pairs of a query or a form: one for each item of a list, and none for `null`.
fn pairs(arguments: Arguments<'_>) -> Result<Vec<(String, String)>, Failure> {
    let mut pairs = Vec::new();
    for (name, value) in arguments {
        let values = serde_json::from_str::<Vec<&RawValue>>(value.get()).unwrap_or_else(|_| vec![value]);
        for value in values.into_iter().filter(|value| value.get() != "null") {
            pairs.push((name.clone(), text(&name, value)?));
        }
    }
    Ok(pairs)
}

fn text(name: &str, value: &RawValue) -> Result<String, Failure> {
    match value.get() {
        json if json.starts_with(['{', '[', 'n']) => {
            Err(Failure::invalid(format!("`{name}` must be text, a number or a boolean")))
        }
        json => Ok(serde_json::from_str(json).unwrap_or_else(|_| json.to_owned())),
    }
}
