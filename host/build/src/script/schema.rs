//! Reads from a JSON Schema as much as a type checker can use. The host checks the rest.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::shape::{Reader, Shape, list};

/// Below this, and in a schema that refers to itself, anything goes.
const MAX_DEPTH: usize = 8;
/// References can make a small schema a vast type.
const MAX_NODES: usize = 2000;

pub(super) enum Type {
    Any,
    /// By its name in JSON Schema: `string`, `integer`, `number`, `boolean` or `null`.
    Plain(&'static str),
    /// One string, in the quotes that JSON, Python and JavaScript share.
    Text(String),
    List(Box<Type>),
    /// An object with any keys.
    Map(Box<Type>),
    Record(Vec<Field>),
    Union(Vec<Type>),
}

pub(super) struct Field {
    /// In quotes.
    pub name: String,
    pub is_required: bool,
    pub kind: Type,
}

impl Type {
    pub fn of(schema: Option<&Value>) -> Self {
        schema.map_or(Self::Any, |root| Chooser { reader: Reader::new(root), nodes: 0 }.within(&[root], 0))
    }
}

struct Chooser<'a> {
    reader: Reader<'a>,
    nodes: usize,
}

impl<'a> Chooser<'a> {
    fn within(&mut self, schemas: &[&'a Value], depth: usize) -> Type {
        let shape = self.reader.shape(schemas);
        match self.choose(&shape, depth + 1) {
            Type::Any => Type::Any,
            chosen if shape.is_nullable => Type::Union(vec![chosen, Type::Plain("null")]),
            chosen => chosen,
        }
    }

    /// The type of `shape`, apart from `null`.
    fn choose(&mut self, shape: &Shape<'a>, depth: usize) -> Type {
        self.nodes += 1;
        let names = shape.all("type").next().map(list).unwrap_or_default().iter().filter_map(Value::as_str);
        let mut choices = match (Vec::from_iter(names.filter(|name| *name != "null")), shape.kind()) {
            _ if depth > MAX_DEPTH || self.nodes > MAX_NODES => Vec::new(),
            (names, _) if !names.is_empty() => names.iter().map(|name| self.named(name, shape, depth)).collect(),
            (_, Some(kind)) if shape.choices.is_empty() => vec![self.named(kind, shape, depth)],
            _ => shape.choices.iter().map(|choice| self.choose(choice, depth)).collect(),
        };
        if choices.len() > 1 { Type::Union(choices) } else { choices.pop().unwrap_or(Type::Any) }
    }

    fn named(&mut self, name: &str, shape: &Shape<'a>, depth: usize) -> Type {
        let mut inner = |keyword| self.within(&Vec::from_iter(shape.all(keyword)), depth).into();
        match name {
            "string"
                if let words @ [_, ..] = &shape.words()[..]
                    && shape.choices.is_empty() =>
            {
                Type::Union(words.iter().map(|word| Type::Text(Value::from(*word).to_string())).collect())
            }
            "array" if shape.all("prefixItems").next().is_none() => Type::List(inner("items")),
            "object" if shape.properties().next().is_none() => Type::Map(inner("additionalProperties")),
            "object" => {
                let (required, mut seen) = (shape.required(), BTreeSet::new());
                let fields = shape.properties().filter(|(key, _)| seen.insert(*key)).map(|(key, schema)| Field {
                    name: Value::from(key).to_string(),
                    is_required: required.contains(key),
                    kind: self.within(&[schema], depth),
                });
                Type::Record(fields.collect())
            }
            _ => {
                let plain = ["string", "integer", "number", "boolean"].into_iter().find(|plain| *plain == name);
                plain.map_or(Type::Any, Type::Plain)
            }
        }
    }
}
