//! Gathers an operation's parameters and its body into one object of arguments.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::document::{Listed, entries, essence, is_json, items, line, short};
use super::schema::{Converter, Direction};
use super::{ANY_SERVER, Table};

const MAX_PARAMETERS: usize = 500;
const FORM: &str = "application/x-www-form-urlencoded";
/// Remit sets these, or the HTTP client does.
const OWN_HEADERS: [&str; 8] = [
    "accept",
    "accept-encoding",
    "authorization",
    "content-length",
    "content-type",
    "host",
    "idempotency-key",
    "user-agent",
];

pub(super) struct Arguments<'a, 'c> {
    converter: &'c mut Converter<'a>,
    table: &'c mut Table,
    properties: Map<String, Value>,
    required: Vec<Value>,
    /// The schema for the arguments that have no name.
    others: Value,
}

impl<'a, 'c> Arguments<'a, 'c> {
    /// The schema of `listed`'s arguments. `table` is told where each goes. `keys` are the headers for credentials.
    pub fn draft(
        converter: &'c mut Converter<'a>,
        listed: &Listed<'a>,
        keys: &HashSet<String>,
        table: &'c mut Table,
    ) -> Result<Value> {
        let document = converter.document;
        let mut this = Self { converter, table, properties: Map::new(), required: Vec::new(), others: false.into() };
        let declared = [listed.operation, listed.item].map(|owner| items(&owner["parameters"]));
        ensure!(declared.iter().all(|list| list.len() <= MAX_PARAMETERS), "it has over {MAX_PARAMETERS} parameters");
        let (mut parameters, mut seen) = (Vec::new(), HashSet::new());
        // The operation's own come first, and replace those of its path.
        for parameter in declared.into_iter().flatten() {
            let parameter = document.resolve(parameter)?;
            let name = short(&parameter["name"]).context("one of its parameters has no name")?;
            let place = short(&parameter["in"]).unwrap_or_default().trim().to_lowercase();
            this.converter.spend(4, name.len())?;
            let spelling = if place == "header" { name.to_lowercase() } else { name.to_owned() };
            let is_set = place == "header" && (OWN_HEADERS.contains(&&*spelling) || keys.contains(&spelling));
            if !is_set && seen.insert((place.clone(), spelling)) {
                parameters.push((name, place, parameter));
            }
        }

        for name in listed.path.split(['{', '}']).skip(1).step_by(2) {
            if !this.properties.contains_key(name) {
                let found = parameters.iter().find(|(known, place, _)| *known == name && place == "path");
                let added = this.parameter(name, "path", found.map_or(&Value::Null, |found| found.2));
                added.with_context(|| format!("it needs `{name}`"))?;
            }
        }
        for (name, place, parameter) in parameters.iter().filter(|(_, place, _)| place != "path") {
            let added = this.parameter(name, place, parameter);
            this.unless_optional(added, &format!("`{name}`"), parameter)?;
        }
        if let Some(body) = listed.operation.get("requestBody") {
            let body = document.resolve(body)?;
            let is_usual = matches!(listed.method, "POST" | "PUT" | "PATCH");
            if is_usual || !is_empty(body) {
                this.body(body, is_usual)?;
            }
        }

        let mut schema = json!({ "type": "object", "additionalProperties": this.others });
        if !this.required.is_empty() {
            schema["required"] = this.required.into();
        }
        schema["properties"] = this.properties.into();
        this.converter.finish(schema, Direction::Arguments)
    }

    /// What cannot be sent costs the whole operation only where `part` is required.
    fn unless_optional(&mut self, added: Result<()>, what: &str, part: &Value) -> Result<()> {
        match added {
            Err(error) if part["required"] == true => return Err(error.context(format!("it needs {what}"))),
            Err(error) => self.table.notes.push(format!("It can also take {what}, which is left out: {error:#}.")),
            Ok(()) => {}
        }
        Ok(())
    }

