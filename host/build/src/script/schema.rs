//! Reads from a JSON Schema as much as a type checker can use. The host checks the rest.

use serde_json::Value;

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
        schema.map_or(Self::Any, |root| Reader { root, nodes: 0 }.read(root, 0))
    }
}

struct Reader<'a> {
    root: &'a Value,
    nodes: usize,
}

impl Reader<'_> {
    fn read(&mut self, schema: &Value, depth: usize) -> Type {
        self.nodes += 1;
        if depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return Type::Any;
        }
        let listed = |key: &str| schema[key].as_array().filter(|items| !items.is_empty());
        if let Some(pointer) = schema["$ref"].as_str() {
            let target = pointer.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
            return target.map_or(Type::Any, |target| self.read(target, depth + 1));
        }
        if let Some(words) = listed("enum").filter(|words| words.iter().all(Value::is_string)) {
            return Type::Union(words.iter().map(|word| Type::Text(word.to_string())).collect());
        }
        match (&schema["type"], listed("type"), listed("anyOf").or(listed("oneOf"))) {
            (Value::String(name), ..) => self.named(name, schema, depth),
            (_, Some(names), _) => Type::Union(
                names.iter().map(|name| self.named(name.as_str().unwrap_or_default(), schema, depth)).collect(),
            ),
            (.., Some(choices)) => Type::Union(choices.iter().map(|choice| self.read(choice, depth + 1)).collect()),
            _ => Type::Any,
        }
    }

    fn named(&mut self, name: &str, schema: &Value, depth: usize) -> Type {
        let mut inner = |schema| self.read(schema, depth + 1);
        match (name, schema["properties"].as_object().filter(|properties| !properties.is_empty())) {
            ("array", _) if schema["prefixItems"].is_null() => Type::List(inner(&schema["items"]).into()),
            ("object", None) => Type::Map(inner(&schema["additionalProperties"]).into()),
            ("object", Some(properties)) => {
                Type::Record(Vec::from_iter(properties.iter().map(|(name, property)| Field {
                    name: Value::from(name.as_str()).to_string(),
                    is_required:
                        schema["required"].as_array().is_some_and(|names| names.iter().any(|each| each == name)),
                    kind: inner(property),
                })))
            }
            _ => {
                let plain = ["string", "integer", "number", "boolean", "null"].into_iter().find(|plain| *plain == name);
                plain.map_or(Type::Any, Type::Plain)
            }
        }
    }
}
