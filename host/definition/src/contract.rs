//! JSON Schemas, compiled so that checking a value fetches nothing and cannot take exponential time.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use jsonschema::{Keyword, PatternOptions, ValidationError, Validator};
use serde_json::{Value, json};

const MAX_PATTERN_BYTES: usize = 1 << 20;
/// What the compiled patterns of one schema share.
const MAX_BYTES_OF_PATTERNS: usize = 128 << 20;
const MAX_PATTERNS: usize = 500;
/// How much of the stack one check may take. A chain of references is followed by recursion.
const MAX_STACK_BYTES: usize = 512 << 10;
const FAULTS_SHOWN: usize = 5;
const TOLL: &str = "x-remit-toll";
/// How many references one check may follow: this many, and more for each part of the value.
const FREE_REFERENCES: usize = 10_000;
const REFERENCES_PER_NODE: usize = 100;

thread_local! {
    static REFERENCES_LEFT: Cell<usize> = const { Cell::new(0) };
    static STACK_START: Cell<usize> = const { Cell::new(0) };
}

/// A compiled JSON Schema.
#[derive(Debug)]
pub struct Contract(Validator);

impl Contract {
    /// Compiles `schema`, or says what is wrong with it.
    pub fn new(schema: &Value) -> Result<Self, String> {
        let patterns = count_patterns(schema);
        if patterns > MAX_PATTERNS {
            return Err(format!("not a usable JSON Schema: it has more than {MAX_PATTERNS} different patterns"));
        }
        let pattern_bytes = MAX_PATTERN_BYTES.min(MAX_BYTES_OF_PATTERNS / patterns.max(1));
        let mut schema = schema.clone();
        add_tolls(&mut schema, false)?;
        jsonschema::options()
            .offline()
            .with_pattern_options(PatternOptions::regex().size_limit(pattern_bytes))
            .with_keyword(TOLL, |_, _, _| Ok(Box::new(Toll)))
            .build(&schema)
            .map(Self)
            .map_err(|error| format!("not a valid JSON Schema: {}", describe(&error, error.to_string())))
    }

    /// Checks `value`, and says where and how it first falls short.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        let allowance = FREE_REFERENCES + REFERENCES_PER_NODE * count_nodes(value);
        match metered(allowance, || self.0.is_valid(value)) {
            Some(true) => Ok(()),
            Some(false) => Err(metered(FREE_REFERENCES.max(allowance / 10), || self.faults(value))
                .unwrap_or_else(|| "the value does not match".into())),
            None => Err("the schema's references take too many steps to check".into()),
        }
    }

    fn faults(&self, value: &Value) -> String {
        let faults = self.0.iter_errors(value).take(FAULTS_SHOWN);
        faults.map(|error| describe(&error, error.masked_with("the value").to_string())).collect::<Vec<_>>().join("; ")
    }
}

/// Picks, from the patterns that others wrote, those that compile, and no more than a schema may have.
#[derive(Default)]
pub struct UsablePatterns<'a>(HashMap<&'a str, bool>);

impl<'a> UsablePatterns<'a> {
    /// Whether `pattern` is one of them.
    pub fn admits(&mut self, pattern: &'a str) -> bool {
        (self.0.len() < MAX_PATTERNS || self.0.contains_key(pattern))
            && *self.0.entry(pattern).or_insert_with(|| Contract::new(&json!({ "pattern": pattern })).is_ok())
    }
}

fn describe(error: &ValidationError<'_>, cause: String) -> String {
    match error.instance_path().as_str() {
        "" => cause,
        path => format!("at {path}, {cause}"),
    }
}

/// Runs for each value that is checked, so unlike [`nodes`] it allocates nothing.
fn count_nodes(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(count_nodes).sum(),
        Value::Object(entries) => entries.values().map(count_nodes).sum(),
        _ => 0,
    }
}

/// `json` and all that is within it.
pub fn nodes(json: &Value) -> impl Iterator<Item = &Value> {
    let mut pending = vec![json];
    std::iter::from_fn(move || {
        pending.pop().inspect(|value| match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(entries) => pending.extend(entries.values()),
            _ => {}
        })
    })
}

/// How many different regular expressions `schema` holds.
pub fn count_patterns(schema: &Value) -> usize {
    let mut patterns = HashSet::new();
    for value in nodes(schema) {
        patterns.extend(value["pattern"].as_str());
        patterns.extend(value["patternProperties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str()));
    }
    patterns.len()
}

/// Puts a [`Toll`] in front of every reference. A few dozen that each name the next twice would
/// otherwise hold the host for ever, and the validator has no limit of its own.
fn add_tolls(schema: &mut Value, keys_are_names: bool) -> Result<(), String> {
    const NAMING: [&str; 6] =
        ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"];
    const REFERRING: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
    let entries = match schema {
        Value::Object(entries) => entries,
        Value::Array(items) => return items.iter_mut().try_for_each(|item| add_tolls(item, false)),
        _ => return Ok(()),
    };
    for (key, value) in entries.iter_mut() {
        let literal = (!keys_are_names && matches!(key.as_str(), "const" | "enum")).then(|| value.clone());
        add_tolls(value, !keys_are_names && NAMING.contains(&key.as_str()))?;
        // A reference can point into a literal, which cannot be given a toll without changing it.
        if literal.is_some_and(|literal| literal != *value) {
            return Err(format!("not a usable JSON Schema: its `{key}` holds a reference"));
        }
    }
    for keyword in REFERRING {
        if let Some(target) = entries.get(keyword).filter(|target| target.is_string()).cloned()
            && let Value::Array(all) = entries.entry("allOf").or_insert(json!([]))
        {
            all.extend([json!({ TOLL: true }), json!({ keyword: target })]);
            entries.remove(keyword);
        }
    }
    Ok(())
}

/// What `check` gives, unless it follows more than `references`, or follows them too deep.
fn metered<T>(references: usize, check: impl FnOnce() -> T) -> Option<T> {
    REFERENCES_LEFT.set(references);
    STACK_START.set(stack_position());
    catch_unwind(AssertUnwindSafe(check)).ok()
}

fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

/// Accepts every value, and unwinds out of the validator once the allowance is spent.
struct Toll;

impl<'i> Keyword<'i> for Toll {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        self.is_valid(value);
        Ok(())
    }

    fn is_valid(&self, _: &'i Value) -> bool {
        let has_room = STACK_START.get().abs_diff(stack_position()) < MAX_STACK_BYTES;
        let left = REFERENCES_LEFT.get().checked_sub(1).filter(|_| has_room);
        REFERENCES_LEFT.set(left.unwrap_or_else(|| resume_unwind(Box::new(()))));
        true
    }
}