    fn parameter(&mut self, name: &str, place: &str, parameter: &'a Value) -> Result<()> {
        ensure!(
            place != "cookie" && !(place == "header" && name.eq_ignore_ascii_case("cookie")),
            "Remit sends no cookies"
        );
        ensure!(matches!(place, "path" | "query" | "header"), "`{}` is no place for a parameter", line(place));
        if place == "header" {
            super::check(ANY_SERVER, &json!({ "method": "GET", "path": "/", "header": [name] }))?;
        }
        let style = short(&parameter["style"]).unwrap_or(if place == "query" { "form" } else { "simple" });
        ensure!(!matches!(style, "matrix" | "label"), "its style is `{style}`");
        let is_exploded = place == "query" && parameter["explode"].as_bool().unwrap_or(style == "form");
        let is_required = place == "path" || parameter["required"] == true;
        let source = self.converter.document.resolve_plain(&parameter["schema"])?;

        let text = |form: &str| json!({ "type": "string", "description": form });
        let mut schema = match self.kind(source) {
            _ if parameter.get("content").is_some() => text("Written as JSON."),
            Some("object") if is_exploded || style == "deepObject" => {
                return self.spread(source, (style == "deepObject").then_some(name), is_required);
            }
            Some("object") => bail!("it is an object"),
            Some("array") if self.is_nested(source) => bail!("it is a list of objects"),
            Some("array") if style == "deepObject" => {
                let schema = self.converter.convert(source, Direction::Arguments)?;
                return self.add(&format!("{name}[]"), place, schema, is_required);
            }
            Some("array") if !is_exploded => text(match style {
                "spaceDelimited" => "Values with spaces between them.",
                "pipeDelimited" => "Values with | between them.",
                _ => "Values with commas between them.",
            }),
            _ if source.is_null() => json!({ "type": "string" }),
            _ => self.converter.convert(source, Direction::Arguments)?,
        };
        if let Some(own) = parameter["description"].as_str().map(line).filter(|own| !own.is_empty()) {
            self.converter.spend(0, own.len())?;
            let form = schema["description"].as_str().filter(|_| source["type"] != schema["type"]);
            schema["description"] = format!("{own} {}", form.unwrap_or_default()).trim().into();
        }
        self.add(name, place, schema, is_required)
    }

