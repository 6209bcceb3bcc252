//! Turns a document's schemas into JSON Schemas that stand alone.
//!
//! Only known keywords with values of the right kind are copied, so what comes out is valid, and never stricter than
//! the document. A result's schema keeps only types and required keys: a reply that breaks it fails the call, and
//! servers add values and fields long before their documents do.

use std::collections::{HashMap, HashSet, VecDeque};

use anyhow::{Result, bail, ensure};
use remit_definition::UsablePatterns;
use serde_json::{Map, Value, json};

use super::document::{Document, MAX_HOPS, Names, entries, items, line, short};

/// Levels of JSON. TOML's parser takes few more.
const MAX_DEPTH: usize = 60;
const MAX_ARGUMENTS_BYTES: usize = 512 << 10;
/// The definitions of a result that lie beyond this are left open. In some APIs each object leads to every other.
const MAX_RESULT_BYTES: usize = 64 << 10;
/// How many may lead to each other, which the validator follows on the stack.
const MAX_DEFINITIONS: usize = 300;
const MAX_TOTAL_BYTES: usize = 128 << 20;
/// What looking at any part of the document counts as.
const STEP_BYTES: usize = 16;
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
const COUNTS: [&str; 6] = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
const DEFINITIONS: &str = "#/$defs/";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Arguments,
    Result,
}

pub(super) struct Converter<'a> {
    pub document: &'a Document,
    names: Names,
    /// The name of each schema that has been referred to, and the other way round.
    named: HashMap<*const Value, String>,
    sources: HashMap<String, &'a Value>,
    patterns: UsablePatterns<'a>,
    spent: usize,
}

impl<'a> Converter<'a> {
    pub fn new(document: &'a Document) -> Self {
        let (named, sources, patterns) = Default::default();
        Self { document, names: Names::default(), named, sources, patterns, spent: 0 }
    }

    /// Counts the work on `parts` of the document with `bytes` of text, which references can multiply.
    pub fn spend(&mut self, parts: usize, bytes: usize) -> Result<()> {
        self.spent += parts * STEP_BYTES + bytes;
        self.check_total()
    }

    pub fn check_total(&self) -> Result<()> {
        ensure!(
            self.spent <= MAX_TOTAL_BYTES,
            "its schemas come to more than {} MiB with their references; pick fewer operations with --only",
            MAX_TOTAL_BYTES >> 20
        );
        Ok(())
    }

    /// `source`, with references to definitions that [`Self::finish`] adds.
    pub fn convert(&mut self, source: &'a Value, direction: Direction) -> Result<Value> {
        self.nested(source, direction, 0)
    }

    /// `schema` with the definitions that it needs, the nearest first.
    pub fn finish(&mut self, mut schema: Value, direction: Direction) -> Result<Value> {
        let (mut waiting, mut seen, mut definitions) = (VecDeque::new(), HashSet::new(), Map::new());
        references(&schema, &mut waiting);
        let mut bytes = size(&schema);
        while let Some(name) = waiting.pop_front() {
            if !seen.insert(name.clone()) {
                continue;
            }
            let is_full = definitions.len() >= MAX_DEFINITIONS;
            let definition = match direction {
                Direction::Result if is_full || bytes > MAX_RESULT_BYTES => json!({}),
                Direction::Arguments if is_full => bail!("its arguments need more than {MAX_DEFINITIONS} schemas"),
                _ => self.convert(self.sources[&name], direction)?,
            };
            bytes += size(&definition);
            references(&definition, &mut waiting);
            definitions.insert(name, definition);
        }
        ensure!(bytes <= MAX_ARGUMENTS_BYTES, "its schema is larger than {} KiB", MAX_ARGUMENTS_BYTES >> 10);
        if !definitions.is_empty() {
            schema["$defs"] = definitions.into();
        }
        Ok(schema)
    }

    fn nested(&mut self, source: &'a Value, direction: Direction, depth: usize) -> Result<Value> {
        ensure!(depth <= MAX_DEPTH, "its schema is nested more than {MAX_DEPTH} levels deep");
        self.spend(1 + items(&source["type"]).len(), 0)?;
        let mut schema = json!({});
        if let Some(reference) = source["$ref"].as_str() {
            self.spend(MAX_HOPS, reference.len())?;
            schema["$ref"] = format!("{DEFINITIONS}{}", self.name(reference)?).into();
        }
        let is_type = |name: &&str| source["type"] == *name || items(&source["type"]).iter().any(|it| it == name);
        let mut types: Vec<&str> = TYPES.into_iter().filter(is_type).collect();
        let is_nullable = source["nullable"] == true || types.contains(&"null");
        types.retain(|name| *name != "null");
        match types[..] {
            [] if is_type(&"null") => return Ok(json!({ "type": "null" })),
            [] => {}
            [one] => schema["type"] = one.into(),
            _ => schema["type"] = json!(types),
        }
        if let Some(format) = short(&source["format"]) {
            self.spend(0, format.len())?;
            schema["format"] = format.into();
        }
        if direction == Direction::Arguments {
            self.constrain(source, &mut schema)?;
        }
        self.members(source, &mut schema, direction, depth + 2 * usize::from(is_nullable))?;
        let lists_null = self.values(source, &mut schema, direction)?;

        let is_alone = ["$ref", "enum", "allOf", "anyOf"].iter().all(|key| schema.get(key).is_none());
        if !is_alone && (is_nullable || lists_null) {
            schema = json!({ "anyOf": [schema, { "type": "null" }] });
        } else if is_nullable && !types.is_empty() {
            schema["type"] = types.into_iter().chain(["null"]).collect();
        }
        if let Some(text) = source["description"].as_str().map(line).filter(|text| !text.is_empty()) {
            self.spend(0, text.len())?;
            schema["description"] = text.into();
        }
        Ok(schema)
    }

