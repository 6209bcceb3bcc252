//! Chooses the Rust types for an operation's schemas, and names them.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use remit_definition::wit_name;
use serde_json::Value;

use super::identifier;
use crate::shape::{Reader, Shape};

/// Past these, a value is a `Value`, a map or a `String`, so that no schema makes a build slow.
const MAX_TYPES: usize = 100;
const MAX_MEMBERS: usize = 500;
const MAX_NESTING: usize = 8;
const MAX_KEY_BYTES: usize = 256;
const MAX_NAME_CHARS: usize = 48;
/// What generated code and the SDK's macros name without a path.
const RESERVED: [&str; 8] = ["Args", "Output", "Self", "Box", "Option", "Result", "String", "Vec"];
const VALUE: Type = Type::Plain("::remit::Value");

#[derive(Clone, PartialEq)]
pub(super) enum Type {
    Plain(&'static str),
    /// An index of [`Types::items`].
    Item(usize),
    Nullable(Box<Type>),
    List(Box<Type>),
    Map(Box<Type>),
}

/// A struct or an enum.
pub(super) struct Item<'a> {
    pub name: String,
    pub description: Option<&'a str>,
    /// An enum's variants, each with its text.
    pub words: Vec<(String, &'a str)>,
    pub fields: Vec<Field<'a>>,
    /// The field for the keys that a struct's schema allows without naming them.
    pub extra: Option<(String, Type)>,
}

pub(super) struct Field<'a> {
    pub name: String,
    pub key: &'a str,
    pub description: Option<&'a str>,
    pub is_required: bool,
    pub of: Type,
}

/// The types of one operation.
#[derive(Default)]
pub(super) struct Types<'a> {
    pub items: Vec<Item<'a>>,
    names: HashSet<String>,
}

/// The work on one of an operation's schemas.
struct Side<'a, 't> {
    types: &'t mut Types<'a>,
    reader: Reader<'a>,
    /// How many items there may be when it is done.
    limit: usize,
    /// Each struct so far, by the schemas that give its fields.
    known: HashMap<Vec<*const Value>, usize>,
    /// The structs whose fields are yet to be chosen. The nearest go first, so a limit cuts off the farthest.
    waiting: VecDeque<(usize, Shape<'a>)>,
}

impl<'a> Types<'a> {
    /// The type of `schema`. Where that is a struct, it is called `name`, and no other type holds it.
    pub fn add(&mut self, name: &str, schema: &'a Value) -> Type {
        self.names.extend(RESERVED.map(String::from));
        let (limit, mut reader) = (self.items.len() + MAX_TYPES, Reader::new(schema));
        let shape = reader.shape(&[schema]);
        let mut side = Side { types: self, reader, limit, known: HashMap::new(), waiting: VecDeque::new() };
        let root = match is_record(&shape) && !shape.is_nullable {
            true => side.record(name.to_owned(), shape),
            false => side.choose(shape, name, "Item", 0),
        };
        while let Some((index, shape)) = side.waiting.pop_front() {
            side.fill(index, &shape);
        }
        root
    }
}

impl<'a> Side<'a, '_> {
    /// The type for `shape`, which `owner` holds under the key `hint`.
    fn choose(&mut self, shape: Shape<'a>, owner: &str, hint: &str, nesting: usize) -> Type {
        let (is_nullable, hint) = (shape.is_nullable, shape.name.unwrap_or(hint));
        let mut within = |schemas: Vec<&'a Value>| {
            let shape = self.reader.shape(&schemas);
            Box::new(if nesting < MAX_NESTING { self.choose(shape, owner, hint, nesting + 1) } else { VALUE })
        };
        let chosen = match shape.kind() {
            Some("boolean") => Type::Plain("bool"),
            Some("integer") => Type::Plain(shape.integer()),
            Some("number") => Type::Plain("f64"),
            Some("string") => self.text(&shape, owner, hint),
            Some("array") if shape.all("prefixItems").next().is_some() => Type::List(Box::new(VALUE)),
            Some("array") => Type::List(within(shape.all("items").collect())),
            Some("object") if is_record(&shape) => self.shared_record(shape, owner, hint),
            Some("object") if shape.choices.is_empty() => Type::Map(within(match shape.properties().next() {
                None => other_values(&shape),
                Some(_) => Vec::new(),
            })),
            _ => VALUE,
        };
        if is_nullable && chosen != VALUE { Type::Nullable(Box::new(chosen)) } else { chosen }
    }

    fn text(&mut self, shape: &Shape<'a>, owner: &str, hint: &str) -> Type {
        let (mut words, mut seen) = (shape.words(), HashSet::new());
        words.retain(|word| word.len() <= MAX_KEY_BYTES && seen.insert(*word));
        if !(1..=MAX_MEMBERS).contains(&words.len()) {
            return Type::Plain("String");
        }
        let name = camel(hint);
        let is_same =
            |item: &Item<'_>| item.name.ends_with(&name) && item.words.iter().map(|(_, word)| word).eq(&words);
        if let Some(index) = self.types.items.iter().position(is_same) {
            return Type::Item(index);
        }
        let Some(name) = self.name(owner, hint) else { return Type::Plain("String") };
        let mut taken = HashSet::from(["Other", "Self"].map(String::from));
        let words = words.into_iter().map(|word| (distinct(&mut taken, camel(word), ""), word)).collect();
        Type::Item(self.push(name, shape, words))
    }

    fn shared_record(&mut self, shape: Shape<'a>, owner: &str, hint: &str) -> Type {
        let sources: Vec<_> = shape.all("properties").chain(shape.all("required")).map(std::ptr::from_ref).collect();
        if let Some(index) = self.known.get(&sources) {
            return Type::Item(*index);
        }
        let Some(name) = self.name(owner, hint) else { return VALUE };
        self.known.insert(sources, self.types.items.len());
        self.record(name, shape)
    }

    fn record(&mut self, name: String, shape: Shape<'a>) -> Type {
        let index = self.push(name, &shape, Vec::new());
        self.waiting.push_back((index, shape));
        Type::Item(index)
    }

    fn push(&mut self, name: String, shape: &Shape<'a>, words: Vec<(String, &'a str)>) -> usize {
        self.types.items.push(Item { name, description: shape.description(), words, fields: Vec::new(), extra: None });
        self.types.items.len() - 1
    }

    /// A name for one more type, if there is room for one.
    fn name(&mut self, owner: &str, hint: &str) -> Option<String> {
        let name = camel(hint);
        let name = if self.types.names.contains(&name) { camel(owner) + &name } else { name };
        (self.types.items.len() < self.limit).then(|| distinct(&mut self.types.names, name, ""))
    }

    fn fill(&mut self, index: usize, shape: &Shape<'a>) {
        let owner = self.types.items[index].name.clone();
        let required = shape.required();
        let mut schemas: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
        shape.properties().for_each(|(key, schema)| schemas.entry(key).or_default().push(schema));
        let is_open = !shape.choices.is_empty()
            || required.iter().any(|key| !schemas.contains_key(key))
            || shape.all("patternProperties").next().is_some();

        // A key that is a Rust name already keeps it, whichever others would become the same.
        let mut taken: HashSet<String> = schemas.keys().map(|key| (*key).to_owned()).collect();
        for (key, _) in shape.properties() {
            let Some(schemas) = schemas.remove(key) else { continue };
            let name = snake(key);
            let name = if name == key { name } else { distinct(&mut taken, name, "_") };
            let shape = self.reader.shape(&schemas);
            let (description, of) = (shape.description(), self.choose(shape, &owner, key, 0));
            self.types.items[index].fields.push(Field {
                name,
                key,
                description,
                is_required: required.contains(key),
                of,
            });
        }
        let others = if is_open { Vec::new() } else { other_values(shape) };
        if is_open || !others.is_empty() {
            let shape = self.reader.shape(&others);
            let of = Type::Map(Box::new(self.choose(shape, &owner, "Extra", 0)));
            self.types.items[index].extra = Some((distinct(&mut taken, "extra".into(), "_"), of));
        }
    }
}

