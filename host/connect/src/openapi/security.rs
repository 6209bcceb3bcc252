//! Drafts a tool's credential from the document's security schemes.

use std::collections::{BTreeSet, HashSet};

use reqwest::Url;
use reqwest::header::HeaderName;
use serde_json::{Value, json};

use super::Table;
use super::document::{Document, Listed, MAX_TEXT_BYTES, entries, items, line, short};

/// How many schemes, alternatives or scopes of one list are looked at.
const MAX_LISTED: usize = 32;

enum Method<'a> {
    ClientCredentials(Url),
    Header(&'a str),
    Bearer,
    Basic,
}

fn schemes(document: &Document) -> impl Iterator<Item = (&str, &Value)> {
    let schemes = entries(&document.root["components"]["securitySchemes"]).take(MAX_LISTED);
    schemes.filter_map(|(name, scheme)| Some((name, document.resolve(scheme).ok()?)))
}

fn key_header(scheme: &Value) -> Option<&str> {
    short(&scheme["name"]).filter(|name| scheme["in"] == "header" && name.parse::<HeaderName>().is_ok())
}

/// The headers that carry credentials, in lower case. No agent is to fill them.
pub(super) fn key_headers(document: &Document) -> HashSet<String> {
    schemes(document).filter_map(|(_, scheme)| key_header(scheme)).map(str::to_lowercase).collect()
}

fn method<'a>(scheme: &'a Value, base: &Url) -> Option<Method<'a>> {
    let word = |key: &str| short(&scheme[key]).unwrap_or_default().trim().to_lowercase();
    let token_url = short(&scheme["flows"]["clientCredentials"]["tokenUrl"])
        .and_then(|url| Url::parse(&format!("{}/", base.as_str().trim_end_matches('/'))).ok()?.join(url).ok())
        .filter(|url| matches!(url.scheme(), "http" | "https") && url.username().is_empty());
    match (word("type").as_str(), word("scheme").as_str()) {
        ("oauth2" | "openidconnect", _) => Some(token_url.map_or(Method::Bearer, Method::ClientCredentials)),
        ("apikey", _) => key_header(scheme).map(Method::Header),
        ("http", "bearer") => Some(Method::Bearer),
        ("http", "basic") => Some(Method::Basic),
        _ => None,
    }
}

/// Adds the credential that most of `drafted` accept. Its variables are named for the tool, which the operator names.
pub(super) fn draft<'a>(document: &'a Document, drafted: &[&Listed<'a>], name: &str, base: &Url, tool: &mut Table) {
    let lists = drafted.iter().map(|listed| listed.operation.get("security").unwrap_or(&document.root["security"]));
    let alternatives: Vec<&Value> = lists.flat_map(|list| items(list).iter().take(MAX_LISTED)).collect();
    let used = schemes(document).filter(|(id, _)| id.len() <= MAX_TEXT_BYTES).map(|(id, scheme)| {
        let uses: Vec<&Value> = alternatives.iter().filter_map(|alternative| alternative.get(id)).collect();
        (id, method(scheme, base), uses)
    });
    let mut used: Vec<_> = used.filter(|(_, _, uses)| !uses.is_empty()).collect();
    used.sort_by_key(|(_, method, uses)| {
        let is_static = !matches!(method, Some(Method::ClientCredentials(_)));
        (method.is_none(), std::cmp::Reverse(uses.len()), is_static, matches!(method, Some(Method::Basic)))
    });

    let variable = |what: &str| format!("{}_{what}", name.to_uppercase().replace('-', "_"));
    let key = variable("API_KEY");
    let note = match used.first() {
        Some((_, Some(Method::ClientCredentials(token_url)), uses)) => {
            let scopes = uses.iter().flat_map(|scopes| items(scopes).iter().take(MAX_LISTED)).filter_map(short);
            let mut oauth = json!({ "token_url": token_url.as_str() });
            oauth["client_id_env"] = variable("CLIENT_ID").into();
            oauth["client_secret_env"] = variable("CLIENT_SECRET").into();
            oauth["scopes"] = scopes.flat_map(str::split_whitespace).collect::<BTreeSet<_>>().into_iter().collect();
            tool.set("oauth", oauth);
            "`token_url` is the document's. Check it before the client's secret is sent there.".to_owned()
        }
        Some((_, Some(method), _)) => {
            tool.set("api_key_env", key.as_str());
            let (header, content) = match method {
                Method::Header(header) => (Some(*header), "the header's whole value"),
                Method::Basic => (Some("Authorization"), "`Basic `, then USER:PASSWORD in base64"),
                _ => (None, "the bearer token"),
            };
            tool.settings.extend(header.map(|header| ("api_key_header".into(), header.into())));
            format!("Set {key} to {content}.")
        }
        Some(_) => "Remit sends a credential only in a header, so none is drafted.".to_owned(),
        None => format!("The document asks for no credential. If the API does, add api_key_env = \"{key}\"."),
    };
    tool.notes.push(note);
    let undrafted = used.iter().enumerate().filter(|(index, (_, method, _))| *index > 0 || method.is_none());
    let undrafted: Vec<_> = undrafted.map(|(_, (id, ..))| line(id)).collect();
    if !undrafted.is_empty() {
        tool.notes.push(format!("These security schemes are not drafted: {}.", undrafted.join(", ")));
    }
    if base.scheme() == "https" {
        tool.notes.push("If a private CA signs the server's certificate, add `ca_file`.".into());
    }
}
