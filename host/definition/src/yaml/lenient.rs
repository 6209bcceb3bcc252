//! Reads a [`Node`] into a type, accepting what people type for it.
//!
//! Keys and words match in any letter case, a list may be one line with commas, and `n/a` is
//! unset. Whatever is refused gets its position and, for a misspelling, a suggestion.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::{Entry, Kind, Node};
use crate::diagnostic::{Diagnostic, quoted, suggestion};
use crate::names::{fold, split_list};

/// The sections that may be written as the value of their first field alone.
const ABBREVIATED: [&str; 3] = ["Purpose", "ModelRouting", "ToolPermission"];

impl de::Error for Diagnostic {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self::error(message.to_string())
    }
}

impl IntoDeserializer<'_, Diagnostic> for Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl Node {
    fn scalar(&self, expected: &str) -> Result<&str, Diagnostic> {
        match &self.kind {
            Kind::Scalar { text, .. } => Ok(text.trim()),
            _ => Err(self.mismatch(expected)),
        }
    }

    fn mismatch(&self, expected: &str) -> Diagnostic {
        let found = match &self.kind {
            Kind::Scalar { text, .. } => format!("`{}`", text.trim()),
            Kind::List(_) => "a list".to_owned(),
            Kind::Map(_) => "keys and values".to_owned(),
        };
        Diagnostic::error(format!("expected {expected}, found {found}")).at(self.at)
    }
}

/// The candidate that `word` spells, or an error that offers the nearest.
fn spelling(what: &str, word: &str, candidates: &[&'static str]) -> Result<&'static str, Diagnostic> {
    let folded = fold(word);
    candidates.iter().copied().find(|candidate| fold(candidate) == folded).ok_or_else(|| {
        Diagnostic::error(format!("unknown {what} `{word}`")).help(match suggestion(word, candidates.iter().copied()) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => format!("use one of {}", quoted(candidates)),
        })
    })
}

/// Passes on the entries that are set, refusing two spellings of one key.
fn visit_entries<'de, V: Visitor<'de>>(entries: Vec<Entry>, visitor: V) -> Result<V::Value, Diagnostic> {
    let mut seen = std::collections::HashSet::new();
    if let Some(Entry { key, at, .. }) = entries.iter().find(|entry| !seen.insert(fold(&entry.key))) {
        return Err(Diagnostic::error(format!("`{key}` is set twice")).help("keep one of them").at(*at));
    }
    let set = entries.into_iter().filter(|entry| !entry.value.is_unset());
    visitor.visit_map(MapDeserializer::new(set.map(|entry| (Node::text(&entry.key, entry.at), entry.value))))
}

impl<'de> Deserializer<'de> for Node {
    type Error = Diagnostic;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        self.to_json().deserialize_any(visitor).map_err(|error| Diagnostic::error(error.to_string()).at(self.at))
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        const EXPECTED: &str = "`true` or `false`";
        match fold(self.scalar(EXPECTED)?).as_str() {
            "true" | "yes" => visitor.visit_bool(true),
            "false" | "no" => visitor.visit_bool(false),
            _ => Err(self.mismatch(EXPECTED)),
        }
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        const EXPECTED: &str = "a whole number, zero or more";
        let digits = self.scalar(EXPECTED)?.replace('_', "");
        visitor.visit_u64(digits.parse().map_err(|_| self.mismatch(EXPECTED))?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        const EXPECTED: &str = "a number";
        let number = self.scalar(EXPECTED)?.parse().ok().filter(|number: &f64| number.is_finite());
        visitor.visit_f64(number.ok_or_else(|| self.mismatch(EXPECTED))?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        visitor.visit_str(self.scalar("text")?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        let items = match self.kind {
            Kind::List(items) => items,
            Kind::Scalar { text, .. } => split_list(&text).into_iter().map(|item| Self::text(item, self.at)).collect(),
            Kind::Map(_) => return Err(self.mismatch("a list").help("start each item with `- `")),
        };
        visitor.visit_seq(SeqDeserializer::new(items.into_iter().filter(|item| !item.is_unset())))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        match self.kind {
            Kind::Map(entries) => visit_entries(entries, visitor),
            Kind::Scalar { text, .. } if fold(&text) == "none" => visit_entries(Vec::new(), visitor),
            _ => Err(self.mismatch("keys and values")),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        mut self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Diagnostic> {
        if let Kind::Map(entries) = &mut self.kind {
            for entry in entries {
                entry.key = spelling("key", &entry.key, fields).map_err(|error| error.at(entry.at))?.to_owned();
            }
        } else if ABBREVIATED.contains(&name) {
            return visit_entries(vec![Entry { key: fields[0].to_owned(), at: self.at, value: self }], visitor);
        }
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Diagnostic> {
        let word = self.scalar(&format!("one of {}", quoted(variants)))?;
        visitor.visit_enum(spelling("value", word, variants).map_err(|error| error.at(self.at))?.into_deserializer())
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 f32 char str bytes byte_buf unit unit_struct newtype_struct
        tuple tuple_struct identifier ignored_any
    }
}

/// The keys that the section `T` takes.
pub(crate) fn field_names<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Probe<'a>(&'a mut &'static [&'static str]);

    impl<'de> Deserializer<'de> for Probe<'_> {
        type Error = Diagnostic;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Diagnostic> {
            Err(Diagnostic::error("only the field names were wanted"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &'static str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Diagnostic> {
            *self.0 = fields;
            self.deserialize_any(visitor)
        }

        forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut fields: &[&str] = &[];
    drop(T::deserialize(Probe(&mut fields)));
    fields
}