/// The schemas for the values of keys that `shape` does not name, where it says that there are some.
fn other_values<'a>(shape: &Shape<'a>) -> Vec<&'a Value> {
    let is_uniform = shape.all("patternProperties").next().is_none();
    shape.all("additionalProperties").filter(|schema| is_uniform && **schema != false).collect()
}

fn is_record(shape: &Shape<'_>) -> bool {
    let is_closed = shape.all("additionalProperties").any(|schema| *schema == false);
    shape.kind() == Some("object")
        && shape.properties().all(|(key, _)| key.len() <= MAX_KEY_BYTES)
        && match shape.properties().count() {
            0 => is_closed && shape.choices.is_empty(),
            count => count <= MAX_MEMBERS,
        }
}

/// Lower-case ASCII words with hyphens between them, whatever `text` is.
fn words_of(text: &str) -> String {
    let text: String = text.chars().take(MAX_NAME_CHARS).collect();
    match text.as_bytes() {
        [b'+', b'0'..=b'9', ..] => wit_name(&format!("plus {text}")),
        [b'-', b'0'..=b'9', ..] => wit_name(&format!("minus {text}")),
        _ => wit_name(&text),
    }
}

fn snake(text: &str) -> String {
    identifier(&words_of(text))
}

fn camel(text: &str) -> String {
    let words = words_of(text);
    words
        .split('-')
        .filter_map(|word| word.split_at_checked(1))
        .map(|(first, rest)| first.to_uppercase() + rest)
        .collect()
}

/// `name`, with a number after it if it is taken.
fn distinct(taken: &mut HashSet<String>, name: String, separator: &str) -> String {
    let numbered = (2_usize..).map(|number| format!("{}{separator}{number}", name.trim_end_matches('_')));
    let mut candidates = std::iter::once(name.clone()).chain(numbered);
    candidates.find(|candidate| taken.insert(candidate.clone())).expect("numbers do not run out")
}