    fn kind(&self, source: &'a Value) -> Option<&'a str> {
        let source = self.converter.document.resolve(source).ok()?;
        let mut names = [&source["type"]].into_iter().chain(items(&source["type"]).iter().take(8));
        let named = names.find_map(|name| name.as_str().filter(|name| *name != "null"));
        named.or(source.get("properties").map(|_| "object"))
    }

    fn is_nested(&self, source: &'a Value) -> bool {
        let source = self.converter.document.resolve(source).unwrap_or(source);
        [source, &source["items"]].into_iter().any(|it| self.kind(it) == Some("object"))
    }

    /// Takes from the `schema` of a form the fields that hold objects, which forms have no one way to write.
    fn drop_nested(&mut self, source: &'a Value, schema: &mut Value) -> Result<()> {
        let nested = entries(&source["properties"]).filter(|(_, it)| self.is_nested(it));
        let nested: HashSet<&str> = nested.map(|(name, _)| name).collect();
        if let Some(name) = items(&schema["required"]).iter().filter_map(Value::as_str).find(|it| nested.contains(it)) {
            bail!("its form needs `{name}`, which holds an object");
        }
        if let Some(Value::Object(fields)) = schema.get_mut("properties").filter(|_| !nested.is_empty()) {
            let names: Vec<_> = fields.keys().map(String::as_str).filter(|name| nested.contains(name)).collect();
            self.table
                .notes
                .push(format!("These fields of its form hold objects, and are left out: {}.", names.join(", ")));
            fields.retain(|name, _| !nested.contains(name.as_str()));
        }
        Ok(())
    }

    /// Makes each property of an object in the query an argument: `NAME[key]` where it has a `name`.
    fn spread(&mut self, source: &'a Value, name: Option<&str>, is_required: bool) -> Result<()> {
        let source = self.converter.document.resolve(source)?;
        let is_flat = entries(&source["properties"]).take(MAX_PARAMETERS).all(|(_, it)| !self.is_nested(it));
        let count = source["properties"].as_object().map_or(0, Map::len);
        ensure!(is_flat && (1..=MAX_PARAMETERS).contains(&count), "it is an object whose keys are open or nested");
        let object = self.converter.convert(source, Direction::Arguments)?;
        let required: HashSet<_> = items(&object["required"]).iter().filter_map(Value::as_str).collect();
        for (key, schema) in entries(&object["properties"]) {
            let is_required = is_required && required.contains(key);
            self.add(
                &name.map_or(key.to_owned(), |name| format!("{name}[{key}]")),
                "query",
                schema.clone(),
                is_required,
            )?;
        }
        Ok(())
    }

    fn add(&mut self, name: &str, place: &str, schema: Value, is_required: bool) -> Result<()> {
        ensure!(!self.properties.contains_key(name), "another parameter has the same name");
        self.converter.spend(1, name.len())?;
        self.properties.insert(name.to_owned(), schema);
        self.required.extend(is_required.then(|| name.into()));
        if matches!(place, "query" | "header")
            && let Value::Array(names) = self.table.settings.entry(place).or_insert(json!([]))
        {
            names.push(name.into());
        }
        Ok(())
    }

    /// Adds the body's properties, or else one argument for all of it, as a method that seldom has a body needs.
    fn body(&mut self, body: &'a Value, is_usual: bool) -> Result<()> {
        let content: Vec<_> = entries(&body["content"]).take(100).map(|(kind, it)| (essence(kind), it)).collect();
        let preferences: [fn(&str) -> bool; 4] =
            [|kind| kind == "application/json", |kind| kind == FORM, is_json, |kind| kind == "*/*"];
        let chosen = preferences.iter().find_map(|fits| content.iter().find(|(kind, _)| fits(kind)));
        let Some((kind, media)) = chosen else {
            let Some((kind, _)) = content.first() else { return Ok(()) };
            bail!("its body is {kind}, and Remit sends JSON and forms");
        };
        if kind == FORM {
            self.table.set("form", true);
        } else if kind.ends_with("+json") && !kind.contains('*') {
            self.table.notes.push(format!("Its body is {kind}, which Remit sends as application/json."));
        }
        let source = self.converter.document.resolve_plain(&media["schema"])?;
        let mut schema = self.converter.convert(source, Direction::Arguments)?;
        if kind == FORM {
            self.drop_nested(source, &mut schema)?;
        }

        let is_flat = entries(&schema).all(|(key, value)| match key {
            "type" => value == "object",
            "properties" => entries(value).all(|(name, _)| !self.properties.contains_key(name)),
            "required" => {
                items(value).iter().filter_map(Value::as_str).all(|name| schema["properties"].get(name).is_some())
            }
            _ => matches!(key, "additionalProperties" | "description"),
        });
        if is_usual && is_flat && (schema.get("properties").is_some() || schema["additionalProperties"] == false) {
            self.properties.extend(entries(&schema["properties"]).map(|(name, it)| (name.to_owned(), it.clone())));
            self.required.extend_from_slice(items(&schema["required"]));
            self.others = schema.get_mut("additionalProperties").map_or(false.into(), Value::take);
            return Ok(());
        }
        let mut name = String::from("body");
        while self.properties.contains_key(&name) {
            name.push('_');
        }
        self.table.set("body", name.as_str());
        self.add(&name, "body", schema, body["required"] == true)
    }
}

/// Whether `body` is an object with no properties, which some documents give every operation.
fn is_empty(body: &Value) -> bool {
    entries(&body["content"]).take(100).all(|(_, media)| media["schema"]["properties"] == json!({}))
}