    fn name(&mut self, reference: &str) -> Result<&str> {
        let target = self.document.target(reference)?;
        self.document.resolve(target)?;
        Ok(self.named.entry(target).or_insert_with(|| {
            let name = self.names.add(reference.rsplit('/').next().unwrap_or_default());
            self.sources.insert(name.clone(), target);
            name
        }))
    }

    /// The schemas within `source`.
    fn members(&mut self, source: &'a Value, schema: &mut Value, direction: Direction, depth: usize) -> Result<()> {
        let hidden = if direction == Direction::Arguments { "readOnly" } else { "writeOnly" };
        let document = self.document;
        let is_hidden = |it: &Value| it[hidden] == true || document.resolve(it).is_ok_and(|it| it[hidden] == true);
        for (name, property) in entries(&source["properties"]) {
            self.spend(if property.get("$ref").is_some() { MAX_HOPS } else { 1 }, name.len())?;
            if !is_hidden(property) && *property != false {
                schema["properties"][name] = self.nested(property, direction, depth + 2)?;
            }
        }
        let (mut required, mut seen) = (Vec::new(), HashSet::new());
        for name in items(&source["required"]) {
            self.spend(1, name.as_str().map_or(0, str::len))?;
            required.extend(name.as_str().filter(|name| seen.insert(*name) && !is_hidden(&source["properties"][name])));
        }
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        // These two mean something else beside keywords that are not copied.
        match &source["additionalProperties"] {
            _ if source.get("patternProperties").is_some() => {}
            Value::Bool(false) if direction == Direction::Result => {}
            Value::Bool(allowed) => schema["additionalProperties"] = (*allowed).into(),
            other if other.is_object() => schema["additionalProperties"] = self.nested(other, direction, depth + 1)?,
            _ => {}
        }
        if source["items"].is_object() && source.get("prefixItems").is_none() {
            schema["items"] = self.nested(&source["items"], direction, depth + 1)?;
        }
        // A document's `oneOf` often relies on a discriminator, without which several choices match.
        for (from, to) in [("allOf", "allOf"), ("anyOf", "anyOf"), ("oneOf", "anyOf")] {
            if !items(&source[from]).is_empty() && schema.get(to).is_none() {
                let parts = items(&source[from]).iter().map(|part| self.nested(part, direction, depth + 2));
                schema[to] = parts.collect::<Result<_>>()?;
            }
        }
        Ok(())
    }

    /// Copies `enum` or `const`, and says whether it has `null`, which TOML cannot write.
    fn values(&mut self, source: &Value, schema: &mut Value, direction: Direction) -> Result<bool> {
        let listed = source.get("const").map_or(items(&source["enum"]), std::slice::from_ref);
        self.spend(listed.len(), listed.iter().filter_map(Value::as_str).map(str::len).sum())?;
        let values: Vec<&Value> = listed.iter().filter(|value| !value.is_null()).collect();
        // YAML reads `enum: [1, 2]` under `type: string` as numbers, which no value could then match.
        let is_text = values.iter().all(|value| value.is_string());
        if values.is_empty() || !values.iter().all(|value| is_plain(value)) || schema["type"] == "string" && !is_text {
            return Ok(false);
        }
        match direction {
            Direction::Arguments => schema["enum"] = json!(values),
            Direction::Result if is_text && schema.get("anyOf").is_none() => {
                schema["anyOf"] = json!([{ "enum": values }, { "type": "string" }]);
            }
            Direction::Result => {}
        }
        Ok(values.len() < listed.len())
    }

    /// The limits on an argument.
    fn constrain(&mut self, source: &'a Value, schema: &mut Value) -> Result<()> {
        for (bound, exclusive) in [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")] {
            // In 3.0 the second is a flag on the first.
            let name = if source[exclusive] == true { exclusive } else { bound };
            for (name, limit) in [(name, &source[bound]), (exclusive, &source[exclusive])] {
                if limit.is_number() && is_plain(limit) {
                    schema[name] = limit.clone();
                }
            }
        }
        let counts = COUNTS.into_iter().filter(|key| source[key].as_i64().is_some_and(|count| count >= 0));
        let others = [
            ("multipleOf", source["multipleOf"].as_i64().is_some_and(|step| step > 0)),
            ("uniqueItems", source["uniqueItems"] == true),
            ("pattern", short(&source["pattern"]).is_some_and(|pattern| self.patterns.admits(pattern))),
            ("default", is_plain(&source["default"])),
        ];
        for key in counts.chain(others.into_iter().filter_map(|(key, is_kept)| is_kept.then_some(key))) {
            self.spend(1, source[key].as_str().map_or(0, str::len))?;
            schema[key] = source[key].clone();
        }
        Ok(())
    }
}

/// Whether `value` is one that TOML writes exactly, and that cannot hold a reference.
fn is_plain(value: &Value) -> bool {
    value.is_string() || value.is_boolean() || value.is_i64() || value.is_f64()
}

/// Adds the names of the definitions that `schema` refers to.
fn references(schema: &Value, names: &mut VecDeque<String>) {
    names.extend(schema["$ref"].as_str().and_then(|it| it.strip_prefix(DEFINITIONS)).map(str::to_owned));
    entries(schema).map(|(_, value)| value).chain(items(schema)).for_each(|value| references(value, names));
}

pub(super) fn size(schema: &Value) -> usize {
    schema.to_string().len()
}
