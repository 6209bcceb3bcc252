//! YAML as a tree that remembers where each part of it was written.

mod lenient;
mod read;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::diagnostic::{Diagnostic, Position};
use crate::names::fold;

pub(crate) use lenient::field_names;
use read::position;
pub use read::{YamlLimits, read_yaml};

const LIMITS: YamlLimits = YamlLimits { nodes: 100_000, depth: 48, bytes: 8 << 20 };

#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub at: Position,
    pub kind: Kind,
}

#[derive(Debug, Clone)]
pub(crate) enum Kind {
    /// Keeps the text as written, so that `version: 1.10` is not read as `1.1`.
    Scalar {
        value: Value,
        text: String,
    },
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub key: String,
    pub at: Position,
    pub value: Node,
}

impl Node {
    pub fn parse(source: &str) -> Result<Self, Diagnostic> {
        let tree = read_yaml(source, LIMITS).map_err(|mut error| {
            error.message.insert_str(0, "this is not valid YAML: ");
            error
        })?;
        Ok(Self::from_tree(tree, source))
    }

    fn from_tree(tree: Spanned<Tree>, source: &str) -> Self {
        let kind = match tree.value {
            Tree::Scalar(Value::String(text)) => return Self::text(&text, position(tree.referenced)),
            Tree::Scalar(value) => {
                let span = tree.defined.span();
                let range = span.byte_offset().zip(span.byte_len());
                let written = range.and_then(|(start, len)| source.get(start as usize..(start + len) as usize));
                Kind::Scalar { text: written.unwrap_or_default().to_owned(), value }
            }
            Tree::List(items) => Kind::List(items.into_iter().map(|item| Self::from_tree(item, source)).collect()),
            Tree::Map(entries) => Kind::Map(
                entries
                    .into_iter()
                    .map(|(key, value)| Entry {
                        at: position(key.referenced),
                        key: key.value,
                        value: Self::from_tree(value, source),
                    })
                    .collect(),
            ),
        };
        Self { at: position(tree.referenced), kind }
    }

    fn text(text: &str, at: Position) -> Self {
        Self { at, kind: Kind::Scalar { value: text.into(), text: text.to_owned() } }
    }

    /// Whether the value is one of the ways of writing "not set".
    pub fn is_unset(&self) -> bool {
        matches!(&self.kind, Kind::Scalar { value, text } if value.is_null() || fold(text) == "n/a")
    }

    /// Where `key` (as `section/index/key`) was written, or else the nearest part of it that was.
    pub fn find(&self, key: &str) -> Option<Position> {
        let (step, rest) = key.split_once('/').unwrap_or((key, ""));
        let (at, child) = match &self.kind {
            Kind::Map(entries) => {
                let entry = entries.iter().find(|entry| fold(&entry.key) == fold(step))?;
                (entry.at, &entry.value)
            }
            Kind::List(items) => items.get(step.parse::<usize>().ok()?).map(|item| (item.at, item))?,
            Kind::Scalar { .. } => return None,
        };
        child.find(rest).or(Some(at))
    }

    pub fn to_json(&self) -> Value {
        match &self.kind {
            Kind::Scalar { value, .. } => value.clone(),
            Kind::List(items) => items.iter().map(Self::to_json).collect(),
            Kind::Map(entries) => entries.iter().map(|entry| (entry.key.clone(), entry.value.to_json())).collect(),
        }
    }
}

enum Tree {
    Scalar(Value),
    List(Vec<Spanned<Tree>>),
    Map(Vec<(Spanned<String>, Spanned<Tree>)>),
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TreeVisitor)
    }
}

struct TreeVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),+) => {$(
        fn $method<E>(self, value: $type) -> Result<Tree, E> {
            Ok(Tree::Scalar(value.into()))
        }
    )+};
}

impl<'de> Visitor<'de> for TreeVisitor {
    type Value = Tree;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a YAML value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Tree, E> {
        Ok(Tree::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Tree, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Tree::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Tree, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Tree::Map)
    }
}
