//! What a JSON Schema says about a value's type, through its references and combinations.

use std::collections::HashSet;

use serde_json::Value;

const MAX_DEPTH: usize = 32;
/// How many parts of schemas one operation's types may look at, however their references multiply.
const MAX_STEPS: usize = 200_000;

/// Follows the references of one schema.
pub(crate) struct Reader<'a> {
    root: &'a Value,
    steps: usize,
}

/// All that applies to one value.
#[derive(Default)]
pub(crate) struct Shape<'a> {
    /// The schemas that it must match.
    pub parts: Vec<&'a Value>,
    /// The name of the last definition that led here.
    pub name: Option<&'a str>,
    pub is_nullable: bool,
    /// Where it matches one of several schemas, those that are not `null`.
    pub choices: Vec<Shape<'a>>,
}

impl<'a> Reader<'a> {
    pub fn new(root: &'a Value) -> Self {
        Self { root, steps: MAX_STEPS }
    }

    /// The shape of a value that matches all of `schemas`. Past a limit, it is one that says nothing.
    pub fn shape(&mut self, schemas: &[&'a Value]) -> Shape<'a> {
        let mut shape = Shape::default();
        let gathered = schemas.iter().try_for_each(|schema| self.gather(schema, &mut shape, 0));
        gathered.map(|()| shape).unwrap_or_default()
    }

    fn gather(&mut self, schema: &'a Value, shape: &mut Shape<'a>, depth: usize) -> Option<()> {
        let listed: usize = ["type", "enum", "required"].iter().map(|key| list(&schema[key]).len()).sum();
        let size = 1 + listed + schema["properties"].as_object().map_or(0, |properties| properties.len());
        self.steps = self.steps.checked_sub(size).filter(|_| depth < MAX_DEPTH)?;
        shape.parts.push(schema);
        shape.is_nullable |= schema["nullable"] == true
            || list(&schema["type"]).iter().any(|name| name == "null")
            || list(&schema["enum"]).contains(&Value::Null);
        if let Some(reference) = schema["$ref"].as_str() {
            let pointer = reference.strip_prefix('#')?;
            shape.name = pointer.rsplit_once('/').map(|(_, name)| name).or(shape.name);
            self.gather(self.root.pointer(pointer)?, shape, depth + 1)?;
        }
        let name = shape.name;
        for part in list(&schema["allOf"]) {
            self.gather(part, shape, depth + 1)?;
        }
        if list(&schema["allOf"]).len() > 1 || schema.get("properties").is_some() {
            // It adds to what it refers to, so it is another type.
            shape.name = name;
        }
        for choices in [&schema["anyOf"], &schema["oneOf"]] {
            let (nulls, others): (Vec<_>, Vec<_>) = list(choices).iter().partition(|choice| choice["type"] == "null");
            self.steps = self.steps.checked_sub(nulls.len())?;
            shape.is_nullable |= !nulls.is_empty();
            if let [only] = others[..] {
                self.gather(only, shape, depth + 1)?;
                continue;
            }
            for other in others {
                let mut choice = Shape::default();
                self.gather(other, &mut choice, depth + 1)?;
                shape.is_nullable |= choice.is_nullable;
                shape.choices.push(choice);
            }
        }
        Some(())
    }
}

impl<'a> Shape<'a> {
    /// The value of `keyword` in each part that has it.
    pub fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    /// The keys that it names and allows, each with a schema.
    pub fn properties(&self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let all = self.all("properties").filter_map(Value::as_object).flatten();
        all.filter(|(_, schema)| **schema != false).map(|(key, schema)| (key.as_str(), schema))
    }

    pub fn required(&self) -> HashSet<&'a str> {
        self.all("required").flat_map(list).filter_map(Value::as_str).collect()
    }

    pub fn description(&self) -> Option<&'a str> {
        self.all("description").find_map(Value::as_str)
    }

    /// Its one JSON type apart from `null`, where it has only one.
    pub fn kind(&self) -> Option<&'a str> {
        if let Some(names) = self.all("type").next() {
            return sole(list(names).iter().filter(|name| *name != "null").map(Value::as_str));
        }
        if self.all("properties").next().is_some() {
            return Some("object");
        }
        match self.values() {
            Some(values) => sole(values.map(|value| value.is_string().then_some("string"))),
            None => sole(self.choices.iter().map(Self::kind)),
        }
    }

    fn values(&self) -> Option<impl Iterator<Item = &'a Value>> {
        let values = self.all("enum").map(list).chain(self.all("const").map(std::slice::from_ref)).next()?;
        Some(values.iter().filter(|value| !value.is_null()))
    }

    /// The strings that it or its choices list.
    pub fn words(&self) -> Vec<&'a str> {
        match self.values() {
            Some(values) => values.filter_map(Value::as_str).collect(),
            None => self.choices.iter().flat_map(Self::words).collect(),
        }
    }

    /// The narrowest of `i64`, `u64` and `i128` that holds every integer that it allows.
    pub fn integer(&self) -> &'static str {
        let bound = |keyword| self.all(keyword).find_map(|bound| bound.as_number()?.as_i128());
        match (self.all("format").find_map(Value::as_str), bound("minimum"), bound("maximum")) {
            (Some("int8" | "int16" | "int32" | "int64" | "uint8" | "uint16" | "uint32"), ..) => "i64",
            (_, Some(least), Some(most)) if i64::try_from(least).and(i64::try_from(most)).is_ok() => "i64",
            (Some("uint64"), ..) | (_, Some(0..), Some(_)) => "u64",
            _ => "i128",
        }
    }
}

/// The items of a list, or a lone value as one.
pub(crate) fn list(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// The type that all of `kinds` are.
fn sole<'a>(kinds: impl Iterator<Item = Option<&'a str>>) -> Option<&'a str> {
    kinds.reduce(|a, b| match (a?, b?) {
        ("integer", "number") | ("number", "integer") => Some("number"),
        _ => a.filter(|_| a == b),
    })?
}
